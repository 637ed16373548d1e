"""Which screens each step trains on, and which are kept for validation. It follows from the data and the seed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice
from random import Random
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pointwright.data.episodes import Episodes
from pointwright.dataset import Dataset
from pointwright.examples import Screen
from pointwright.models import Model
from pointwright.progress import say
from pointwright.train.bundles import Bundles, Sketch, sketch_steps, spare_episodes
from pointwright.train.mixture import Ingredient, ScreenKey, draw_epochs, draws_an_epoch, whole_groups
from pointwright.train.settings import TrainSettings
from pointwright.train.survey import Survey, Wording, survey
from pointwright.vlm.tokens import Tokenizer

_SCREENS_FOR_ONE_SPARE = 10


class Visit(NamedTuple):
    dataset: Dataset | Episodes
    screen: int  # Or a bundle, or in `parts` one of its steps.
    crop_seed: str | None = None  # None for the whole screen.
    recurs: bool = False  # The same pixels will be asked for again.
    is_exam: bool = False  # Every target is asked, teachable or not.
    steps: tuple[int, ...] = ()  # Those of a bundle.
    targets: tuple[int, ...] = ()  # Which of the teachable ones, if not all.

    @property
    def parts(self) -> list["Visit"]:
        """What is read and cached by itself."""
        return [self._replace(screen=step, steps=()) for step in self.steps] or [self]


class Exam(NamedTuple):
    """The validation screens of one ingredient."""

    visits: list[Visit]
    weight: float


class Work(NamedTuple):
    """One ingredient's part of a run. Tokens are those of its average screen."""

    screens: int
    visits: int
    recurs: bool
    crops: float
    exam_screens: int
    image_tokens: float
    tokens: float
    decoded_tokens: int  # In validation.


class _Screens:
    """One ingredient's screens to train on, and those set aside."""

    def __init__(self, dataset: Dataset, surveyed: Survey, spare: int, settings: TrainSettings) -> None:
        self._dataset, self._surveyed, self.crops = dataset, surveyed, settings.crops
        usable = np.flatnonzero(surveyed.targets).tolist()
        aside = _set_aside(dataset, usable, spare, Random(settings.seed))
        self.pool: list[int] = [screen for screen in usable if screen not in aside]
        self.aside = [Visit(dataset, screen) for screen in sorted(aside)]

    def number(self, screen: int, times_drawn: int) -> int:
        return screen

    def visit(self, number: int) -> Visit:
        return Visit(self._dataset, number)

    def tokens(self, number: int) -> int:
        return int(self._surveyed.tokens[number])

    def image_tokens(self, number: int) -> int:
        return int(self._surveyed.image_tokens[number])


class _Steps:
    """The same for an agent's episodes. A bundle holds other steps each time that it is drawn."""

    crops = 0.0

    def __init__(self, episodes: Episodes, sketches: list[Sketch], spare: int, settings: TrainSettings) -> None:
        self._episodes, size, seed = episodes, settings.steps_per_bundle, settings.seed
        aside = spare_episodes(sketches, spare * size, Random(seed))
        self._bundles = Bundles(sketches, [step for step in range(len(sketches)) if step not in aside], size, seed)
        self.tokens, self.image_tokens = self._bundles.tokens, self._bundles.image_tokens
        self.pool = list(range(len(self._bundles)))
        spared = Bundles(sketches, sorted(aside), size, seed)
        self.aside = [Visit(episodes, number, steps=spared.steps(number)) for number in range(len(spared))]

    def number(self, bundle: int, times_drawn: int) -> int:
        return bundle + times_drawn * len(self.pool)

    def visit(self, number: int) -> Visit:
        return Visit(self._episodes, number, steps=self._bundles.steps(number))


class Plan:
    def __init__(self, base: Model, mixture: Sequence[Ingredient], settings: TrainSettings) -> None:
        self._base, self._settings = base, settings
        self._tokenizer = Tokenizer(base.folder, base.dialect)
        self._wording = Wording.of(self._tokenizer)
        self._sources = [self._source(each.dataset, 0 if each.validation else each.spare) for each in mixture]
        self._exams = [
            Exam([visit._replace(recurs=True, is_exam=True) for visit in self._held_out(each, source)], each.weight)
            for each, source in zip(mixture, self._sources, strict=True)
        ]
        pairs = zip(mixture, self._sources, strict=True)
        self._own = [source for each, source in pairs if isinstance(source, _Screens) and not each.validation]
        self.exams = [exam for exam in self._exams if exam.visits]
        self._pools, self._weights = [each.pool for each in self._sources], [each.weight for each in mixture]
        self._draws = draws_an_epoch(self._pools, self._weights)
        self.steps = -(-sum(self._draws) // settings.screens_per_step) * settings.epochs
        self._recurs = [
            draws * settings.epochs * (1 - source.crops) > len(source.pool)
            for draws, source in zip(self._draws, self._sources, strict=True)
        ]
        keys = ((index, max(source.pool, key=source.tokens)) for index, source in enumerate(self._sources))
        self._largest = max(keys, key=self._tokens)

    @property
    def largest(self) -> Visit:
        return self._sources[self._largest[0]].visit(self._largest[1])

    @property
    def most_tokens_a_step(self) -> int:
        return self._tokens(self._largest) * self._settings.screens_per_step

    def exam_screens(self) -> Iterator[Screen]:
        """The ingredients take turns by weight, so that the first screens are a fair sample."""
        turns = [((turn + 0.5) / exam.weight, visit) for exam in self.exams for turn, visit in enumerate(exam.visits)]
        visits = (visit for _, visit in sorted(turns, key=lambda turn: turn[0]))
        return (visit.dataset[visit.screen] for visit in visits if isinstance(visit.dataset, Dataset))

    def own_screens(self, most: int, rng: Random) -> list[Visit]:
        """A sample of the user's training screens, which unlike mock ones have no validation set made for them."""
        screens = [(source, number) for source in self._own for number in source.pool]
        return [source.visit(number) for source, number in rng.sample(screens, min(most, len(screens)))]

    def work(self) -> Iterator[Work]:
        for source, draws, recurs, exam in zip(self._sources, self._draws, self._recurs, self._exams, strict=True):
            yield Work(
                screens=len(source.pool),
                visits=draws * self._settings.epochs,
                recurs=recurs,
                crops=source.crops,
                exam_screens=len(exam.visits),
                image_tokens=fmean(map(source.image_tokens, source.pool)),
                tokens=fmean(map(source.tokens, source.pool)),
                decoded_tokens=self._wording.in_reply * isinstance(source, _Screens),
            )

    def visits(self, first_step: int = 0, rank: int = 0, processes: int = 1) -> Iterator[list[Visit]]:
        """One process's share of each step. The steps themselves do not depend on how many processes there are."""
        for step, keys in islice(enumerate(self._batches()), first_step, None):
            loads, own = [0] * processes, []
            for place, key in enumerate(sorted(keys, key=self._tokens, reverse=True)):
                lightest = loads.index(min(loads))
                loads[lightest] += self._tokens(key)
                if lightest == rank:
                    source, seed = self._sources[key[0]], f"{self._settings.seed}-{step}-{place}"
                    crop = seed if step and Random(seed).random() < source.crops else None
                    own.append(source.visit(key[1])._replace(crop_seed=crop, recurs=self._recurs[key[0]] and not crop))
            yield own

    def _source(self, dataset: Dataset | Episodes, spare: int) -> _Screens | _Steps:
        base, settings, budget = self._base, self._settings, self._settings.token_budget(self._base)
        if isinstance(dataset, Dataset):
            return _Screens(dataset, survey(dataset, base.dialect, self._wording, budget), spare, settings)
        sketches = sketch_steps(dataset, base, self._tokenizer, budget)
        say(
            f"{dataset.folder}: {len(sketches):,} agent steps in {len({each.episode for each in sketches}):,} episodes."
        )
        return _Steps(dataset, sketches, spare, settings)

    def _held_out(self, ingredient: Ingredient, source: _Screens | _Steps) -> list[Visit]:
        held = ingredient.validation
        if not held:
            return source.aside
        if isinstance(held, Dataset):
            return [Visit(held, screen) for screen in range(len(held))]
        sketches = sketch_steps(held, self._base, self._tokenizer, self._base.max_tokens)
        whole = _Steps(held, sketches, 0, self._settings)
        return list(map(whole.visit, whole.pool))

    def _batches(self) -> Iterator[list[ScreenKey]]:
        size, drawn = self._settings.screens_per_step, defaultdict[ScreenKey, Iterator[int]](count)
        epochs = islice(draw_epochs(self._pools, self._weights, self._settings.seed), self._settings.epochs)
        for number, keys in enumerate(epochs):
            epoch = [(key[0], self._sources[key[0]].number(key[1], next(drawn[key]))) for key in keys]
            if number == 0:  # Running out of memory then shows at once, and not hours in.
                epoch.insert(0, epoch.pop(max(range(len(epoch)), key=lambda place: self._tokens(epoch[place]))))
            yield from (epoch[start : start + size] for start in range(0, len(epoch), size))

    def _tokens(self, key: ScreenKey) -> int:
        return self._sources[key[0]].tokens(key[1])


def _set_aside(dataset: Dataset, pool: list[int], most: int, rng: Random) -> set[int]:
    """Whole routes or layouts where any is small enough, since their other screens would give the answers away."""
    room = min(most, len(pool) - 1, -(-len(pool) // _SCREENS_FOR_ONE_SPARE))
    if not room:
        return set()
    names = [name for table in dataset.tables(["group"]) for name in table["group"].to_pylist()]
    groups = defaultdict(list)
    for screen in pool:
        groups[names[screen]].append(screen)
    return whole_groups(groups.values(), room, rng) or set(rng.sample(pool, room))
