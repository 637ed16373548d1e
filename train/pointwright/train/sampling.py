"""Asks the model in training about lessons, with the prompt and grammar of serving."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch

from pointwright.examples import Answer
from pointwright.train.lessons import Lesson, pack
from pointwright.vlm.decoding import Decoder, Draft, Questions
from pointwright.vlm.network import Network

# Decoding waits for Python and not for the device, so screens go together. Their keys and values then take about
# as much memory as one batch does in training.
_BATCHES_AT_ONCE = 3

Group = list[tuple[Draft, Answer]]  # The distinct replies to one question.


class Answered(NamedTuple):
    lesson: Lesson  # A whole one, or a piece.
    groups: list[Group]


class Sampler:
    def __init__(self, network: Network, token_budget: float) -> None:
        self._network, self._decoder, self._room = network, Decoder(network), _BATCHES_AT_ONCE * token_budget

    def ask(
        self, lessons: Iterable[Lesson], temperature: float = 0, count: int = 1, seed: str = ""
    ) -> Iterator[Answered]:
        network, dialect = self._network, self._network.tokenizer.dialect
        sampling = replace(dialect.sampling, temperature=temperature)
        for batch in pack((replace(each, samples=count) for each in lessons), self._room):
            with torch.no_grad():
                # The dice follow from the labels, so that it does not matter which process has the screen.
                asked = [Questions(each.tree(network).prefix, each.branches, (seed, each.boxes)) for each in batch]
            for lesson, drafts in zip(batch, self._decoder.samples(asked, sampling, count), strict=True):
                groups: list[Group] = [[] for _ in lesson.branches]
                for draft in drafts:
                    groups[draft.question].append((draft, dialect.parse(self._decoder.text(draft), lesson.size)))
                yield Answered(lesson, groups)
