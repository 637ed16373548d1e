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
from pointwright.manifest import Rounds
from pointwright.models import Model
from pointwright.progress import duration, say
from pointwright.train.adapter import load_base
from pointwright.train.cache import FeatureCache
from pointwright.train.checkpoints import Checkpoints, History, Step
from pointwright.train.course import Course
from pointwright.train.crew import ALONE, Crew
from pointwright.train.estimate import Needs
from pointwright.train.export import export_model
from pointwright.train.feed import Feed
from pointwright.train.learner import Learner
from pointwright.train.mixture import Ingredient, mixture_sha256
from pointwright.train.plan import Plan
from pointwright.train.rounds import RoundRunner, Supply
from pointwright.train.settings import RoundSettings, TrainSettings
from pointwright.train.stage import Stage
from pointwright.train.validation import Examiner
from pointwright.vlm.cpu import keeping_all_memory
from pointwright.vlm.device import pick_device


class Mining(NamedTuple):
    """The rounds that follow plain training."""

    settings: RoundSettings
    supply: Supply


class Summary(NamedTuple):
    steps: list[Step]
    trainable: int


def train(
    base: Model,
    mixture: Sequence[Ingredient],
    settings: TrainSettings,
    out: Path,
    workspace: Path,
    crew: Crew = ALONE,
    mining: Mining | None = None,
) -> Summary:
    """Tune `base` and write the model folder `out`. Checkpoints, cached features and logs go into `workspace`."""
    if out.exists():
        raise PointwrightError(f"{out} already exists, and is never overwritten. Choose another --out.")
    run = _Run(base, mixture, settings, workspace, crew, mining)
    try:
        history, rounds, last_weights = run.fit()
    except torch.OutOfMemoryError:
        raise PointwrightError(
            "The GPU ran out of memory. Stop what else uses it (see `nvidia-smi`) or lower train.tokens_per_batch, "
            "and run the same command. Or start afresh with a lower model.max_pixels."
        ) from None
    _free_gpu()
    if crew.leads:
        shutil.rmtree(run.features, ignore_errors=True)
        export_model(
            base, mixture_sha256(mixture), settings, history, rounds, last_weights, run.plan.exam_screens(), out
        )
        shutil.rmtree(run.checkpoints.folder)
        _free_gpu()
    return Summary(history.steps, sum(map(torch.numel, last_weights.values())))


def _free_gpu() -> None:
    """Calibration loads the model again, and vLLM may start after that."""
    gc.collect()
    torch.cuda.empty_cache()


class _Run:
    def __init__(
        self,
        base: Model,
        mixture: Sequence[Ingredient],
        settings: TrainSettings,
        workspace: Path,
        crew: Crew,
        mining: Mining | None,
    ) -> None:
        """Whatever can be refused is refused here, before any weights load."""
        self._base, self._settings, self._crew, self._mining = base, settings, crew, mining
        self._device = pick_device()
        self._workspace, self.features = workspace, workspace / "features"
        rounds = mining.settings if mining else RoundSettings()
        self.checkpoints = Checkpoints(workspace / "checkpoints", base, mixture, settings, rounds)
        self._resumed = self.checkpoints.latest()
        self._history = self._resumed.history if self._resumed else History()
        self.plan = Plan(base, mixture, settings)
        if mining and all(exam.visits[0].steps for exam in self.plan.exams):
            raise PointwrightError(
                "Rounds need validation screens. Set data.screens and data.validation_screens above 0."
            )
        if crew.leads and not self._resumed:
            shutil.rmtree(self.features, ignore_errors=True)  # Only a checkpoint vouches for what made them.
        needs = Needs(base, settings, crew.size)
        needs.check_devices(rounds)
        self._cache_bytes = crew.leaders(needs.check_disk(workspace) if crew.leads else 0)
        if self.plan.steps:
            say(needs.describe_work(self.plan, self._device, self._cache_bytes))
        if mining:
            budget = f", within {duration(60 * rounds.minutes)}" if rounds.minutes else ""
            say(f"Rounds to come: up to {rounds.count:,} of {rounds.screens:,} fresh screens{budget}.")

    def fit(self) -> tuple[History, Rounds | None, dict[str, torch.Tensor]]:
        settings, plan, crew, history = self._settings, self.plan, self._crew, self._history
        network, budget = load_base(self._base, settings, self._device), settings.token_budget(self._base)
        loaded, logs = time.monotonic(), self._workspace / "logs"
        learner, rounds = Learner(network, settings, budget, crew), None
        course = Course(learner, history, self.checkpoints, settings.checkpoint_minutes, logs, loaded)
        if self._resumed:
            say(f"Going on from step {len(history.steps):,}.")
            learner.adapter.restore(self._resumed.weights)
            learner.optimizer.load_state_dict(self._resumed.optimizer)
        cache = FeatureCache(self.features, self._cache_bytes, crew.size)
        with (
            keeping_all_memory() if self._device.type == "cpu" else nullcontext(),
            Feed(network, cache, self._base.max_tokens) as feed,
        ):
            if self._device.type == "cuda":
                for largest in filter(None, feed.lessons([plan.largest])):
                    learner.rehearse(largest, plan.most_tokens_a_step)
            examiner = Examiner(network, feed, plan.exams, crew, budget)
            if not history.rounds:
                seconds = settings.minutes and settings.minutes * 60
                stage = Stage("Training", plan.steps, seconds, settings.learning_rate, settings.validations)
                steps = feed.steps(plan.visits(len(history.steps), crew.rank, crew.size))
                course.go(stage, lambda rate: learner.step(next(steps), rate), examiner if plan.exams else None)
            if self._mining:
                suspects = self._workspace / "suspects"
                rounds = RoundRunner(*self._mining, course, plan, feed, cache, examiner, suspects, settings.seed).run()
                if not history.steps:
                    raise PointwrightError(f"Nothing was trained. {rounds.ending}")
        return history, rounds, learner.adapter.snapshot()
