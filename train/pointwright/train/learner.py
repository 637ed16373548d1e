"""One optimizer step."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice

import torch
from torch import Tensor

from pointwright.errors import PointwrightError
from pointwright.train.adapter import Adapter
from pointwright.train.crew import ALONE, Crew
from pointwright.train.decisions import Bundle
from pointwright.train.lessons import Lesson, pack
from pointwright.train.muon import Muon
from pointwright.train.settings import TrainSettings
from pointwright.vlm.network import Network


def summed_loss(network: Network, batch: Sequence[Lesson | Bundle]) -> Tensor:
    return -torch.cat(network.reply_logprobs([lesson.tree(network) for lesson in batch])).sum()


class Learner:
    def __init__(self, network: Network, settings: TrainSettings, token_budget: int, crew: Crew = ALONE) -> None:
        self.network = network
        self.adapter = Adapter(network, settings)
        self._token_budget, self._crew = token_budget, crew
        weights = list(self.adapter.weights.values())
        self.optimizer = (
            Muon(weights)
            if settings.optimizer == "muon"
            else torch.optim.AdamW(weights, betas=(0.9, 0.95), weight_decay=0, fused=True)
        )
        # With every gradient a view of one tensor, processes sum them, and a step scales them, in one call.
        self._gradient = torch.zeros(sum(map(torch.numel, weights)), device=network.device)
        for weight, part in zip(weights, self._gradient.split(list(map(torch.numel, weights))), strict=True):
            weight.grad = part.view_as(weight)

    def step(self, lessons: Iterable[Lesson | Bundle], learning_rate: float) -> tuple[float, int, int]:
        """The mean loss a reply token, and the numbers of targets and of an agent's decisions, over all processes."""
        loss, tokens, targets, decisions = self._crew.summed(self._accumulate(lessons)).tolist()
        gradient = self._crew.summed(self._gradient)
        tokens = max(tokens, 1)
        norm = float(gradient.dot(gradient).sqrt())
        if not math.isfinite(loss + norm):
            raise not_finite()
        torch.div(gradient, max(tokens, norm), out=self._gradient)  # The mean, clipped to a norm of 1.
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()
        return loss / tokens, int(targets), int(decisions)

    def rehearse(self, largest: Lesson | Bundle, tokens: int) -> None:
        """Runs the largest screen with its branches repeated up to a full batch, and learns nothing from it."""
        room = min(tokens, self._token_budget) - largest.prefix_tokens
        times = max(1, -(-room // (largest.tokens - largest.prefix_tokens)))
        pieces: Iterable[Lesson | Bundle] = largest.repeated(times).pieces(self._token_budget)
        self._accumulate(islice(pieces, 1))

    def _accumulate(self, lessons: Iterable[Lesson | Bundle]) -> Tensor:
        network = self.network
        self._gradient.zero_()
        loss, tokens, targets, decisions = torch.zeros((), device=network.device), 0, 0, 0
        for batch in pack(lessons, self._token_budget):
            summed = summed_loss(network, batch)
            summed.backward()
            loss += summed.detach()
            tokens += sum(len(reply) for lesson in batch for reply in lesson.replies)
            targets += sum(len(lesson.replies) for lesson in batch if isinstance(lesson, Lesson))
            decisions += sum(len(lesson.replies) for lesson in batch if isinstance(lesson, Bundle))
        return torch.cat([loss[None], loss.new_tensor([tokens, targets, decisions])])


def not_finite() -> PointwrightError:
    return PointwrightError(
        "The loss or a weight is not finite, so training stopped. The last good checkpoint is kept. "
        "Start a new run with a lower train.learning_rate."
    )
