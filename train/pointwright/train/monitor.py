"""Shows a run as it goes: a progress bar, and logs for TensorBoard."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard.writer import SummaryWriter

from pointwright.manifest import Candidate, count_examples
from pointwright.progress import Advance, progress, say
from pointwright.train.checkpoints import History
from pointwright.train.settings import TrainSettings

_RECENT_STEPS = 20


class Monitor:
    def __init__(
        self, history: History, writer: SummaryWriter | None, advance: Advance, total: int, shown: int
    ) -> None:
        self._steps, self._writer, self._advance, self._total, self._shown = (
            history.steps,
            writer,
            advance,
            total,
            shown,
        )

    def stepped(self, done: float, learning_rate: float) -> None:
        steps, recent = self._steps, self._steps[-_RECENT_STEPS:]
        since = steps[-_RECENT_STEPS - 1].seconds if len(steps) > _RECENT_STEPS else 0
        speed = sum(step.targets for step in recent) / (steps[-1].seconds - since)
        decisions = sum(step.decisions for step in recent) / (steps[-1].seconds - since)
        speeds = [f"{speed:.1f} targets/s"] * bool(speed or not decisions)
        speeds += [f"{decisions:.1f} agent steps/s"] * bool(decisions)
        shown, self._shown = self._shown, int(done * self._total + 1e-6)
        self._advance(self._shown - shown, f"loss {fmean(step.loss for step in recent):.3f}, {', '.join(speeds)}")
        self._log({"train/loss": steps[-1].loss, "train/learning_rate": learning_rate, "train/targets_a_second": speed})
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
def monitor(logs: Path | None, history: History, settings: TrainSettings, steps: int, done: float) -> Iterator[Monitor]:
    """Under a time budget the number of steps is open, so the bar counts hundredths."""
    title, total = ("Training, %", 100) if settings.minutes else ("Training", steps)
    shown = int(done * total + 1e-6)
    with ExitStack() as stack:
        # What a killed run logged after its checkpoint is hidden.
        first_step = len(history.steps) + bool(history.steps)
        writer = SummaryWriter(str(logs), purge_step=first_step, max_queue=1000, flush_secs=30) if logs else None
        if writer:
            stack.callback(writer.close)
        yield Monitor(history, writer, stack.enter_context(progress(title, total, shown)), total, shown)
