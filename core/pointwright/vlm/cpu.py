"""Faster routes for bf16 on a CPU, where torch's fused attention and tanh GELU run far below its matmuls."""

import ctypes
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers.integrations.sdpa_attention import sdpa_attention_forward

_MOST_KEYS = 2048  # Beyond this, scores outgrow the cache and the fused kernel wins.
_QUERIES_A_BLOCK = 256
_LENGTH_STEP = 64
_LONG_BRANCH = 64  # Tokens. Shorter ones are faster together under a mask.
_QUERIES_A_BRANCH_BLOCK, _QUERY_STEP = 128, 32
_KERNELS_KEPT = 96
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_USUAL_MMAP_MAX = 65536


def is_bf16(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.bfloat16


def prefers_matmuls(key_BGKD: Tensor) -> bool:
    return is_bf16(key_BGKD) and key_BGKD.shape[2] <= _MOST_KEYS


def prefers_branchwise(key_BGKD: Tensor, prefix: int, branches: Sequence[int]) -> bool:
    are_long = sum(branches) >= _LONG_BRANCH * len(branches)
    return is_bf16(key_BGKD) and are_long and prefix + max(branches) <= 2 * _MOST_KEYS


def filler(length: int) -> int:
    """The tokens that round a length up. oneDNN compiles for each new shape, and what that leaves slows malloc."""
    return -length % (_LENGTH_STEP if length <= _MOST_KEYS else 2 * _LENGTH_STEP)


def causal_attention(query_1HQD: Tensor, key_1GKD: Tensor, value_1GKD: Tensor, bias_QK: Tensor, scale: float) -> Tensor:
    """No query sees a later key, so each block of queries stops at its own end."""
    _, heads, queries, depth = query_1HQD.shape
    key_GKD, value_GKD = key_1GKD[0], value_1GKD[0]
    groups, keys, _ = key_GKD.shape
    blocks, start = [], 0
    for block_HBD in (query_1HQD[0] * scale).split(_QUERIES_A_BLOCK, dim=1):
        end = start + block_HBD.shape[1]
        seen = keys - queries + end
        scores_GRK = block_HBD.reshape(groups, -1, depth) @ key_GKD[:, :seen].mT
        weights_HBK = (scores_GRK.view(heads, -1, seen) + bias_QK[start:end, :seen]).softmax(-1)
        blocks.append((weights_HBK.view(groups, -1, seen) @ value_GKD[:, :seen]).view(heads, -1, depth))
        start = end
    return torch.cat(blocks, dim=1)[None]


def branchwise_attention(
    query_1HTD: Tensor, key_1GTD: Tensor, value_1GTD: Tensor, lengths: Sequence[int], scale: float
) -> Tensor:
    """`lengths` are those of a prefix and its branches. A branch meets only the prefix's keys and its own."""
    groups, depth = key_1GTD.shape[1], key_1GTD.shape[3]
    queries = (query_1HTD[0] * scale).unflatten(0, (groups, -1)).transpose(1, 2).split(list(lengths), dim=1)
    keys, values = (each[0].split(list(lengths), dim=1) for each in (key_1GTD, value_1GTD))
    padding_GND, blocks = key_1GTD.new_zeros(groups, _QUERY_STEP + _LENGTH_STEP, depth), []
    for part, query_GNRD in enumerate(queries):
        key_GKD, value_GKD = (torch.cat([*each[: min(part, 1)], each[part], padding_GND], 1) for each in (keys, values))
        start = lengths[0] if part else 0
        for block_GBRD in query_GNRD.split(_QUERIES_A_BRANCH_BLOCK, dim=1):
            blocks.append(_attend_block(block_GBRD, key_GKD, value_GKD, start).transpose(0, 1))
            start += block_GBRD.shape[1]
    return torch.cat(blocks).flatten(1, 2).transpose(0, 1)[None]


def _attend_block(query_GBRD: Tensor, key_GKD: Tensor, value_GKD: Tensor, start: int) -> Tensor:
    """Queries from place `start` on, R heads to a group. Both sides are rounded up, so that few shapes ever occur."""
    _, real, heads, _ = query_GBRD.shape
    rows = real + -real % _QUERY_STEP
    seen = start + rows + -(start + rows) % _LENGTH_STEP
    padded_GBRD = pad(query_GBRD, (0, 0, 0, 0, 0, rows - real)) if rows > real else query_GBRD
    scores_GQK = padded_GBRD.flatten(1, 2) @ key_GKD[:, :seen].mT
    # A hidden score gets no weight and so no gradient. Autograd would only copy all the others.
    scores_GQK.detach()[:, :, start:].add_(_causal_bias(heads)[: rows * heads, : seen - start])
    output_GBRD: Tensor = (scores_GQK.softmax(-1) @ value_GKD[:, :seen]).unflatten(1, (rows, heads))
    return output_GBRD[:, :real] if rows > real else output_GBRD


@cache
def _causal_bias(heads: int) -> Tensor:
    shape = (_QUERIES_A_BRANCH_BLOCK, _QUERIES_A_BRANCH_BLOCK + _LENGTH_STEP)
    return torch.full(shape, -torch.inf, dtype=torch.bfloat16).triu(1).repeat_interleave(heads, dim=0)


class _FrozenNorm(torch.autograd.Function):
    """RMSNorm in a few bf16 passes. transformers' own takes a dozen in fp32, and keeps their results."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        wide = hidden.float()
        scale = (torch.linalg.vector_norm(wide, dim=-1, keepdim=True).square() / len(weight) + epsilon).rsqrt()
        unit = wide.mul_(scale).bfloat16()
        ctx.save_for_backward(unit, weight, scale.bfloat16())
        return unit * weight

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        unit, weight, scale = ctx.saved_tensors
        grad = grad * weight
        along = (grad * unit).sum(-1, keepdim=True) / -len(weight)
        return grad.addcmul_(unit, along).mul_(scale), None, None


def lighten_frozen_norms(module: torch.nn.Module) -> None:
    def forward(norm: Any, hidden: Tensor) -> Any:
        if is_bf16(hidden) and not norm.weight.requires_grad:
            return _FrozenNorm.apply(hidden, norm.weight, norm.variance_epsilon)
        return type(norm).forward(norm, hidden)

    for part in module.modules():
        if type(part).__name__ in ("LlamaRMSNorm", "Qwen3VLTextRMSNorm"):
            part.forward = partial(forward, part)


def tower_attention(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, **options: Any
) -> tuple[Tensor, None]:
    """A head for each thread at a time, so that its scores stay in the core's cache."""
    if not prefers_matmuls(key):
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)[0], None
    query = query * options["scaling"]
    heads = (tensor.flatten(0, 1).contiguous().split(torch.get_num_threads()) for tensor in (query, key, value))
    output = torch.cat([(query @ key.mT).softmax(-1) @ value for query, key, value in zip(*heads, strict=True)])
    return output.view(query.shape).transpose(1, 2), None


def fuse_tower_gelu(module: torch.nn.Module) -> None:
    """In SigLIP's MLPs, for as long as their first layer has no adapter and nothing needs a gradient."""

    def fuse(mlp: Any) -> None:
        unfused = mlp.forward

        def forward(hidden: Tensor) -> Any:
            if torch.is_grad_enabled() or type(mlp.fc1) is not torch.nn.Linear:
                return unfused(hidden)
            inputs = (hidden.to(mlp.fc1.weight.dtype), mlp.fc1.weight, mlp.fc1.bias)
            return mlp.fc2(torch.ops.mkldnn._linear_pointwise(*inputs, "gelu", [], "tanh"))

        mlp.forward = forward

    for part in module.modules():
        if type(part).__name__ == "Idefics3VisionMLP" and part.config.hidden_act == "gelu_pytorch_tanh":  # type: ignore[union-attr]
            fuse(part)


def keep_few_kernels() -> None:
    """Each length of prompt compiles kernels, and a thousand of those take half a gigabyte. Call it before any."""
    for capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(capacity, str(_KERNELS_KEPT))


def keep_freed_memory() -> None:
    """glibc hands every large tensor back to the kernel, and the next one then pays a fault for each page."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # The most that it takes.
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


@contextmanager
def keeping_all_memory() -> Iterator[None]:
    """Each training step frees gigabytes that the next one takes again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, _USUAL_MMAP_MAX)
        keep_freed_memory()
        libc.malloc_trim(0)
