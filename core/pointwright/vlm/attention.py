"""Attention for a row of prefixes, each followed by independent branches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from pointwright.vlm import cpu
from pointwright.vlm.flash import Branches, TreeAttention

PREFIX = -1  # The owner of tokens that every branch sees.


@dataclass(frozen=True)
class Sight:
    """Who sees whom in one prefix's stretch of a row. Every layer shares its masks and indices."""

    owners: tuple[int, ...]  # Of every key, cached ones included.
    prefix_queries: int  # Those not cached.
    branch_queries: tuple[int, ...]
    device: torch.device

    @property
    def queries(self) -> int:
        return self.prefix_queries + sum(self.branch_queries)

    @cached_property
    def visible_QK(self) -> Tensor:
        """Each query sees the prefix and its own branch, up to itself."""
        owner_K = torch.tensor(self.owners, device=self.device)
        key_K = torch.arange(len(owner_K), device=self.device)
        query_Q1 = key_K[len(owner_K) - self.queries :, None]
        return ((owner_K == PREFIX) | (owner_K == owner_K[query_Q1])) & (key_K <= query_Q1)

    @cached_property
    def bias_QK(self) -> Tensor:
        return torch.where(self.visible_QK, 0, -torch.inf).bfloat16()

    @cached_property
    def branches(self) -> Branches:
        return Branches.of(self.branch_queries, self.device)


def shared_prefix_attention(
    module: torch.nn.Module,
    query_1HQD: Tensor,
    key_1GKD: Tensor,
    value_1GKD: Tensor,
    attention_mask: None,
    *,
    sights: Sequence[Sight],
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    """Each stretch attends by itself, so nothing is computed or stored for a pair of screens."""
    keys = [len(sight.owners) for sight in sights]
    stretches = zip(
        query_1HQD.to(value_1GKD.dtype).split([sight.queries for sight in sights], dim=2),
        key_1GKD.to(value_1GKD.dtype).split(keys, dim=2),
        value_1GKD.split(keys, dim=2),
        sights,
        strict=True,
    )
    return torch.cat([_attend(*stretch, scaling).transpose(1, 2) for stretch in stretches], dim=1), None


def _attend(query_1HQD: Tensor, key_1GKD: Tensor, value_1GKD: Tensor, sight: Sight, scale: float) -> Tensor:
    is_whole = sight.prefix_queries > 0 and sight.queries == len(sight.owners)
    if is_whole and cpu.prefers_branchwise(key_1GKD, sight.prefix_queries, sight.branch_queries):
        lengths = [sight.prefix_queries, *sight.branch_queries]
        return cpu.branchwise_attention(query_1HQD, key_1GKD, value_1GKD, lengths, scale)
    if cpu.prefers_matmuls(key_1GKD):
        return cpu.causal_attention(query_1HQD, key_1GKD, value_1GKD, sight.bias_QK, scale)
    if is_whole:
        output_1HQD: Tensor = TreeAttention.apply(query_1HQD, key_1GKD, value_1GKD, sight.branches, scale)
        return output_1HQD
    # Decoding: a few queries, whose keys lie scattered in the cache. Masked CUDA kernels lack grouped queries,
    # and stacking each group's heads as rows avoids copying the keys.
    _, heads, _, depth = query_1HQD.shape
    groups = key_1GKD.shape[1]
    stacked_1GRD, visible_RK = query_1HQD.reshape(1, groups, -1, depth), sight.visible_QK.repeat(heads // groups, 1)
    # cuDNN, which Hopper cards prefer, would plan afresh for every length of the cache.
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        output_1GRD = scaled_dot_product_attention(stacked_1GRD, key_1GKD, value_1GKD, visible_RK, scale=scale)
    return output_1GRD.reshape(query_1HQD.shape)
