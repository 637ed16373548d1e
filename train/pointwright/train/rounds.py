"""Rounds after plain training: fresh screens, mining, training on what was found, and validation."""

import math
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, takewhile, tee
from pathlib import Path
from random import Random
from typing import get_args

from pointwright.dataset import Dataset, write_dataset
from pointwright.examples import Screen
from pointwright.manifest import Round, Rounds, Verdict, best_of
from pointwright.progress import progress, say
from pointwright.train.cache import FeatureCache
from pointwright.train.course import Course
from pointwright.train.feed import Feed
from pointwright.train.lessons import Lesson, teachable_targets
from pointwright.train.mining import Finding, judge, kind_weights, pass_rates, select, why_nothing
from pointwright.train.plan import Plan, Visit
from pointwright.train.reward import Reinforcer
from pointwright.train.settings import RoundSettings
from pointwright.train.stage import Stage
from pointwright.train.validation import Examiner

# From a round's number and the weights of kinds to its screens. Asked again, it gives the same ones.
Supply = Callable[[int, Mapping[str, float]], Dataset]
_MINING_SHARE = 0.6  # The most of the time left, so that some remains for training.
_SHORTEST_SHARE = 0.5  # Of the round before. With less time than that, none begins.


@dataclass(frozen=True)
class RoundRunner:
    settings: RoundSettings
    supply: Supply
    course: Course
    plan: Plan
    feed: Feed
    cache: FeatureCache
    examiner: Examiner
    suspects: Path
    seed: int

    def run(self) -> Rounds:
        history, learner = self.course.history, self.course.learner
        if not history.rounds:
            if best_of(history.candidates) is not history.candidates[-1]:
                history.plain_weights = learner.adapter.snapshot()
                learner.adapter.restore(history.best_weights)
            learner.optimizer.state.clear()  # Its moments are those of another loss.
        ending = None
        while not ending:
            if history.rounds and history.rounds[-1].ended is None:
                self._train(len(history.rounds))
            ending = self._reason_to_end() or self._mine(len(history.rounds) + 1)
        say(ending)
        return Rounds(settings=self.settings.model_dump(), each=tuple(history.rounds), ending=ending)

    def _reason_to_end(self) -> str | None:
        settings, history = self.settings, self.course.history
        if not history.rounds:
            return None
        last = history.rounds[-1]
        # Of equals this is the first, so a tie is no rise.
        record = max(history.candidates, key=lambda each: each.accuracy)
        if len(history.rounds) >= settings.count:
            return "All rounds are done."
        if sum(each.first_step >= record.step for each in history.rounds) >= settings.patience:
            return "The rounds ended because validation accuracy had stopped rising."
        now = self.course.clock()
        if self._deadline(now) - now < _SHORTEST_SHARE * (now - last.began):
            return "The rounds ended with their time budget."
        return None

    def _deadline(self, now: float) -> float:
        rounds = self.course.history.rounds
        return (rounds[0].began if rounds else now) + 60 * (self.settings.minutes or math.inf)

    def _visits(self, number: int) -> tuple[Dataset, list[Visit]]:
        crew, rng = self.course.crew, Random(f"{self.seed}-{number}")
        weights = self.course.history.rounds[number - 2].next_weights if number > 1 else {}
        crew.set_patience(long=True)
        fresh = crew.leaders(self.supply(number, weights) if crew.leads else None)
        assert fresh is not None
        visits = [Visit(fresh, screen) for screen in range(len(fresh))]
        visits += self.plan.own_screens(self.settings.screens, rng)
        return fresh, [visit._replace(recurs=True) for visit in rng.sample(visits, len(visits))]

    def _mine(self, number: int) -> str | None:
        """Begins a round. Returns why, if it has nothing to train on."""
        course, history, began = self.course, self.course.history, self.course.clock()
        self.cache.keep_only_exams()
        fresh, visits = self._visits(number)
        seconds = _MINING_SHARE * (self._deadline(began) - course.clock())
        findings = sorted(course.crew.gathered(list(self._sample(number, visits, seconds))))
        kept = select(findings, self.settings.easy_share, Random(f"{self.seed}-{number}"))
        history.kept = _by_screen(kept)
        counts = Counter(each.verdict for each in findings)
        if course.crew.leads:
            self._set_aside(number, visits, [each for each in findings if each.verdict == "suspect"])
        mined = course.clock()
        history.rounds.append(
            Round(
                data_sha256=fresh.sha256,
                screens=len({each.screen for each in findings}),
                found={verdict: counts[verdict] for verdict in get_args(Verdict)},
                kept=len(kept),
                pass_rates=pass_rates(findings),
                next_weights=kind_weights(findings),
                first_step=len(history.steps),
                began=began,
                mined=mined,
                ended=None if kept else mined,
            )
        )
        found = ", ".join(f"{count:,} {verdict}" for verdict, count in history.rounds[-1].found.items())
        say(f"Round {number}: {found}. It keeps {len(kept):,} targets.")
        if not kept:
            return why_nothing(findings)
        course.save()
        return None

    def _sample(self, number: int, visits: Sequence[Visit], seconds: float) -> Iterator[Finding]:
        """This process's share of the screens, or as many as `seconds` allow."""
        crew, settings, until = self.course.crew, self.settings, time.monotonic() + seconds
        dialect = self.course.learner.network.tokenizer.dialect
        own = range(crew.rank, len(visits), crew.size)
        in_time, to_read = tee(takewhile(lambda screen: screen < crew.size or time.monotonic() < until, own))
        lessons = (each for each in self.feed.lessons(visits[screen] for screen in to_read) if isinstance(each, Lesson))
        answered = self.examiner.sampler.ask(lessons, settings.temperature, settings.samples, f"{self.seed}-{number}")
        groups = (group for each in answered for group in each.groups)
        with progress(f"Round {number}, mining", len(own)) as advance:
            for screen in in_time:
                targets = teachable_targets(_screen(visits[screen]), dialect)
                yield from judge(screen, targets, islice(groups, len(targets)))
                advance()

    def _set_aside(self, number: int, visits: Sequence[Visit], suspects: Sequence[Finding]) -> None:
        dialect, folder = self.course.learner.network.tokenizer.dialect, self.suspects / f"round-{number}"

        def screens() -> Iterator[Screen]:
            for index, numbers in _by_screen(suspects):
                targets = teachable_targets(screen := _screen(visits[index]), dialect)
                yield replace(screen, targets=tuple(targets[each] for each in numbers))

        shutil.rmtree(folder, ignore_errors=True)  # From mining that was stopped.
        if suspects:
            write_dataset(folder, screens(), {"private": any(visit.dataset.private for visit in visits)})

    def _train(self, number: int) -> None:
        course, settings, history = self.course, self.settings, self.course.history
        record, size, crew = history.rounds[-1], settings.screens_per_step, course.crew
        visits = self._visits(number)[1]
        kept = [visits[screen]._replace(targets=targets) for screen, targets in history.kept]
        batches = [kept[start : start + size][crew.rank :: crew.size] for start in range(0, len(kept), size)]
        steps = self.feed.steps(batches[len(history.steps) - record.first_step :])
        reinforcer = Reinforcer(course.learner, self.examiner.sampler, settings)

        def step(rate: float) -> tuple[float, int, int]:
            lessons = (each for each in next(steps) if isinstance(each, Lesson))
            if settings.objective == "answers":
                return course.learner.step(lessons, rate)
            return reinforcer.step(lessons, rate, f"{self.seed}-{number}-{len(history.steps)}")

        stage = Stage(
            f"Round {number}, training",
            len(batches),
            settings.minutes and max(1e-3, self._deadline(record.began) - record.mined),
            settings.learning_rate,
            first_step=record.first_step,
            began=record.mined,
            measure="missed" if settings.objective == "reward" else "loss",
        )
        course.go(stage, step, self.examiner)
        history.rounds[-1] = record.model_copy(update={"result": history.candidates[-1], "ended": course.clock()})


def _by_screen(findings: Sequence[Finding]) -> list[tuple[int, tuple[int, ...]]]:
    screens = groupby(findings, lambda each: each.screen)
    return [(screen, tuple(each.target for each in own)) for screen, own in screens]


def _screen(visit: Visit) -> Screen:
    assert isinstance(visit.dataset, Dataset)
    return visit.dataset[visit.screen]
