"""`site`."""

import sys
from threading import Event
from typing import Annotated

from typer import Option, Typer

from pointwright.cli.output import AsJson, show
from pointwright.errors import PointwrightError


def register(app: Typer) -> None:
    app.command(epilog="Example: pointwright site --task tokyo")(site)


def site(
    task: Annotated[str, Option(help="The site is set up as for this one of the ten tasks.")] = "tokyo",
    seed: Annotated[int, Option(min=0, help="Decides the flights, the trips and the layout.")] = 0,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8100,
    as_json: AsJson = False,
) -> None:
    """Serve the booking site of the ten tasks until Ctrl-C, to try it by hand or with an agent."""
    from pointwright.data.booking.cases import TASKS
    from pointwright.data.booking.server import Site

    if task not in TASKS:
        raise PointwrightError(f"There is no task {task}. Choose from {', '.join(TASKS)}.")
    world, _ = TASKS[task].goal.set_up(seed)
    with Site(world, port) as served:
        goal = TASKS[task].words_in(world, served.url)
        show({"url": served.url, "goal": goal}, f"The site is at {served.url}\nThe goal: {goal}", as_json=as_json)
        sys.stdout.flush()
        Event().wait()
