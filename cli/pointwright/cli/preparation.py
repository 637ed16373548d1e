"""The data stage of a recipe: mock screens, demonstrations and the user's own data, kept apart from the test."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from statistics import fmean

from pointwright.cli.recipes import DataSettings, Recipe
from pointwright.cli.runs import Run
from pointwright.data.benchmarks import Benchmark
from pointwright.data.booking.demonstrations import demonstrate
from pointwright.data.episodes import open_either
from pointwright.data.harvest.crawl import crawl
from pointwright.data.harvest.split import split_by_route
from pointwright.data.overlap import refuse_overlap
from pointwright.data.synth import synthesize
from pointwright.dataset import Dataset
from pointwright.eval.catalog import OWN_BENCHMARKS, BenchmarkName, load_benchmark
from pointwright.files import keep_private
from pointwright.train.mixture import Ingredient

_PNG_BYTES_A_PIXEL = 0.15
_BYTES_A_DEMONSTRATION = 500_000
_SEEDS_A_ROUND = 1_000_003  # Far from any seed that someone would choose for another run.


def prepare_data(recipe: Recipe, run: Run) -> tuple[list[Ingredient], list[Benchmark]]:
    """What to train on and what to score on. Whatever can fail on a bad path or address comes first."""
    data = recipe.data
    names: list[BenchmarkName] = ["app"] if data.from_ else []
    names += [name for name in recipe.eval.benchmarks if name not in names]
    outside = [name for name in names if name in recipe.eval.data or name not in OWN_BENCHMARKS]
    given = {name: load_benchmark(name, recipe.eval.data.get(name)) for name in outside}
    spare = data.validation_screens
    mixture = [Ingredient(open_either(each.path), each.weight, spare=spare) for each in data.mix]
    if data.from_ or any(each.dataset.private for each in mixture) or any(each.private for each in given.values()):
        keep_private(run.folder)
        run.recipe.chmod(0o600)
    if data.from_:
        mixture.append(Ingredient(_prepare_app(data.from_, data, run), data.from_weight, spare=spare))
    validation = synthesize(run.data("validation"), spare, data, "validation") if spare else None
    if not recipe.train.epochs:  # Only the rounds train, and validation needs something that it stands for.
        mixture.append(Ingredient(round_screens(recipe, run, (), 1, {}), data.mock_weight, validation))
    elif data.screens:
        mock = synthesize(run.data("train"), data.screens, data, "train")
        mixture.append(Ingredient(mock, data.mock_weight, validation))
    if data.demonstrations:
        mixture.append(_prepare_demonstrations(data, data.demonstrations if recipe.train.epochs else 1, run))
    synthesize(run.data("heldout"), data.heldout_screens, data, "heldout")

    # The run's own sets are checked even if it does not score them, since `eval` will.
    made = {name: load_benchmark(name, run.data(name)) for name in OWN_BENCHMARKS if run.data(name).exists()}
    screens = [each.dataset for each in mixture if isinstance(each.dataset, Dataset)]
    refuse_overlap(screens, [*made.values(), *given.values()])
    return mixture, [(made | given).get(name) or load_benchmark(name, None) for name in names]


def round_screens(
    recipe: Recipe, run: Run, benchmarks: Sequence[Benchmark], number: int, weights: Mapping[str, float]
) -> Dataset:
    """Fresh screens of the training families. The weights of weak kinds come on top of the recipe's."""
    data = recipe.data
    boosted = {kind: data.kind_weights.get(kind, 1) * weights.get(kind, 1) for kind in data.kinds}
    look = data.model_copy(update={"seed": data.seed + _SEEDS_A_ROUND * number, "kind_weights": boosted})
    screens = synthesize(run.data(f"round-{number}"), recipe.rounds.screens, look, "train")
    refuse_overlap([screens], benchmarks)
    return screens


def bytes_to_make(recipe: Recipe, run: Run) -> int:
    """A generous guess at the mock screens and demonstrations that are not there yet."""
    rng, data = Random(0), recipe.data
    screens = data.screens * bool(recipe.train.epochs) + recipe.rounds.count * recipe.rounds.screens
    pixels = fmean(view.viewport.area * view.scale**2 for view in (data.draw_view(rng) for _ in range(100)))
    whole = (screens + data.validation_screens + data.heldout_screens) * pixels * _PNG_BYTES_A_PIXEL
    whole += data.demonstrations * _BYTES_A_DEMONSTRATION
    return max(0, int(whole) - sum(shard.stat().st_size for shard in run.folder.glob("data/*/*.parquet")))


def _prepare_demonstrations(data: DataSettings, count: int, run: Run) -> Ingredient:
    taught = demonstrate(run.data("demonstrations"), count, data, f"train-{data.seed}")
    aside = data.validation_demonstrations and demonstrate(
        run.data("validation-demonstrations"), data.validation_demonstrations, data, f"validation-{data.seed}"
    )
    return Ingredient(taught, data.demonstration_weight, aside or None)


def _prepare_app(source: str, data: DataSettings, run: Run) -> Dataset:
    is_dataset = "://" not in source and any(Path(source).glob("*.parquet"))
    harvest = Dataset(Path(source)) if is_dataset else crawl(run.data("harvest"), source, data)
    return split_by_route(harvest, run.data("app-train"), run.data("app"), data.seed)
