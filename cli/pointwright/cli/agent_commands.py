"""`agent` and its options."""

from contextlib import ExitStack
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from pointwright.cli import agent_options as shared
from pointwright.cli.options import (
    DEFAULT_PORT,
    DialectName,
    Endpoint,
    MaxPixels,
    ModelName,
    ServedName,
    ServerPort,
    at_most_one,
    needs_endpoint,
)
from pointwright.cli.output import AsJson, show, table
from pointwright.errors import PointwrightError


def register(app: Typer) -> None:
    app.command(epilog='Example: pointwright agent "Find the price of order 1042" --url http://localhost:3000')(agent)


def agent(
    goal: Annotated[str | None, Argument(help="What to do, in plain words.")] = None,
    url: Annotated[str | None, Option(help="Where to start. The agent stays on this origin.")] = None,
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
    """Let a model work towards a goal in a browser. It exits with 1 unless the goal was met."""
    from pointwright.agent import Agent, RemotePlanner
    from pointwright.agent.person import Nobody, printable
    from pointwright.cli.servers import find_model, grounder_for
    from pointwright.grounding import Grounder

    at_most_one(model=model, endpoint=endpoint)
    needs_endpoint(endpoint, dialect=dialect, served_name=served_name, max_pixels=max_pixels)
    settings = {"mode": mode, "marks": marks, "memory": memory, "plan": plan, "check": check, "approvals": approvals}
    limits = {"max_steps": max_steps, "max_minutes": max_minutes, "max_tokens": max_tokens}
    browser = {"viewport": viewport, "scale": scale, "theme": theme, "language": language, "show": visible}
    rules = {"allow": allow, "ask": ask, "deny": deny}
    task = shared.task_from(
        task_file, secret, rules, goal=goal, url=url, folder=folder, aliases=aliases, **settings, **limits, **browser
    )
    person = shared.person_at_hand()
    if not (task.goal and task.url):
        raise PointwrightError("The agent needs a goal and --url. Give both, here or in a --task file.")
    if task.plan and isinstance(person, Nobody):
        raise PointwrightError("--plan asks you for approval, and this is no terminal. Run it in one, or leave it out.")
    if planner_model and not planner:
        raise PointwrightError("--planner-model names a model of --planner. Give that too.")
    with ExitStack() as stack:
        decides, grounder = RemotePlanner(planner, planner_model) if planner else None, None
        surface = stack.enter_context(task.open(task.url))  # A wrong address shows before a model loads.
        if endpoint:
            grounder = Grounder.connect(endpoint, dialect=dialect, served_name=served_name, max_pixels=max_pixels)
        elif model or not planner:
            grounder = stack.enter_context(grounder_for(find_model(model), port))
        result = Agent(grounder, planner=decides, person=person, traces=traces, **task.agent_settings).run(
            surface, task.goal
        )
    unchecked = " (by the model's own word)" * (result.ok and result.checked is None)
    rows = {"status": result.status + unchecked, "message": printable(result.message)}
    rows["cost"] = f"{result.steps} steps, {result.tokens:,} tokens, {result.seconds:.0f} s"
    show(result.model_dump(mode="json"), table(rows | {"trace": f"pointwright trace {result.run}"}), as_json=as_json)
    raise Exit(0 if result.ok else 1)
