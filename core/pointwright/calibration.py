"""From what the model's passes showed to the chance that an answer is right."""

import hashlib
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import FiniteFloat

from pointwright.config import Settings

# What an answer rests on. The last three had a second look, which found the target or did not.
Case = Literal["refusal", "one_look", "first_of_two", "second_of_two", "unconfirmed"]
_NEAREST_TO_CERTAIN = 1e-4
_SAME_PLACE = 0.002  # Of the diagonal. Closer than this, two answers agree no better.


class Evidence(NamedTuple):
    sureness: float  # Of the look at the whole screenshot.
    shrink: float  # The screenshot's side over the side that the model saw, and at least 1.
    second_sureness: float = 0.5
    gap: float = _SAME_PLACE  # Between the two looks' points, as a share of the diagonal.

    @property
    def features(self) -> list[float]:
        """Stored curves weigh these in this order, so a new one goes last."""
        first, second = _log_odds(self.sureness), _log_odds(self.second_sureness)
        apart = math.log(max(1, self.gap / _SAME_PLACE))
        # Where the looks disagree, one's sureness counts against the other, hence the products.
        return [first, math.log(self.shrink), second, apart, first * apart, second * apart]


class Curve(Settings):
    """A logistic regression."""

    bias: FiniteFloat
    weights: tuple[FiniteFloat, ...]

    def chance(self, features: Sequence[float]) -> float:
        odds = self.bias + sum(weight * value for weight, value in zip(self.weights, features, strict=False))
        return (1 + math.tanh(odds / 2)) / 2


class Calibration(Settings):
    targets: int  # The validation targets that it was fitted on.
    curves: dict[Case, Curve]

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def chance(self, case: Case, evidence: Evidence) -> float:
        return self.curves[case].chance(evidence.features)


def _log_odds(probability: float) -> float:
    held = min(max(probability, _NEAREST_TO_CERTAIN), 1 - _NEAREST_TO_CERTAIN)
    return math.log(held / (1 - held))
