"""The order of screens, drawn from several datasets by weight."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

from pointwright.data.episodes import Episodes
from pointwright.dataset import Dataset

ScreenKey = tuple[int, int]  # Which ingredient, and which of its screens or bundles of steps.


class Ingredient(NamedTuple):
    """Of an agent's episodes, a bundle of steps counts as one screen."""

    dataset: Dataset | Episodes
    weight: float = 1.0
    validation: Dataset | Episodes | None = None  # Screens like these that are never trained on.
    spare: int = 0  # Without those, the most of its own screens that may be set aside for validation.


def mixture_sha256(mixture: Sequence[Ingredient]) -> str:
    if len(mixture) == 1:
        return mixture[0].dataset.sha256
    return hashlib.sha256(repr([(each.dataset.sha256, each.weight) for each in mixture]).encode()).hexdigest()


def draws_an_epoch(pools: Sequence[Sequence[int]], weights: Sequence[float]) -> list[int]:
    return [max(1, round(sum(map(len, pools)) * weight / sum(weights))) for weight in weights]


def draw_epochs(pools: Sequence[Sequence[int]], weights: Sequence[float], seed: int) -> Iterator[list[ScreenKey]]:
    """An epoch is as long as all pools together, and each pool's share of it is its share of the weight.

    A pool is used up before any of its screens comes again.
    """
    rng = Random(seed)

    def endless(source: int) -> Iterator[ScreenKey]:
        while True:
            yield from ((source, index) for index in rng.sample(pools[source], len(pools[source])))

    streams = [endless(source) for source in range(len(pools))]
    draws = draws_an_epoch(pools, weights)
    while True:
        epoch = [key for stream, number in zip(streams, draws, strict=True) for key in islice(stream, number)]
        rng.shuffle(epoch)
        yield epoch


def whole_groups(groups: Collection[list[int]], room: int, rng: Random) -> set[int]:
    """The members of as many groups as fit, taken in a random order."""
    taken: set[int] = set()
    for group in rng.sample(list(groups), len(groups)):
        if len(taken) + len(group) <= room:
            taken.update(group)
    return taken
