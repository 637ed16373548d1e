"""A script in a model's place. Its runs check the harness or show a model what to do, and are no model's result."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from pointwright.agent import Browser
from pointwright.agent.observation import Control, Observation
from pointwright.chat import Chat, Reply, Sampling
from pointwright.data.booking.scripts import Move, Script, mention
from pointwright.examples import Answer
from pointwright.geometry import Point
from pointwright.grounding import Grounder
from pointwright.images import ImageSource
from pointwright.models import Identity

_IN_WORDS = {"textbox": "field", "combobox": "field", "option": "entry"}


class Solver(Grounder):
    """It both decides and points, so the agent offers it the same actions as a served model."""

    identity = Identity(name="scripted solution", weights_sha256=None, dialect="none", max_pixels=1)

    def __init__(
        self, script: Script, browser: Browser, swap: Callable[[Move, Observation], Move] | None = None
    ) -> None:
        """`swap` is given each move, and returns the one to make."""
        self._script, self._browser, self._swap = script, browser, swap
        self._places: dict[str, Point] = {}

    def chat(self, chat: Chat, sampling: Sampling) -> Reply:
        if sampling.json_schema is None:
            return Reply("Go on from the page as it is.", [], 0, False)  # A plan or a summary.
        seen = self._browser.last_seen or self._browser.observe()
        has_refs = sampling.json_schema["$defs"]["ref"]["enum"] != [""]
        move = self._script.move(seen)
        if move.on and not (has_refs or move.on.in_view):
            direction = "up" if move.on.box.y0 < 0 else "down"
            move = Move("It is out of view.", {"action": "scroll", "direction": direction})
        move = self._swap(move, seen) if self._swap else move

        def target(control: Control) -> dict[str, Any]:
            return {"ref": control.ref} if has_refs else {"element_desc": self._describe(control)}

        step = move.action | (target(move.on) if move.on else {}) | ({"to": target(move.to)} if move.to else {})
        return Reply(json.dumps({"reason": reason_for(move, refs=has_refs), "step": step}), [], 0, False)

    def locate_all(self, image: ImageSource, instructions: Sequence[str], *, zoom: bool | None = None) -> list[Answer]:
        return [Answer("found", self._places[instruction]) for instruction in instructions]

    def _describe(self, control: Control) -> str:
        words = f'the "{control.name}" {_IN_WORDS.get(control.role, control.role)}'
        words += f" of {control.context}" * control.in_record
        self._places[words] = control.box.center
        return words


def reason_for(move: Move, *, refs: bool) -> str:
    """It names each target before the action does."""
    targets = [words for each in (move.on, move.to) if each and (words := mention(each)) not in move.reason]
    reason = f"{move.reason} {' to '.join(targets)}".strip()
    return reason if refs else re.sub(r'(?<=") e\d+', "", reason)
