"""Whether a step did anything, and whether a run is getting anywhere."""

import hashlib
from collections import Counter, deque
from typing import Literal

from pointwright.agent.observation import Observation
from pointwright.agent.pictures import differ
from pointwright.agent.steps import Step
from pointwright.geometry import Box
from pointwright.images import load_image

UNCONFIRMED_IN_A_ROW = 3
_REPEATS_IN_A_LOOP = 3
_STEPS_REMEMBERED = 12
_NEW_PLANS = 2
_GLOW = 8  # In the layout's pixels, around a control that is hovered or has the focus.
_TAKES_KEYS = ("textbox", "searchbox", "combobox", "spinbutton")


def is_confirmed(step: Step, before: Observation, after: Observation) -> bool | None:
    """None for plain waiting, which promises nothing."""
    outcome, name = step.outcome, step.action and step.action["action"]
    if outcome is None or not outcome.ok:
        return False
    if outcome.expected is not None or name == "wait":
        return outcome.expected
    if (
        outcome.files
        or name in ("type", "select")
        or digest(before, focus=name == "press") != digest(after, focus=name == "press")
    ):
        return True  # A value was read back, or the page differs.
    # A dead button still lights up under the pointer, and the one before it goes dark.
    reach = _GLOW * after.scale
    controls = [each.box for each in before.elements if each.in_view and each.box.height < 12 * reach]
    lit = [Box(x0 - reach, y0 - reach, x1 + reach, y1 + reach) for x0, y0, x1, y1 in controls]
    return before.png != after.png and differ(load_image(before.png), load_image(after.png), lit)


def digest(seen: Observation, *, focus: bool = False) -> bytes:
    controls = [
        (
            each.role,
            each.name,
            each.value,
            each.box,
            [s for s in each.states if s != "focused" or focus or each.role in _TAKES_KEYS],
        )
        for each in seen.elements
    ]
    return hashlib.sha256(ascii((seen.url, seen.text, seen.dialog, seen.tabs, controls)).encode()).digest()


class Progress:
    def __init__(self) -> None:
        self._recent: deque[str] = deque(maxlen=_STEPS_REMEMBERED)
        self._unconfirmed = self._plans = 0

    def after(self, step: Step, seen: Observation) -> Literal["go on", "plan anew", "hand over"]:
        """A loop is the same action ending on the same page, whatever lies between."""
        if step.confirmed is not None:
            self._unconfirmed = 0 if step.confirmed else self._unconfirmed + 1
        action = {key: value for key, value in (step.action or {}).items() if key != "ref"}
        self._recent.append(repr((action, step.outcome and step.outcome.target, digest(seen))))
        if self._unconfirmed >= UNCONFIRMED_IN_A_ROW:
            return self._afresh()
        if Counter(self._recent)[self._recent[-1]] < _REPEATS_IN_A_LOOP:
            return "go on"
        self._recent.clear()
        self._plans += 1
        return "plan anew" if self._plans <= _NEW_PLANS else self._afresh()

    def _afresh(self) -> Literal["hand over"]:
        self._recent.clear()
        self._unconfirmed = self._plans = 0
        return "hand over"
