"""Click accuracy on screens that are never trained on, by the same decoding as serving."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from pointwright.manifest import Candidate
from pointwright.scoring import is_correct
from pointwright.train.crew import Crew
from pointwright.train.feed import Feed
from pointwright.train.plan import Exam
from pointwright.vlm.decoding import Decoder
from pointwright.vlm.network import Network


class Examiner:
    def __init__(self, network: Network, feed: Feed, exams: Sequence[Exam], crew: Crew) -> None:
        self._network, self._feed, self._exams, self._crew = network, feed, exams, crew
        self._decoder = Decoder(network)

    @torch.no_grad()
    def examine(self, step: int) -> Candidate:
        """Each ingredient's accuracy counts by its weight, so many mock screens cannot outvote a user's few."""
        with _decoding(self._network.module):
            own = [self._count(exam) for exam in self._exams]
        counts: list[tuple[int, int]] = self._crew.summed(torch.tensor(own, device=self._network.device)).tolist()
        scored = [(exam.weight, correct, n) for exam, (correct, n) in zip(self._exams, counts, strict=True) if n]
        weights = sum(weight for weight, _, _ in scored)
        return Candidate(
            step=step,
            accuracy=sum(weight / weights * correct / n for weight, correct, n in scored),
            targets=sum(n for _, _, n in scored),
        )

    def _count(self, exam: Exam) -> tuple[int, int]:
        dialect = self._network.tokenizer.dialect
        outcomes: list[bool] = []
        for lesson in filter(None, self._feed.lessons(exam.visits[self._crew.rank :: self._crew.size])):
            replies = self._decoder.replies(lesson.tree(self._network).prefix, lesson.branches, dialect.sampling)
            answers = (dialect.parse(reply.text, lesson.size) for reply in replies)
            outcomes += map(is_correct, answers, lesson.boxes)
        return sum(outcomes), len(outcomes)


@contextmanager
def _decoding(module: torch.nn.Module) -> Iterator[None]:
    """Checkpointed layers drop the cache in training mode. `eval()` would make 4-bit CPU layers repack for good."""
    layers = [layer for layer in module.modules() if layer.training and not isinstance(layer, torch.nn.Linear)]
    for layer in layers:
        layer.training = False
    try:
        yield
    finally:
        for layer in layers:
            layer.training = True
