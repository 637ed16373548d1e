"""One case: set it up, let the real agent work, and ask the environment how that went."""

import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

from pointwright.agent import Agent
from pointwright.agent.outcome import SurfaceLost
from pointwright.agent.planners import Planner
from pointwright.agent.steps import Result, Step
from pointwright.agent.traces.page import write_page
from pointwright.agent.traces.store import Traces
from pointwright.chat import Chat, Reply, Sampling
from pointwright.data.trials import Case, Trial, Unjudgeable
from pointwright.errors import Cancelled, EngineError, PointwrightError
from pointwright.eval.tasks.records import Attempt, Models, Variant
from pointwright.eval.tasks.store import Store
from pointwright.progress import hushed

_LONGEST_TEXT = 2000


class _Watched:
    """Tells a server that refuses one prompt from a server that is down. Both end a run as `model_failed`."""

    def __init__(self, planner: Planner) -> None:
        self.name, self.refused, self._planner = planner.name, False, planner

    def chat(self, chat: Chat, sampling: Sampling) -> Reply:
        try:
            reply = self._planner.chat(chat, sampling)
        except PointwrightError as error:
            self.refused = not isinstance(error, EngineError)
            raise
        self.refused = False
        return reply


def attempt(case: Case, variant: Variant, models: Models, store: Store, stop: Event) -> Attempt:
    """Raises `EngineError` if the model's server is down, and `Cancelled` once `stop` is set."""
    fields: dict[str, Any] = {"task": case.name, "seed": case.seed}
    with hushed(), ExitStack() as stack:
        try:
            trial = stack.enter_context(case.stage())
        except (Unjudgeable, SurfaceLost) as error:
            return Attempt(outcome="unjudged", why=_storable(str(error)), **fields)
        result, hide = _work(trial, variant, models, store, stop), trial.browser.secrets.hide
        fields["outcome"], why = _judge(trial, result)
    with Traces(store.traces) as traces:
        page = f"traces/{result.run}.html"
        write_page(traces, traces.find(result.run), store.folder / page)
        if fields["outcome"] == "failed":
            why = f"{why} {_held_back(traces.steps(result.run))}".strip()
    return Attempt(why=_storable(hide(why)), goal=_storable(hide(trial.goal)), run=result, trace=page, **fields)


def _work(trial: Trial, variant: Variant, models: Models, store: Store, stop: Event) -> Result:
    grounder = models.grounder or (None if models.planner else trial.solution)
    decides = models.planner or grounder
    planner = _Watched(decides) if decides else None
    with TemporaryDirectory() as scratch:
        # By default an agent reads the user's AGENTS.md, and the notes of earlier runs on the same site.
        apart = {"notes": Path(scratch) / "notes.md", "instructions": Path(os.devnull)}
        settings: dict[str, Any] = {**trial.settings, **variant.settings, **apart}
        agent = Agent(grounder, planner=planner, traces=store.traces, **settings)
        result = agent.run(
            trial.browser, trial.goal, until=lambda: stop.is_set() or bool(trial.is_over and trial.is_over())
        )
    if stop.is_set():
        raise Cancelled
    if result.status == "model_failed" and not (planner and planner.refused):
        raise EngineError(result.message)
    return result


def _judge(trial: Trial, result: Result) -> tuple[str, str]:
    if result.status in ("crashed", "model_failed"):  # The model did not get to finish.
        return "unjudged", result.message
    try:
        verdict = trial.judge(result)
    except (Unjudgeable, SurfaceLost) as error:
        return "unjudged", str(error)
    return "passed" if verdict.passed else "failed", verdict.why


def _storable(text: str) -> str:
    """A page's text can hold half of a surrogate pair."""
    return text[:_LONGEST_TEXT].encode(errors="replace").decode()


def _held_back(steps: list[Step]) -> str:
    """Nobody is there to approve, so a rule that a task lacks looks like the model's failure."""
    refusals = (step.outcome.message for step in steps if step.outcome and step.outcome.code in ("BLOCKED", "DENIED"))
    return next(refusals, "")
