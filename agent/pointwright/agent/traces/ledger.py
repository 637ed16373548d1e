"""Which rows a flow has delivered. A row is entered before anything of it can take effect, by one replay only."""

import threading
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from pointwright.agent.traces.database import ROWS, Database


class Entry(NamedTuple):
    run: str
    done: bool  # Until then it may, or may not, have been delivered.


class Ledger:
    def __init__(self, database: Database, recording: str) -> None:
        self._database, self._recording = database, recording

    def entries(self, key: str | None = None) -> dict[str, Entry]:
        query = sql.select(ROWS).where(self._own(key) if key else ROWS.c.recording == self._recording)
        with self._database.transaction() as database:
            return {row.key: Entry(row.run, row.done) for row in database.execute(query)}

    def enter(self, key: str, run: str) -> bool:
        """False if the row is there already."""
        with self._database.transaction() as database:
            insert = sqlite.insert(ROWS) if database.dialect.name == "sqlite" else postgresql.insert(ROWS)
            values = insert.values(recording=self._recording, key=key, run=run, done=False)
            return database.scalar(values.on_conflict_do_nothing().returning(ROWS.c.run)) is not None

    def finish(self, key: str, run: str) -> None:
        self.enter(key, run)  # A person may have released it meanwhile.
        with self._database.transaction() as database:
            database.execute(ROWS.update().where(self._own(key)).values(done=True))

    def release(self, key: str, run: str) -> None:
        with self._database.transaction() as database:
            database.execute(ROWS.delete().where(self._own(key), ROWS.c.run == run, ~ROWS.c.done))

    def _own(self, key: str) -> sql.ColumnElement[bool]:
        return (ROWS.c.recording == self._recording) & (ROWS.c.key == key)


class Claim:
    """One replay's hold on a row. It is taken before the first write, or the first of `steps`."""

    def __init__(self, ledger: Ledger, key: str, steps: Collection[int]) -> None:
        self.steps, self.lost = steps, False
        self._ledger, self._key, self._lock = ledger, key, threading.Lock()  # Writes are decided on another thread.
        self._run: str | None = None
        self._uses = 0

    def take(self, run: str) -> bool:
        with self._lock:
            if self._run is None and not self.lost:
                self.lost = not self._ledger.enter(self._key, run)
                self._run = None if self.lost else run
            self._uses += 1
            return not self.lost

    def take_back(self) -> None:
        """For a step that took it and then was not delivered. It is kept if anything else has relied on it."""
        with self._lock:
            if self._run and self._uses == 1:
                self._ledger.release(self._key, self._run)
                self._run, self._uses = None, 0
