"""The commands and their options. Each imports its stage when called, so that --help stays quick."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pointwright.cli import (
    agent_commands,
    dataset_commands,
    doctor_commands,
    eval_commands,
    ground_commands,
    mcp_commands,
    serve_commands,
    site_commands,
    synth_commands,
    trace_commands,
)
from pointwright.cli.output import AsJson, score_line, show, table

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
        help="smoke, demo, cpu, cpu-agent, cpu-reward, gpu, gpu-16gb, gpu-80gb, gpu-reward, gui-owl, a YAML file, "
        "or auto (by hardware).",
    ),
]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe.")]
RunFolder = Annotated[Path | None, Option(help="The run folder. Default: a new one under runs/.")]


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


serve_commands.register(app)
ground_commands.register(app)
eval_commands.register(app)
agent_commands.register(app)
mcp_commands.register(app)
trace_commands.register(app)
site_commands.register(app)
doctor_commands.register(app)
synth_commands.register(app)
dataset_commands.register(app)
