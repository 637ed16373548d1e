"""The options that `agent` and a replay share, and their merging with a task file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

if TYPE_CHECKING:
    from pointwright.agent.person import Person
    from pointwright.agent.task import Task

_RULE = '"POST /orders", an origin, element=NAME or action=NAME. It can be repeated.'

ModeName = Literal["hybrid", "screenshot", "tree"]
MemoryName = Literal["log", "summary", "skip-frame"]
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


def task_from(
    file: Path | None, secrets: list[str] | None, rules: dict[str, list[str] | None], **options: Any
) -> "Task":
    """Rules and secrets add to the file's, and other options replace its values."""
    from pointwright.agent.rules import Rule
    from pointwright.agent.task import Task
    from pointwright.config import load_settings, validate

    task = load_settings(Task, file) if file else Task()
    values = task.model_dump(exclude_unset=True) | {name: value for name, value in options.items() if value is not None}
    values["permissions"] = {kind: [*own, *map(Rule.parse, rules[kind] or ())] for kind, own in task.permissions}
    named = (text.partition("@") for text in secrets or ())
    values["secrets"] = task.secrets | {name: origin or None for name, _, origin in named}
    return validate(Task, values, "The options")


def person_at_hand() -> "Person":
    import sys

    from pointwright.agent.person import AtTerminal, Nobody

    return AtTerminal() if sys.stdin and sys.stdin.isatty() else Nobody()
