"""The record in a model folder of what the weights are and how they must be asked."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveInt

from pointwright.calibration import Calibration
from pointwright.config import Settings, validate
from pointwright.files import check_format_version, read_json, write_json

FORMAT_VERSION = 5  # Versions 2 to 5 added `validation`, `calibration`, `decisions` and `rounds`.
MANIFEST_NAME = "manifest.json"


class Candidate(Settings):
    """The weights after some steps, by their accuracy in validation. Step 0 is the untuned model."""

    step: int
    accuracy: float
    targets: int
    decisions: int = 0  # An agent's steps.


Verdict = Literal["hard", "easy", "unreached", "suspect"]


class Round(Settings):
    """What one round of mining found, and what training on that gave."""

    data_sha256: str
    screens: int
    found: dict[Verdict, int]
    kept: int
    pass_rates: dict[str, float]  # By kind of instruction, as are the weights.
    next_weights: dict[str, float]
    first_step: int  # How many came before it.
    began: float  # Seconds on the run's clock.
    mined: float
    ended: float | None = None
    result: Candidate | None = None  # None if it trained on nothing.


class Rounds(Settings):
    settings: dict[str, Any]
    each: tuple[Round, ...]
    ending: str  # Why there were no more.


def count_examples(targets: int, decisions: int) -> str:
    counts = [f"{targets:,} targets"] * bool(targets or not decisions) + [f"{decisions:,} agent steps"] * bool(
        decisions
    )
    return " and ".join(counts)


def best_of(candidates: Sequence[Candidate]) -> Candidate | None:
    """Of equals, the latest."""
    return max(candidates, key=lambda each: (each.accuracy, each.step), default=None)


class Manifest(Settings):
    format_version: int = FORMAT_VERSION
    base_model: str
    base_revision: str | None
    dialect: str
    max_pixels: PositiveInt
    weights_sha256: str
    data_sha256: str
    libraries: dict[str, str]
    training: dict[str, Any]
    losses: list[float]  # One for each optimizer step. For click reward, the share of samples that missed.
    decisions: int = 0  # How many steps of an agent it was shown, repeats included.
    validation: tuple[Candidate, ...] = ()
    calibration: Calibration | None = None
    rounds: Rounds | None = None

    @property
    def plain_losses(self) -> list[float]:
        return self.losses[: self.rounds.each[0].first_step] if self.rounds else self.losses

    @property
    def verdict(self) -> str:
        """Which candidate these weights are, and why."""
        chosen = best_of(self.validation)
        if chosen is None:
            lacking = "screens or episodes" if self.decisions else "screens"
            return f"These are the last weights. With no validation {lacking}, nothing compared them with the untuned."
        untuned, *tuned = self.validation
        notes = " Both figures are from the 4-bit model." * bool(self.training.get("four_bit"))
        notes += " The last step's adapter is in adapter-last/." * (chosen is not tuned[-1])
        if chosen is untuned:
            return (
                f"Tuning lowered validation accuracy from {untuned.accuracy:.1%} to at best "
                f"{max(each.accuracy for each in tuned):.1%}, so these are the UNTUNED weights.{notes} "
                "Try a lower learning rate or other data."
            )
        return (
            f"These are the weights of step {chosen.step:,} of {len(self.losses):,}. Validation accuracy is "
            f"{chosen.accuracy:.1%}, against {untuned.accuracy:.1%} before tuning.{notes}"
        )

    def with_calibration(self, calibration: Calibration | None) -> Self:
        return self.model_copy(update={"calibration": calibration, "format_version": FORMAT_VERSION})

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST_NAME
        stored = read_json(path)
        if isinstance(stored, dict):
            check_format_version(stored.get("format_version"), FORMAT_VERSION, path)
        return validate(cls, stored, str(path))

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST_NAME, self.model_dump(mode="json"))
