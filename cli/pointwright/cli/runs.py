"""Run folders: their layout, finding a free one, and finding the last trained model."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from pointwright.cli.recipes import Recipe
from pointwright.config import load_settings
from pointwright.errors import PointwrightError
from pointwright.files import is_vacant, read_text, write_text
from pointwright.progress import say

RUNS = Path("runs")
EVALS = RUNS / "eval"
RESULT, REPORT = "result.json", "report.html"  # In an evaluation's folder.
_LAST_TRAINED = RUNS / "last-trained.txt"


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def recipe(self) -> Path:
        return self.folder / "recipe.yaml"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def report(self) -> Path:
        return self.folder / "report.json"

    def data(self, split: str) -> Path:
        return self.folder / "data" / split

    def tasks(self, side: str) -> Path:
        return self.folder / "tasks" / side

    def predictions(self, side: str, benchmark: str) -> Path:
        return self.folder / "predictions" / f"{side}-{benchmark}.jsonl"


def numbered(first: Path) -> Iterator[Path]:
    """runs/demo, runs/demo-2, runs/demo-3, ..."""
    yield first
    yield from (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))


@contextmanager
def claim_folder(name: Path, out: Path | None, usable: Callable[[Path], bool] = is_vacant) -> Iterator[Path]:
    """`out`, or the first usable folder named after `name`, locked against other processes."""
    for folder in [out] if out else numbered(name):
        if not usable(folder):
            continue
        folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(folder / ".lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield folder
        return
    raise PointwrightError(f"{out} is in use or holds earlier work, which is never overwritten. Choose another --out.")


def claim_evaluation(name: str, out: Path | None, is_begun: Callable[[Path], bool]) -> AbstractContextManager[Path]:
    """The folder of the same evaluation, if one was begun, or else an empty one."""
    # An earlier folder may have been deleted, and its free name must not win over a begun one.
    folders = sorted([EVALS / name, *EVALS.glob(f"{name}-[0-9]*")])
    first = out or next(filter(is_begun, folders), EVALS / name)
    return claim_folder(first, out, lambda folder: is_begun(folder) or is_vacant(folder))


@contextmanager
def claim_run(name: str, recipe: Recipe, out: Path | None, *, last_output: str) -> Iterator[Run]:
    """An empty folder, or an unfinished run of the same recipe. A run is finished once `last_output` exists."""

    def usable(folder: Path) -> bool:
        stored = Run(folder).recipe
        if not stored.is_file() or (folder / last_output).exists():
            return is_vacant(folder)
        try:
            changed = recipe.differences(load_settings(Recipe, stored))
        except PointwrightError:
            return False
        if changed and out:
            raise PointwrightError(
                f"{out} holds an unfinished run with another {', '.join(changed)}. "
                f"To go on with it, use {stored} as the recipe. Else choose another --out."
            )
        return not changed

    with claim_folder(RUNS / name, out, usable) as folder:
        run = Run(folder)
        fresh = not run.recipe.exists()
        say(f"Writing to {folder}." if fresh else f"Going on with the unfinished run in {folder}.")
        for draft in folder.glob(f".{run.model.name}.*.partial"):  # Gigabytes, if a kill came during the export.
            shutil.rmtree(draft)
        write_text(run.recipe, yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False, allow_unicode=True))
        try:
            yield run
        except PointwrightError:
            if fresh and list(folder.glob("[!.]*")) == [run.recipe]:  # The remedy may be another recipe.
                run.recipe.unlink()
            raise


def remember(run: Run) -> None:
    # A relative path keeps working when the checkout is moved.
    write_text(_LAST_TRAINED, f"{run.folder}\n")


def last_run() -> Run | None:
    """The run that was last remembered or, if none was, the newest finished demo."""
    if _LAST_TRAINED.exists():
        return Run(Path(read_text(_LAST_TRAINED).strip()))
    demos = [*RUNS.glob("demo/model"), *RUNS.glob("demo-[0-9]*/model")]
    return Run(max(demos, key=lambda model: model.stat().st_mtime).parent) if demos else None


def default_model() -> str:
    run = last_run()
    if run is None:
        raise PointwrightError("No model has been trained here. Run `make train` or `make demo`, or name a model.")
    if not run.model.is_dir():
        raise PointwrightError(f"The last trained model, {run.model}, is gone. Name a model, or run `make train`.")
    origin = "the last model trained" if _LAST_TRAINED.exists() else "the demo's model"
    say(f"Using {run.model}, {origin}.")
    return str(run.model)
