"""Finds a recorded step's targets on the page as it is now, and says how its outcome differs."""

from collections.abc import Callable
from itertools import product
from typing import Any

from PIL import ImageFilter

from pointwright import actions
from pointwright.agent.observation import Control, Observation
from pointwright.agent.outcome import Refusal
from pointwright.agent.pictures import patch, patches_agree
from pointwright.agent.steps import Locator, Step
from pointwright.agent.surface import Aim
from pointwright.agent.traces.flow import action_of
from pointwright.geometry import Frame, Point, Size
from pointwright.images import load_image

_BLUR = 0.8  # In a patch's pixels.
_MUST_CHANGE_THE_PAGE = ("click", "press", "drag")  # On a larger screen there may be nothing to scroll.


class Matcher:
    def __init__(self, scale: float, screenshot: Callable[[int], bytes | None]) -> None:
        """The recording's scale, and its screenshot of a step."""
        self._scale, self._screenshot = scale, screenshot

    def action(self, step: Step, seen: Observation) -> actions.Action:
        """Raises `Refusal`."""
        action = dict(action_of(step))
        if step.outcome and step.outcome.expected is False:  # It did not hold then either.
            action.pop("expect", None)
        given = [action, *([dict(action["to"])] if "to" in action else [])]
        for target, locator in zip(given, step.targets, strict=False):
            had = [target.pop(key, None) for key in ("ref", "point", "element_desc")]
            if any(had):  # Otherwise keys go to the focus.
                target.update(self._target(step, locator, seen))
        return actions.parse_action(action | ({"to": given[1]} if "to" in action else {}))

    def _target(self, step: Step, locator: Locator, seen: Observation) -> dict[str, Any]:
        point, box = locator.point, locator.box
        if point and (locator.role is None or box is None):
            return {"point": self._bare_point(step, point, seen)}
        control = _control(locator, seen)
        if not (point and box and box.contains(point)):  # A point beside its control was on its label.
            return {"ref": control.ref}
        if not control.in_view:
            raise OutOfView(control)
        return {"point": Frame(control.box, Size(1, 1)).to_screen(Frame(box, Size(1, 1)).from_screen(point))}

    def _bare_point(self, step: Step, recorded: Point, seen: Observation) -> Point:
        point, png = Point(*(value * seen.scale / self._scale for value in recorded)), self._screenshot(step.number)
        if png:
            then, now = patch(load_image(png), recorded, self._scale), load_image(seen.png)
            # At another scale, edges round to other pixels.
            nearby = (Point(point.x + x, point.y + y) for x, y in product((0, -1, 1), repeat=2))
            blur = ImageFilter.GaussianBlur(0 if seen.scale == self._scale else _BLUR)
            if any(patches_agree(then.filter(blur), patch(now, each, seen.scale).filter(blur)) for each in nearby):
                return point
        raise Refusal("SCREEN_MOVED", f"The screen looks different around ({point.x:.0f}, {point.y:.0f}).")


class OutOfView(Refusal):
    """A place inside a control is known only while the control shows."""

    def __init__(self, control: Control) -> None:
        super().__init__("NOT_FOUND", f"The {control} is out of view.")
        self.ref = control.ref


def check_aim(step: Step, aim: Aim, seen: Observation) -> None:
    """What is under a point, has the focus, or is set off must be what it was. Raises `Refusal`."""
    same = seen.aliases.same

    def agree(then: Locator | None, now: Control | None) -> bool:
        if then is None or then.role is None or now is None:
            return now is None and (then is None or then.role is None)
        named = any(same(then.name, name) for name in (now.name, *now.other_names))
        return named and then.role == now.role and (then.context is None or same(then.context, now.context))

    for then, now in [*zip(step.targets, aim.found, strict=False), (step.sets_off, aim.sets_off)]:
        if not agree(then, now):
            raise Refusal("WRONG_ELEMENT", f"It would reach {now or 'no control'}, and it reached {describe(then)}.")


def describe(locator: Locator | None) -> str:
    if locator is None or locator.role is None:
        return "no control"
    return f'{locator.role} "{locator.name}"' + (f' in "{locator.context}"' if locator.context else "")


def difference(then: Step, now: Step) -> str | None:
    assert then.outcome and now.outcome
    outcome = now.outcome
    if outcome.delivery == "not_delivered":
        return f"It was not delivered ({outcome.code}). {outcome.message}"
    if (outcome.code, outcome.delivery) != (then.outcome.code, then.outcome.delivery):
        ending = f"{outcome.code} ({outcome.delivery})"
        return f"It ended as {ending}, and was recorded as {then.outcome.code}. {outcome.message}"
    if outcome.expected is False:
        wanted = " and ".join(f'the {kind} "{words}"' for kind, words in action_of(now)["expect"].items())
        return f"It was delivered, and missed what it expects: {wanted}."
    if then.confirmed and now.confirmed is False and action_of(now)["action"] in _MUST_CHANGE_THE_PAGE:
        return "It was delivered, and changed nothing."
    return None


def _control(locator: Locator, seen: Observation) -> Control:
    found = seen.find_all(role=locator.role, name=locator.name, context=locator.context)
    if not found:
        others = dict.fromkeys(str(each) for each in seen.elements if each.role == locator.role)
        instead = f" The page has {', '.join(list(others)[:5])}{' and more' * (len(others) > 5)}." * bool(others)
        raise Refusal("NOT_FOUND", f"There is no {describe(locator)}.{instead}")
    if len(found) > 1:
        raise Refusal("AMBIGUOUS_TARGET", f"{len(found)} controls match {describe(locator)}.")
    return found[0]
