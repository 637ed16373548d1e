"""Presses that may have taken effect without showing it. Those are just what a model would try again."""

import json
from typing import NamedTuple

from pointwright import actions
from pointwright.agent.observation import Observation
from pointwright.agent.steps import Step
from pointwright.agent.surface import Aim
from pointwright.agent.verifying import digest

_TOOL = "tool "


class _Doubt(NamedTuple):
    values: list[str]  # Of the page's fields. With others entered, the same button sends something else.
    page: bytes | None  # Where no write was seen, one may yet come. Then it holds until the page changes.


class Doubts:
    def __init__(self) -> None:
        self._open: dict[str, _Doubt] = {}
        self._edited: set[str] = set()

    def about(self, aim: Aim, seen: Observation) -> bool:
        return any(
            doubt.page in (None, digest(seen)) and not (name in self._edited and doubt.values != _values(seen))
            for name in _identities(aim)
            if (doubt := self._open.get(name))
        )

    def note(self, aim: Aim, step: Step, before: Observation, after: Observation) -> None:
        outcome = step.outcome
        if outcome is None or outcome.delivery == "not_delivered":
            return
        if isinstance(aim.action, actions.Type | actions.Select):
            self._edited = {name for name in self._open if not name.startswith(_TOOL)}
        unclear = not (outcome.ok and outcome.settled and step.confirmed)
        if outcome.delivery == "unknown" or ((outcome.writes or aim.may_write) and unclear):
            page = None
        elif outcome.ok and unclear:
            page = digest(after)
        else:
            return
        for name in _identities(aim):
            self._open[name] = _Doubt(_values(before), page)
            self._edited.discard(name)


def _values(seen: Observation) -> list[str]:
    return [each.value for each in seen.elements if each.value]


def _identities(aim: Aim) -> list[str]:
    """The same for a click on a button and for Enter in its form."""
    action = aim.action
    if isinstance(action, actions.Tool):
        return [_TOOL + json.dumps(actions.as_json(action), sort_keys=True)]
    if not (
        isinstance(action, actions.Click | actions.Download) or (isinstance(action, actions.Press) and action.activates)
    ):
        return []
    return [f"{aim.origin} {control}" for control in aim.controls] or [repr(actions.as_json(action))]
