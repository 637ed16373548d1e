"""Accuracy on what is never trained on: clicks by the same decoding as serving, and an agent's actions."""

from collections.abc import Iterator, Sequence

import torch

from pointwright.manifest import Candidate
from pointwright.scoring import is_correct
from pointwright.train.crew import Crew
from pointwright.train.decisions import Bundle, action_start
from pointwright.train.feed import Feed
from pointwright.train.lessons import Lesson
from pointwright.train.plan import Exam
from pointwright.train.sampling import Sampler
from pointwright.vlm.network import Network


class Examiner:
    def __init__(self, network: Network, feed: Feed, exams: Sequence[Exam], crew: Crew, token_budget: int) -> None:
        self._network, self._feed, self._exams, self._crew = network, feed, exams, crew
        self.sampler, self._token_budget = Sampler(network, token_budget), token_budget

    @torch.no_grad()
    def examine(self, step: int) -> Candidate:
        """Each ingredient's accuracy counts by its weight, so many mock screens cannot outvote a user's few."""
        own = [self._count(exam) for exam in self._exams]
        counts: list[tuple[int, int]] = self._crew.summed(torch.tensor(own, device=self._network.device)).tolist()
        scored = [(exam.weight, correct, n) for exam, (correct, n) in zip(self._exams, counts, strict=True) if n]
        weights = sum(weight for weight, _, _ in scored)
        decisions = sum(n for exam, (_, n) in zip(self._exams, counts, strict=True) if exam.visits[0].steps)
        return Candidate(
            step=step,
            accuracy=sum(weight / weights * correct / n for weight, correct, n in scored),
            targets=sum(n for _, _, n in scored) - decisions,
            decisions=decisions,
        )

    def _count(self, exam: Exam) -> tuple[int, int]:
        lessons = self._feed.lessons(exam.visits[self._crew.rank :: self._crew.size])
        if exam.visits[0].steps:
            outcomes = [right for each in lessons if isinstance(each, Bundle) for right in self._actions(each)]
        else:
            outcomes = [
                is_correct(answer, box)
                for lesson, groups in self.sampler.ask(each for each in lessons if isinstance(each, Lesson))
                for ((_, answer),), box in zip(groups, lesson.boxes, strict=True)
            ]
        return sum(outcomes), len(outcomes)

    def _actions(self, bundle: Bundle) -> Iterator[bool]:
        """After the recorded reason, an action with a probability over one half is the one that decoding picks."""
        network = self._network
        for piece in bundle.pieces(self._token_budget):
            for reply, logprobs in zip(piece.replies, network.reply_logprobs([piece.tree(network)]), strict=True):
                yield float(logprobs[action_start(reply, network.tokenizer) :].sum().exp()) > 0.5
