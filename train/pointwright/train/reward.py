"""A step of click-reward training (GRPO): samples that did better than their group become likelier."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import NamedTuple, Self

import torch

from pointwright.examples import Answer
from pointwright.geometry import Box
from pointwright.scoring import is_correct
from pointwright.train.learner import Learner, Loss
from pointwright.train.lessons import Lesson, pack, runs_within
from pointwright.train.sampling import Answered, Sampler
from pointwright.train.settings import RoundSettings
from pointwright.vlm.decoding import Draft
from pointwright.vlm.network import Network
from pointwright.vlm.rescoring import Sampled, sample_logprobs

# Below a miss. Else nothing would count against refusing a target that the model never hits.
WRONG_REFUSAL = -0.5


def reward(answer: Answer, box: Box | None) -> float:
    return 1.0 if is_correct(answer, box) else WRONG_REFUSAL if answer.status == "absent" else 0.0


def advantages(rewards: Sequence[float], counts: Sequence[int]) -> list[float]:
    """How far each distinct reply is above its group's mean, in standard deviations. Empty if all did alike."""
    if len(set(rewards)) < 2:
        return []
    samples = [each for each, count in zip(rewards, counts, strict=True) for _ in range(count)]
    mean, spread = fmean(samples), stdev(samples)
    return [(each - mean) / spread for each in rewards]


class Mixed(NamedTuple):
    """A group with mixed rewards."""

    drafts: list[Draft]
    advantages: list[float]
    tokens: int


@dataclass(frozen=True)
class Rollouts:
    """A screen's mixed groups. The others have no gradient, and are not run again."""

    lesson: Lesson
    groups: list[Mixed]

    @classmethod
    def of(cls, answered: Answered) -> Self:
        lesson, mixed = answered.lesson, []
        for group, box, branch in zip(answered.groups, lesson.boxes, lesson.branches, strict=True):
            drafts = [draft for draft, _ in group]
            if own := advantages([reward(answer, box) for _, answer in group], [draft.count for draft in drafts]):
                starts = {draft.ids[:end] for draft in drafts for end in range(1, len(draft.ids))}
                mixed.append(Mixed(drafts, own, len(branch) + len(starts)))
        return cls(lesson, mixed)

    @property
    def tokens(self) -> int:
        return self.lesson.prefix_tokens + sum(group.tokens for group in self.groups)

    def pieces(self, token_budget: float) -> Iterator[Self]:
        parts = runs_within([group.tokens for group in self.groups], token_budget - self.lesson.prefix_tokens)
        return (replace(self, groups=self.groups[part]) for part in parts if self.groups)

    def sampled(self, network: Network) -> Sampled:
        drafts = [draft for group in self.groups for draft in group.drafts]
        return Sampled(self.lesson.tree(network).prefix, self.lesson.branches, drafts)


class Reinforcer:
    """Each batch of samples gives one update, so they are the current model's own and need no ratio or clipping."""

    def __init__(self, learner: Learner, sampler: Sampler, settings: RoundSettings) -> None:
        self._learner, self._sampler, self._settings = learner, sampler, settings

    def step(self, lessons: Iterable[Lesson], learning_rate: float, seed: str) -> tuple[float, int, int]:
        """As the learner's, with the share of samples that missed in place of the loss."""
        learner, settings, tally = self._learner, self._settings, Counter[bool]()

        def sampled() -> Iterator[Rollouts]:
            for answered in self._sampler.ask(lessons, settings.temperature, settings.samples, seed):
                for group, box in zip(answered.groups, answered.lesson.boxes, strict=True):
                    for draft, answer in group:
                        tally[is_correct(answer, box)] += draft.count
                yield Rollouts.of(answered)

        learner.update(map(self.loss, pack(sampled(), learner.token_budget)), learning_rate)
        counts = torch.tensor([tally[False], tally.total()], device=learner.network.device)
        missed, samples = learner.crew.summed(counts).tolist()
        return missed / max(1, samples), samples // settings.samples, 0

    def loss(self, batch: Sequence[Rollouts]) -> Loss:
        network = self._learner.network
        groups = [group for each in batch for group in each.groups]
        counts = [draft.count for group in groups for draft in group.drafts]
        pull_S = torch.tensor([value for group in groups for value in group.advantages]) * torch.tensor(counts)
        logprobs_S = sample_logprobs(network, [each.sampled(network) for each in batch], self._settings.temperature)
        return Loss(-logprobs_S.dot(pull_S.to(network.device)), sum(counts))
