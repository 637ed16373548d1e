"""One optimizer step."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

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


class Loss(NamedTuple):
    """One batch's."""

    summed: Tensor
    units: int  # What the mean is taken over: reply tokens, or samples.
    targets: int = 0
    decisions: int = 0


def summed_loss(network: Network, batch: Sequence[Lesson | Bundle]) -> Tensor:
    return -torch.cat(network.reply_logprobs([lesson.tree(network) for lesson in batch])).sum()


class Learner:
    def __init__(self, network: Network, settings: TrainSettings, token_budget: int, crew: Crew = ALONE) -> None:
        self.network = network
        self.adapter = Adapter(network, settings)
        self.token_budget, self.crew = token_budget, crew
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
        return self.update(self._imitate(lessons), learning_rate)

    def update(self, losses: Iterable[Loss], learning_rate: float) -> tuple[float, int, int]:
        loss, units, targets, decisions = self.crew.summed(self._accumulate(losses)).tolist()
        gradient = self.crew.summed(self._gradient)
        norm = float(gradient.dot(gradient).sqrt())
        if not math.isfinite(loss + norm):
            raise not_finite()
        if units:
            torch.div(gradient, max(units, norm), out=self._gradient)  # The mean, clipped to a norm of 1.
            self.optimizer.param_groups[0]["lr"] = learning_rate
            self.optimizer.step()
        return loss / max(units, 1), int(targets), int(decisions)

    def rehearse(self, largest: Lesson | Bundle, tokens: int) -> None:
        """Runs the largest screen with its branches repeated up to a full batch, and learns nothing from it."""
        room = min(tokens, self.token_budget) - largest.prefix_tokens
        times = max(1, -(-room // (largest.tokens - largest.prefix_tokens)))
        pieces: Iterable[Lesson | Bundle] = largest.repeated(times).pieces(self.token_budget)
        self._accumulate(self._imitate(islice(pieces, 1)))

    def _imitate(self, lessons: Iterable[Lesson | Bundle]) -> Iterator[Loss]:
        for batch in pack(lessons, self.token_budget):
            yield Loss(
                summed_loss(self.network, batch),
                units=sum(len(reply) for lesson in batch for reply in lesson.replies),
                targets=sum(len(lesson.replies) for lesson in batch if isinstance(lesson, Lesson)),
                decisions=sum(len(lesson.replies) for lesson in batch if isinstance(lesson, Bundle)),
            )

    def _accumulate(self, losses: Iterable[Loss]) -> Tensor:
        self._gradient.zero_()
        total, counts = torch.zeros((), device=self.network.device), torch.zeros(3)
        for loss in losses:
            loss.summed.backward()
            total += loss.summed.detach()
            counts += torch.tensor(loss[1:])
        return torch.cat([total[None], counts.to(total.device)])


def not_finite() -> PointwrightError:
    return PointwrightError(
        "The loss or a weight is not finite, so training stopped. The last good checkpoint is kept. "
        "Start a new run with a lower train.learning_rate or, in a round, go on with a lower rounds.learning_rate."
    )
