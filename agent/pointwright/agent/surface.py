"""What the loop needs of a browser or an application, and the steps from action to outcome that both share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pointwright.actions import Action, Drag, Expect, OnPage, Target, Wait, parse_action
from pointwright.agent.observation import Control, Observation
from pointwright.agent.outcome import Outcome, Refusal, SurfaceLost
from pointwright.agent.secrets import Secrets
from pointwright.errors import PointwrightError
from pointwright.grounding import Grounder

_SECONDS_FOR_EXPECTED = 3


@dataclass(frozen=True)
class Aim:
    """An action with its targets resolved. Nothing has been delivered."""

    action: Action  # With any password replaced by a placeholder.
    origin: str  # Of the document that it acts on, or that it opens.
    found: Sequence[Control | None] = ()  # For each target. None where it is no control, as on a canvas.
    sets_off: Control | None = None  # Such as the default button of a form.
    pinned: object = ()  # The surface's own record of the targets.
    may_write: bool = False  # It may change something, and no request will show that.

    @property
    def controls(self) -> list[Control]:
        return [control for control in (*self.found, self.sets_off) if control]

    @property
    def target(self) -> str:
        return str(self.controls[0]) if self.controls else ""


@dataclass(frozen=True)
class Request:
    """Something that is about to leave the application."""

    method: str
    url: str
    writes: bool
    leaves: bool = False  # It loads a whole tab.
    beacon: bool = False  # Nothing waits for its answer. Most are statistics.

    def __str__(self) -> str:
        return f"{self.method} {self.url.partition('?')[0]}"


Gate = Callable[[Request], bool]


class Surface(Protocol):
    secrets: Secrets
    start_url: str
    look: Mapping[str, Any]  # Such as the theme and the language, which a replay starts from.
    actions: Sequence[str]  # The names of those that it can deliver.

    def observe(self) -> Observation: ...

    def aim(self, action: Action) -> Aim:
        """Raises `Refusal`. It may scroll."""

    def deliver(self, aim: Aim) -> Outcome:
        """At most once, and only if the targets are still what they were. It returns when the page has settled."""

    def holds(self, expect: Expect, aim: Aim, seconds: float) -> bool:
        """Waits up to `seconds` for it."""

    def supervise(self, gate: Gate | None) -> None:
        """From now on, writes and page loads wait for `gate`, which may block to ask a person."""

    def renew_session(self) -> None:
        """Takes up a session that a person has saved meanwhile."""


def resolve(surface: Surface, action: Action, seen: Observation | None, grounder: Grounder | None) -> Aim:
    """Descriptions are grounded on `seen`, and on a new screenshot if the screen has moved since."""
    try:
        return surface.aim(_grounded(action, lambda: seen or surface.observe(), grounder, again=False))
    except Refusal as refusal:
        described = [target.element_desc for target in targets_of(action) if target.ref is None]
        if refusal.code != "SCREEN_MOVED" or grounder is None or not all(described):
            raise
    return surface.aim(_grounded(action, surface.observe, grounder, again=True))


def carry_out(surface: Surface, aim: Aim) -> Outcome:
    action, outcome = aim.action, surface.deliver(aim)
    if not isinstance(action, OnPage) or action.expect is None or outcome.delivery == "not_delivered":
        return outcome
    seconds = action.seconds if isinstance(action, Wait) else _SECONDS_FOR_EXPECTED
    return replace(outcome, expected=outcome.code != "CRASHED" and surface.holds(action.expect, aim, seconds))


def act_unbound(surface: Surface, action: Action | Mapping[str, Any], grounder: Grounder | None) -> Outcome:
    surface.supervise(None)
    try:
        parsed = parse_action(action)
    except PointwrightError as error:
        return Outcome("BAD_ACTION", "not_delivered", "resolve", surface.secrets.hide(str(error)))
    try:
        aim = resolve(surface, parsed, None, grounder)
    except Refusal as refusal:
        return Outcome.refused(refusal, "resolve")
    except SurfaceLost as error:
        return Outcome("CRASHED", "not_delivered", "resolve", str(error))
    return carry_out(surface, aim)


def targets_of(action: Action) -> list[Target]:
    return [action, action.to] if isinstance(action, Drag) else [action] if isinstance(action, Target) else []


def _grounded(action: Action, look: Callable[[], Observation], grounder: Grounder | None, *, again: bool) -> Action:
    wanted = [
        target.element_desc
        for target in targets_of(action)
        if target.element_desc and target.ref is None and (again or target.point is None)
    ]
    if not wanted or not isinstance(action, Target):
        return action
    if grounder is None:
        raise Refusal("BAD_ACTION", "An element_desc needs a grounder. Give one, or use a ref or a point.")
    if not all(map(str.strip, wanted)):
        raise Refusal("BAD_ACTION", "The element_desc is blank. Describe the target.")
    answers = dict(zip(wanted, grounder.locate_all(look().png, wanted), strict=True))

    def placed[Each: Target](target: Each) -> Each:
        answer = answers.get(target.element_desc or "") if target.ref is None else None
        if answer and not answer.found:
            raise Refusal(
                "NOT_FOUND", f'The grounder does not see "{target.element_desc}". Scroll, or describe it anew.'
            )
        return target.model_copy(update={"point": answer.point}) if answer else target

    return placed(action.model_copy(update={"to": placed(action.to)}) if isinstance(action, Drag) else action)
