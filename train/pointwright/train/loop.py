"""A training run from start to finish."""

import gc
import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import torch

from pointwright.errors import PointwrightError
from pointwright.manifest import best_of
from pointwright.models import Model
from pointwright.progress import say
from pointwright.train.adapter import load_base
from pointwright.train.cache import FeatureCache
from pointwright.train.checkpoints import Checkpoint, Checkpoints, History, Step
from pointwright.train.crew import ALONE, Crew
from pointwright.train.estimate import Needs
from pointwright.train.export import export_model
from pointwright.train.feed import Feed
from pointwright.train.learner import Learner, not_finite
from pointwright.train.mixture import Ingredient, mixture_sha256
from pointwright.train.monitor import monitor
from pointwright.train.plan import Plan
from pointwright.train.settings import TrainSettings
from pointwright.train.validation import Examiner
from pointwright.vlm.cpu import keeping_all_memory
from pointwright.vlm.device import pick_device

_WARMUP_SHARE, _DECAY_SHARE = 0.03, 0.4


class Summary(NamedTuple):
    steps: list[Step]
    trainable: int


def train(
    base: Model, mixture: Sequence[Ingredient], settings: TrainSettings, out: Path, workspace: Path, crew: Crew = ALONE
) -> Summary:
    """Tune `base` and write the model folder `out`. Checkpoints, cached features and logs go into `workspace`."""
    if out.exists():
        raise PointwrightError(f"{out} already exists, and is never overwritten. Choose another --out.")
    run = _Run(base, mixture, settings, workspace, crew)
    try:
        history, last_weights = run.fit()
    except torch.OutOfMemoryError:
        raise PointwrightError(
            "The GPU ran out of memory. Stop what else uses it (see `nvidia-smi`) or lower train.tokens_per_batch, "
            "and run the same command. Or start afresh with a lower model.max_pixels."
        ) from None
    _free_gpu()
    if crew.leads:
        shutil.rmtree(run.features, ignore_errors=True)
        export_model(base, mixture_sha256(mixture), settings, history, last_weights, run.plan.exam_screens(), out)
        shutil.rmtree(run.checkpoints.folder)
        _free_gpu()
    return Summary(history.steps, sum(map(torch.numel, last_weights.values())))


def _free_gpu() -> None:
    """Calibration loads the model again, and vLLM may start after that."""
    gc.collect()
    torch.cuda.empty_cache()


class _Run:
    def __init__(
        self, base: Model, mixture: Sequence[Ingredient], settings: TrainSettings, workspace: Path, crew: Crew
    ) -> None:
        """Whatever can be refused is refused here, before any weights load."""
        self._base, self._settings, self._crew = base, settings, crew
        self._device = pick_device()
        self._logs, self.features = workspace / "logs", workspace / "features"
        self.checkpoints = Checkpoints(workspace / "checkpoints", base, mixture, settings)
        self._resumed = self.checkpoints.latest()
        self._history = self._resumed.history if self._resumed else History()
        self.plan = Plan(base, mixture, settings)
        if crew.leads and not self._resumed:
            shutil.rmtree(self.features, ignore_errors=True)  # Only a checkpoint vouches for what made them.
        needs = Needs(base, settings, crew.size)
        needs.check_devices()
        self._cache_bytes = crew.leaders(needs.check_disk(workspace) if crew.leads else 0)
        say(needs.describe_work(self.plan, self._device, self._cache_bytes))

    def fit(self) -> tuple[History, dict[str, torch.Tensor]]:
        settings, plan, crew, history = self._settings, self.plan, self._crew, self._history
        network = load_base(self._base, settings, self._device)
        saved_at = history.steps[-1].seconds if history.steps else 0
        started = time.monotonic() - saved_at
        learner = Learner(network, settings, settings.token_budget(self._base), crew)
        if self._resumed:
            say(f"Going on from step {len(history.steps):,}.")
            learner.adapter.restore(self._resumed.weights)
            learner.optimizer.load_state_dict(self._resumed.optimizer)
        with (
            keeping_all_memory() if self._device.type == "cpu" else nullcontext(),
            Feed(network, FeatureCache(self.features, self._cache_bytes, crew.size), self._base.max_tokens) as feed,
            monitor(self._logs if crew.leads else None, history, settings, plan.steps, self._done()) as watch,
        ):
            if self._device.type == "cuda":
                for largest in filter(None, feed.lessons([plan.largest])):
                    learner.rehearse(largest, plan.most_tokens_a_step)
            examiner = Examiner(network, feed, plan.exams, crew, settings.token_budget(self._base))

            def validate() -> None:
                history.candidates.append(candidate := examiner.examine(len(history.steps)))
                watch.validated(candidate)
                if best_of(history.candidates) is candidate:
                    history.best_weights = learner.adapter.snapshot()

            if plan.exams and not self._resumed:
                validate()  # A fresh adapter changes nothing, so this is the untuned model.
            crew.stop_being_patient()
            steps = feed.steps(plan.visits(len(history.steps), crew.rank, crew.size))
            while not history.steps or self._done() < 1:
                rate = settings.learning_rate * self._rate_share()
                loss, targets, decisions = learner.step(next(steps), rate)
                seconds = crew.leaders(time.monotonic() - started)  # All must stop and save at the same step.
                history.steps.append(Step(loss, targets, seconds, decisions))
                done = self._done()
                watch.stepped(done, rate)
                if plan.exams and (done == 1 or done * settings.validations >= len(history.candidates)):
                    validate()
                if done == 1 or seconds - saved_at >= settings.checkpoint_minutes * 60:
                    self._save(learner)
                    saved_at = seconds
        return history, learner.adapter.snapshot()

    def _save(self, learner: Learner) -> None:
        weights = learner.adapter.snapshot()
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise not_finite()
        if self._crew.leads:
            self.checkpoints.save(Checkpoint(self._history, weights, learner.optimizer.state_dict()))

    def _done(self) -> float:
        """The share of the steps or of the time, whichever is further along."""
        steps, minutes = self._history.steps, self._settings.minutes
        return min(1, max(len(steps) / self.plan.steps, steps[-1].seconds / 60 / minutes if minutes and steps else 0))

    def _rate_share(self) -> float:
        """Warm up, hold, then fall to zero."""
        done = self._done()
        return min(1, (done + 1 / self.plan.steps) / _WARMUP_SHARE, (1 - done) / _DECAY_SHARE)
