"""What a stopped run needs to go on. It names no path and no number of processes, so it can be copied."""

import os
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pointwright.errors import PointwrightError, first_line
from pointwright.files import check_format_version, staged
from pointwright.manifest import Candidate, Round
from pointwright.models import Model
from pointwright.train.mixture import Ingredient, mixture_sha256
from pointwright.train.settings import ADJUSTABLE, ADJUSTABLE_IN_ROUNDS, RoundSettings, TrainSettings

FORMAT_VERSION = 3  # Version 2 has no rounds, and 1 counts no decisions either.
KEPT = 2


class Step(NamedTuple):
    loss: float
    targets: int
    seconds: float  # Since the weights were loaded, summed over restarts.
    decisions: int = 0  # An agent's.


@dataclass
class History:
    steps: list[Step] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    plain_weights: dict[str, Tensor] = field(default_factory=dict)  # The last, if rounds began from earlier ones.
    rounds: list[Round] = field(default_factory=list)
    kept: list[tuple[int, tuple[int, ...]]] = field(default_factory=list)  # The last round's screens, with targets.

    @property
    def seconds(self) -> float:
        marks = [step.seconds for step in self.steps[-1:]] + [each.ended or each.mined for each in self.rounds[-1:]]
        return max(marks, default=0)


class Checkpoint(NamedTuple):
    history: History
    weights: Mapping[str, Tensor]
    optimizer: dict[str, Any]


class Checkpoints:
    def __init__(
        self, folder: Path, base: Model, mixture: Sequence[Ingredient], settings: TrainSettings, rounds: RoundSettings
    ) -> None:
        self.folder = folder
        self._origin = {
            "base model": base.weights_sha256,
            "model.dialect": base.dialect.name,
            "model.max_pixels": base.dialect.max_pixels,
            "dataset": mixture_sha256(mixture),
            "validation set": [each.validation.sha256 if each.validation else each.spare for each in mixture],
            **{f"train.{key}": value for key, value in settings if key not in ADJUSTABLE},
            **{f"rounds.{key}": value for key, value in rounds if key not in ADJUSTABLE_IN_ROUNDS},
        }

    def latest(self) -> Checkpoint | None:
        """Refuses one from another recipe or dataset."""
        path = max(self.folder.glob("step-*.pt"), default=None)
        if path is None:
            return None
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise PointwrightError(
                f"{path} is damaged ({first_line(error):.60}). Copy it again, or delete it to use the one before."
            ) from None
        check_format_version(stored.get("format_version"), FORMAT_VERSION, path)
        for key, value in stored["origin"].items():
            if self._origin.get(key) != value:
                raise PointwrightError(
                    f"{path} is from a run with another {key}. Restore that, or start afresh with another --out."
                )
        steps = [
            Step(loss, int(targets), seconds, *map(int, later))
            for loss, targets, seconds, *later in stored["steps"].tolist()
        ]
        candidates = [Candidate(**each) for each in stored["candidates"]]
        rounds = [Round(**each) for each in stored.get("rounds", ())]
        history = History(
            steps, candidates, stored["best_weights"], stored.get("plain_weights", {}), rounds, stored.get("kept", [])
        )
        return Checkpoint(history, stored["weights"], stored["optimizer"])

    def save(self, checkpoint: Checkpoint) -> None:
        history = checkpoint.history
        stored = {
            "format_version": FORMAT_VERSION,
            "origin": self._origin,
            "steps": torch.tensor(history.steps, dtype=torch.float64),
            "candidates": [each.model_dump() for each in history.candidates],
            "best_weights": history.best_weights,
            "plain_weights": history.plain_weights,
            "rounds": [each.model_dump() for each in history.rounds],
            "kept": history.kept,
            "weights": checkpoint.weights,
            "optimizer": checkpoint.optimizer,
        }
        for draft in self.folder.glob(".*.partial"):
            draft.unlink()
        with staged(self.folder / f"step-{len(history.steps):09d}.pt") as draft, draft.open("wb") as file:
            torch.save(stored, file)
            file.flush()
            os.fsync(file.fileno())  # An older one is deleted next.
        for old in sorted(self.folder.glob("step-*.pt"))[:-KEPT]:
            old.unlink()
