"""Whether a step did anything, and whether a run is getting anywhere."""

import hashlib
from collections import Counter, deque
from typing import Literal

from pointwright.agent.observation import Control, Observation
from pointwright.agent.outcome import Outcome
from pointwright.agent.pictures import differ
from pointwright.agent.steps import Step
from pointwright.agent.urls import origin_of
from pointwright.geometry import Box
from pointwright.images import load_image

UNCONFIRMED_IN_A_ROW = 3
_REPEATS_IN_A_LOOP = 3
_STEPS_REMEMBERED = 12
_NEW_PLANS = 2
_GLOW = 8  # In the layout's pixels, around a control that is hovered or has the focus.


def is_confirmed(step: Step, before: Observation, after: Observation) -> bool | None:
    """None for plain waiting, which promises nothing."""
    outcome, name = step.outcome, step.action and step.action["action"]
    if outcome is None or not (outcome.ok or _only_strangers_were_blocked(outcome, before)):
        return False
    if outcome.expected is not None or name == "wait":
        return outcome.expected
    if outcome.files or name in ("type", "select", "tool") or digest(before) != digest(after):
        return True  # A value was read back, or the page differs.
    # Even a dead button takes the focus from a field, so only a field's gain counts, or a key's move.
    had, has = ([each for each in seen.elements if "focused" in each.states] for seen in (before, after))
    if [each.box for each in had] != [each.box for each in has] and (name == "press" or any(map(_takes_keys, has))):
        return True
    # It also lights up under the pointer, and the one before it goes dark.
    reach = _GLOW * after.scale
    controls = [
        each.box for each in before.elements if each.in_view and (each.box.height < 12 * reach or _takes_keys(each))
    ]
    lit = [Box(x0 - reach, y0 - reach, x1 + reach, y1 + reach) for x0, y0, x1, y1 in controls]
    return before.png != after.png and differ(load_image(before.png), load_image(after.png), lit)


def digest(seen: Observation) -> bytes:
    controls = [
        (each.role, each.name, each.value, each.box, [state for state in each.states if state != "focused"])
        for each in seen.elements
    ]
    return hashlib.sha256(ascii((seen.url, seen.text, seen.dialog, seen.tabs, controls)).encode()).digest()


def _takes_keys(control: Control) -> bool:
    return control.role in ("textbox", "searchbox", "combobox", "spinbutton")


def _only_strangers_were_blocked(outcome: Outcome, seen: Observation) -> bool:
    """As a rule those are statistics, without which the page works."""
    own = f"{origin_of(seen.url)}/"
    return outcome.code == "BLOCKED" and all(each.startswith("POST ") and own not in each for each in outcome.blocked)


class Progress:
    def __init__(self) -> None:
        self._recent: deque[str] = deque(maxlen=_STEPS_REMEMBERED)
        self._pages: set[bytes] = set()
        self._unconfirmed = self._plans = 0

    def after(self, step: Step, seen: Observation) -> Literal["go on", "plan anew", "hand over"]:
        """A loop is the same action ending on the same page, with no new page between."""
        if step.confirmed is not None:
            self._unconfirmed = 0 if step.confirmed else self._unconfirmed + 1
        action = {key: value for key, value in (step.action or {}).items() if key != "ref"}
        if (page := digest(seen)) not in self._pages:
            self._pages.add(page)
            self._recent.clear()
            self._plans = 0
        self._recent.append(repr((action, step.outcome and step.outcome.target, page)))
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
