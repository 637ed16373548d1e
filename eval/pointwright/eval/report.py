"""report.html: one self-contained page of scores, the loss curve and marked screenshots. Runs link to traces."""

import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader

from pointwright.data.benchmarks import Benchmark
from pointwright.eval.galleries import sample_of_clicks, sample_of_misses
from pointwright.eval.predictions import Predictions
from pointwright.eval.results import Result
from pointwright.eval.summary import facts, group_table
from pointwright.eval.tasks import summary as task_summary
from pointwright.eval.tasks.records import Attempt
from pointwright.eval.tasks.results import TaskResult
from pointwright.files import write_text
from pointwright.manifest import Manifest
from pointwright.scoring import is_correct

_CURVE_POINTS = 120


@dataclass(frozen=True)
class Scored:
    result: Result
    answers: Predictions


@dataclass(frozen=True)
class Comparison:
    benchmark: Benchmark
    sides: Mapping[str, Scored]  # By label, such as "base" and "tuned". The last one's misses are shown.


@dataclass(frozen=True)
class Attempted:
    result: TaskResult
    folder: Path  # Which holds its traces.


def write_report(
    path: Path,
    comparisons: Sequence[Comparison],
    manifest: Manifest | None,
    tasks: Mapping[str, Attempted] | None = None,
) -> None:
    """`tasks` are results on the same cases, by label."""

    def link(side: Attempted, case: Attempt) -> str:
        return quote(Path(os.path.relpath(side.folder / (case.trace or ""), path.parent)).as_posix())

    loader = FunctionLoader(lambda name: files(__package__).joinpath(name).read_text(encoding="utf-8"))
    templates = Environment(loader=loader, autoescape=True)
    templates.tests["has"] = operator.contains
    write_text(
        path,
        templates.get_template("report.html").render(
            tasks=tasks,
            task_results={label: side.result for label, side in (tasks or {}).items()},
            task_summary=task_summary,
            link=link,
            comparisons=comparisons,
            manifest=manifest,
            curve=_curve(manifest.plain_losses) if manifest and manifest.plain_losses else None,
            facts=facts,
            group_table=group_table,
            sample_of_clicks=sample_of_clicks,
            sample_of_misses=sample_of_misses,
            is_correct=is_correct,
        ),
    )


def _curve(losses: Sequence[float]) -> list[tuple[int, float]]:
    """(last step, mean loss) for each stretch of steps."""
    stretch = -(-len(losses) // _CURVE_POINTS)
    return [
        (min(start + stretch, len(losses)), fmean(losses[start : start + stretch]))
        for start in range(0, len(losses), stretch)
    ]
