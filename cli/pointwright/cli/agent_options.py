"""The options that `agent`, `mcp` and a replay share, and their merging with a task file."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from pointwright.cli.options import DEFAULT_PORT, at_most_one, needs_endpoint
from pointwright.errors import PointwrightError

if TYPE_CHECKING:
    from pointwright.agent.person import Person
    from pointwright.agent.planners import Planner
    from pointwright.agent.task import Task
    from pointwright.grounding import Grounder

_RULE = '"POST /orders", an origin, element=NAME or action=NAME. It can be repeated.'

ModeName = Literal["hybrid", "screenshot", "tree"]
MemoryName = Literal["log", "summary", "skip-frame"]
StartUrl = Annotated[str | None, Option("--url", help="Where to start. The agent stays on this origin.")]
AppName = Annotated[str | None, Option("--app", help="A desktop application instead: its name, or a window's title.")]
InputKind = Annotated[
    Literal["accessibility", "physical"] | None,
    Option("--input", help="With physical, the real pointer and keyboard are used. Default: accessibility."),
]
PrivateDisplay = Annotated[
    bool | None, Option("--private-display", help="Start --app, which is then a command, on an X display of its own.")
]
PlannerUrl = Annotated[str | None, Option(help="An OpenAI-compatible server that decides, and sees the pages.")]
PlannerModel = Annotated[str | None, Option(help="Which of its models.")]
TaskFile = Annotated[Path | None, Option("--task", help="A YAML file of settings and rules. Options win over it.")]
ViewportText = Annotated[str | None, Option("--viewport", help="Such as 1280x720, the default.")]
Scale = Annotated[float | None, Option(help="The display's scale, such as 1.5.")]
ThemeName = Annotated[Literal["light", "dark"] | None, Option("--theme")]
Language = Annotated[str | None, Option(help="The browser's language, such as de.")]
Show = Annotated[bool | None, Option("--show", help="Open a window, in which you can take over.")]
FilesFolder = Annotated[Path | None, Option("--folder", help="The only folder for uploads and downloads.")]
AliasFile = Annotated[Path | None, Option("--aliases", help="A YAML table of names that mean the same control.")]
SecretNames = Annotated[
    list[str] | None, Option("--secret", metavar="NAME[@ORIGIN]", help="An environment variable that may be typed.")
]
AllowRules = Annotated[list[str] | None, Option("--allow", metavar="RULE", help=_RULE)]
AskRules = Annotated[list[str] | None, Option("--ask", metavar="RULE", help="What needs your yes.")]
DenyRules = Annotated[list[str] | None, Option("--deny", metavar="RULE", help="What never happens.")]
ApprovalsFile = Annotated[Path | None, Option("--approvals", help='A file that keeps this flow\'s "always" answers.')]
TracePlace = Annotated[
    str | None, Option("--traces", help="A SQLite file or a Postgres URL. Default: runs/traces.sqlite.")
]


@dataclass(frozen=True)
class Models:
    """The options that say what decides and what grounds. Nothing is loaded until it is asked for."""

    model: str | None
    endpoint: str | None
    dialect: str | None
    served_name: str | None
    max_pixels: int | None
    planner_url: str | None
    planner_model: str | None
    port: int = DEFAULT_PORT

    def __post_init__(self) -> None:
        at_most_one(model=self.model, endpoint=self.endpoint)
        needs_endpoint(self.endpoint, dialect=self.dialect, served_name=self.served_name, max_pixels=self.max_pixels)
        if self.planner_model and not self.planner_url:
            raise PointwrightError("--planner-model names a model of --planner. Give that too.")

    @property
    def grounds(self) -> bool:
        """A planner alone gives points itself."""
        return bool(self.model or self.endpoint or not self.planner_url)

    def planner(self) -> "Planner | None":
        from pointwright.agent import RemotePlanner

        return RemotePlanner(self.planner_url, self.planner_model) if self.planner_url else None

    def grounder(self) -> "AbstractContextManager[Grounder]":
        from pointwright.cli.servers import find_model, grounder_for
        from pointwright.grounding import Grounder

        if not self.endpoint:
            return grounder_for(find_model(self.model), self.port)
        asked: dict[str, Any] = {name: getattr(self, name) for name in ("dialect", "served_name", "max_pixels")}
        return nullcontext(Grounder.connect(self.endpoint, **asked))


def task_from(file: Path | None, secrets: list[str] | None, rules: dict[str, list[str] | None], **options: Any) -> Task:
    """Rules and secrets add to the file's, and other options replace its values."""
    from pointwright.agent.rules import Rule
    from pointwright.agent.task import Task
    from pointwright.config import load_settings, validate

    task = load_settings(Task, file) if file else Task()
    values = task.model_dump(exclude_unset=True) | {name: value for name, value in options.items() if value is not None}
    for own, other in (("url", "app"), ("app", "url")):
        if options.get(own) and not options.get(other):
            values.pop(other, None)
    values["permissions"] = {kind: [*own, *map(Rule.parse, rules[kind] or ())] for kind, own in task.permissions}
    named = (text.partition("@") for text in secrets or ())
    values["secrets"] = task.secrets | {name: origin or None for name, _, origin in named}
    return validate(Task, values, "The options")


def person_at_hand() -> "Person":
    import sys

    from pointwright.agent.person import AtTerminal, Nobody

    return AtTerminal() if sys.stdin and sys.stdin.isatty() else Nobody()
