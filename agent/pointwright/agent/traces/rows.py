"""Replays a flow once for each row of a CSV file, and never twice for one."""

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from pointwright import actions
from pointwright.agent.aliases import Aliases
from pointwright.agent.person import Person
from pointwright.agent.steps import Result
from pointwright.agent.task import Task
from pointwright.agent.traces.fields import aliases_with_values, committing_steps, fields_of, with_values
from pointwright.agent.traces.flow import Flow
from pointwright.agent.traces.ledger import Claim, Entry, Ledger
from pointwright.agent.traces.replaying import Replay, task_for
from pointwright.agent.traces.sheet import Row, read_rows
from pointwright.agent.traces.store import Traces
from pointwright.agent.urls import origin_of
from pointwright.errors import PointwrightError
from pointwright.progress import say

State = Literal["done", "done_before", "held", "failed", "waiting"]


class RowResult(BaseModel):
    line: int
    state: State  # A row that is held may have been delivered. One that failed was not.
    run: str | None = None
    message: str = ""


class Batch(BaseModel):
    recording: str
    rows: list[RowResult]

    @property
    def ok(self) -> bool:
        return all(row.state in ("done", "done_before") for row in self.rows)


def replay_rows(
    run: str,
    rows: str | Path,
    task: Task | None = None,
    *,
    release: Collection[int] = (),
    arrived: Collection[int] = (),
    traces: str | Path | None = None,
    person: Person | None = None,
    **settings: Any,
) -> Batch:
    """It stops at the first row that differs. With lines to `release` or that `arrived`, it only settles those."""
    with Traces(traces, create=False) as store:
        flow = Flow.load(store, run)
        sheet = _Sheet(flow, Path(rows), task_for(flow, task, settings), store)
        if release or arrived:
            sheet.settle(release, arrived)
        else:
            sheet.deliver(person)
        return sheet.report()


class _Sheet:
    def __init__(self, flow: Flow, path: Path, task: Task, traces: Traces) -> None:
        if flow.stop or flow.run.result.status != "done":
            cause = flow.stop or f"Run {flow.run.id} ended as {flow.run.result.status}."
            raise PointwrightError(f"{cause} Every row would be left half done. Record the whole flow again.")
        if not (fields := fields_of(flow)):
            raise PointwrightError(f"Run {flow.run.id} types and selects nothing. Replay it without rows.")
        self._flow, self._path, self._task, self._traces = flow, path, task, traces
        self._aliases, self._committing = task.alias_table(), committing_steps(flow, fields)
        self._ledger, self._results = Ledger(traces, flow.run.id), dict[str, Result]()
        rows = read_rows(path, fields, Aliases(self._aliases))
        self._rows = dict(
            zip(_keys(task.url or flow.run.header.url, (row.values.values() for row in rows)), rows, strict=True)
        )
        # The example that was recorded is often the file's first row.
        example = _keys(flow.run.header.url, [[field.recorded for field in fields]])[0]
        self._recorded = {example: Entry(flow.run.id, done=True)}

    def deliver(self, person: Person | None) -> None:
        entered = self._ledger.entries() | self._recorded
        waiting = {key: row for key, row in self._rows.items() if key not in entered}
        for row in waiting.values():
            self._flow_for(row)
        for key, row in waiting.items():
            if self._ledger.entries(key):  # Another replay has got there.
                continue
            say(f"Line {row.line} of {self._path}:")
            task = self._task.model_copy(update={"aliases": aliases_with_values(self._aliases, row.values)})
            claim = Claim(self._ledger, key, self._committing)
            with task.open_surface() as browser:  # Its own, since the flow begins with a new browser's state.
                result = Replay(self._flow_for(row), browser, task, self._traces, person, claim).run()
                if result.ok:
                    self._ledger.finish(key, result.run)
            if not claim.lost:
                self._results[key] = result
                if not result.ok:
                    return

    def settle(self, release: Collection[int], arrived: Collection[int]) -> None:
        entered = self._ledger.entries()
        held = {row.line: key for key, row in self._rows.items() if key in entered and not entered[key].done}
        for line in (*release, *arrived):
            if line in release and line in arrived:
                raise PointwrightError(f"Line {line} is given as released and as arrived. Give it as one.")
            if line not in held:
                lines = ", ".join(map(str, held)) or "none"
                raise PointwrightError(f"Line {line} of {self._path} is not held back. Those that are: {lines}.")
        for line in (*release, *arrived):
            (self._ledger.release if line in release else self._ledger.finish)(held[line], entered[held[line]].run)

    def report(self) -> Batch:
        entered, rows = self._ledger.entries() | self._recorded, []
        for key, row in self._rows.items():
            entry, result = entered.get(key), self._results.get(key)
            if result:
                state: State = "done" if result.ok else "held" if entry and entry.run == result.run else "failed"
                rows.append(RowResult(line=row.line, state=state, run=result.run, message=result.message))
            elif entry:
                message = "" if entry.done else "Its replay did not finish, or is still under way."
                state = "done_before" if entry.done else "held"
                rows.append(RowResult(line=row.line, state=state, run=entry.run, message=message))
            else:
                rows.append(RowResult(line=row.line, state="waiting"))
        return Batch(recording=self._flow.run.id, rows=rows)

    def _flow_for(self, row: Row) -> Flow:
        try:
            flow = with_values(self._flow, row.values)
            for step in flow.steps:
                actions.parse_action(step.action)
        except PointwrightError as error:
            raise PointwrightError(f"Line {row.line} of {self._path}: {error}") from None
        return flow.with_secrets(self._task.secrets)


def _keys(url: str, rows: Iterable[Iterable[str]]) -> list[str]:
    """A row is known by its values and not by its place. Equal rows are counted."""
    counts, keys = Counter[str](), []
    for values in rows:
        known_by = [origin_of(url), *(" ".join(unicodedata.normalize("NFKC", value).split()) for value in values)]
        digest = hashlib.sha256(json.dumps(known_by).encode()).hexdigest()
        counts[digest] += 1
        keys.append(f"{digest}-{counts[digest]}")
    return keys
