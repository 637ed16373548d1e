"""A user's own tasks, from a YAML file: a start URL, a goal and a check for each."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, PositiveFloat, PositiveInt, StringConstraints, field_validator

from pointwright.agent import Browser, Refusal
from pointwright.agent.rules import Rules
from pointwright.agent.settings import MAX_GOAL_LENGTH
from pointwright.agent.steps import Result
from pointwright.agent.task import BrowserSettings
from pointwright.agent.urls import any_url
from pointwright.config import load_words, validate
from pointwright.data.trials import Case, Trial, Unjudgeable, Verdict
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.checks import Check, is_down, status_of, visit
from pointwright.eval.tasks.records import TASK_SET, Suite

MAX_FILE_BYTES = 2_000_000
_AGENT_KEYS = ("permissions", "max_steps", "max_minutes", "max_tokens", "prompt_characters")
_EXAMPLE = "Write a task as `url: ...`, `goal: ...` and `check: {text: ...}`, or a list of them."


class OwnTask(BrowserSettings):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    url: str
    goal: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_GOAL_LENGTH)]
    check: Check
    permissions: Rules = Rules()
    max_steps: PositiveInt | None = None
    max_minutes: PositiveFloat | None = None
    max_tokens: PositiveInt | None = None
    prompt_characters: Annotated[int, Field(ge=500)] | None = None

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        try:
            return any_url(url)
        except PointwrightError:
            raise ValueError("an address is written like http://localhost:3000") from None

    @field_validator("secrets")
    @classmethod
    def _with_nulls(cls, secrets: dict[str, str | None]) -> dict[str, str | None]:
        """Every value was read as text, so that an answer such as 042 or No stays as it is."""
        return {name: None if origin in ("", "~", "null") else origin for name, origin in secrets.items()}


def own_suite(path: Path) -> Suite:
    tasks = read_tasks(path)
    digest = hashlib.sha256("\n".join(task.model_dump_json() for task in tasks).encode()).hexdigest()
    cases = [Case(task.name, 0, partial(_stage, task)) for task in tasks]
    return Suite("tasks", cases, {TASK_SET: digest}, [f"These are the tasks of {path.name}."], private=True)


def read_tasks(path: Path) -> list[OwnTask]:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise PointwrightError(f"{path} has over {MAX_FILE_BYTES:,} bytes. Split it into several files.")
    try:
        given = load_words(path)
    except RecursionError:
        raise PointwrightError(f"{path} is nested too deeply. {_EXAMPLE}") from None
    entries = [given] if isinstance(given, dict) else given
    if not entries or not isinstance(entries, list):
        raise PointwrightError(f"{path} holds no tasks. {_EXAMPLE}")
    tasks = [_read_task(entry, number, f"{path.name}, task {number}") for number, entry in enumerate(entries, 1)]
    name, count = Counter(task.name for task in tasks).most_common(1)[0]
    if count > 1:
        raise PointwrightError(f"{path} has {count} tasks named {name!r}. Give each a name of its own.")
    return tasks


def _read_task(entry: object, number: int, where: str) -> OwnTask:
    if not isinstance(entry, dict):
        raise PointwrightError(f"{where} has no keys. {_EXAMPLE}")
    if "commands" in entry or (isinstance(check := entry.get("check"), str) and check):
        raise PointwrightError(
            f"{where}: an evaluation runs no commands. Say what must hold, such as `check: {{text: Saved}}`."
        )
    task = validate(OwnTask, {"name": f"task-{number}"} | entry, where)
    if urlsplit(task.url).password:  # It would be in the results and the report.
        raise PointwrightError(f"{where}: the address holds a password. Use `secrets`, or `pointwright login`.")
    return task


@contextmanager
def _stage(task: OwnTask) -> Iterator[Trial]:
    with _open(task) as browser:
        with _reading():
            seen = browser.observe()
            if not seen.dialog and is_down(status := status_of(browser)):
                raise Unjudgeable(f"{task.url} answers with status {status}. Check that the application runs.")
            if seen.signed_out and not task.secrets:
                raise Unjudgeable(f"The session has expired. Sign in again, with `pointwright login {task.url}`.")
            if _is_done_already(task, browser):
                raise Unjudgeable(
                    "The check holds before the agent has done anything. Reset the application, or check more."
                )
        settings = {key: value for key in _AGENT_KEYS if (value := getattr(task, key)) is not None}
        yield Trial(task.goal, browser, settings, partial(_judge, task, browser))


def _open(task: OwnTask) -> Browser:
    try:
        return task.open(task.url)
    except PointwrightError as error:
        raise Unjudgeable(str(error)) from None


def _is_done_already(task: OwnTask, browser: Browser) -> bool:
    check = task.check
    with suppress(Unjudgeable):  # The agent may yet sign in, or reach the page that has the field.
        if check.reads_the_end or any(check.faults_of_page(browser)):
            return False
        if not check.fetch:
            return True
        with _open(task) as scout:  # The agent's browser must not have the answer in a tab or in its history.
            return not any(check.faults_of_server(scout))
    return False


def _judge(task: OwnTask, browser: Browser, result: Result) -> Verdict:
    check = task.check
    with _reading():
        faults: list[str] = []
        try:
            for fault in chain(
                check.faults_of_end(result), check.faults_of_page(browser), check.faults_of_server(browser)
            ):
                faults.append(fault)
        except Unjudgeable:
            if not faults:  # One fault is enough to fail.
                raise
        if faults and task.url.startswith("http") and is_down(visit(browser, task.url)):
            raise Unjudgeable(f"{task.url} went down during the run. Check that the application runs.")
    return Verdict(not faults, " ".join(faults))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Unjudgeable(f"The page cannot be read for the check. {refusal.reason}") from None
