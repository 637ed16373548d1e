"""`train` and `run`: the stages in order."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pointwright.cli import runs
from pointwright.cli.preflight import check_machine
from pointwright.cli.preparation import bytes_to_make, prepare_data, round_screens
from pointwright.cli.recipes import EvalSettings, Recipe, load_recipe
from pointwright.cli.rehearsal import rehearse_if_due
from pointwright.cli.runs import Run
from pointwright.cli.task_scoring import score_booking
from pointwright.cli.task_suites import TASKS
from pointwright.data.benchmarks import Benchmark
from pointwright.eval.asking import ask
from pointwright.eval.report import Attempted, Comparison, Scored, write_report
from pointwright.eval.results import score
from pointwright.files import write_json
from pointwright.grounding import Grounder
from pointwright.hardware import find_gpu
from pointwright.models import Model, resolve_model

_TASKS_AT_ONCE_ON_A_GPU = 4


def train_recipe(name: str, overrides: Sequence[str], out: Path | None) -> Run:
    with _trained(name, overrides, out, scoring=False) as (run, *_):
        runs.remember(run)
    return run


def run_recipe(name: str, overrides: Sequence[str], out: Path | None, *, remember: bool) -> tuple[Run, dict[str, Any]]:
    with _trained(name, overrides, out, scoring=True) as (run, base, benchmarks, settings):
        if remember:
            runs.remember(run)
        tuned = resolve_model(run.model)
        sides, tasks = {}, {}
        for side, model in [("base", base), ("tuned", tuned)]:
            sides[side], attempted = _serve_and_score(model, benchmarks, run, side, settings)
            if attempted:
                tasks[side] = attempted
        comparisons = [
            Comparison(benchmark, {side: scored[benchmark.name] for side, scored in sides.items()})
            for benchmark in benchmarks
        ]
        write_report(run.folder / "report.html", comparisons, tuned.manifest, tasks)
        report = {
            side: {benchmark: each.result.model_dump(mode="json") for benchmark, each in scored.items()}
            for side, scored in sides.items()
        }
        for side, attempted in tasks.items():
            report[side][TASKS] = attempted.result.model_dump(mode="json")
        write_json(run.report, report)
    return run, report


@contextmanager
def _trained(
    name: str, overrides: Sequence[str], out: Path | None, *, scoring: bool
) -> Iterator[tuple[Run, Model, list[Benchmark], EvalSettings]]:
    """A claimed run that has its model. Under a launcher, processes other than the first only train, and end here."""
    name, recipe = load_recipe(name, overrides)
    check_machine(training=True, serving=scoring)
    from pointwright.train.crew import join_crew

    with ExitStack() as claim:
        with join_crew() as crew:
            job, benchmarks = None, list[Benchmark]()
            if crew.leads:
                base = recipe.model.resolve()
                last_output = "report.json" if scoring else "model"
                run = claim.enter_context(runs.claim_run(name, recipe, out, last_output=last_output))
                if not run.model.exists():
                    _check_room(recipe, base, run, crew.size)
                    rehearse_if_due(recipe, base, run)
                mixture, benchmarks = prepare_data(recipe, run)
                job = None if run.model.exists() else (recipe, mixture, run, base.revision)
            if job := crew.leaders(job):
                from pointwright.train.loop import Mining, train

                recipe, mixture, run, revision = job
                if not crew.leads:  # Another machine may have its own download cache.
                    base = recipe.model.model_copy(update={"revision": revision}).resolve()
                mining = Mining(recipe.rounds, partial(round_screens, recipe, run, benchmarks))
                train(base, mixture, recipe.train, run.model, run.folder, crew, mining if recipe.rounds.count else None)
        if not crew.leads:
            raise SystemExit
        yield run, base, benchmarks, recipe.eval


def _check_room(recipe: Recipe, base: Model, run: Run, processes: int) -> None:
    """Training checks this too, but making the data comes before it and can take long."""
    from pointwright.train.estimate import Needs

    needs = Needs(base, recipe.train, processes)
    needs.check_devices(recipe.rounds)
    needs.check_disk(run.folder, bytes_to_make(recipe, run))


def _serve_and_score(
    model: Model, benchmarks: Sequence[Benchmark], run: Run, side: str, settings: EvalSettings
) -> tuple[dict[str, Scored], Attempted | None]:
    from pointwright.serve.server import serving

    scored = {}
    with serving(model) as server:
        grounder = Grounder.connect(server.url)
        for benchmark in benchmarks:
            answers = ask(grounder, benchmark, run.predictions(side, benchmark.name), zoom=settings.zoom)
            scored[benchmark.name] = Scored(score(benchmark, answers, grounder.identity), answers)
        if not settings.task_seeds:
            return scored, None
        jobs = _TASKS_AT_ONCE_ON_A_GPU if find_gpu() else 1
        return scored, Attempted(score_booking(grounder, settings.task_seeds, run.tasks(side), jobs), run.tasks(side))
