"""The tables of a trace store, and the way to them in SQLite or Postgres."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from pointwright.errors import PointwrightError, first_line
from pointwright.files import check_format_version

FORMAT_VERSION = 2  # Version 1 has no moments.
DEFAULT_PLACE = "runs/traces.sqlite"
PLACE_VARIABLE = "POINTWRIGHT_TRACES"
_SECONDS_TO_WAIT = 30  # For a server, or for another writer of the file.
_CREATION_LOCK = 0x706F696E74

_schema = sql.MetaData()
FORMAT = sql.Table(
    "pointwright_format", _schema, sql.Column("version", sql.Integer, primary_key=True, autoincrement=False)
)
RUNS = sql.Table(
    "pointwright_runs",
    _schema,
    sql.Column("id", sql.String(32), primary_key=True),
    sql.Column("started", sql.String(32), nullable=False, index=True),
    sql.Column("header", sql.JSON, nullable=False),  # Not JSONB, which refuses the NUL that a page's text can hold.
    sql.Column("result", sql.JSON, nullable=False),
    sql.Column("screenshot", sql.LargeBinary),  # How it ended.
)
STEPS = sql.Table(
    "pointwright_steps",
    _schema,
    sql.Column("run", sql.ForeignKey(RUNS.c.id), primary_key=True),
    sql.Column("number", sql.Integer, primary_key=True),
    sql.Column("step", sql.JSON, nullable=False),
    sql.Column("screenshot", sql.LargeBinary),  # What it was decided on.
)
MOMENTS = sql.Table(
    "pointwright_moments",
    _schema,
    sql.Column("run", sql.ForeignKey(RUNS.c.id), primary_key=True),
    sql.Column("number", sql.Integer, primary_key=True),
    sql.Column("facts", sql.JSON, nullable=False),  # Its screenshots are those of the steps.
    sql.Column("close_up", sql.LargeBinary),
)
ROWS = sql.Table(
    "pointwright_rows",
    _schema,
    sql.Column("recording", sql.ForeignKey(RUNS.c.id), primary_key=True),
    sql.Column("key", sql.String(80), primary_key=True),
    sql.Column("run", sql.ForeignKey(RUNS.c.id), nullable=False),
    sql.Column("done", sql.Boolean, nullable=False),
)


class NoTraces(PointwrightError):
    """Nothing was ever stored at that place."""


class Database:
    def __init__(self, place: str | Path | None = None, *, create: bool = True) -> None:
        """A SQLite file or a database URL. Default: POINTWRIGHT_TRACES, or runs/traces.sqlite."""
        url = _url_of(str(place or os.environ.get(PLACE_VARIABLE) or DEFAULT_PLACE))
        self._is_file = url.drivername == "sqlite"
        # A query can hold a password too.
        self.place = str(url.database) if self._is_file else url.set("postgresql", query={}).render_as_string()
        if self._is_file and create:
            _make_private_file(Path(self.place))
        elif self._is_file and not Path(self.place).exists():
            raise self._no_traces()
        patience = {"timeout" if self._is_file else "connect_timeout": _SECONDS_TO_WAIT}
        try:
            self._engine = sql.create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=patience)
        except ImportError:
            raise PointwrightError(
                'Postgres needs a driver. In the checkout, run `pip install ".[postgres]"`.'
            ) from None
        if self._is_file:  # Or a password would stay in the file's free space after it was hidden.
            sql.event.listen(self._engine, "connect", lambda sqlite, _: sqlite.execute("PRAGMA secure_delete = ON"))
        try:
            self._prepare(create)
        except BaseException:
            self._engine.dispose()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as database:
                yield database
        except SQLAlchemyError as error:
            cause = first_line(getattr(error, "orig", None) or error)
            raise PointwrightError(f"The traces at {self.place} cannot be used ({cause}). Check that place.") from None

    def _prepare(self, create: bool) -> None:
        with self.transaction() as database:
            if create:  # Two first runs may start at once.
                lock = "BEGIN IMMEDIATE" if self._is_file else f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})"
                database.exec_driver_sql(lock)
            version = None
            if sql.inspect(database).has_table(FORMAT.name):
                version = database.scalar(sql.select(sql.func.max(FORMAT.c.version)))
                check_format_version(version, FORMAT_VERSION, f"The trace store at {self.place}")
            elif not create:
                raise self._no_traces()
            # Only a writer upgrades a store, so that an older one can be read where it cannot be changed.
            if create and version != FORMAT_VERSION:
                _schema.create_all(database)  # The tables that are missing.
                database.execute(FORMAT.delete())
                database.execute(FORMAT.insert().values(version=FORMAT_VERSION))

    def _no_traces(self) -> NoTraces:
        return NoTraces(f"There are no traces at {self.place}. Run `pointwright agent`, or name a store with --traces.")


def _make_private_file(path: Path) -> None:
    """Its journal gets the same mode."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # An existing file is not opened: closing it would drop the locks that SQLite holds on it in this process.
        if not path.exists():
            path.touch(0o600)
        elif path.is_file() and not path.stat().st_size:
            path.chmod(0o600)
    except OSError as error:
        raise PointwrightError(f"Cannot keep traces at {path}: {error.strerror}. Name another place.") from None


def _url_of(place: str) -> sql.URL:
    """No message repeats a place that was not understood, since a password may be anywhere in it."""
    if not re.search(r"://|^postgres(ql)?:|\bpassword\s*=", place):
        return sql.URL.create("sqlite", database=str(Path(place).expanduser()))
    try:
        url = sql.make_url(place)
    except (ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql") and place.count("@") <= 1:
        return url.set(drivername="postgresql+psycopg")
    if url and url.drivername == "sqlite" and url.database:
        return url
    raise PointwrightError(
        "Traces go to a SQLite file or to Postgres. Give a path, or postgresql://USER:PASSWORD@HOST/DATABASE with any "
        "other @ written as %40."
    )
