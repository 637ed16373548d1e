"""One surface, worked by another agent. It opens on first use, and its actions are bound and traced like a run's."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import cached_property

from pointwright import actions
from pointwright.agent.briefing import home_of, permissions_for
from pointwright.agent.doubts import Doubts
from pointwright.agent.hands import Hands
from pointwright.agent.loop import Agent
from pointwright.agent.observation import Observation
from pointwright.agent.outcome import Outcome, Refusal, SurfaceLost
from pointwright.agent.person import Person
from pointwright.agent.planners import Planner
from pointwright.agent.steps import Result, Status, Step
from pointwright.agent.surface import Surface, targets_of
from pointwright.agent.task import Task
from pointwright.agent.traces.store import Header, Traces
from pointwright.examples import Answer
from pointwright.grounding import Grounder
from pointwright.images import ImageSource

OpenGrounder = Callable[[], AbstractContextManager[Grounder]]
_GOAL = "The steps of an MCP client"


class Session:
    def __init__(
        self, task: Task, person: Person, grounder: OpenGrounder, planner: Callable[[], Planner | None],
        traces: str | None, *, grounds: bool,
    ) -> None:  # fmt: skip
        """Without `grounds`, a planner runs a task by itself."""
        self._task, self._person, self._traces = task, person, traces
        self._open_grounder, self._planner, self._grounds = grounder, planner, grounds
        self._stack = ExitStack()
        self._current: _Visit | None = None
        self.actions_begun = 0

    def hide(self, text: str) -> str:
        return self._current.surface.secrets.hide(text) if self._current else text

    def close(self) -> None:
        with self._stack:
            self._end("ended", "The server was stopped.")

    def observe(self) -> Observation:
        try:
            self._visit().surface.renew_session()
            return self._visit().observe()
        except SurfaceLost as error:
            self._end("crashed", str(error))
            raise

    def act(self, action: actions.Action, is_cancelled: Callable[[], bool]) -> tuple[Outcome, Observation | None]:
        """With what shows afterwards, unless the surface is gone."""
        if not isinstance(action, actions.OnPage):
            raise Refusal("BAD_ACTION", f"`{action.action}` is for an agent's own loop, and does nothing on a page.")
        visit = self._visit()
        if any(target.element_desc and target.ref is None for target in targets_of(action)):
            visit.hands.grounder = self._grounder
        visit.is_cancelled = is_cancelled
        visit.steps += 1
        self.actions_begun += 1
        step = Step(number=visit.steps)
        try:
            visit.seen = visit.hands.act(step, action, visit.seen)
        except SurfaceLost as error:
            self._end("crashed", str(error))
            return step.outcome or Outcome("CRASHED", "not_delivered", "resolve", str(error)), None
        assert step.outcome
        return replace(step.outcome, message=f"{step.outcome.message} {step.remark}".strip()), visit.seen

    def locate(self, descriptions: Sequence[str], image: ImageSource | None) -> list[Answer]:
        return self._grounder.locate_all(image or self.observe().png, descriptions)

    def run_task(self, goal: str, max_steps: int | None, is_cancelled: Callable[[], bool]) -> Result:
        task, visit = self._task, self._visit()
        settings = task.agent_settings | {"max_steps": min(max_steps or task.max_steps, task.max_steps)}
        grounder, planner = self._grounder if self._grounds else None, self._planner()
        settings["instructions"] = task.instructions or os.devnull  # An AGENTS.md here is the client's own.
        agent = Agent(
            grounder, planner=planner, person=self._person, hooks=visit.hooks, traces=self._traces, **settings
        )
        agent.home, agent.doubts, visit.is_cancelled = visit.home, visit.doubts, is_cancelled
        visit.surface.renew_session()
        self.actions_begun += 1
        try:
            result = agent.run(visit.surface, goal, until=is_cancelled)
        finally:
            visit.hands.take_hold()
        with suppress(SurfaceLost):  # The report still stands.
            self.observe()
        return result

    @cached_property
    def _grounder(self) -> Grounder:
        return self._stack.enter_context(self._open_grounder())

    def _visit(self) -> "_Visit":
        self._current = self._current or _Visit(self._task, self._person, self._traces)
        return self._current

    def _end(self, status: Status, message: str) -> None:
        visit, self._current = self._current, None
        if visit:
            visit.end(status, message)


class _Visit:
    """From opening the surface until it is closed or lost. That is one run in the traces."""

    def __init__(self, task: Task, person: Person, traces: str | None) -> None:
        with ExitStack() as stack:
            self._traces = stack.enter_context(Traces(traces))
            self.surface: Surface = stack.enter_context(task.open_surface())
            surface, self.seen = self.surface, self.surface.observe()
            self.home = home_of(surface, self.seen)
            self._header = Header.of(_GOAL, self.seen, None, task.for_a_trace(), url=surface.start_url, **surface.look)
            self._id = self._traces.begin(self._header.without(surface.secrets))
            permissions = permissions_for(task, self.home, surface, self.seen, person)
            self._users_hooks, self.doubts = task.commands.hooks(), Doubts()
            self.hooks = replace(self._users_hooks, before_action=self._object)
            self.hands = Hands(surface, permissions, self._traces, self._id, self.hooks, None, self.doubts)
            self._stack = stack.pop_all()
        self.steps, self._started = 0, time.monotonic()
        self.is_cancelled: Callable[[], bool] = lambda: False

    def _object(self, step: Step) -> str | None:
        """A client that has given up will try again, and that must be the first delivery."""
        own = self._users_hooks.before_action
        return (own and own(step)) or ("The call was cancelled." if self.is_cancelled() else None)

    def observe(self) -> Observation:
        self.seen = self.surface.observe()
        return self.seen

    def end(self, status: Status, message: str) -> None:
        secrets, seconds = self.surface.secrets, round(time.monotonic() - self._started, 1)
        with self._stack:
            result = Result(run=self._id, status=status, message=message, steps=self.steps, seconds=seconds)
            self._traces.hide_learned(self._id, secrets)
            self._traces.end(self._header.without(secrets), result, self.seen.png)
