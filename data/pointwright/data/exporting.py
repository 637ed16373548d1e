"""A user's successful runs as an episodes dataset."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pointwright.agent.traces.store import Run, Traces
from pointwright.agent.urls import origin_of
from pointwright.data.episodes import Episodes, examples_of, write_episodes
from pointwright.errors import PointwrightError
from pointwright.files import keep_private
from pointwright.progress import say


def runs_to_export(traces: Traces, names: Sequence[str]) -> list[Run]:
    """A model's own word is not success, so a run needs a check that passed, or a user who names it."""
    recorded = traces.runs_with_moments()
    if names:
        named = {run.id: run for run in map(traces.find, names)}
        for run in named.values():
            if obstacle := _obstacle(run, recorded):
                raise PointwrightError(f"Run {run.id} {obstacle}")
        return list(named.values())
    done = [run for run in reversed(traces.runs()) if run.result.ok and not run.header.replays]
    unchecked = sum(not run.result.checked and run.id in recorded for run in done)
    old = sum(run.id not in recorded for run in done)
    left_out = [f"{unchecked:,} with no check (name those that did the job)"] * bool(unchecked)
    left_out += [f"{old:,} stored by an earlier release (run them again)"] * bool(old)
    note = f"Finished runs that are left out: {', '.join(left_out)}." * bool(left_out)
    runs = [run for run in done if run.result.checked and run.id in recorded]
    if not runs:
        remedy = note or "Run `pointwright agent` with --check, or name runs."
        raise PointwrightError(f"No run at {traces.place} can be exported for having passed a check. {remedy}")
    if note:
        say(note)
    return runs


def export_runs(traces: Traces, runs: Sequence[Run], folder: Path) -> Episodes:
    keep_private(folder)
    examples = (each for run in runs for each in examples_of(traces, run.id, source="trace", group=_group_of(run)))
    return write_episodes(folder, examples, {"private": True, "runs": len(runs)})


def _obstacle(run: Run, recorded: set[str]) -> str | None:
    if run.header.replays:
        return f"is a replay, whose steps no model chose. Name its recording, {run.header.replays}."
    if not run.result.ok:
        return f"ended as {run.result.status}. Name only runs that ended as done."
    if run.id not in recorded:
        return "was stored without what its model saw, as earlier releases did. Run the task again to export it."
    return None


def _group_of(run: Run) -> str:
    """Runs of one goal on one site stay on the same side of a split."""
    return hashlib.sha256(ascii((origin_of(run.header.url), run.header.goal)).encode()).hexdigest()[:16]
