"""One chosen action, from resolving it to verifying it. The loop and a replay both act through this."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pointwright import actions
from pointwright.agent.doubts import Doubts
from pointwright.agent.hooks import Hooks
from pointwright.agent.observation import Control, Observation
from pointwright.agent.outcome import Outcome, Refusal, Stage
from pointwright.agent.permissions import Permissions
from pointwright.agent.steps import Locator, Step
from pointwright.agent.surface import Aim, Request, Surface, carry_out, resolve, targets_of
from pointwright.agent.traces.store import Traces
from pointwright.agent.urls import origin_of
from pointwright.agent.verifying import is_confirmed
from pointwright.geometry import Point
from pointwright.grounding import Grounder

_UNDER_WAY = "It was about to be delivered, and nothing more is known."


class Hands:
    def __init__(
        self,
        surface: Surface,
        permissions: Permissions,
        traces: Traces,
        run: str,
        hooks: Hooks,
        grounder: Grounder | None,
        doubts: Doubts | None = None,
    ) -> None:
        self._surface, self._permissions, self._hooks, self.grounder = surface, permissions, hooks, grounder
        self._traces, self._run = traces, run
        self._doubts = doubts or Doubts()
        self._opened: list[str] = []
        self.writes = 0  # Those that were let through so far.
        self.take_hold()

    def take_hold(self) -> None:
        self._permissions.forget_last_action()
        self._surface.supervise(self._passes)

    def act(
        self, step: Step, action: actions.Action, seen: Observation, find: Callable[[], Aim] | None = None
    ) -> Observation:
        """Fills in the step and stores it. Returns what the surface shows afterwards. `find` replaces `resolve`."""
        surface = self._surface
        stage: Stage = "resolve"
        aim = None
        # Until its field is known, the text may be a password, and so may the value that it expects.
        veiled = {"text": "(not typed)", "expect": None} if isinstance(action, actions.Type) else {}
        step.action = actions.as_json(action.model_copy(update=veiled))
        step.targets = [] if find else _as_given(action, seen)
        try:
            with timed(step, "resolve"):
                aim = find() if find else resolve(surface, action, seen, self.grounder)
            step.action, step.targets, stage = actions.as_json(aim.action), _locators(aim, seen), "permit"
            step.sets_off = aim.sets_off and Locator(role=aim.sets_off.role, name=aim.sets_off.name)
            self._permit(step, aim, seen)
        except Refusal as refusal:
            step.outcome = Outcome.refused(refusal, stage, aim.target if aim else "")
        else:
            step.outcome = Outcome("TIMEOUT", "unknown", "deliver", _UNDER_WAY, aim.target)
            self.save(step, seen)
            writes = self.writes
            with timed(step, "deliver"):
                step.outcome = carry_out(surface, aim)
            self.writes += aim.may_write and step.outcome.delivery != "not_delivered"
            step.wrote = self.writes > writes
        self.save(step, seen)
        with timed(step, "observe"):
            after = surface.observe()
        step.confirmed, step.led_to = is_confirmed(step, seen, after), after.url
        step.opened, self._opened = list(dict.fromkeys(self._opened)), []
        if aim:
            self._doubts.note(aim, step, seen, after)
        if self._hooks.after_action:
            step.remark = self._hooks.after_action(step) or ""
        self.save(step, seen)
        return after

    @contextmanager
    def let_go(self) -> Iterator[None]:
        """What a person does in the window needs no permission."""
        self._surface.supervise(None)
        try:
            yield
        finally:
            self.take_hold()

    def save(self, step: Step, seen: Observation) -> None:
        step.url = seen.url
        step.hide(self._surface.secrets)
        self._traces.save(self._run, step, seen.png)

    def _passes(self, request: Request) -> bool:
        passes = self._permissions.passes(request)
        self.writes += passes and request.writes and not request.beacon
        if passes and request.leaves:
            self._opened.append(self._surface.secrets.hide(origin_of(request.url)))
        return passes

    def _permit(self, step: Step, aim: Aim, seen: Observation) -> None:
        if self._hooks.before_action and (objection := self._hooks.before_action(step)):
            raise Refusal("DENIED", f"A hook stopped it: {self._surface.secrets.hide(objection)}")
        repeats = self._doubts.about(aim, seen)
        self._permissions.permit(aim, "This was sent before, and may have taken effect." if repeats else None)


@contextmanager
def timed(step: Step, part: Any) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    finally:
        step.seconds[part] = round(time.perf_counter() - started, 3)


def _as_given(action: actions.Action, seen: Observation) -> list[Locator]:
    """Where it was meant to go, for a step that does not resolve."""

    def locator(target: actions.Target) -> Locator:
        own = next((each for each in seen.elements if each.ref == target.ref), None)
        if own is None:
            return Locator(point=Point(*target.point) if target.point else None)
        return Locator(role=own.role, name=own.name, box=own.box if own.in_view else None)

    return list(map(locator, targets_of(action)))


def _locators(aim: Aim, seen: Observation) -> list[Locator]:
    def locator(target: actions.Target, control: Control | None) -> Locator:
        point = Point(*target.point) if target.point else None
        if control is None:
            return Locator(point=point)
        namesakes = seen.find_all(role=control.role, name=control.name)
        listed = [each for each in namesakes if each.ref == target.ref or (point and each.box.contains(point))]
        box = next((each.box for each in listed or namesakes[: len(namesakes) == 1] if each.in_view), None)
        # Even a lone button can belong to one record now and to another next time.
        tells_which = control.in_record or len(namesakes) > 1 or (control.context and control.role == "button")
        context = control.context if tells_which else None
        return Locator(role=control.role, name=control.name, context=context, box=box, point=point)

    return list(map(locator, targets_of(aim.action), aim.found))
