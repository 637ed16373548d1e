"""The commands and their options. Each imports its stage when called, so that --help stays quick."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from pointwright.cli import dataset_commands, synth_commands
from pointwright.cli.output import AsJson, result_table, score_line, show, table
from pointwright.errors import PointwrightError

app = Typer(
    help="Teach an open vision-language model where to click.",
    epilog="Example: pointwright run demo",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

RecipeName = Annotated[
    str,
    Argument(
        metavar="RECIPE",
        help="smoke, demo, cpu, gpu, gpu-16gb, gpu-80gb, gui-owl, a YAML file, or auto to pick by hardware.",
    ),
]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe.")]
RunFolder = Annotated[Path | None, Option(help="The run folder. Default: a new one under runs/.")]
ModelName = Annotated[str | None, Option(help="A model folder or a hub name. Default: the last one trained.")]
Endpoint = Annotated[str | None, Option(help="The URL of a running `pointwright serve`.")]
ServerPort = Annotated[int, Option(min=1, max=65535, help="A server on this port is used if it holds the model.")]
DEFAULT_PORT = 8000


@app.command(epilog="Example: pointwright run demo train.epochs=3")
def run(
    recipe: RecipeName,
    overrides: Overrides = None,
    out: RunFolder = None,
    remember: Annotated[bool, Option("--remember", help="Make its model the default of serve and eval.")] = False,
    as_json: AsJson = False,
) -> None:
    """Synthesize, train, serve and evaluate, before and after."""
    from pointwright.cli.pipeline import run_recipe

    done, report = run_recipe(recipe, overrides or [], out, remember=remember)
    rows = {f"{name}, {side}": score_line(report[side][name]) for name in report["tuned"] for side in report}
    show(report, table(rows | {"model": done.model, "report": done.folder / "report.html"}), as_json=as_json)


@app.command(epilog="Example: pointwright train gpu data.screens=2000")
def train(recipe: RecipeName, overrides: Overrides = None, out: RunFolder = None, as_json: AsJson = False) -> None:
    """Synthesize and train. The model becomes the default of serve and eval."""
    from pointwright.cli.pipeline import train_recipe

    summary = {"model": str(train_recipe(recipe, overrides or [], out).model)}
    show(summary, table(summary), as_json=as_json)


@app.command(epilog="Example: pointwright serve runs/demo/model --port 8000")
def serve(
    model: Annotated[str | None, Argument(help="A model folder or a hub name. Default: the last one trained.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. With 0, any free port.")] = DEFAULT_PORT,
    as_json: AsJson = False,
) -> None:
    """Serve a model over HTTP: with vLLM on CUDA, else with transformers."""
    from pointwright.cli.servers import serve_forever

    serve_forever(model, port, lambda ready: show(ready, "Ready. Ctrl-C stops it.", as_json=as_json))


@app.command(epilog='Example: pointwright ground shot.png "the Save button" --model runs/demo/model')
def ground(
    image: Annotated[Path, Argument(help="A screenshot.")],
    instructions: Annotated[list[str], Argument(help="What to find.")],
    model: ModelName = None,
    endpoint: Endpoint = None,
    port: ServerPort = DEFAULT_PORT,
    as_json: AsJson = False,
) -> None:
    """Print the pixel that each instruction names."""
    from contextlib import nullcontext

    from pointwright.cli.servers import find_model, grounder_for
    from pointwright.grounding import Grounder, check_instructions
    from pointwright.images import load_image

    _at_most_one(model=model, endpoint=endpoint)
    check_instructions(instructions)
    screenshot = load_image(image)
    with nullcontext(Grounder.connect(endpoint)) if endpoint else grounder_for(find_model(model), port) as grounder:
        answers = dict(zip(instructions, grounder.locate_all(screenshot, instructions), strict=True))
    results = [{"instruction": text, "found": answers[text].found, **vars(answers[text])} for text in instructions]
    rows = {text: "{}, {}".format(*answer.point) if answer.point else answer.status for text, answer in answers.items()}
    show({"results": results}, table(rows), as_json=as_json)


@app.command("eval", epilog="Example: pointwright eval screenspot --model runs/demo/model")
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

    _at_most_one(model=model, endpoint=endpoint, predictions=predictions)
    with runs.claim_folder(runs.RUNS / "eval" / benchmark, out) as folder:
        if predictions:
            result = evaluation.evaluate_predictions(benchmark, data, predictions, folder, partial=partial)
        elif endpoint:
            result = evaluation.evaluate_endpoint(benchmark, data, endpoint, folder)
        else:
            result = evaluation.evaluate_model(benchmark, data, model, port, folder)
    value = result.model_dump(mode="json") | {"report": str(folder / "report.html")}
    show(value | ({"predictions": str(predictions)} if predictions else {}), result_table(value), as_json=as_json)


synth_commands.register(app)
dataset_commands.register(app)


def _at_most_one(**options: object) -> None:
    given = [f"--{name}" for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise PointwrightError(f"{' and '.join(given)} exclude each other. Give one of them.")
