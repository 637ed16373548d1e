"""An evaluation's folder. Each attempt is a file of its own, so a kill loses only the runs under way."""

import hashlib
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from pointwright.config import validate
from pointwright.data.trials import Case
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.records import Attempt, Variant
from pointwright.files import check_format_version, read_json, write_json
from pointwright.models import Identity

FORMAT_VERSION = 1


class Player(BaseModel, frozen=True):
    """A model, as far as its server tells."""

    name: str
    identity: Identity | None = None
    address: str | None = None  # Only of a server that does not say which weights it holds.

    @classmethod
    def of(cls, identity: Identity, address: str | None = None) -> Self:
        return cls(name=identity.name, identity=identity, address=None if identity.weights_sha256 else address)

    @property
    def weights(self) -> str | None:
        return self.identity.weights_sha256 if self.identity else None

    @property
    def likeness(self) -> object:
        """Known weights may move and change their name."""
        return self.identity.model_dump(exclude={"name"}) if self.identity and self.weights else self.model_dump()


class Source(BaseModel):
    """What all attempts in a folder have in common."""

    format_version: int = FORMAT_VERSION
    release: str = Field(default_factory=lambda: version("pointwright"))  # The prompts and the tasks are part of it.
    benchmark: str
    grounder: Player | None = None
    planner: Player | None = None
    setup: dict[str, str] = {}

    def differences(self, other: "Source") -> list[str]:
        """Something that only one of them sets up, such as a judge, is no difference: it was added or is not needed."""
        ours, theirs = self._decisive(), other._decisive()
        return [name for name, value in ours.items() if theirs.get(name, value) != value]

    def _decisive(self) -> dict[str, object]:
        players = {"model": self.grounder, "planner": self.planner}
        likenesses = {name: player and player.likeness for name, player in players.items()}
        return {"benchmark": self.benchmark, "Pointwright release": self.release, **likenesses, **self.setup}


@dataclass(frozen=True)
class Store:
    folder: Path

    @property
    def traces(self) -> Path:
        return self.folder / "traces.sqlite"

    @property
    def source(self) -> Source | None:
        if not self._source_path.is_file():
            return None
        stored = read_json(self._source_path)
        if isinstance(stored, dict):
            check_format_version(stored.get("format_version"), FORMAT_VERSION, self._source_path)
        return validate(Source, stored, str(self._source_path))

    @property
    def holds_results(self) -> bool:
        return any(_read(path).is_judged for path in self.folder.glob("cases/*/*.json"))

    def check(self, source: Source) -> None:
        """Until a case is judged anything may change, since the remedy for an error may be another model or address."""
        if (stored := self.source) and (changed := source.differences(stored)) and self.holds_results:
            raise PointwrightError(
                f"{self.folder} holds results with another {', '.join(changed)}, and results are never mixed. "
                "Repeat the command that began it, choose another --out, or delete the folder."
            )

    def begin(self, source: Source) -> None:
        self.check(source)
        if (stored := self.source) and self.holds_results:
            source = source.model_copy(update={"setup": stored.setup | source.setup})
        write_json(self._source_path, source.model_dump(mode="json"))

    def judged(self, variant: Variant, case: Case) -> Attempt | None:
        path = self._path(variant, case)
        return attempt if path.is_file() and (attempt := _read(path)).is_judged else None

    def keep(self, variant: Variant, case: Case, attempt: Attempt) -> None:
        write_json(self._path(variant, case), attempt.model_dump(mode="json"))

    @property
    def _source_path(self) -> Path:
        return self.folder / "tasks.source.json"

    def _path(self, variant: Variant, case: Case) -> Path:
        # A user's name for a task can hold anything, and some file systems ignore case.
        digest = hashlib.sha256(case.name.encode(errors="replace")).hexdigest()[:8]
        name = re.sub(r"[^a-z0-9]+", "-", case.name.lower()).strip("-")[:60] or "task"
        return self.folder / "cases" / variant.label / f"{name}-{digest}-{case.seed}.json"


def _read(path: Path) -> Attempt:
    return validate(Attempt, read_json(path), str(path))
