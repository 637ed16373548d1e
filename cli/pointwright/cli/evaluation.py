"""`eval`: score a model, an endpoint or saved predictions, and write a report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pointwright.cli import runs
from pointwright.cli.runs import EVALS, REPORT, RESULT, Run
from pointwright.cli.servers import find_model, grounder_for
from pointwright.cli.task_scoring import chromium_fault, score_booking
from pointwright.cli.task_suites import TASKS
from pointwright.cli.trained_on import refuse_trained_on
from pointwright.config import validate
from pointwright.data.benchmarks import Benchmark
from pointwright.errors import PointwrightError
from pointwright.eval.asking import ask
from pointwright.eval.catalog import OWN_BENCHMARKS, BenchmarkName, load_benchmark
from pointwright.eval.predictions import Source, read_predictions, write_predictions
from pointwright.eval.report import Comparison, Scored, write_report
from pointwright.eval.results import Result, score
from pointwright.eval.tasks.results import TaskResult
from pointwright.files import keep_private, read_json, write_json
from pointwright.grounding import Grounder
from pointwright.hardware import find_gpu
from pointwright.manifest import MANIFEST_NAME, Manifest
from pointwright.models import Identity
from pointwright.progress import say

PREDICTIONS = "predictions.jsonl"
_FOR_A_GPU: list[BenchmarkName] = ["screenspot-v2", "screenspot-pro"]


@dataclass(frozen=True)
class Subject:
    """What is scored. Its server starts only once a benchmark has been found in order."""

    identity: Identity
    run: Run | None
    manifest: Manifest | None
    start: Callable[[], AbstractContextManager[Grounder]]

    @classmethod
    def of_model(cls, name: str | None, port: int) -> Self:
        model = find_model(name)
        return cls(model.identity, _run_of(model.identity), model.manifest, lambda: grounder_for(model, port))

    @classmethod
    def of_endpoint(cls, grounder: Grounder) -> Self:
        run = _run_of(grounder.identity)
        return cls(grounder.identity, run, Manifest.read(run.model) if run else None, lambda: nullcontext(grounder))


def default_benchmarks(subject: Subject) -> list[BenchmarkName]:
    if find_gpu() is None:
        return ["heldout"]
    names: list[BenchmarkName] = ["heldout", *_FOR_A_GPU] if own_data("heldout", subject.run) else _FOR_A_GPU
    say(f"There is a GPU, so this scores {', '.join(names)}.")
    return names


def is_due_for_tasks(subject: Subject) -> bool:
    """A model that never saw an episode would only wander up to each task's limit, which takes long on a CPU."""
    is_trained = subject.manifest and subject.manifest.decisions
    if not (is_trained or (subject.identity.weights_sha256 and find_gpu())):
        say(
            "The ten tasks are left out, since this model is not known to be trained on an agent's episodes. "
            "`make eval BENCHMARK=tasks` runs them all the same."
        )
        return False
    if fault := chromium_fault():
        say(f"The ten tasks are left out. {fault}")
    return not fault


def evaluate(
    subject: Subject,
    names: Sequence[BenchmarkName],
    data: Path | None,
    out: Path | None,
    zoom: bool | None,
    concurrency: int,
    *,
    tasks: bool = False,
) -> Iterator[tuple[Result | TaskResult, Path]]:
    """Each result and its report, once they are saved. Benchmarks after the first get subfolders.

    One of those that cannot be loaded is an error only after the rest are scored.
    """

    def load(name: BenchmarkName) -> Benchmark:
        benchmark = load_benchmark(name, data or _announced(own_data(name, subject.run)))
        if subject.manifest:
            refuse_trained_on(benchmark, subject.manifest, subject.run)
        return benchmark

    def run(benchmark: Benchmark, folder: Path) -> tuple[Result, Path]:
        if benchmark.private:
            keep_private(folder)
        answers = ask(grounder, benchmark, folder / PREDICTIONS, zoom=zoom, concurrency=concurrency)
        ours = {"tuned" if subject.manifest else "model": Scored(score(benchmark, answers, grounder.identity), answers)}
        setting = answers.source.zoom if answers.source else None
        sides = (_saved_base(subject.run, benchmark, setting) if subject.run else {}) | ours
        return _save(folder, Comparison(benchmark, sides), subject.manifest)

    first, failures = load(names[0]), {}
    others = [*names[1:], *[TASKS] * tasks]
    with _claim(Source.of(first, subject.identity, zoom), others, out) as folder, subject.start() as grounder:
        yield run(first, folder)
        for name in names[1:]:
            try:
                benchmark = load(name)
            except PointwrightError as error:
                failures[name] = error
            else:
                yield run(benchmark, folder / name)
        if tasks:
            yield score_booking(grounder, 1, folder / TASKS), folder / TASKS / REPORT
    if failures:
        raise PointwrightError(
            f"No score for {' and '.join(failures)}: {next(iter(failures.values()))} The other scores are in "
            f"{folder}, and the same command adds what is missing."
        )


def evaluate_predictions(
    name: BenchmarkName, data: Path | None, path: Path, out: Path | None, *, partial: bool
) -> tuple[Result, Path]:
    benchmark = load_benchmark(name, data or _announced(data_of_answers(name, path)), with_images=False)
    answers = read_predictions(path, benchmark)
    result = score(benchmark, answers, None, partial=partial)
    with runs.claim_folder(EVALS / benchmark.name, out) as folder:
        if benchmark.private:
            keep_private(folder)
        answers.source = Source.of_copy(benchmark, answers.source)  # With a copy, the folder can be compared.
        write_predictions(folder / PREDICTIONS, answers, benchmark)
        return _save(folder, Comparison(benchmark, {"predictions": Scored(result, answers)}), None)


def own_data(name: BenchmarkName, run: Run | None) -> Path | None:
    """The screens that `run` made under this name, or else the last run."""
    candidates = [run, runs.last_run()] if name in OWN_BENCHMARKS else []
    return next((each.data(name) for each in candidates if each and each.data(name).is_dir()), None)


def data_of_answers(name: BenchmarkName, predictions: Path) -> Path | None:
    """The folder of the items that saved answers were given to, as far as can be told."""
    source = Source.beside(predictions)
    if source and source.benchmark == name and source.data.exists():
        return source.data
    return own_data(name, Run(predictions.resolve().parent.parent))


def _announced(data: Path | None) -> Path | None:
    if data:
        say(f"Scoring on {data}.")
    return data


def _claim(source: Source, others: Sequence[str], out: Path | None) -> AbstractContextManager[Path]:
    """The folder of the same evaluation, if that is unfinished, or else an empty one."""

    def differences(folder: Path) -> list[str] | None:
        finished = all((folder / each / RESULT).exists() for each in ["", *others])
        try:
            stored = None if finished else Source.beside(folder / PREDICTIONS)
        except PointwrightError:
            return None
        if stored is None:
            return None
        answers = folder / PREDICTIONS  # If the first request failed, the remedy may be another model or setting.
        return source.differences(stored) if answers.exists() and answers.stat().st_size else []

    if out and (changed := differences(out)):
        raise PointwrightError(
            f"{out} holds an unfinished evaluation that differs in its {', '.join(changed)}, and answers are never "
            "mixed. Repeat the command that began it, or choose another --out."
        )
    return runs.claim_evaluation(source.benchmark, out, lambda folder: differences(folder) == [])


def _save(folder: Path, comparison: Comparison, manifest: Manifest | None) -> tuple[Result, Path]:
    """The result goes last, since it marks the evaluation as finished."""
    *_, last = comparison.sides.values()
    write_report(folder / REPORT, [comparison], manifest)
    write_json(folder / RESULT, last.result.model_dump(mode="json"))
    return last.result, folder / REPORT


def _run_of(model: Identity) -> Run | None:
    """The run on this machine that made these weights."""
    run = Run(Path(model.name).parent)
    found = run.recipe.is_file() and (run.model / MANIFEST_NAME).is_file()
    return run if found and Manifest.read(run.model).weights_sha256 == model.weights_sha256 else None


def _saved_base(run: Run, benchmark: Benchmark, zoom: str | None) -> dict[str, Scored]:
    """The base model's answers to the same questions at the same zoom, if the run has them."""
    stored = read_json(run.report)["base"].get(benchmark.name) if run.report.is_file() else None
    path = run.predictions("base", benchmark.name)
    if stored is None or stored["data_sha256"] != benchmark.sha256 or not path.is_file():
        return {}
    base = validate(Result, stored, str(run.report))
    if zoom != (base.zoom.setting if base.zoom else "off"):
        return {}
    say(f"Before tuning: {base.correct:,} of {base.n:,} ({base.accuracy:.1%}).")
    return {"base": Scored(base, read_predictions(path, benchmark))}
