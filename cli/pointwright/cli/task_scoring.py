"""Scoring tasks into a folder, as `eval` and `run` both do."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from pointwright.agent.chromium import open_chromium
from pointwright.cli import runs
from pointwright.cli.runs import REPORT, RESULT
from pointwright.cli.task_suites import TASKS, booking_suite
from pointwright.errors import PointwrightError
from pointwright.eval.report import Attempted, write_report
from pointwright.eval.tasks.records import Models, Suite, Variant
from pointwright.eval.tasks.results import TaskResult, score, summary_of
from pointwright.eval.tasks.running import run_cases
from pointwright.eval.tasks.store import Player, Source, Store
from pointwright.files import keep_private, write_json
from pointwright.grounding import Grounder


def score_tasks(
    suite: Suite, variants: Sequence[Variant], models: Models, source: Source, folder: Path, jobs: int
) -> list[TaskResult]:
    """The result goes last, since it marks the evaluation as finished."""
    if suite.private:
        keep_private(folder)
    store = Store(folder)
    store.begin(source)
    (folder / RESULT).unlink(missing_ok=True)
    results = [score(suite, each, source, run_cases(suite, each, models, store, jobs)) for each in variants]
    write_report(folder / REPORT, [], None, {each.agent.label: Attempted(each, folder) for each in results})
    write_json(folder / RESULT, summary_of(results))
    return results


def score_booking(grounder: Grounder, seeds: int, folder: Path, jobs: int = 1) -> TaskResult:
    """With the agent's defaults, in a folder that `eval tasks --out` can go on from."""
    suite = booking_suite(seeds)
    source = Source(benchmark=TASKS, grounder=Player.of(grounder.identity), setup=dict(suite.setup))
    with runs.claim_folder(folder, folder, lambda _: True):
        return score_tasks(suite, [Variant()], Models(grounder), source, folder, jobs)[0]


def chromium_fault() -> str | None:
    async def start() -> None:
        async with open_chromium():
            pass

    try:
        asyncio.run(start())
    except PointwrightError as error:
        return str(error)
    return None
