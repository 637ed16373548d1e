"""From answers to a score."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, median

from pydantic import BaseModel, Field

from pointwright.data.benchmarks import Benchmark, Item
from pointwright.errors import PointwrightError
from pointwright.eval.predictions import Predictions, ZoomSetting
from pointwright.eval.resolution import Resolution, effective_resolution
from pointwright.examples import Answer
from pointwright.models import Identity
from pointwright.scoring import Coverage, Score, coverage_curve, is_correct


class Latency(BaseModel):
    """Seconds a request, which is one screenshot with all its instructions."""

    median: float
    p95: float
    requests: int
    concurrency: int


class ZoomEffect(BaseModel):
    setting: ZoomSetting | None  # None where saved predictions do not say.
    zoomed: int
    fixed: int
    broken: int


class Rate(BaseModel):
    n: int
    refused: int
    rate: float
    interval: tuple[float, float]  # Wilson, 95%.


class Refusals(BaseModel):
    absent: Rate
    present: Rate | None  # These refusals are false.


class Result(Score):
    benchmark: str
    data_sha256: str
    model: Identity | None  # None for saved predictions, which do not say.
    groups: dict[str, Score]
    mean_of_cells: float | None  # ScreenSpot's original figure: the mean over platform and type.
    statuses: dict[str, int]
    unanswered: int  # Left out of `n`.
    # Results of earlier releases end here.
    latency: Latency | None = None
    zoom: ZoomEffect | None = None
    calibrated: bool | None = None
    coverage: list[Coverage] = Field(default_factory=list)
    refusals: Refusals | None = None
    resolution: Resolution | None = None
    notes: tuple[str, ...] = ()


def score(benchmark: Benchmark, answers: Predictions, model: Identity | None, *, partial: bool = False) -> Result:
    missing = [item.id for item in benchmark.items if not answers.answered(item.id)]
    items = [item for item in benchmark.items if answers.answered(item.id)]
    if missing and not (partial and items):
        raise PointwrightError(
            f"{len(missing):,} of {len(benchmark.items):,} items have no answer or a failed request, first "
            f"{missing[0]!r}, and those are not misses. Add their answers"
            + ("." if partial else ", or pass --partial to score the rest.")
        )
    outcomes = outcomes_of(items, answers)
    groups = {group: Score.of(outcomes_of(members, answers)) for group, members in by_group(items).items()}
    cells = sorted({item.cell for item in items if item.cell})
    asked = model or (answers.source.model if answers.source else None)
    notes = benchmark.notes
    if answers.source and answers.source.data_sha256 != benchmark.sha256:
        notes += ("The labels have changed since these answers were first scored.",)
    return Result.of(
        outcomes,
        benchmark=benchmark.name,
        data_sha256=benchmark.sha256,
        model=model,
        groups=groups,
        mean_of_cells=fmean(groups[cell].accuracy for cell in cells) if cells else None,
        statuses=Counter(answers[item.id].status for item in items),
        unanswered=len(missing),
        latency=_latency(benchmark, answers),
        zoom=_zoom_effect(items, answers),
        calibrated=asked.calibration is not None if asked else None,
        coverage=coverage_curve(outcomes, [answers[item.id].confidence for item in items]),
        refusals=_refusals(items, answers),
        resolution=effective_resolution(benchmark, asked) if asked else None,
        notes=notes,
    )


def outcomes_of(items: Sequence[Item], answers: Predictions) -> list[bool]:
    return [is_correct(answers[item.id], item.target) for item in items]


def by_group(items: Sequence[Item]) -> dict[str, list[Item]]:
    members = defaultdict(list)
    for item in items:
        for group in set(item.groups):
            members[group].append(item)
    return {group: members[group] for group in sorted(members, key=lambda group: (":" in group, group))}


def _latency(benchmark: Benchmark, answers: Predictions) -> Latency | None:
    """A run may have gone on at another concurrency. Only the one with most requests is measured."""
    timings = [answers.timings[shot.items[0].id] for shot in benchmark.shots if shot.items[0].id in answers.timings]
    if not timings:
        return None
    [(concurrency, count)] = Counter(timing.concurrency for timing in timings).most_common(1)
    seconds = sorted(timing.seconds for timing in timings if timing.concurrency == concurrency)
    p95 = seconds[math.ceil(count * 95 / 100) - 1]
    return Latency(median=round(median(seconds), 4), p95=p95, requests=count, concurrency=concurrency)


def _zoom_effect(items: Sequence[Item], answers: Predictions) -> ZoomEffect | None:
    changes = [
        (is_correct(Answer("found", zoom.first), item.target), is_correct(answers[item.id], item.target))
        for item in items
        if (zoom := answers[item.id].zoom)
    ]
    setting = answers.source.zoom if answers.source else None
    if setting is None and not changes:
        return None
    fixed, broken = changes.count((False, True)), changes.count((True, False))
    return ZoomEffect(setting=setting, zoomed=len(changes), fixed=fixed, broken=broken)


def _refusals(items: Sequence[Item], answers: Predictions) -> Refusals | None:
    def rate(among: Sequence[Item]) -> Rate:
        share = Score.of([answers[item.id].status == "absent" for item in among])
        return Rate(n=share.n, refused=share.correct, rate=share.accuracy, interval=share.interval)

    absent, present = [item for item in items if not item.box], [item for item in items if item.box]
    return Refusals(absent=rate(absent), present=rate(present) if present else None) if absent else None
