"""Whether the shared prefix gives the numbers of separate rows on this device."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from gpu_check_plain import free, load_plain, plain_inputs, plain_logprobs
from peft import get_peft_model
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from pointwright.examples import Screen
from pointwright.models import Model
from pointwright.train.adapter import Adapter
from pointwright.train.lessons import prepare_lesson
from pointwright.train.sampling import Sampler
from pointwright.train.settings import TrainSettings
from pointwright.vlm.decoding import Draft
from pointwright.vlm.flash import TreeAttention
from pointwright.vlm.grammar import unpack
from pointwright.vlm.network import Network
from pointwright.vlm.rescoring import Sampled, sample_logprobs
from pointwright.vlm.rows import Prefix, Row
from pointwright.vlm.tokens import Tokenizer


def kernel_error(device: torch.device, prefix: int) -> float:
    """The fused attention in bf16 against a dense mask in fp32, with the model's heads. A leak would show here."""
    row = Row(Prefix(torch.zeros(prefix), torch.arange(prefix)[None], None), device)
    trails = [row.grow([0] * length) for length in (31, 7, 40, 18)]
    row.grow([0] * 9, trails[2][:25])  # A fork, as samples have.
    sight, scale = row.take(()).sight, 128**-0.5
    shapes = [(1, sight.keys, heads, 128) for heads in (32, 8, 8)]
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
    """The whole model in bf16, on right answers and on its own samples. One copy is loaded at a time."""
    free()
    network, screen = Network.load(model, torch.bfloat16, device), replace(screen, targets=screen.targets[:4])
    adapter, tokenizer = Adapter(network, TrainSettings()), network.tokenizer
    for weight in adapter.weights.values():
        torch.nn.init.normal_(weight, std=0.01)
    lesson = prepare_lesson(screen, tokenizer)
    assert lesson
    (answered,) = Sampler(network, model.max_tokens).ask([lesson], temperature=1, count=4)
    drafts, tree = [draft for group in answered.groups for draft, _ in group], lesson.tree(network)
    taught = _run(network.module, [torch.cat(network.reply_logprobs([tree]))])
    sampled = _run(network.module, [sample_logprobs(network, [Sampled(tree.prefix, tree.branches, drafts)], 1)])
    config, weights = adapter.peft.active_peft_config, adapter.snapshot()
    del network, adapter, weight
    free()

    plain = load_plain(model, device)
    plain.activation_checkpointing_enable({"use_reentrant": False})
    get_peft_model(plain, config).train().load_state_dict(weights, strict=False)
    answers = (plain_logprobs(plain, *plain_inputs(tokenizer, screen, each)) for each in screen.targets)
    samples = (_sample_row(plain, tokenizer, screen, draft) for draft in drafts)
    drawn_S = torch.tensor([sum(draft.logprobs) for draft in drafts])
    figures = {"sampling_difference": float((sampled[0] - drawn_S).abs().mean())}
    for name, ours, rows in [("", taught, answers), ("reward_", sampled, samples)]:
        logprobs, gradient = _run(plain, rows)
        figures[f"{name}logprob_difference"] = float((ours[0] - logprobs).abs().mean())
        figures[f"{name}gradient_error"] = _error(ours[1], gradient)
    return figures


def _run(module: torch.nn.Module, passes: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    module.zero_grad()
    logprobs = []
    for each in passes:
        each.sum().backward()
        logprobs.append(each.detach())
    gradients = [each.grad.flatten() for each in module.parameters() if each.grad is not None]
    return torch.cat(logprobs).cpu(), torch.cat(gradients).cpu()


def _sample_row(plain: Any, tokenizer: Tokenizer, screen: Screen, draft: Draft) -> Tensor:
    row, reply_R = plain_inputs(tokenizer, screen, screen.targets[draft.question], list(draft.ids))
    place_C = torch.tensor([choice.place for choice in draft.choices])
    tokens_U, allowed_CU = map(torch.tensor, unpack([choice.allowed for choice in draft.choices]))
    bias_RV = torch.zeros(len(reply_R), plain.config.text_config.vocab_size).index_fill(0, place_C, -torch.inf)
    bias_RV[place_C[:, None], tokens_U] = allowed_CU.float().log()
    return plain_logprobs(plain, row, reply_R, bias_RV.to(plain.device))[place_C].sum()[None]


def _error(got: Tensor, wanted: Tensor) -> float:
    return float((got.float() - wanted.float()).norm() / wanted.float().norm())
