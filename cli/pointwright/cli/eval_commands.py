"""`eval` and `compare`, and their options."""

from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args

from typer import Argument, Exit, Option, Typer

from pointwright.cli.agent_options import PlannerModel, PlannerUrl
from pointwright.cli.options import (
    DEFAULT_PORT,
    DialectName,
    Endpoint,
    MaxPixels,
    ModelName,
    ServedName,
    ServerPort,
    ZoomChoice,
    at_most_one,
    needs_endpoint,
)
from pointwright.cli.output import AsJson, show
from pointwright.errors import PointwrightError

# The catalog's names again, since importing it would slow --help down.
_Benchmark = Literal["heldout", "validation", "app", "screenspot", "screenspot-v2", "screenspot-pro", "osworld-g"]
_Tasks = Literal["tasks", "miniwob", "webarena", "visualwebarena"]
_Data = Annotated[
    Path | None, Option(help="The benchmark's folder or task file. Default: the run's own screens, or the hub.")
]
_ARENAS = ("webarena", "visualwebarena")
_OPTIONS_OF = {
    ("zoom", "concurrency", "predictions", "partial"): get_args(_Benchmark),
    ("mode", "memory", "marks", "max_steps", "only", "limit", "planner", "planner_model"): get_args(_Tasks),
    ("seeds", "jobs"): ("tasks", "miniwob"),
    ("scripted",): ("tasks",),
    ("site", "judge", "judge_model"): _ARENAS,
}


def register(app: Typer) -> None:
    app.command("eval", epilog="Example: pointwright eval screenspot-v2 --model runs/demo/model")(evaluate)
    app.command(epilog="Example: pointwright compare runs/eval/heldout runs/eval/heldout-2")(compare)


def evaluate(
    benchmark: Annotated[
        Literal[_Benchmark, _Tasks] | None,
        Argument(help="Default: heldout; with a GPU, screenspot-v2 and -pro too; and tasks, if the model can act."),
    ] = None,
    data: _Data = None,
    model: ModelName = None,
    endpoint: Endpoint = None,
    dialect: DialectName = None,
    served_name: ServedName = None,
    max_pixels: MaxPixels = None,
    zoom: ZoomChoice = None,
    concurrency: Annotated[int | None, Option(min=1, max=256, help="Screenshots asked at once. Default: 4.")] = None,
    predictions: Annotated[Path | None, Option(help="Saved answers, as JSON Lines.")] = None,
    partial: Annotated[bool, Option("--partial", help="Score only the items that the predictions answer.")] = False,
    seeds: Annotated[int | None, Option(min=1, max=1000, help="For tasks (default: 1) and miniwob (5).")] = None,
    mode: Annotated[list[str] | None, Option(help="hybrid (default), screenshot or tree. Repeat to compare.")] = None,
    memory: Annotated[list[str] | None, Option(help="log (default), summary or skip-frame. Likewise.")] = None,
    marks: Annotated[bool, Option("--marks", help="Number the controls on the screenshot.")] = False,
    max_steps: Annotated[int | None, Option(min=1, help="In place of each task's own limit.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="A task, a pattern such as click-*, or ids such as 0-49.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first so many tasks.")] = None,
    jobs: Annotated[int | None, Option(min=1, max=64, help="Tasks run at once. Default: 1.")] = None,
    scripted: Annotated[bool, Option("--scripted", help="Check the harness with scripts, and no model.")] = False,
    planner: PlannerUrl = None,
    planner_model: PlannerModel = None,
    site: Annotated[
        list[str] | None, Option(metavar="NAME=URL", help="Where you host a site of WebArena's, such as SHOPPING.")
    ] = None,
    judge: Annotated[str | None, Option(help="An OpenAI-compatible server for WebArena's fuzzy matches.")] = None,
    judge_model: Annotated[str | None, Option(help="Which of its models.")] = None,
    port: ServerPort = DEFAULT_PORT,
    out: Annotated[Path | None, Option(help="For the answers and the report. Default: under runs/eval/.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on grounding or on tasks. A stopped run goes on when it is started again."""
    _refuse_foreign_options(benchmark, dict(locals()))
    from pointwright.cli import evaluation
    from pointwright.cli.eval_output import result_text
    from pointwright.eval.asking import CONCURRENCY
    from pointwright.grounding import Grounder

    at_most_one(model=model, endpoint=endpoint, predictions=predictions)
    needs_endpoint(endpoint, dialect=dialect, served_name=served_name, max_pixels=max_pixels)

    def find_subject() -> evaluation.Subject:
        if not endpoint:
            return evaluation.Subject.of_model(model, port)
        grounder = Grounder.connect(endpoint, dialect=dialect, served_name=served_name, max_pixels=max_pixels)
        return evaluation.Subject.of_endpoint(grounder)

    if benchmark in get_args(_Tasks):
        from pointwright.cli import task_evaluation, task_suites
        from pointwright.cli.task_output import results_text
        from pointwright.eval.tasks.results import summary_of

        variants = task_evaluation.variants_of(mode, memory, marks=marks, max_steps=max_steps)
        if benchmark in _ARENAS and len(variants) > 1:
            raise PointwrightError("A run changes the sites. Give one mode and memory, and reset them before the next.")
        if scripted and (data or model or endpoint or planner):
            raise PointwrightError("--scripted runs the booking site's own solutions. Give it no model and no --data.")
        decides = task_evaluation.Remote.of("planner", planner, planner_model)
        judges = task_evaluation.Remote.of("judge", judge, judge_model)
        suite = task_suites.load_suite(str(benchmark), data, seeds, site or [], judges and judges.connect())
        suite = task_suites.sliced(suite, only or [], limit)
        subject = find_subject() if model or endpoint or not (planner or scripted) else None
        results, page = task_evaluation.evaluate(suite, variants, subject, endpoint, decides, out, jobs or 1)
        show(summary_of(results) | {"report": str(page)}, results_text(results, page), as_json=as_json)
        if not all(result.n for result in results):
            raise Exit(1)
        return
    grounding = cast(_Benchmark, benchmark or "heldout")
    if predictions:
        if zoom is not None or concurrency:
            raise PointwrightError(
                "--zoom and --concurrency say how to ask a model. Leave them out with --predictions."
            )
        result, report = evaluation.evaluate_predictions(grounding, data, predictions, out, partial=partial)
        value = result.model_dump(mode="json") | {"report": str(report), "predictions": str(predictions)}
        show(value, result_text(result, report), as_json=as_json)
        return
    subject = find_subject()
    names = [grounding] if benchmark or data else evaluation.default_benchmarks(subject)
    tasks = not (benchmark or data) and evaluation.is_due_for_tasks(subject)
    values: list[dict[str, Any]] = []
    try:
        for scored, report in evaluation.evaluate(
            subject, names, data, out, zoom, concurrency or CONCURRENCY, tasks=tasks
        ):
            if not as_json:
                print("\n" * bool(values) + result_text(scored, report), flush=True)
            values.append(scored.model_dump(mode="json") | {"report": str(report)})
    finally:
        if as_json and values:
            first, *others = values
            more = {} if benchmark else {"others": {each["benchmark"]: each for each in others}}
            show(first | more, "", as_json=True)


def _refuse_foreign_options(benchmark: str | None, given: dict[str, Any]) -> None:
    for options, benchmarks in _OPTIONS_OF.items():
        for option in options:
            is_given = given[option] is not None if option == "zoom" else given[option]
            if is_given and (benchmark or "heldout") not in benchmarks:
                raise PointwrightError(
                    f"--{option.replace('_', '-')} is for {', '.join(benchmarks)}. Name one of those, or leave it out."
                )


def compare(
    a: Annotated[Path, Argument(help="An eval folder, its result.json, a run folder, or a predictions file.")],
    b: Annotated[Path, Argument(help="Another, on the same items.")],
    benchmark: Annotated[_Benchmark | None, Option(help="Needed only where neither A nor B says which.")] = None,
    data: _Data = None,
    as_json: AsJson = False,
) -> None:
    """Test whether B is better than A, and list what it fixed and broke."""
    from pointwright.cli.comparison import compare_saved, compare_tasks, holds_tasks
    from pointwright.cli.eval_output import changes_text, task_changes_text

    if holds_tasks(a) or holds_tasks(b):
        if benchmark or data:
            raise PointwrightError("--benchmark and --data are for grounding, and these are tasks. Leave them out.")
        paired = compare_tasks(a, b)
        show({"a": str(a), "b": str(b)} | paired.model_dump(), task_changes_text(paired, a, b), as_json=as_json)
        return
    changes = compare_saved(a, b, benchmark, data)
    show({"a": str(a), "b": str(b)} | changes.model_dump(mode="json"), changes_text(changes, a, b), as_json=as_json)
