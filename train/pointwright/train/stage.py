"""A stretch of training under one schedule: the plain one, or a round's."""

from collections.abc import Sequence
from typing import NamedTuple

from pointwright.train.checkpoints import Step

_WARMUP_SHARE, _DECAY_SHARE = 0.03, 0.4


class Stage(NamedTuple):
    title: str
    steps: int
    seconds: float | None  # Its time budget.
    learning_rate: float
    validations: int = 1
    first_step: int = 0
    began: float = 0
    measure: str = "loss"

    def done(self, steps: Sequence[Step]) -> float:
        """The share of its steps or of its time, whichever is further along. `steps` are those of the whole run."""
        taken = len(steps) - self.first_step
        by_clock = (steps[-1].seconds - self.began) / self.seconds if self.seconds and taken else 0
        return min(1, max(taken / self.steps, by_clock)) if self.steps else 1

    def rate(self, steps: Sequence[Step]) -> float:
        """Warm up, hold, then fall to zero."""
        done = self.done(steps)
        return self.learning_rate * min(1, (done + 1 / self.steps) / _WARMUP_SHARE, (1 - done) / _DECAY_SHARE)
