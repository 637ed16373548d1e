"""`eval` and `compare`, and their options."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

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
_Data = Annotated[Path | None, Option(help="The benchmark's folder. Default: the run's own screens, or the hub.")]


def register(app: Typer) -> None:
    app.command("eval", epilog="Example: pointwright eval screenspot-v2 --model runs/demo/model")(evaluate)
    app.command(epilog="Example: pointwright compare runs/eval/heldout runs/eval/heldout-2")(compare)


def evaluate(
    benchmark: Annotated[
        _Benchmark | None, Argument(help="Default: heldout and, with a GPU, screenspot-v2 and screenspot-pro too.")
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
    port: ServerPort = DEFAULT_PORT,
    out: Annotated[Path | None, Option(help="For the answers and the report. Default: under runs/eval/.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, an endpoint or saved predictions. A stopped run goes on when it is started again."""
    from pointwright.cli import evaluation
    from pointwright.cli.eval_output import result_text
    from pointwright.eval.asking import CONCURRENCY
    from pointwright.grounding import Grounder

    at_most_one(model=model, endpoint=endpoint, predictions=predictions)
    needs_endpoint(endpoint, dialect=dialect, served_name=served_name, max_pixels=max_pixels)
    if predictions:
        if zoom is not None or concurrency:
            raise PointwrightError(
                "--zoom and --concurrency say how to ask a model. Leave them out with --predictions."
            )
        result, report = evaluation.evaluate_predictions(
            benchmark or "heldout", data, predictions, out, partial=partial
        )
        value = result.model_dump(mode="json") | {"report": str(report), "predictions": str(predictions)}
        show(value, result_text(result, report), as_json=as_json)
        return
    if endpoint:
        grounder = Grounder.connect(endpoint, dialect=dialect, served_name=served_name, max_pixels=max_pixels)
        subject = evaluation.Subject.of_endpoint(grounder)
    else:
        subject = evaluation.Subject.of_model(model, port)
    names = [benchmark or "heldout"] if benchmark or data else evaluation.default_benchmarks(subject)
    values: list[dict[str, Any]] = []
    try:
        for result, report in evaluation.evaluate(subject, names, data, out, zoom, concurrency or CONCURRENCY):
            if not as_json:
                print("\n" * bool(values) + result_text(result, report), flush=True)
            values.append(result.model_dump(mode="json") | {"report": str(report)})
    finally:
        if as_json and values:
            first, *others = values
            more = {} if benchmark else {"others": {each["benchmark"]: each for each in others}}
            show(first | more, "", as_json=True)


def compare(
    a: Annotated[Path, Argument(help="An eval folder, its result.json, a run folder, or a predictions file.")],
    b: Annotated[Path, Argument(help="Another, on the same items.")],
    benchmark: Annotated[_Benchmark | None, Option(help="Needed only where neither A nor B says which.")] = None,
    data: _Data = None,
    as_json: AsJson = False,
) -> None:
    """Test whether B is better than A, and list what it fixed and broke."""
    from pointwright.cli.comparison import compare_saved
    from pointwright.cli.eval_output import changes_text

    changes = compare_saved(a, b, benchmark, data)
    show({"a": str(a), "b": str(b)} | changes.model_dump(mode="json"), changes_text(changes, a, b), as_json=as_json)
