"""Memory and speed. Each trial loads its own model, so that none inherits another's memory."""

import time
from collections.abc import Iterable, Sequence
from itertools import islice

import torch
from gpu_check_plain import free, load_plain, plain_inputs, plain_logprobs
from peft import LoraConfig, get_peft_model

from pointwright.dataset import Dataset
from pointwright.models import Model
from pointwright.train.adapter import adapted_layers, load_base
from pointwright.train.cache import FeatureCache
from pointwright.train.crew import ALONE
from pointwright.train.feed import Feed
from pointwright.train.learner import Learner, Loss
from pointwright.train.lessons import Lesson
from pointwright.train.plan import Exam, Visit
from pointwright.train.reward import Reinforcer, Rollouts
from pointwright.train.sampling import Sampler
from pointwright.train.settings import RoundSettings, TrainSettings
from pointwright.train.validation import Examiner
from pointwright.vlm.tokens import Tokenizer

_RATE = 1e-5
_WARM_UP, _TIMED_STEPS, _TIMED_ROWS = 1, 3, 16
_PLAIN_ACTIVATION_BYTES = 36e9  # With less memory than this, a 1080p row needs checkpointing.


def peak_memory(base: Model, settings: TrainSettings, screens: Dataset, device: torch.device, cap: float) -> int | None:
    """Through steps, a full batch, validation and a reward step, within `cap` bytes. None on a CPU."""
    free()
    on_gpu = device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
        torch.cuda.set_per_process_memory_fraction(min(1.0, cap / torch.cuda.mem_get_info()[1]))
    try:
        network, visits = load_base(base, settings, device), [Visit(screens, 0)]
        learner = Learner(network, settings, settings.token_budget(base))
        with Feed(network, FeatureCache(screens.folder, 0)) as feed:
            for lessons in feed.steps([visits * 2]):
                learner.step(lessons, _RATE)
            for lesson in filter(None, feed.lessons(visits)):
                learner.rehearse(lesson, settings.token_budget(base))
            examiner = Examiner(network, feed, [Exam(visits * 4, 1)], ALONE, settings.token_budget(base))
            examiner.examine(1)
            reinforcer = Reinforcer(learner, examiner.sampler, RoundSettings())
            reinforcer.step((each for each in feed.lessons(visits * 4) if isinstance(each, Lesson)), _RATE, "")
    finally:
        if on_gpu:
            torch.cuda.set_per_process_memory_fraction(1.0)
    return torch.cuda.max_memory_allocated() if on_gpu else None


def shared_speed(base: Model, settings: TrainSettings, screens: Dataset, device: torch.device) -> float:
    """Targets a second, from PNG to optimizer step, with nothing cached."""
    free()
    network = load_base(base, settings, device)
    learner = Learner(network, settings, settings.token_budget(base))
    step = [Visit(screens, index % len(screens)) for index in range(settings.screens_per_step)]
    with Feed(network, FeatureCache(screens.folder, 0)) as feed:
        steps = feed.steps([step] * (_WARM_UP + _TIMED_STEPS))
        return _rate((learner.step(lessons, _RATE)[1] for lessons in steps), device)


def reward_speed(base: Model, settings: TrainSettings, screens: Dataset, device: torch.device) -> dict[str, float]:
    """From PNG to optimizer step, with nothing cached. Only groups with mixed rewards are in an update."""
    free()
    network, rounds = load_base(base, settings, device), RoundSettings()
    learner, in_updates = Learner(network, settings, settings.token_budget(base)), []

    class Counting(Reinforcer):
        def loss(self, batch: Sequence[Rollouts]) -> Loss:
            loss = super().loss(batch)
            in_updates.append(loss.units)
            return loss

    reinforcer = Counting(learner, Sampler(network, learner.token_budget), rounds)
    size, counts = settings.screens_per_step, list[int]()
    visits = [Visit(screens, index % len(screens)) for index in range((_WARM_UP + _TIMED_STEPS) * size)]

    def step(lessons: Iterable[object]) -> int:
        targets = reinforcer.step((each for each in lessons if isinstance(each, Lesson)), _RATE, "")[1]
        counts.append(targets * rounds.samples)
        return counts[-1]

    with Feed(network, FeatureCache(screens.folder, 0)) as feed:
        rate = _rate(
            map(step, feed.steps(visits[start : start + size] for start in range(0, len(visits), size))), device
        )
    return {"rollouts_a_second": round(rate, 2), "share_in_updates": round(sum(in_updates) / sum(counts), 2)}


def plain_speed(model: Model, screens: Dataset, device: torch.device) -> float:
    """The same, by transformers and peft alone: one question a row, and logits only for its answer."""
    free()
    settings, tokenizer = TrainSettings(), Tokenizer(model.folder, model.dialect)
    module = load_plain(model, device)
    if device.type == "cuda" and torch.cuda.mem_get_info()[1] < _PLAIN_ACTIVATION_BYTES:
        module.activation_checkpointing_enable({"use_reentrant": False})
    layers = list(adapted_layers(module, settings))
    adapted = get_peft_model(module, LoraConfig(r=settings.lora_rank, target_modules=layers)).train()
    optimizer = torch.optim.AdamW([each for each in adapted.parameters() if each.requires_grad], _RATE, fused=True)
    screen = screens[0]
    # A data loader's workers would make the rows, so that is not timed.
    rows = [plain_inputs(tokenizer, screen, target) for target in screen.targets[:_TIMED_ROWS]]

    def step() -> int:
        for row in rows:
            with torch.autocast(device.type, torch.bfloat16):
                loss = -plain_logprobs(module, *row).mean()
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return len(rows)

    return _rate((step() for _ in range(_WARM_UP + 1)), device)


def _rate(steps: Iterable[int], device: torch.device) -> float:
    remaining, synchronize = iter(steps), torch.get_device_module(device).synchronize
    sum(islice(remaining, _WARM_UP))
    synchronize()
    started, targets = time.perf_counter(), sum(remaining)
    synchronize()
    return targets / (time.perf_counter() - started)
