"""Which screens each step trains on, and which are kept for validation. It follows from the data and the seed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from pointwright.dataset import Dataset
from pointwright.examples import Screen
from pointwright.models import Model
from pointwright.train.mixture import Ingredient, ScreenKey, draw_epochs, draws_an_epoch
from pointwright.train.settings import TrainSettings
from pointwright.train.survey import Wording, survey
from pointwright.vlm.tokens import Tokenizer

_SCREENS_FOR_ONE_SPARE = 10


class Visit(NamedTuple):
    dataset: Dataset
    screen: int
    crop_seed: str | None = None  # None for the whole screen.
    recurs: bool = False  # The same pixels will be asked for again.
    is_exam: bool = False  # Every target is asked, teachable or not.


class Exam(NamedTuple):
    """The validation screens of one ingredient."""

    visits: list[Visit]
    weight: float


class Work(NamedTuple):
    """One ingredient's part of a run. Tokens are those of its average screen."""

    screens: int
    visits: int
    recurs: bool
    exam_screens: int
    image_tokens: float
    tokens: float


class Plan:
    def __init__(self, base: Model, mixture: Sequence[Ingredient], settings: TrainSettings) -> None:
        self._mixture, self._settings = mixture, settings
        self.wording = wording = Wording.of(Tokenizer(base.folder, base.dialect))
        self._surveys = [survey(each.dataset, base.dialect, wording, settings.token_budget(base)) for each in mixture]
        self._pools: list[list[int]] = []
        self._exams: list[Exam] = []
        for (dataset, weight, validation, spare), surveyed in zip(mixture, self._surveys, strict=True):
            pool = np.flatnonzero(surveyed.targets).tolist()
            aside = set() if validation else _set_aside(dataset, pool, spare, Random(settings.seed))
            self._pools.append([screen for screen in pool if screen not in aside])
            source, screens = (validation, range(len(validation))) if validation else (dataset, sorted(aside))
            self._exams.append(Exam([Visit(source, each, recurs=True, is_exam=True) for each in screens], weight))
        self.exams = [exam for exam in self._exams if exam.visits]
        self._weights = [each.weight for each in mixture]
        self._draws = draws_an_epoch(self._pools, self._weights)
        self.steps = -(-sum(self._draws) // settings.screens_per_step) * settings.epochs
        self._recurs = [
            draws * settings.epochs * (1 - settings.crops) > len(pool)
            for draws, pool in zip(self._draws, self._pools, strict=True)
        ]
        self._largest = max(
            (
                (source, pool[int(self._surveys[source].tokens[pool].argmax())])
                for source, pool in enumerate(self._pools)
            ),
            key=self._tokens,
        )

    @property
    def largest(self) -> Visit:
        return Visit(self._mixture[self._largest[0]].dataset, self._largest[1])

    @property
    def most_tokens_a_step(self) -> int:
        return self._tokens(self._largest) * self._settings.screens_per_step

    def exam_screens(self) -> Iterator[Screen]:
        """The ingredients take turns by weight, so that the first screens are a fair sample."""
        turns = [((turn + 0.5) / exam.weight, visit) for exam in self.exams for turn, visit in enumerate(exam.visits)]
        return (visit.dataset[visit.screen] for _, visit in sorted(turns, key=lambda turn: turn[0]))

    def work(self) -> Iterator[Work]:
        for source, (pool, surveyed) in enumerate(zip(self._pools, self._surveys, strict=True)):
            visits, exam_screens = self._draws[source] * self._settings.epochs, len(self._exams[source].visits)
            tokens = (float(each[pool].mean()) for each in (surveyed.image_tokens, surveyed.tokens))
            yield Work(len(pool), visits, self._recurs[source], exam_screens, *tokens)

    def visits(self, first_step: int = 0, rank: int = 0, processes: int = 1) -> Iterator[list[Visit]]:
        """One process's share of each step. The steps themselves do not depend on how many processes there are."""
        settings = self._settings
        for step, keys in islice(enumerate(self._batches()), first_step, None):
            loads, own = [0] * processes, []
            for place, key in enumerate(sorted(keys, key=self._tokens, reverse=True)):
                lightest = loads.index(min(loads))
                loads[lightest] += self._tokens(key)
                if lightest == rank:
                    seed = f"{settings.seed}-{step}-{place}"
                    crop = seed if step and Random(seed).random() < settings.crops else None
                    own.append(Visit(self._mixture[key[0]].dataset, key[1], crop, self._recurs[key[0]] and not crop))
            yield own

    def _batches(self) -> Iterator[list[ScreenKey]]:
        size = self._settings.screens_per_step
        epochs = islice(draw_epochs(self._pools, self._weights, self._settings.seed), self._settings.epochs)
        for number, epoch in enumerate(epochs):
            if number == 0:  # Running out of memory then shows at once, and not hours in.
                epoch.insert(0, epoch.pop(max(range(len(epoch)), key=lambda place: self._tokens(epoch[place]))))
            yield from (epoch[start : start + size] for start in range(0, len(epoch), size))

    def _tokens(self, key: ScreenKey) -> int:
        return int(self._surveys[key[0]].tokens[key[1]])


def _set_aside(dataset: Dataset, pool: list[int], most: int, rng: Random) -> set[int]:
    """Whole routes or layouts where any is small enough, since their other screens would give the answers away."""
    room = min(most, len(pool) - 1, -(-len(pool) // _SCREENS_FOR_ONE_SPARE))
    if not room:
        return set()
    names = [name for table in dataset.tables(["group"]) for name in table["group"].to_pylist()]
    groups, aside = defaultdict(list), set[int]()
    for screen in pool:
        groups[names[screen]].append(screen)
    for group in rng.sample(list(groups.values()), len(groups)):
        if len(aside) + len(group) <= room:
            aside.update(group)
    return aside or set(rng.sample(pool, room))
