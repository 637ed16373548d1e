"""Takes the model through stages, and keeps the clock, the best weights and the checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path

from pointwright.manifest import best_of
from pointwright.train.checkpoints import Checkpoint, Checkpoints, History, Step
from pointwright.train.learner import Learner, not_finite
from pointwright.train.monitor import Monitor, monitor
from pointwright.train.stage import Stage
from pointwright.train.validation import Examiner


class Course:
    def __init__(
        self,
        learner: Learner,
        history: History,
        checkpoints: Checkpoints,
        checkpoint_minutes: float,
        logs: Path,
        loaded: float,
    ) -> None:
        """`loaded` is `time.monotonic()` once the weights were."""
        self.learner, self.history, self.crew = learner, history, learner.crew
        self._checkpoints, self._between_saves, self._logs = checkpoints, checkpoint_minutes * 60, logs
        self._saved_at = history.seconds
        self._started = loaded - history.seconds

    def clock(self) -> float:
        """The first process's, since all must stop and save at the same step."""
        return self.crew.leaders(time.monotonic() - self._started)

    def go(self, stage: Stage, step: Callable[[float], tuple[float, int, int]], examiner: Examiner | None) -> None:
        """`step` takes a learning rate, and trains on the stage's next screens."""
        history = self.history
        with monitor(self._logs if self.crew.leads else None, history, stage) as watch:
            if examiner and not history.candidates:
                self._validate(examiner, watch)  # A fresh adapter changes nothing, so this is the untuned model.
            self.crew.set_patience(long=False)
            while stage.done(history.steps) < 1:
                rate = stage.rate(history.steps)
                loss, targets, decisions = step(rate)
                history.steps.append(Step(loss, targets, self.clock(), decisions))
                watch.stepped(rate)
                done, validated = (
                    stage.done(history.steps),
                    sum(each.step > stage.first_step for each in history.candidates),
                )
                if examiner and (done == 1 or done * stage.validations >= validated + 1):
                    self._validate(examiner, watch)
                if done == 1 or history.seconds - self._saved_at >= self._between_saves:
                    self.save()

    def save(self) -> None:
        weights = self.learner.adapter.snapshot()
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise not_finite()
        if self.crew.leads:
            self._checkpoints.save(Checkpoint(self.history, weights, self.learner.optimizer.state_dict()))
        self._saved_at = self.history.seconds

    def _validate(self, examiner: Examiner, watch: Monitor) -> None:
        history = self.history
        history.candidates.append(candidate := examiner.examine(len(history.steps)))
        watch.validated(candidate)
        if best_of(history.candidates) is candidate:
            history.best_weights = self.learner.adapter.snapshot()
