"""Attention for a row of prefixes, each followed by branches that do not see one another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from pointwright.vlm import cpu
from pointwright.vlm.flash import Branches, Trail, TreeAttention


@dataclass(frozen=True)
class Sight:
    """Who sees whom in one prefix's stretch of a row. Every layer shares its masks and indices."""

    prefix: int
    prefix_queries: int  # Those not cached.
    trails: Sequence[Trail]
    branch_queries: Sequence[int]  # How many tokens at the end of each trail are its own, and new.
    device: torch.device
    cache: Any = None  # Holds earlier keys and values, and takes the new ones.

    @property
    def queries(self) -> int:
        return self.prefix_queries + sum(self.branch_queries)

    @property
    def keys(self) -> int:
        return self.prefix + self.trails[-1][-1] + 1

    @cached_property
    def has_forks(self) -> bool:
        return sum(map(len, self.trails)) > sum(self.branch_queries)

    @cached_property
    def visible_QK(self) -> Tensor:
        """Each query sees the prefix and its own trail, up to itself."""
        key_K = torch.arange(self.keys, device=self.device)
        seen_NK = (key_K < self.prefix).expand(len(self.trails), -1).scatter(1, self.prefix + self.branches.token_NL, 1)
        owner_B = self.branches.slot_B // self.branches.token_NL.shape[1]
        owner_Q = torch.cat([owner_B.new_zeros(self.prefix_queries), owner_B])
        return seen_NK[owner_Q] & (key_K <= key_K[self.keys - self.queries :, None])

    @cached_property
    def bias_QK(self) -> Tensor:
        return torch.where(self.visible_QK, 0, -torch.inf).bfloat16()

    @cached_property
    def branches(self) -> Branches:
        return Branches.of(self.trails, self.branch_queries, self.device)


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
    lengths, outputs = [sight.queries for sight in sights], []
    parts = (each.to(value_1GKD.dtype).split(lengths, dim=2) for each in (query_1HQD, key_1GKD, value_1GKD))
    for sight, query, key, value in zip(sights, *parts, strict=True):
        if sight.cache is not None:
            key, value = sight.cache.update(key, value, module.layer_idx)
        outputs.append(_attend(query, key, value, sight, scaling).transpose(1, 2))
    return torch.cat(outputs, dim=1), None


def _attend(query_1HQD: Tensor, key_1GKD: Tensor, value_1GKD: Tensor, sight: Sight, scale: float) -> Tensor:
    is_whole = sight.prefix_queries > 0 and sight.queries == sight.keys
    if is_whole and cpu.prefers_branchwise(key_1GKD, sight.prefix, sight.branch_queries) and not sight.has_forks:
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
