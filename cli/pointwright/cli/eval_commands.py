"""`eval` and its options."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from pointwright.cli.options import DEFAULT_PORT, Endpoint, ModelName, ServerPort, at_most_one
from pointwright.cli.output import AsJson, result_table, show


def register(app: Typer) -> None:
    app.command("eval", epilog="Example: pointwright eval screenspot --model runs/demo/model")(evaluate)


def evaluate(
    benchmark: Annotated[Literal["heldout", "validation", "app", "screenspot", "screenspot-pro"], Argument()],
    data: Annotated[Path | None, Option(help="Its folder. Default: the run's held-out screens, or the hub.")] = None,
    model: ModelName = None,
    endpoint: Endpoint = None,
    predictions: Annotated[Path | None, Option(help="Saved answers, as JSON Lines.")] = None,
    partial: Annotated[bool, Option("--partial", help="Score only the items that the predictions answer.")] = False,
    port: ServerPort = DEFAULT_PORT,
    out: Annotated[Path | None, Option(help="For the report. Default: a new folder under runs/eval/.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, an endpoint or saved predictions on a benchmark."""
    from pointwright.cli import evaluation, runs

    at_most_one(model=model, endpoint=endpoint, predictions=predictions)
    with runs.claim_folder(runs.RUNS / "eval" / benchmark, out) as folder:
        if predictions:
            result = evaluation.evaluate_predictions(benchmark, data, predictions, folder, partial=partial)
        elif endpoint:
            result = evaluation.evaluate_endpoint(benchmark, data, endpoint, folder)
        else:
            result = evaluation.evaluate_model(benchmark, data, model, port, folder)
    value = result.model_dump(mode="json") | {"report": str(folder / "report.html")}
    show(value | ({"predictions": str(predictions)} if predictions else {}), result_table(value), as_json=as_json)
