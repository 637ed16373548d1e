"""Runs and their steps. A step is stored as unknown before it is delivered, so a crash cannot hide one."""

import re
from datetime import UTC, datetime
from secrets import token_hex
from typing import Any, Self

import sqlalchemy as sql
from pydantic import BaseModel

from pointwright.agent.moment import Moment, earlier_steps, without_secrets
from pointwright.agent.observation import Observation
from pointwright.agent.screens import Theme
from pointwright.agent.secrets import Secrets
from pointwright.agent.steps import Result, Step
from pointwright.agent.traces.database import MOMENTS, RUNS, STEPS, Database
from pointwright.errors import PointwrightError


class Header(BaseModel):
    goal: str
    url: str  # As it was opened, before any redirect.
    scale: float
    viewport: tuple[int, int]
    theme: Theme | None = None
    language: str | None = None
    desktop: dict[str, Any] | None = None  # The task keys that chose and drove an application.
    model: str | None = None
    replays: str | None = None  # The id of the recording, if this run is a replay.
    settings: dict[str, Any] = {}

    @classmethod
    def of(cls, goal: str, seen: Observation, model: str | None, settings: dict[str, Any], **more: Any) -> Self:
        width, height = (round(side / seen.scale) for side in seen.size)
        screen: dict[str, Any] = {"url": seen.url, "scale": seen.scale, "viewport": (width, height)}
        return cls(goal=goal, model=model, settings=settings, **screen | more)

    def without(self, secrets: Secrets) -> Self:
        return self.model_copy(
            update={key: secrets.hide(getattr(self, key)) for key in ("goal", "url", "desktop", "settings")}
        )


class Run(BaseModel):
    started: datetime
    header: Header
    result: Result

    @property
    def id(self) -> str:
        return self.result.run


class Traces(Database):
    def begin(self, header: Header) -> str:
        run = token_hex(6)
        result = Result(run=run, status="running").model_dump(mode="json")
        started = datetime.now(UTC).isoformat(timespec="microseconds")
        with self.transaction() as database:
            database.execute(
                RUNS.insert().values(id=run, started=started, header=header.model_dump(mode="json"), result=result)
            )
        return run

    def save(self, run: str, step: Step, png: bytes | None = None) -> None:
        """Again for the same step, it replaces the record and keeps the picture."""
        stored, own = step.model_dump(mode="json"), (STEPS.c.run == run) & (STEPS.c.number == step.number)
        with self.transaction() as database:
            if not database.execute(STEPS.update().where(own).values(step=stored)).rowcount:
                database.execute(STEPS.insert().values(run=run, number=step.number, step=stored, screenshot=png))

    def save_moment(self, run: str, number: int, moment: Moment, secrets: Secrets) -> None:
        facts, close_up = without_secrets(moment.facts(), secrets.hide), moment.close_up_png()
        with self.transaction() as database:
            database.execute(MOMENTS.insert().values(run=run, number=number, facts=facts, close_up=close_up))

    def hide_learned(self, run: str, secrets: Secrets) -> None:
        """A password in the goal is known for one only once it is typed, and earlier steps hold it."""
        for step in self.steps(run):
            stored = step.model_copy()
            step.hide(secrets)
            if step != stored:
                self.save(run, step)
        own = MOMENTS.c.run == run
        with self.transaction() as database:
            for number, facts in database.execute(sql.select(MOMENTS.c.number, MOMENTS.c.facts).where(own)).all():
                if (hidden := without_secrets(facts, secrets.hide)) != facts:
                    database.execute(MOMENTS.update().where(own, MOMENTS.c.number == number).values(facts=hidden))

    def end(self, header: Header, result: Result, png: bytes | None) -> None:
        values = {"header": header.model_dump(mode="json"), "result": result.model_dump(mode="json"), "screenshot": png}
        with self.transaction() as database:
            database.execute(RUNS.update().where(RUNS.c.id == result.run).values(values))

    def runs(self, limit: int | None = None, starting: str = "") -> list[Run]:
        """The latest first."""
        stored = sql.select(sql.func.count()).where(STEPS.c.run == RUNS.c.id).scalar_subquery().label("stored")
        query = sql.select(RUNS.c.started, RUNS.c.header, RUNS.c.result, stored).order_by(RUNS.c.started.desc())
        with self.transaction() as database:
            rows = database.execute(query.where(RUNS.c.id.startswith(starting, autoescape=True)).limit(limit)).all()
        runs = [Run(started=row.started, header=row.header, result=row.result) for row in rows]
        for run, row in zip(runs, rows, strict=True):
            if run.result.status == "running":  # It has not counted its own.
                run.result.steps = row.stored
        return runs

    def find(self, name: str) -> Run:
        """By its id, the start of its id, or `last`."""
        start = name.strip().lower()
        found = self.runs(1) if start == "last" else self.runs(6, start) if re.fullmatch("[0-9a-f]+", start) else []
        if not found:
            raise PointwrightError(f"There is no run {name!r:.40} at {self.place}. `pointwright trace` lists them.")
        if len(found) > 1:
            ids = ", ".join(run.id for run in found)
            raise PointwrightError(f"Several runs start with {start}, such as {ids}. Give more of the id.")
        return found[0]

    def steps(self, run: str) -> list[Step]:
        with self.transaction() as database:
            query = sql.select(STEPS.c.step).where(STEPS.c.run == run).order_by(STEPS.c.number)
            return list(map(Step.model_validate, database.scalars(query)))

    def moment(self, run: str, number: int) -> Moment | None:
        """None for a step that no model chose, and for one that was stored in format 1."""
        found = self._from_moments(sql.select(MOMENTS).where(MOMENTS.c.run == run, MOMENTS.c.number == number))
        row = next(iter(found), None)
        if row is None:
            return None
        pngs = [*(self.screenshot(run, each) for each in (number, *earlier_steps(row.facts))), row.close_up]
        return Moment.restore(row.facts, list(filter(None, pngs)))

    def runs_with_moments(self) -> set[str]:
        return {row.run for row in self._from_moments(sql.select(MOMENTS.c.run).distinct())}

    def _from_moments(self, query: sql.Executable) -> list[sql.Row[Any]]:
        with self.transaction() as database:
            return list(database.execute(query)) if sql.inspect(database).has_table(MOMENTS.name) else []

    def screenshot(self, run: str, number: int | None = None) -> bytes | None:
        """Of a step or, without a number, of the run's end."""
        query = sql.select(RUNS.c.screenshot).where(RUNS.c.id == run)
        if number is not None:
            query = sql.select(STEPS.c.screenshot).where(STEPS.c.run == run, STEPS.c.number == number)
        with self.transaction() as database:
            png: bytes | None = database.scalar(query)
        return png
