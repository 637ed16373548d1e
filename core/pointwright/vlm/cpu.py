"""Faster routes for bf16 on a CPU, where torch's fused attention and tanh GELU run far below its matmuls."""

import ctypes
import os
import platform
from typing import Any

import torch
from torch import Tensor
from transformers.integrations.sdpa_attention import sdpa_attention_forward

_MOST_KEYS = 2048  # Beyond this, scores outgrow the cache and the fused kernel wins.
_QUERIES_A_BLOCK = 256
_LENGTH_STEP = 64
_KERNELS_KEPT = 96
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prefers_matmuls(key_BGKD: Tensor) -> bool:
    return key_BGKD.is_cpu and key_BGKD.dtype == torch.bfloat16 and key_BGKD.shape[2] <= _MOST_KEYS


def filler(length: int) -> int:
    """The tokens that round a length up. oneDNN compiles for each new shape, and what that leaves slows malloc."""
    return -length % _LENGTH_STEP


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
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, str(_KERNELS_KEPT))


def keep_freed_memory() -> None:
    """glibc hands every large tensor back to the kernel, and the next one then pays a fault for each page."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # The most that it takes.
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
