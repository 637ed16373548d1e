"""A prefix and its branches in three calls of torch's fused flash kernel, with no mask.

The prefix attends to itself, the branches to the prefix, and each branch to itself. Blocks that a mask would hide are
never computed. A branch's two results are joined by their log-sum-exps, as ring attention joins its blocks.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

_aten = torch.ops.aten
# The places of a branch's tokens after the prefix. One that forks from another shares its first places.
Trail = tuple[int, ...]


class Branches(NamedTuple):
    """Moves branch tokens between one run of B tokens and a batch of N trails, padded to length L."""

    token_NL: Tensor  # Padding repeats a trail's last token, which causal attention hides from the real ones.
    own_NL: Tensor  # A shared token is on several trails, and belongs to the first.
    slot_B: Tensor

    @classmethod
    def of(cls, trails: Sequence[Trail], own: Sequence[int], device: torch.device) -> Self:
        longest = max(map(len, trails))
        token_NL = torch.tensor([trail + trail[-1:] * (longest - len(trail)) for trail in trails])
        left_NL = torch.tensor(list(map(len, trails)))[:, None] - torch.arange(longest)
        own_NL = (left_NL > 0) & (left_NL <= torch.tensor(own)[:, None])
        return cls(token_NL.to(device), own_NL.to(device), own_NL.flatten().nonzero()[:, 0].to(device))

    def batched(self, run_1HB: Tensor) -> Tensor:
        return run_1HB[0].transpose(0, 1)[self.token_NL].transpose(1, 2)

    def joined(self, batch_NHL: Tensor) -> Tensor:
        return batch_NHL.transpose(1, 2).flatten(0, 1)[self.slot_B].transpose(0, 1)[None]

    def summed(self, batch_NHLD: Tensor) -> Tensor:
        """A key's gradient comes from every trail that it is on."""
        slots_SHD = batch_NHLD.transpose(1, 2).flatten(0, 1).float()
        run_BHD = slots_SHD.new_zeros(len(self.slot_B), *slots_SHD.shape[1:])
        return run_BHD.index_add_(0, self.token_NL.flatten(), slots_SHD).to(batch_NHLD.dtype).transpose(0, 1)[None]


class TreeAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, branches: Branches, scale: float) -> Tensor:
        prefix, tails = _cut(branches, query, key, value)
        prefix_out, prefix_lse, prefix_state = _flash(*prefix, causal=True, scale=scale)
        far_out, far_lse, far_state = _flash(tails[0], *prefix[1:], causal=False, scale=scale)
        own_out, own_lse, own_state = _flash(*map(branches.batched, tails), causal=True, scale=scale)
        own_out, own_lse = branches.joined(own_out), branches.joined(own_lse)
        tail_lse = torch.logaddexp(far_lse, own_lse)
        tail_out = far_out * (far_lse - tail_lse).exp()[..., None] + own_out * (own_lse - tail_lse).exp()[..., None]
        # Tokens first is the layout that the kernels and the next layer both read.
        out = torch.cat([prefix_out.transpose(1, 2), tail_out.to(query.dtype).transpose(1, 2)], dim=1).transpose(1, 2)
        ctx.save_for_backward(query, key, value, out, torch.cat([prefix_lse, tail_lse], dim=2))
        ctx.branches, ctx.scale, ctx.states = branches, scale, (prefix_state, far_state, own_state)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        """Given the joined output and log-sum-exp, the kernel returns each call's exact share of the gradient."""
        branches, (prefix_state, far_state, own_state) = ctx.branches, ctx.states
        prefix, tails = _cut(branches, grad, *ctx.saved_tensors)
        in_prefix = _flash_backward(prefix, prefix_state, causal=True, scale=ctx.scale)
        far = _flash_backward([*tails[:2], *prefix[2:4], *tails[4:]], far_state, causal=False, scale=ctx.scale)
        batch = [branches.batched(tensor) for tensor in tails]
        batch[0] = batch[0] * branches.own_NL[:, None, :, None]
        own = _flash_backward(batch, own_state, causal=True, scale=ctx.scale)
        return (
            torch.cat([in_prefix[0], far[0] + branches.joined(own[0])], dim=2),
            torch.cat([in_prefix[1] + far[1], branches.summed(own[1])], dim=2),
            torch.cat([in_prefix[2] + far[2], branches.summed(own[2])], dim=2),
            None,
            None,
        )


def _cut(branches: Branches, *tensors: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    tail = len(branches.slot_B)
    return [tensor[:, :, :-tail] for tensor in tensors], [tensor[:, :, -tail:] for tensor in tensors]


def _flash(query: Tensor, key: Tensor, value: Tensor, *, causal: bool, scale: float) -> tuple[Tensor, Tensor, Any]:
    """The public function hides the log-sum-exp, so this calls the operators behind it."""
    kernel = (
        _aten._scaled_dot_product_flash_attention_for_cpu if query.is_cpu else _aten._scaled_dot_product_flash_attention
    )
    out, lse, *state = kernel(query, key, value, 0.0, causal, scale=scale)
    return out, lse, state


def _flash_backward(tensors: Sequence[Tensor], state: Any, *, causal: bool, scale: float) -> Sequence[Tensor]:
    """`tensors` are the output's gradient, the query, key, value, output and log-sum-exp."""
    *rest, lse = tensors
    if lse.is_cpu:
        grads = _aten._scaled_dot_product_flash_attention_for_cpu_backward(*tensors, 0.0, causal, scale=scale)
    else:
        lengths, random_state = state[:4], state[4:6]
        grads = _aten._scaled_dot_product_flash_attention_backward(
            *rest, lse.contiguous(), *lengths, 0.0, causal, *random_state, scale=scale
        )
    return list(grads)
