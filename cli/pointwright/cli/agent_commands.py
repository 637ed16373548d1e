"""`agent` and its options."""

from contextlib import ExitStack
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from pointwright.cli import agent_options as shared
from pointwright.cli.options import DEFAULT_PORT, DialectName, Endpoint, MaxPixels, ModelName, ServedName, ServerPort
from pointwright.cli.output import AsJson, show, table
from pointwright.errors import PointwrightError


def register(app: Typer) -> None:
    app.command(epilog='Example: pointwright agent "Find the price of order 1042" --url http://localhost:3000')(agent)


def agent(
    goal: Annotated[str | None, Argument(help="What to do, in plain words.")] = None,
    url: shared.StartUrl = None,
    app: shared.AppName = None,
    input: shared.InputKind = None,
    private_display: shared.PrivateDisplay = None,
    task_file: shared.TaskFile = None,
    model: ModelName = None,
    endpoint: Endpoint = None,
    dialect: DialectName = None,
    served_name: ServedName = None,
    max_pixels: MaxPixels = None,
    port: ServerPort = DEFAULT_PORT,
    planner: shared.PlannerUrl = None,
    planner_model: shared.PlannerModel = None,
    mode: Annotated[shared.ModeName | None, Option(help="Default: hybrid.")] = None,
    marks: Annotated[bool | None, Option("--marks", help="Number the controls on the screenshot.")] = None,
    memory: Annotated[shared.MemoryName | None, Option(help="Default: log.")] = None,
    plan: Annotated[bool | None, Option("--plan", help="Show a plan for approval first.")] = None,
    check: Annotated[str | None, Option(help="A command that must succeed before the run counts as done.")] = None,
    max_steps: Annotated[int | None, Option(help="Default: 50.")] = None,
    max_minutes: Annotated[float | None, Option(help="Default: 30.")] = None,
    max_tokens: Annotated[int | None, Option(help="Default: a million.")] = None,
    allow: shared.AllowRules = None,
    ask: shared.AskRules = None,
    deny: shared.DenyRules = None,
    approvals: shared.ApprovalsFile = None,
    secret: shared.SecretNames = None,
    folder: shared.FilesFolder = None,
    aliases: shared.AliasFile = None,
    viewport: shared.ViewportText = None,
    scale: shared.Scale = None,
    theme: shared.ThemeName = None,
    language: shared.Language = None,
    visible: shared.Show = None,
    traces: shared.TracePlace = None,
    as_json: AsJson = False,
) -> None:
    """Let a model work towards a goal in a browser or an application. It exits with 1 unless the goal was met."""
    from pointwright.agent import Agent
    from pointwright.agent.person import Nobody, printable

    models = shared.Models(model, endpoint, dialect, served_name, max_pixels, planner, planner_model, port)
    place = {"url": url, "app": app, "input": input, "private_display": private_display, "folder": folder}
    settings = {"mode": mode, "marks": marks, "memory": memory, "plan": plan, "check": check, "approvals": approvals}
    limits = {"max_steps": max_steps, "max_minutes": max_minutes, "max_tokens": max_tokens}
    browser = {"viewport": viewport, "scale": scale, "theme": theme, "language": language, "show": visible}
    rules = {"allow": allow, "ask": ask, "deny": deny}
    task = shared.task_from(
        task_file, secret, rules, goal=goal, aliases=aliases, **place, **settings, **limits, **browser
    )
    person = shared.person_at_hand()
    if not (task.goal and (task.url or task.app)):
        raise PointwrightError("The agent needs a goal and --url or --app. Give both, here or in a --task file.")
    if task.plan and isinstance(person, Nobody):
        raise PointwrightError("--plan asks you for approval, and this is no terminal. Run it in one, or leave it out.")
    with ExitStack() as stack:
        decides = models.planner()
        surface = stack.enter_context(task.open_surface())  # A wrong address shows before a model loads.
        grounder = stack.enter_context(models.grounder()) if models.grounds else None
        result = Agent(grounder, planner=decides, person=person, traces=traces, **task.agent_settings).run(
            surface, task.goal
        )
    unchecked = " (by the model's own word)" * (result.ok and result.checked is None)
    rows = {"status": result.status + unchecked, "message": printable(result.message)}
    rows["cost"] = f"{result.steps} steps, {result.tokens:,} tokens, {result.seconds:.0f} s"
    show(result.model_dump(mode="json"), table(rows | {"trace": f"pointwright trace {result.run}"}), as_json=as_json)
    raise Exit(0 if result.ok else 1)
