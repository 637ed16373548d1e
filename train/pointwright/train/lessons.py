"""Screens as the network learns from them, and their packing into batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Protocol, Self

from pointwright.dialects import Dialect
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Frame, Size
from pointwright.images import load_image, view
from pointwright.train.crops import random_crop
from pointwright.train.survey import is_teachable
from pointwright.vlm.network import Network, Tree
from pointwright.vlm.rows import Prefix
from pointwright.vlm.tokens import Prompts, Tokenizer


@dataclass(frozen=True)
class Lesson:
    prefix: Prefix | Prompts  # Pixels until the tower has run.
    branches: list[list[int]]
    replies: list[list[int]]
    boxes: list[Box | None]
    size: Size
    samples: int = 1  # The replies that each question is to get.

    @property
    def prefix_ids(self) -> list[int]:
        return self.prefix.ids_P.tolist() if isinstance(self.prefix, Prefix) else self.prefix.prefix

    @property
    def prefix_tokens(self) -> int:
        return len(self.prefix.ids_P if isinstance(self.prefix, Prefix) else self.prefix.prefix)

    @property
    def tokens(self) -> int:
        return self.prefix_tokens + sum(self._lengths)

    def tree(self, network: Network) -> Tree:
        prefix = self.prefix if isinstance(self.prefix, Prefix) else network.encode(self.prefix)
        return Tree(prefix, self.branches, self.replies)

    def repeated(self, times: int) -> Self:
        return self.only([*range(len(self.boxes))] * times)

    def only(self, targets: Sequence[int]) -> Self:
        def pick[Value](values: list[Value]) -> list[Value]:
            return [values[target] for target in targets]

        return replace(self, branches=pick(self.branches), replies=pick(self.replies), boxes=pick(self.boxes))

    def pieces(self, token_budget: float) -> Iterator[Self]:
        """A harvested screen can have hundreds of targets. They are shared out, and nothing is cut short."""
        for part in runs_within(self._lengths, token_budget - self.prefix_tokens):
            yield self.only(range(len(self.boxes))[part])

    @property
    def _lengths(self) -> list[int]:
        pairs = zip(self.branches, self.replies, strict=True)
        return [len(branch) + self.samples * len(reply) for branch, reply in pairs]


class Packable(Protocol):
    @property
    def tokens(self) -> int: ...

    def pieces(self, token_budget: float) -> Iterator[Self]: ...


def runs_within(lengths: Sequence[int], room: float) -> Iterator[slice]:
    """Neighbours that fit the room together. One that is too long by itself goes alone."""
    start = used = 0
    for index, length in enumerate(lengths):
        if index > start and used + length > room:
            yield slice(start, index)
            start, used = index, 0
        used += length
    yield slice(start, None)


def teachable_targets(screen: Screen, dialect: Dialect) -> tuple[Target, ...]:
    return tuple(target for target in screen.targets if is_teachable(target.box, screen.size, dialect))


def prepare_lesson(
    screen: Screen, tokenizer: Tokenizer, crop_seed: str | None = None, *, every_target: bool = False
) -> Lesson | None:
    """All that needs no weights: decoding, the one resize, and tokens. None if there is nothing to ask."""
    dialect, size = tokenizer.dialect, screen.size
    region, screen = random_crop(screen, Random(crop_seed)) if crop_seed else (Box(0, 0, *size), screen)
    targets = screen.targets if every_target else teachable_targets(screen, dialect)
    if not targets:
        return None
    fitted = view(load_image(screen.image), Frame(region, dialect.input_size(size)))
    prompts = tokenizer.prompts([dialect.prompt(fitted, target.instruction) for target in targets])
    replies = tokenizer.replies([dialect.answer(target.box, size) for target in targets])
    return Lesson(prompts, prompts.branches, replies, [target.box for target in targets], size)


def pack[Each: Packable](lessons: Iterable[Each], token_budget: float) -> Iterator[list[Each]]:
    batch: list[Each] = []
    for piece in (piece for lesson in lessons for piece in lesson.pieces(token_budget)):
        if batch and sum(each.tokens for each in batch) + piece.tokens > token_budget:
            yield batch
            batch = []
        batch.append(piece)
    if batch:
        yield batch
