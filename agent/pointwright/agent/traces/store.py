"""Traces in SQLite or Postgres. A step is stored as unknown before it is delivered, so a crash cannot hide one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

import sqlalchemy as sql
from pydantic import BaseModel
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from pointwright.agent.observation import Observation
from pointwright.agent.secrets import Secrets
from pointwright.agent.steps import Result, Step
from pointwright.errors import PointwrightError, first_line
from pointwright.files import check_format_version

FORMAT_VERSION = 1
DEFAULT_PLACE = "runs/traces.sqlite"
PLACE_VARIABLE = "POINTWRIGHT_TRACES"

_schema = sql.MetaData()
_format = sql.Table(
    "pointwright_format", _schema, sql.Column("version", sql.Integer, primary_key=True, autoincrement=False)
)
_runs = sql.Table(
    "pointwright_runs",
    _schema,
    sql.Column("id", sql.String(32), primary_key=True),
    sql.Column("started", sql.String(32), nullable=False, index=True),
    sql.Column("header", sql.JSON, nullable=False),
    sql.Column("result", sql.JSON, nullable=False),
    sql.Column("screenshot", sql.LargeBinary),  # How it ended.
)
_steps = sql.Table(
    "pointwright_steps",
    _schema,
    sql.Column("run", sql.ForeignKey(_runs.c.id), primary_key=True),
    sql.Column("number", sql.Integer, primary_key=True),
    sql.Column("step", sql.JSON, nullable=False),
    sql.Column("screenshot", sql.LargeBinary),  # What it was decided on.
)


class Header(BaseModel):
    goal: str
    url: str
    scale: float
    viewport: tuple[int, int]
    model: str | None = None
    settings: dict[str, Any] = {}

    @classmethod
    def of(cls, goal: str, seen: Observation, model: str | None, settings: dict[str, Any]) -> Self:
        width, height = (round(side / seen.scale) for side in seen.size)
        return cls(goal=goal, url=seen.url, scale=seen.scale, viewport=(width, height), model=model, settings=settings)

    def without(self, secrets: Secrets) -> Self:
        return self.model_copy(update={"goal": secrets.hide(self.goal), "settings": secrets.hide(self.settings)})


class Run(BaseModel):
    started: datetime
    header: Header
    result: Result


class Traces:
    def __init__(self, place: str | Path | None = None) -> None:
        """A SQLite file or a database URL. Default: POINTWRIGHT_TRACES, or runs/traces.sqlite."""
        self._url = _url_of(str(place or os.environ.get(PLACE_VARIABLE) or DEFAULT_PLACE))
        self.place = self._url.database if self._url.drivername == "sqlite" else self._url.render_as_string()
        if self._url.drivername == "sqlite" and self.place:
            Path(self.place).parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self.place, os.O_CREAT, 0o600))  # Its journal gets the same mode.
        try:
            self._engine = sql.create_engine(self._url, hide_parameters=True, pool_pre_ping=True)
        except ImportError:
            raise PointwrightError(
                'Postgres needs a driver. In the checkout, run `pip install ".[postgres]"`.'
            ) from None
        with self.transaction() as database:
            _schema.create_all(database)
            version = database.scalar(sql.select(sql.func.max(_format.c.version)))
            if version is None:
                database.execute(_format.insert().values(version=FORMAT_VERSION))
        check_format_version(version or FORMAT_VERSION, FORMAT_VERSION, self.place)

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

    def begin(self, header: Header) -> str:
        run = token_hex(4)
        result = Result(run=run, status="running").model_dump(mode="json")
        started = datetime.now(UTC).isoformat(timespec="microseconds")
        with self.transaction() as database:
            database.execute(
                _runs.insert().values(id=run, started=started, header=header.model_dump(mode="json"), result=result)
            )
        return run

    def save(self, run: str, step: Step, png: bytes | None = None) -> None:
        """Again for the same step, it replaces the record and keeps the picture."""
        stored, own = step.model_dump(mode="json"), (_steps.c.run == run) & (_steps.c.number == step.number)
        with self.transaction() as database:
            if not database.execute(_steps.update().where(own).values(step=stored)).rowcount:
                database.execute(_steps.insert().values(run=run, number=step.number, step=stored, screenshot=png))

    def end(self, header: Header, result: Result, png: bytes | None) -> None:
        values = {"header": header.model_dump(mode="json"), "result": result.model_dump(mode="json"), "screenshot": png}
        with self.transaction() as database:
            database.execute(_runs.update().where(_runs.c.id == result.run).values(values))

    def runs(self, limit: int | None = None, starting: str = "") -> list[Run]:
        """The latest first."""
        query = sql.select(_runs.c.started, _runs.c.header, _runs.c.result).order_by(_runs.c.started.desc())
        with self.transaction() as database:
            rows = database.execute(query.where(_runs.c.id.startswith(starting, autoescape=True)).limit(limit))
            return [Run.model_validate(dict(row)) for row in rows.mappings()]

    def steps(self, run: str) -> list[Step]:
        with self.transaction() as database:
            query = sql.select(_steps.c.step).where(_steps.c.run == run).order_by(_steps.c.number)
            return list(map(Step.model_validate, database.scalars(query)))

    def screenshot(self, run: str, number: int | None = None) -> bytes | None:
        """Of a step or, without a number, of the run's end."""
        query = sql.select(_runs.c.screenshot).where(_runs.c.id == run)
        if number is not None:
            query = sql.select(_steps.c.screenshot).where(_steps.c.run == run, _steps.c.number == number)
        with self.transaction() as database:
            png: bytes | None = database.scalar(query)
        return png


def _url_of(place: str) -> sql.URL:
    if "://" not in place:
        return sql.URL.create("sqlite", database=str(Path(place).expanduser()))
    try:
        url = sql.make_url(place)
    except (ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url and url.drivername == "sqlite":
        return url
    raise PointwrightError(
        "Traces go to a SQLite file or to Postgres. Give a path, or postgresql://USER@HOST/DATABASE."
    )
