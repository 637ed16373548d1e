"""`compare`: find two sets of saved answers, and the items that both were given to."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, field_validator

from pointwright.cli.evaluation import PREDICTIONS, data_of_answers
from pointwright.cli.runs import RESULT, Run
from pointwright.cli.task_suites import TASKS
from pointwright.config import validate
from pointwright.errors import PointwrightError
from pointwright.eval.catalog import BenchmarkName, load_benchmark
from pointwright.eval.changes import Changes, changes
from pointwright.eval.predictions import Source, read_predictions
from pointwright.eval.tasks.records import TASK_SET
from pointwright.eval.tasks.results import TaskChanges, TaskResult
from pointwright.eval.tasks.results import changes as task_changes
from pointwright.eval.tasks.store import Store
from pointwright.files import read_json


class _Items(BaseModel, frozen=True):
    benchmark: BenchmarkName
    data_sha256: str


class _Report(BaseModel):
    base: dict[str, _Items]
    tuned: dict[str, _Items]

    @field_validator("base", "tuned", mode="before")
    @classmethod
    def _without_tasks(cls, side: object) -> object:
        return {name: each for name, each in side.items() if name != TASKS} if isinstance(side, dict) else side


@dataclass(frozen=True)
class _Side:
    predictions: Path
    items: _Items | None  # None for a file that does not say.


def holds_tasks(path: Path) -> bool:
    return Store(_folder_of(path)).source is not None


def compare_tasks(a: Path, b: Path) -> TaskChanges:
    first, second = map(_task_result, (a, b))
    if (first.benchmark, first.setup.get(TASK_SET)) != (second.benchmark, second.setup.get(TASK_SET)):
        raise PointwrightError(f"{a} and {b} hold different tasks, so they cannot be paired. Score both on the same.")
    if paired := task_changes(first, second):
        return paired
    raise PointwrightError(f"No case was judged in both {a} and {b}. Score both on the same tasks and seeds.")


def _task_result(path: Path) -> TaskResult:
    result = _folder_of(path) / RESULT
    if not (holds_tasks(path) and result.is_file()):
        raise PointwrightError(f"{path} holds no finished evaluation of tasks. Name the folder of one.")
    return validate(TaskResult, read_json(result), str(result))


def _folder_of(path: Path) -> Path:
    return path.parent if path.name in (RESULT, "report.json", "report.html") else path


def compare_saved(a: Path, b: Path, name: BenchmarkName | None, data: Path | None) -> Changes:
    sides = [_find(path, name) for path in (a, b)]
    stated = [side.items for side in sides if side.items]
    if len({items.data_sha256 for items in stated}) > 1:
        raise PointwrightError(
            f"{a} ({stated[0].benchmark}) and {b} ({stated[1].benchmark}) answer different items, so they cannot be "
            "paired. Score both on the same benchmark and the same --data."
        )
    if stated and name not in (None, *(items.benchmark for items in stated)):
        raise PointwrightError(f"These are answers to {stated[0].benchmark}, not {name}. Leave out --benchmark.")
    name = stated[0].benchmark if stated else name
    if name is None:
        raise PointwrightError(
            f"Neither {a} nor {b} says which benchmark it answers. Add --benchmark NAME and, for a local copy, "
            "--data DIR."
        )
    telling = next((side for side in sides if side.items), sides[0])
    benchmark = load_benchmark(name, data or data_of_answers(name, telling.predictions), with_images=False)
    if stated and benchmark.sha256 != stated[0].data_sha256:
        raise PointwrightError(
            f"{benchmark.folder} holds other items than {telling.predictions} answers. Name their folder with --data."
        )
    return changes(benchmark, *(read_predictions(side.predictions, benchmark) for side in sides))


def _find(path: Path, name: BenchmarkName | None) -> _Side:
    if not path.exists():
        raise PointwrightError(f"There is no file or folder {path}. Check the path.")
    folder = _folder_of(path)
    if Run(folder).report.is_file():  # A run stands for its tuned model.
        scored = _read_report(Run(folder)).tuned
        predictions = Run(folder).predictions("tuned", name or next(iter(scored), "heldout"))
    else:
        predictions = folder / PREDICTIONS if folder.is_dir() else path
    if not predictions.is_file():
        raise PointwrightError(f"{path} holds no answers: {predictions} is not there. Name a predictions file.")
    return _Side(predictions, _items_of(predictions))


def _items_of(predictions: Path) -> _Items | None:
    if source := Source.beside(predictions):
        return validate(_Items, source.model_dump(), str(predictions))
    # Earlier releases say it only in their results.
    result, run = predictions.with_name(RESULT), Run(predictions.resolve().parent.parent)
    if predictions.name == PREDICTIONS and result.is_file():
        return validate(_Items, read_json(result), str(result))
    side, _, name = predictions.stem.partition("-")
    if side in ("base", "tuned") and run.report.is_file():
        report = _read_report(run)
        return (report.base if side == "base" else report.tuned).get(name)
    return None


def _read_report(run: Run) -> _Report:
    return validate(_Report, read_json(run.report), str(run.report))
