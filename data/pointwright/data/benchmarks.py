"""Grounding benchmarks in one shape, whatever their files look like."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Polygon, Size


@dataclass(frozen=True)
class Item:
    id: str
    instruction: str
    box: Box | None
    groups: tuple[str, ...]
    cell: str | None = None  # Its group in a benchmark that is also reported as a mean over groups.
    polygon: Polygon | None = None  # With one, `box` only bounds it.

    @property
    def target(self) -> Box | Polygon | None:
        return self.polygon or self.box


@dataclass(frozen=True)
class Shot:
    """A screenshot and what is asked about it. Scoring saved answers never touches the image."""

    image: Path | Callable[[], bytes]
    items: list[Item]
    size: Size | None = None  # The size that the boxes were drawn on, where it is known.
    fingerprint: str | None = None  # Of the pixels.
    sha256: str | None = None  # Of the file, once it has been read.

    def source(self) -> Path | bytes:
        return self.image if isinstance(self.image, Path) else self.image()


@dataclass(frozen=True)
class Benchmark:
    name: str
    folder: Path
    shots: list[Shot]
    private: bool = False  # It shows a user's own application.
    notes: tuple[str, ...] = ()  # What a reader of its score has to know.

    def __post_init__(self) -> None:
        ids: set[str] = set()
        for item in self.items:
            if item.id in ids:
                raise PointwrightError(f"{self.folder} has two items with the id {item.id}. Remove the copy.")
            ids.add(item.id)
        if not ids:
            raise PointwrightError(f"{self.folder} has no items to score. Check --data.")

    @property
    def items(self) -> list[Item]:
        return [item for shot in self.shots for item in shot.items]

    @property
    def sha256(self) -> str:
        """Equal for two copies that ask the same questions."""
        return hashlib.sha256(repr([(i.id, i.instruction, i.target) for i in self.items]).encode()).hexdigest()

    @property
    def questions_sha256(self) -> str:
        """Unlike `sha256`, it stays the same when a box is mended."""
        return hashlib.sha256(repr(sorted((i.id, i.instruction) for i in self.items)).encode()).hexdigest()

    @property
    def images_sha256(self) -> str:
        return hashlib.sha256(repr([shot.fingerprint or shot.sha256 for shot in self.shots]).encode()).hexdigest()


def read_dataset(name: str, folder: Path) -> Benchmark:
    dataset = Dataset(folder)

    def image(index: int) -> bytes:
        return dataset[index].image

    def item(screen: Screen, number: int, target: Target) -> Item:
        novelty = None if target.seen is None else "seen in training" if target.seen else "new"
        language = screen.language and f"language: {screen.language}"
        groups = (target.kind, target.element, novelty, language, f"group: {screen.group}")
        return Item(f"{screen.id}:{number}", target.instruction, target.box, tuple(filter(None, groups)))

    shots = [
        Shot(
            partial(image, index),
            [item(screen, number, target) for number, target in enumerate(screen.targets)],
            screen.size,
            screen.fingerprint,
        )
        for index, screen in enumerate(dataset.labels())
        if screen.targets
    ]
    return Benchmark(name, folder, shots, dataset.private)
