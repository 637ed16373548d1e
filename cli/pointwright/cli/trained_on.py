"""Keeps `eval` from scoring a model on screens that it was trained on."""

from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from pointwright.cli.recipes import Recipe
from pointwright.cli.runs import Run
from pointwright.config import load_settings
from pointwright.data.benchmarks import Benchmark
from pointwright.data.episodes import holds_episodes
from pointwright.data.overlap import refuse_overlap
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.eval.catalog import OWN_BENCHMARKS
from pointwright.manifest import Manifest
from pointwright.progress import say

_REMEDY = "Score it on screens that it has not seen."


def refuse_trained_on(benchmark: Benchmark, manifest: Manifest, run: Run | None) -> None:
    """The manifest knows a single dataset as a whole. The run folder knows each screen of a mix."""
    own = benchmark.name in OWN_BENCHMARKS
    if own and Dataset(benchmark.folder).sha256 == manifest.data_sha256:
        raise PointwrightError(f"The model was trained on {benchmark.folder}. {_REMEDY}")
    if run is None:
        return
    # Mock screens cannot be in a published benchmark, and looking would mean decoding its images.
    made = [run.data(split) for split in (["train", "app-train"] if own else ["app-train"])]
    made += run.folder.glob("data/round-*") if own else []
    training = []
    for folder in [*filter(Path.is_dir, made), *filterfalse(holds_episodes, _mixed_in(run))]:
        try:
            training.append(Dataset(folder))
        except PointwrightError:
            say(f"The training set {folder} cannot be read, so {benchmark.name} is not checked against it.")
    refuse_overlap(training, [benchmark], f"The model was trained on them. {_REMEDY}")


def _mixed_in(run: Run) -> list[Path]:
    """A recipe's paths start from where it was run, which is above the run folder as a rule."""
    with suppress(PointwrightError):  # Another release's recipe must not keep its model from being scored.
        starts = [*run.folder.resolve().parents, Path()]
        return [
            next((start / each.path for start in starts if (start / each.path).is_dir()), each.path)
            for each in load_settings(Recipe, run.recipe).data.mix
        ]
    say(f"{run.recipe} cannot be read, so the datasets that it mixed in are not checked for overlap.")
    return []
