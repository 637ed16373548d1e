"""The GPU check's measurements. Each loads its own model, so that none inherits another's memory."""

import gc
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoModelForImageTextToText

from pointwright.chat import as_dicts
from pointwright.dataset import Dataset
from pointwright.examples import Screen, Target
from pointwright.images import load_image
from pointwright.models import Model
from pointwright.train.adapter import Adapter, adapted_layers, load_base
from pointwright.train.cache import FeatureCache
from pointwright.train.crew import ALONE
from pointwright.train.feed import Feed
from pointwright.train.learner import Learner
from pointwright.train.lessons import prepare_lesson
from pointwright.train.plan import Exam, Visit
from pointwright.train.settings import TrainSettings
from pointwright.train.validation import Examiner
from pointwright.vlm.attention import PREFIX, Sight
from pointwright.vlm.flash import TreeAttention
from pointwright.vlm.network import Network
from pointwright.vlm.tokens import Tokenizer

_RATE = 1e-5
_WARM_UP, _TIMED_STEPS, _TIMED_ROWS = 1, 3, 16
_PLAIN_ACTIVATION_BYTES = 36e9  # With less memory than this, a 1080p row needs checkpointing.


def kernel_error(device: torch.device, prefix: int) -> float:
    """The fused attention in bf16 against a dense mask in fp32, with the model's heads. A leak would show here."""
    lengths = (31, 7, 40, 18)
    owners = (PREFIX,) * prefix + tuple(index for index, length in enumerate(lengths) for _ in range(length))
    sight, scale = Sight(owners, prefix, lengths, device), 128**-0.5
    shapes = [(1, len(owners), heads, 128) for heads in (32, 8, 8)]
    inputs = [torch.randn(shape, device=device).bfloat16().transpose(1, 2).requires_grad_() for shape in shapes]
    query, key, value = (each.float() for each in inputs)
    dense = scaled_dot_product_attention(query, key, value, sight.visible_QK, scale=scale, enable_gqa=True)
    pull = torch.randn_like(dense)
    ours, expected = (
        [out.detach(), *torch.autograd.grad((out * pull).sum(), inputs)]
        for out in (TreeAttention.apply(*inputs, sight.branches, scale), dense)
    )
    parts = (slice(prefix), slice(prefix, None))
    return max(_error(a[:, :, part], b[:, :, part]) for a, b in zip(ours, expected, strict=True) for part in parts)


def parity(model: Model, screen: Screen, device: torch.device) -> dict[str, float]:
    """The whole model in bf16: a shared prefix against transformers' own forward pass, one question a row."""
    _free()
    network = Network.load(model, torch.bfloat16, device)
    weights = list(Adapter(network, TrainSettings()).weights.values())
    for weight in weights:
        torch.nn.init.normal_(weight, std=0.01)
    screen = replace(screen, targets=screen.targets[:4])
    lesson = prepare_lesson(screen, network.tokenizer)
    assert lesson

    def run(passes: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        network.module.zero_grad()
        logprobs = []
        for each in passes:
            each.sum().backward()
            logprobs.append(each.detach())
        return torch.cat(logprobs), torch.cat([weight.grad.flatten() for weight in weights if weight.grad is not None])

    ours, our_gradient = run([torch.cat(network.reply_logprobs([lesson.tree(network)]))])
    network.module.set_attn_implementation({"text_config": "sdpa", "vision_config": "sdpa"})
    theirs, gradient = run(_plain_row(network.module, network.tokenizer, screen, each) for each in screen.targets)
    return {"logprob_difference": float((ours - theirs).abs().mean()), "gradient_error": _error(our_gradient, gradient)}


def peak_memory(base: Model, settings: TrainSettings, screens: Dataset, device: torch.device, cap: float) -> int | None:
    """Through steps, a full batch and validation, with the allocator held to `cap` bytes. None on a CPU."""
    _free()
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
            Examiner(network, feed, [Exam(visits, 1)], ALONE).examine(1)
    finally:
        if on_gpu:
            torch.cuda.set_per_process_memory_fraction(1.0)
    return torch.cuda.max_memory_allocated() if on_gpu else None


def shared_speed(base: Model, settings: TrainSettings, screens: Dataset, device: torch.device) -> float:
    """Targets a second, from PNG to optimizer step, with nothing cached."""
    _free()
    network = load_base(base, settings, device)
    learner = Learner(network, settings, settings.token_budget(base))
    step = [Visit(screens, index % len(screens)) for index in range(settings.screens_per_step)]
    with Feed(network, FeatureCache(screens.folder, 0)) as feed:
        steps = feed.steps([step] * (_WARM_UP + _TIMED_STEPS))
        return _rate((learner.step(lessons, _RATE)[1] for lessons in steps), device)


def plain_speed(model: Model, screens: Dataset, device: torch.device) -> float:
    """The same, by transformers and peft alone: one question a row, and logits only for its answer."""
    _free()
    settings, tokenizer = TrainSettings(), Tokenizer(model.folder, model.dialect)
    module = AutoModelForImageTextToText.from_pretrained(model.folder, dtype=torch.bfloat16, use_kernels=False)
    module.to(device)
    if device.type == "cuda" and torch.cuda.mem_get_info()[1] < _PLAIN_ACTIVATION_BYTES:
        module.activation_checkpointing_enable({"use_reentrant": False})
    layers = list(adapted_layers(module, settings))
    adapted = get_peft_model(module, LoraConfig(r=settings.lora_rank, target_modules=layers)).train()
    optimizer = torch.optim.AdamW([each for each in adapted.parameters() if each.requires_grad], _RATE, fused=True)
    screen = screens[0]
    # A data loader's workers would make the rows, so that is not timed.
    rows = [_plain_inputs(tokenizer, screen, target) for target in screen.targets[:_TIMED_ROWS]]

    def step() -> int:
        for row in rows:
            with torch.autocast(device.type, torch.bfloat16):
                loss = -_plain_logprobs(module, *row).mean()
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return len(rows)

    return _rate((step() for _ in range(_WARM_UP + 1)), device)


def _plain_inputs(tokenizer: Tokenizer, screen: Screen, target: Target) -> tuple[dict[str, Tensor], Tensor]:
    dialect = tokenizer.dialect
    chat = dialect.prompt(dialect.fit(load_image(screen.image)), target.instruction)
    row = tokenizer.processor.apply_chat_template(
        as_dicts(chat, lambda image: {"type": "image", "image": image}),
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    reply_1R = torch.tensor(tokenizer.replies([dialect.answer(target.box, screen.size)]))
    fed = reply_1R[:, :-1]
    tails = {"input_ids": fed, "attention_mask": torch.ones_like(fed), "mm_token_type_ids": torch.zeros_like(fed)}
    return dict(row) | {name: torch.cat([row[name], tail], dim=1) for name, tail in tails.items()}, reply_1R[0]


def _plain_logprobs(module: Any, row: dict[str, Tensor], reply_R: Tensor) -> Tensor:
    moved = {name: tensor.to(module.device) for name, tensor in row.items()}
    logits_RV = module(**moved, logits_to_keep=len(reply_R), use_cache=False).logits[0].float()
    return -torch.nn.functional.cross_entropy(logits_RV, reply_R.to(module.device), reduction="none")


def _plain_row(module: Any, tokenizer: Tokenizer, screen: Screen, target: Target) -> Tensor:
    return _plain_logprobs(module, *_plain_inputs(tokenizer, screen, target))


def _rate(steps: Iterable[int], device: torch.device) -> float:
    remaining, synchronize = iter(steps), torch.get_device_module(device).synchronize
    sum(islice(remaining, _WARM_UP))
    synchronize()
    started, targets = time.perf_counter(), sum(remaining)
    synchronize()
    return targets / (time.perf_counter() - started)


def _error(got: Tensor, wanted: Tensor) -> float:
    return float((got.float() - wanted.float()).norm() / wanted.float().norm())


def _free() -> None:
    gc.collect()
    torch.cuda.empty_cache()
