"""Muon for LoRA: momentum, orthogonalized, at the size of AdamW's updates.

It takes the steps of `torch.optim.Muon`, which goes through an adapter's hundreds of thin matrices one by one and takes
longer than the backward pass. Here equal shapes go together, and the iteration runs on their small Gram matrices.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAMW_RMS = 0.2


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float = 1e-3) -> None:
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,), by_shape = self.param_groups, defaultdict(list)
        for weight in group["params"]:
            by_shape[weight.shape].append(weight)
        for shape, weights in by_shape.items():
            gradient_NAB, state = torch.stack([weight.grad for weight in weights]), self.state[weights[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradient_NAB)
            ahead_NAB = gradient_NAB.lerp_(state["momentum"].lerp_(gradient_NAB, 1 - MOMENTUM), MOMENTUM)
            tall = shape[0] > shape[1]
            update_NAB = ahead_NAB @ _whitener(ahead_NAB.mT).mT if tall else _whitener(ahead_NAB) @ ahead_NAB
            torch._foreach_add_(weights, update_NAB.unbind(), alpha=-group["lr"] * _ADAMW_RMS * max(shape) ** 0.5)


def _whitener(wide_NRD: Tensor) -> Tensor:
    """Multiplied by this, a matrix has all its singular values near 1."""
    gram_NRR = wide_NRD @ wide_NRD.mT
    squared_norm_N11 = gram_NRR.diagonal(dim1=1, dim2=2).sum(1).clamp(min=1e-14)[:, None, None]
    identity_RR = torch.eye(gram_NRR.shape[1], device=gram_NRR.device)
    gram_NRR, whitener_NRR = gram_NRR / squared_norm_N11, identity_RR * squared_norm_N11.rsqrt()
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        step_NRR = a * identity_RR + b * gram_NRR + c * gram_NRR @ gram_NRR
        gram_NRR, whitener_NRR = step_NRR @ gram_NRR @ step_NRR, step_NRR @ whitener_NRR
    return whitener_NRR
