"""`eval` on tasks: which models take part, in which combinations of settings, and in which folder."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pointwright.agent.planners import PLANNER_KEY_VARIABLE, RemotePlanner
from pointwright.cli import runs
from pointwright.cli.evaluation import Subject
from pointwright.cli.runs import REPORT, RESULT
from pointwright.cli.task_scoring import chromium_fault, score_tasks
from pointwright.cli.task_suites import without_password
from pointwright.config import validate
from pointwright.engines.connection import Connection
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.records import Models, Suite, Variant
from pointwright.eval.tasks.results import TaskResult
from pointwright.eval.tasks.store import Player, Source, Store
from pointwright.grounding import GatewayGrounder
from pointwright.progress import say


class _Judge(RemotePlanner):
    """It may be another party than the planner, and must not get its key."""

    key_variable, model_option = "POINTWRIGHT_JUDGE_KEY", "--judge-model"


class Remote(NamedTuple):
    role: Literal["planner", "judge"]
    url: str
    model: str | None

    @classmethod
    def of(cls, role: Literal["planner", "judge"], url: str | None, model: str | None) -> Self | None:
        if model and not url:
            raise PointwrightError(f"--{role}-model names a model of --{role}. Give that too.")
        return cls(role, url, model) if url else None

    def connect(self) -> RemotePlanner:
        return (_Judge if self.role == "judge" else RemotePlanner)(self.url, self.model)


def variants_of(
    modes: Sequence[str] | None, memories: Sequence[str] | None, *, marks: bool, max_steps: int | None
) -> list[Variant]:
    choices = product(modes or [Variant().mode], memories or [Variant().memory])
    return [
        validate(Variant, {"mode": mode, "memory": memory, "marks": marks, "max_steps": max_steps}, "The options")
        for mode, memory in dict.fromkeys(choices)
    ]


def evaluate(
    suite: Suite,
    variants: Sequence[Variant],
    subject: Subject | None,
    endpoint: str | None,
    remote: Remote | None,
    out: Path | None,
    jobs: int,
) -> tuple[list[TaskResult], Path]:
    """The results and their report. `subject` points and, without a `remote` planner, also decides."""
    planner = remote.connect() if remote else None
    source = Source(
        benchmark=suite.name,
        grounder=Player.of(subject.identity, endpoint and without_password(endpoint)) if subject else None,
        planner=_player(remote.url, planner.name) if remote and planner else None,
        setup=dict(suite.setup),
    )
    if fault := chromium_fault():
        raise PointwrightError(fault)
    with _claim(source, out) as folder:
        store = Store(folder)
        store.check(source)  # Before a model loads.
        if store.holds_results and not all(each.weights for each in (source.grounder, source.planner) if each):
            say("The server does not say which weights it holds. If they have changed, choose another --out.")
        with subject.start() if subject else nullcontext() as grounder:
            return score_tasks(suite, variants, Models(grounder, planner), source, folder, jobs), folder / REPORT


def _player(url: str, name: str) -> Player:
    try:
        return Player.of(GatewayGrounder(Connection(url, attempts=1, key_variable=PLANNER_KEY_VARIABLE)).identity)
    except PointwrightError:
        return Player(name=name, address=without_password(url))


def _claim(source: Source, out: Path | None) -> AbstractContextManager[Path]:
    """A finished evaluation is added to only when --out names it."""

    def is_begun(folder: Path) -> bool:
        store = Store(folder)
        if out:
            return store.source is not None
        try:
            if store.source is None or (folder / RESULT).is_file():
                return False
            store.check(source)
        except PointwrightError:
            return False
        return True

    return runs.claim_evaluation(source.benchmark, out, is_begun)
