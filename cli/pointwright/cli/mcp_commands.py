"""`mcp` and its options."""

from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from pointwright.cli import agent_options as shared
from pointwright.cli import options
from pointwright.cli.output import AsJson, show
from pointwright.errors import PointwrightError

if TYPE_CHECKING:
    from pointwright.agent.mcp.session import Session
    from pointwright.agent.person import Person


def register(app: Typer) -> None:
    app.command(epilog="Example: pointwright mcp --url http://localhost:3000")(mcp)


def mcp(
    url: shared.StartUrl = None,
    app: shared.AppName = None,
    input: shared.InputKind = None,
    private_display: shared.PrivateDisplay = None,
    task_file: shared.TaskFile = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="Serve HTTP at /mcp here. Default: stdio.")] = None,
    host: Annotated[str | None, Option(help=options.HOST_HELP)] = None,
    allow_host: options.AllowedHosts = None,
    model: options.ModelName = None,
    endpoint: options.Endpoint = None,
    dialect: options.DialectName = None,
    served_name: options.ServedName = None,
    max_pixels: options.MaxPixels = None,
    planner: shared.PlannerUrl = None,
    planner_model: shared.PlannerModel = None,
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
    """Offer a browser or an application to another agent, as the tools observe, act, locate and run_task."""
    from pointwright.agent.mcp.server import serve
    from pointwright.http_guards import Access
    from pointwright.ports import claim_port, url_of

    models = shared.Models(model, endpoint, dialect, served_name, max_pixels, planner, planner_model)
    place = {"url": url, "app": app, "input": input, "private_display": private_display}
    screen = {"viewport": viewport, "scale": scale, "theme": theme, "language": language, "show": visible}
    rules = {"allow": allow, "ask": ask, "deny": deny}
    task = shared.task_from(
        task_file, secret, rules, folder=folder, aliases=aliases, approvals=approvals, **place, **screen
    )
    homeless = [rule for rule in task.permissions.allow if not rule.origin] or None in task.secrets.values()
    if homeless and not (task.url or task.app):
        raise PointwrightError("A secret or an --allow rule is for the start origin, and there is none. Give --url.")

    def open_session(person: "Person") -> "Session":
        from pointwright.agent.mcp.session import Session

        return Session(task, person, models.grounder, models.planner, traces, grounds=models.grounds)

    if port is None:
        if host or allow_host:
            raise PointwrightError("--host and --allow-host are for HTTP. Give --port too.")
        serve(open_session, task.prompt_characters)
        return
    access = Access.from_environment(allow_host or ())
    listener = claim_port(port, host or "127.0.0.1", access)
    address = f"{url_of(listener)}/mcp"
    show({"url": address}, f"Ready at {address}. Ctrl-C stops it.", as_json=as_json)
    serve(open_session, task.prompt_characters, (listener, access))
