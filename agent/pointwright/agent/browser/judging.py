"""From what is known about one sending to its outcome."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass, field

from playwright.async_api import Error

from pointwright import actions
from pointwright.agent.browser.gestures import Gesture
from pointwright.agent.browser.script import call
from pointwright.agent.browser.tabs import Stuck
from pointwright.agent.outcome import Code, Delivery, Outcome, Stage

_LOOK = "Look before going on."
_numbers = itertools.count()


@dataclass
class Attempt:
    """What is known about one sending. The page reports input as it arrives, before its own handlers can block."""

    id: int = field(default_factory=lambda: next(_numbers))
    armed: bool = False  # From here on, something may have been sent.
    watched: str | None = None
    sent: bool = False
    verdicts: set[str] = field(default_factory=set)  # pressed, clicked, missed or slipped, from any frame.
    reported: asyncio.Event = field(default_factory=asyncio.Event)
    settled: bool = False


async def judge(action: actions.Action, gesture: Gesture, attempt: Attempt, timeout: float) -> Outcome:
    def outcome(code: Code, delivery: Delivery, stage: Stage, message: str) -> Outcome:
        return Outcome(code, delivery, stage, message.strip(), settled=attempt.settled)

    verdicts, dialog = attempt.verdicts, gesture.tabs.dialog
    landed = verdicts - {"missed"}
    if verdicts and not landed:
        return outcome("MISSED", "not_delivered", "deliver", "The target moved, and the input was stopped.")
    if "slipped" in verdicts and not isinstance(action, actions.Drag | actions.Type | actions.Press):
        return outcome("MISSED", "unknown", "deliver", "The target moved while the button was down.")
    # Keys that the browser acknowledged have arrived, though some fire no event. A click must be seen.
    acknowledged = attempt.sent and attempt.watched != "pointer"
    # A pop-up that closes itself on a click can take its report with it.
    acknowledged |= attempt.sent and any(pin.frame.page.is_closed() for pin in gesture.pins)
    if not (landed or acknowledged or (dialog and not attempt.watched)):
        if attempt.sent:
            return outcome("MISSED", "unknown", "deliver", f"It was sent, and the page did not see it. {_LOOK}")
        return outcome("TIMEOUT", "unknown", "deliver", f"It was sent, and the page does not answer. {_LOOK}")
    if not attempt.sent and not gesture.is_whole and isinstance(action, actions.Type | actions.Drag | actions.Upload):
        code: Code = "DIALOG_OPEN" if dialog else "TIMEOUT"
        return outcome(code, "unknown", "deliver", f"The page stopped answering partway through. {_LOOK}")
    if gesture.problem:
        return outcome(gesture.problem[0], "delivered", "app", gesture.problem[1])
    if dialog:
        return outcome("OK", "delivered", "app", f'A {dialog.type} dialog asks: "{dialog.message}"')
    if gesture.typed is not None and attempt.settled:
        with suppress(Stuck, Error):
            back = await gesture.tabs.unless_stuck(call(gesture.pins[0].frame, "readBack", gesture.typed), timeout)
            if back is None:
                gesture.remark = "The field is gone, so it was not read back."
            elif not back["held"]:
                holds = "something else" if back["value"] is None else f'"{back["value"]}"'
                return outcome("VALUE_MISMATCH", "delivered", "app", f"The field now holds {holds}.")
    if failures := gesture.tabs.traffic.failures:
        return outcome("APP_ERROR", "delivered", "app", " ".join(failures[:3]))
    unfinished = "" if attempt.settled else "The page is still at work."
    return outcome("OK", "delivered", "app", f"{gesture.remark} {unfinished}")
