"""`trace`: listing runs, showing one, replaying it, and exporting runs for training."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from pointwright.cli import agent_options as shared
from pointwright.cli.output import AsJson, columns, show, table
from pointwright.errors import PointwrightError

if TYPE_CHECKING:
    from pointwright.agent.traces.rows import Batch

_RUNS_LISTED = 20
_LONGEST_GOAL = 70
_VERBS = ("export", "animate")  # No id starts like either.
_WORDS_HELP = (
    "A run is an id, its start, or `last`. Without one, runs are listed. `animate RUN` writes a GIF. "
    "`export RUN...` writes training data, by default from every run that passed a check."
)
_OUT_HELP = "The page or the GIF to write, by default in runs/traces/. For `export`, a new or empty folder."


def register(app: Typer) -> None:
    app.command(epilog="Example: pointwright trace last --replay --rows customers.csv")(trace)


def trace(
    words: Annotated[list[str] | None, Argument(metavar="[export|animate] [RUN]", help=_WORDS_HELP)] = None,
    limit: Annotated[int | None, Option(min=1, max=10**9, help=f"How many to list. Default: {_RUNS_LISTED}.")] = None,
    out: Annotated[Path | None, Option(help=_OUT_HELP)] = None,
    replay: Annotated[bool, Option("--replay", help="Take the run's steps again, with no model.")] = False,
    rows: Annotated[Path | None, Option(help="A CSV file. Each row is replayed once, with its values.")] = None,
    release: Annotated[list[int] | None, Option(metavar="LINE", help="A held row that did not arrive.")] = None,
    arrived: Annotated[list[int] | None, Option(metavar="LINE", help="A held row that did arrive.")] = None,
    url: Annotated[str | None, Option(help="Where a replay starts. This and the screen are as recorded.")] = None,
    task_file: shared.TaskFile = None,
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
    """List the agent's runs, show one, replay it, or export some. A replay exits with 1 unless all was as recorded."""
    verb, *names = words if words and words[0] in _VERBS else ["", *(words or ())]
    rules = {"allow": allow, "ask": ask, "deny": deny}
    settings = {"url": url, "approvals": approvals, "folder": folder, "aliases": aliases}
    screen = {"viewport": viewport, "scale": scale, "theme": theme, "language": language, "show": visible}
    _only_with(rows is not None, "--rows", release=release, arrived=arrived)
    _only_with(replay, "--replay", rows=rows, task=task_file, secret=secret, **rules, **settings, **screen)
    _only_with(not verb, "a run alone", replay=replay or None)
    _only_with(not words, "the list of runs", limit=limit)
    if verb == "export":
        _export(traces, names, out, as_json=as_json)
        return
    if len(names) > 1 or (verb and not names):
        raise PointwrightError(f"Name one run, as in `pointwright trace {verb} last`. See --help.")
    run = names[0] if names else None
    _only_with(run is not None, "a run, such as `last`", replay=replay or None, out=out)
    _only_with(not replay, "a page, and not a replay", out=out)
    if run is None:
        _list(traces, limit or _RUNS_LISTED, as_json=as_json)
        return
    if not replay:
        (_animate if verb else _write_page)(traces, run, out, as_json=as_json)
        return

    from pointwright.agent.traces import replaying
    from pointwright.agent.traces.rows import replay_rows

    task, person = shared.task_from(task_file, secret, rules, **settings, **screen), shared.person_at_hand()
    if rows:
        batch = replay_rows(run, rows, task, release=release or (), arrived=arrived or (), traces=traces, person=person)
        show(_encodable(batch.model_dump(mode="json")), _describe(batch), as_json=as_json)
        raise Exit(0 if batch.ok or release or arrived else 1)
    result = replaying.replay(run, task, traces=traces, person=person)
    lines = {"status": result.status, "message": _line(result.message), "trace": f"pointwright trace {result.run}"}
    show(_encodable(result.model_dump(mode="json")), table(lines), as_json=as_json)
    raise Exit(0 if result.ok else 1)


def _list(place: str | None, limit: int, *, as_json: bool) -> None:
    from pointwright.agent.traces.database import NoTraces
    from pointwright.agent.traces.store import Traces

    try:
        with Traces(place, create=False) as traces:
            runs = traces.runs(limit)
    except NoTraces as nothing:
        show([], str(nothing), as_json=as_json)
        return
    lines = [["run", "started", "status", "steps", "goal"]]
    for run in runs:
        goal = f"Replay of {run.header.replays}: " * bool(run.header.replays) + _line(run.header.goal)
        goal = goal if len(goal) <= _LONGEST_GOAL else f"{goal[: _LONGEST_GOAL - 3]}..."
        started = f"{run.started.astimezone():%Y-%m-%d %H:%M}"
        lines.append([run.id, started, run.result.status, str(run.result.steps), goal])
    show(_encodable([{"id": run.id} | run.model_dump(mode="json") for run in runs]), columns(lines), as_json=as_json)


def _write_page(place: str | None, name: str, out: Path | None, *, as_json: bool) -> None:
    from pointwright.agent.traces.page import write_page
    from pointwright.agent.traces.store import Traces

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise PointwrightError(f"--out names a page, and would replace {out}. Give a name that ends in .html.")
    with Traces(place, create=False) as traces:
        run = traces.find(name)
        page = out or Path("runs/traces") / f"{run.id}.html"
        write_page(traces, run, page)
        steps = [step.model_dump(mode="json") for step in traces.steps(run.id)]
    whole = {"id": run.id} | run.model_dump(mode="json") | {"steps": steps, "page": str(page)}
    lines = {"goal": _line(run.header.goal), "status": run.result.status, "message": _line(run.result.message)}
    show(_encodable(whole), table(lines | {"page": page}), as_json=as_json)


def _animate(place: str | None, name: str, out: Path | None, *, as_json: bool) -> None:
    from pointwright.agent.traces.animation import write_animation
    from pointwright.agent.traces.store import Traces

    if out and out.suffix.lower() != ".gif":
        raise PointwrightError(f"--out names an animation, and would replace {out}. Give a name that ends in .gif.")
    with Traces(place, create=False) as traces:
        run = traces.find(name)
        path = out or Path("runs/traces") / f"{run.id}.gif"
        write_animation(traces, run, path)
    size = path.stat().st_size
    lines = {"animation": path, "size": f"{size / 1000:,.0f} KB"}
    show({"id": run.id, "animation": str(path), "bytes": size}, table(lines), as_json=as_json)


def _export(place: str | None, names: list[str], out: Path | None, *, as_json: bool) -> None:
    from pointwright.agent.traces.store import Traces
    from pointwright.cli.runs import claim_folder
    from pointwright.data.exporting import export_runs, runs_to_export

    if out is None:
        raise PointwrightError("`trace export` needs a folder for the dataset. Give --out DIR.")
    with Traces(place, create=False) as traces:
        runs = runs_to_export(traces, names)
        with claim_folder(out, out):
            episodes = export_runs(traces, runs, out)
    summary = {"out": str(out), "episodes": len(runs), "steps": len(episodes)}
    show(summary | {"runs": [run.id for run in runs]}, table(summary), as_json=as_json)


def _describe(batch: "Batch") -> str:
    counts = Counter(row.state for row in batch.rows)
    lines = [", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in counts.items())]
    lines += [
        f"Line {row.line}, {row.state}: {_line(row.message)} See `pointwright trace {row.run}`."
        for row in batch.rows
        if row.state in ("held", "failed")
    ]
    if counts["held"]:
        lines.append(
            "A held row may have been delivered. Look in the application, and then run this command with "
            "--arrived LINE if it is there, or with --release LINE if it is not."
        )
    if counts["waiting"] or counts["failed"]:
        lines.append("Replay the file again to go on.")
    return "\n".join(lines)


def _only_with(given: bool, what: str, **options: object) -> None:
    names = [name for name, value in options.items() if value is not None]
    if names and not given:
        raise PointwrightError(f"--{names[0]} goes with {what}. Leave it out, or see --help.")


def _line(text: str) -> str:
    from pointwright.agent.person import printable

    return " ".join(printable(text).split())


def _encodable(value: object) -> object:
    """A page's text can hold half of a surrogate pair, which no output can."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
