"""Brings lessons to the training thread. Other threads read, decode, resize and tokenize ahead of it."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice, tee
from types import TracebackType
from typing import Self

import torch

from pointwright.data.episodes import Episodes
from pointwright.hardware import usable_cores
from pointwright.train.cache import FeatureCache
from pointwright.train.decisions import Bundle, prepare_decision
from pointwright.train.lessons import Lesson, prepare_lesson
from pointwright.train.plan import Visit
from pointwright.vlm.network import Network
from pointwright.vlm.rows import Prefix

_MOST_THREADS = 6
# A step's screenshot comes again as an earlier one of the next steps, in far-off bundles. A tile takes about 0.1 MB.
_TILES_KEPT_FOR_EPISODES = 8192


class Feed:
    def __init__(self, network: Network, cache: FeatureCache, max_tokens: float = math.inf) -> None:
        """An agent's prompts shrink to fit `max_tokens`."""
        self._network, self._cache, self._max_tokens = network, cache, max_tokens
        self._ahead = 1 if network.device.type == "cpu" else min(_MOST_THREADS, usable_cores())
        self._pool = ThreadPoolExecutor(self._ahead)
        if network.device.type == "cpu":
            _keep_to_one_core(self._pool)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._pool.shutdown()

    def steps(self, steps: Iterable[list[Visit]]) -> Iterator[Iterator[Lesson | Bundle]]:
        """Reads ahead across steps. Each step's lessons must be used up before the next step's."""
        counted, read = tee(steps)
        stream = self.lessons(chain.from_iterable(read))
        return (filter(None, islice(stream, len(visits))) for visits in counted)

    def lessons(self, visits: Iterable[Visit]) -> Iterator[Lesson | Bundle | None]:
        waiting: deque[tuple[Visit, list[Future[Lesson | None]]]] = deque()
        for visit in visits:
            waiting.append((visit, [self._pool.submit(self._read, part) for part in visit.parts]))
            if len(waiting) > self._ahead:
                yield self._finish(*waiting.popleft())
        while waiting:
            yield self._finish(*waiting.popleft())

    def _finish(self, visit: Visit, readings: list[Future[Lesson | None]]) -> Lesson | Bundle | None:
        if not visit.steps:
            lesson = self._encode(visit, readings[0])
            return lesson.only(visit.targets) if lesson and visit.targets else lesson
        if self._network.device.type == "cpu":
            self._network.tower.tiles_kept = _TILES_KEPT_FOR_EPISODES
        steps = list(filter(None, map(self._encode, visit.parts, readings)))
        return Bundle.of(steps, self._network.tokenizer) if steps else None

    def _read(self, visit: Visit) -> Lesson | None:
        if visit.recurs and (kept := self._cache.read(visit)):
            return kept
        tokenizer = self._network.tokenizer
        if isinstance(visit.dataset, Episodes):
            return prepare_decision(visit.dataset[visit.screen], tokenizer, self._max_tokens)
        return prepare_lesson(visit.dataset[visit.screen], tokenizer, visit.crop_seed, every_target=visit.is_exam)

    def _encode(self, visit: Visit, reading: Future[Lesson | None]) -> Lesson | None:
        """A trained tower runs later, as part of each batch's forward pass."""
        lesson = reading.result()
        if lesson is None or isinstance(lesson.prefix, Prefix) or self._network.tower.trained:
            return lesson
        prefix = self._network.encode(lesson.prefix)
        if visit.recurs and prefix.features_LND is not None and self._cache.claim(prefix):
            on_host = replace(prefix, features_LND=prefix.features_LND.cpu())
            self._pool.submit(self._cache.write, visit, replace(lesson, prefix=on_host))
        return replace(lesson, prefix=prefix)


def _keep_to_one_core(reader: ThreadPoolExecutor) -> None:
    """With a second OpenMP team there are more threads than cores, and all of them then sleep between operators."""
    threads = torch.get_num_threads()
    reader.submit(torch.get_num_threads).result()  # A thread's first call resets its count.
    reader.submit(torch.set_num_threads, 1).result()
    torch.set_num_threads(threads)  # Threads made later take the last value set.
