"""Shows a run as it goes: a progress bar, and logs for TensorBoard."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard.writer import SummaryWriter

from pointwright.manifest import Candidate, count_examples
from pointwright.progress import Advance, progress, say
from pointwright.train.checkpoints import History, Step
from pointwright.train.stage import Stage

_RECENT_STEPS = 20


class Monitor:
    def __init__(self, history: History, stage: Stage, writer: SummaryWriter | None, advance: Advance) -> None:
        self._steps, self._stage, self._writer, self._advance = history.steps, stage, writer, advance
        self._shown = _shown(stage, history.steps)

    def stepped(self, learning_rate: float) -> None:
        steps, stage = self._steps, self._stage
        start = max(stage.first_step, len(steps) - _RECENT_STEPS)
        recent, since = steps[start:], steps[start - 1].seconds if start > stage.first_step else stage.began
        speed = sum(step.targets for step in recent) / (steps[-1].seconds - since)
        decisions = sum(step.decisions for step in recent) / (steps[-1].seconds - since)
        speeds = [f"{speed:.1f} targets/s"] * bool(speed or not decisions)
        speeds += [f"{decisions:.1f} agent steps/s"] * bool(decisions)
        shown, self._shown = self._shown, _shown(stage, steps)
        mean = f"{stage.measure} {fmean(step.loss for step in recent):.3f}"
        self._advance(self._shown - shown, ", ".join([mean, *speeds]))
        self._log({f"train/{stage.measure}": steps[-1].loss, "train/learning_rate": learning_rate})
        self._log({"train/targets_a_second": speed})
        if decisions:
            self._log({"train/agent_steps_a_second": decisions})

    def validated(self, candidate: Candidate) -> None:
        when = f"at step {candidate.step:,}" if candidate.step else "before tuning"
        say(f"Validation {when}: {candidate.accuracy:.1%} of {count_examples(candidate.targets, candidate.decisions)}.")
        self._log({"validation/accuracy": candidate.accuracy})

    def _log(self, values: dict[str, float]) -> None:
        if self._writer:
            for name, value in values.items():
                self._writer.add_scalar(name, value, len(self._steps))


@contextmanager
def monitor(logs: Path | None, history: History, stage: Stage) -> Iterator[Monitor]:
    with ExitStack() as stack:
        # What a killed run logged after its checkpoint is hidden.
        first_step = len(history.steps) + bool(history.steps)
        writer = SummaryWriter(str(logs), purge_step=first_step, max_queue=1000, flush_secs=30) if logs else None
        if writer:
            stack.callback(writer.close)
        bar = progress(stage.title + ", %" * bool(stage.seconds), _total(stage), _shown(stage, history.steps))
        yield Monitor(history, stage, writer, stack.enter_context(bar))


def _total(stage: Stage) -> int:
    """Under a time budget the number of steps is open, so the bar counts hundredths."""
    return 100 if stage.seconds else stage.steps


def _shown(stage: Stage, steps: Sequence[Step]) -> int:
    return int(stage.done(steps) * _total(stage) + 1e-6)
