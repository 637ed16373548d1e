"""Sends one action, and waits for the page to settle."""

import asyncio
from contextlib import suppress

from playwright.async_api import Error
from playwright.async_api import Frame as PageFrame

from pointwright import actions
from pointwright.agent.browser.aiming import Pin
from pointwright.agent.browser.checkpoint import Checkpoint
from pointwright.agent.browser.gestures import Gesture
from pointwright.agent.browser.judging import Attempt, judge
from pointwright.agent.browser.script import call
from pointwright.agent.browser.tabs import Stuck, Tabs
from pointwright.agent.outcome import Outcome, Refusal, SurfaceLost
from pointwright.agent.secrets import Secrets
from pointwright.agent.urls import origin_of

_SECONDS_FOR_A_REPORT = 0.3


class Courier:
    def __init__(self, tabs: Tabs, checkpoint: Checkpoint, timeout: float) -> None:
        self._tabs, self._checkpoint, self._timeout = tabs, checkpoint, timeout
        self._attempt = Attempt()

    def report(self, attempt: int, verdict: str) -> None:
        if attempt == self._attempt.id:
            self._attempt.verdicts.add(verdict)
            self._attempt.reported.set()

    async def arm(self, pins: list[Pin], watched: str | None) -> None:
        """A frame around the target's watches too, for input that lands there instead."""
        attempt, path = self._attempt, pins[0].frames if pins else []
        watchers = path if watched == "pointer" else path[:1]
        self._tabs.traffic.begin()
        others = (
            self._quietly(frame, "begin", attempt.id, None) for frame in self._frames(pins) if frame not in watchers
        )
        await asyncio.gather(*(call(frame, "begin", attempt.id, watched) for frame in watchers), *others)
        attempt.armed, attempt.watched = True, watched

    async def send(self, action: actions.Action, gesture: Gesture) -> Outcome:
        attempt = self._attempt = Attempt()
        try:
            await self._perform(action, gesture, attempt)
            attempt.settled = await self.settle(gesture.pins, gesture.frames_to_draw)
            if attempt.watched and not attempt.verdicts:
                with suppress(TimeoutError):
                    await asyncio.wait_for(attempt.reported.wait(), _SECONDS_FOR_A_REPORT)
            return await judge(action, gesture, attempt, self._timeout)
        except Refusal as refusal:
            return Outcome.refused(refusal, "resolve")
        except SurfaceLost as error:
            return Outcome(
                "CRASHED", "unknown" if attempt.armed else "not_delivered", "deliver", str(error), settled=False
            )

    async def settle(self, pins: list[Pin], frames_to_draw: int = 0, seconds: float | None = None) -> bool:
        """The time that a person takes to decide on a request does not count."""
        while True:
            before = self._checkpoint.seconds_deciding
            with suppress(Stuck):
                return await self._tabs.unless_stuck(self._until_quiet(pins, frames_to_draw), seconds or self._timeout)
            async with self._checkpoint.turn:
                if self._tabs.dialog or self._checkpoint.seconds_deciding - before < 1:
                    return self._tabs.dialog is not None

    async def _perform(self, action: actions.Action, gesture: Gesture, attempt: Attempt) -> None:
        tabs = self._tabs
        if isinstance(action, actions.AnswerDialog) and (dialog := tabs.dialog):
            text = action.text and gesture.secrets.fill(action.text, origin_of(tabs.active.page.url))
            tabs.traffic.begin()
            tabs.hold_dialog(None)
            attempt.armed = attempt.sent = True
            with suppress(Error):  # A person has answered it in the window.
                await (
                    dialog.accept(dialog.default_value if text is None else text) if action.accept else dialog.dismiss()
                )
            return
        try:
            await tabs.unless_stuck(gesture.perform(action), self._timeout)
            attempt.sent = True
        except (Stuck, Error) as error:
            if attempt.armed:
                return
            if isinstance(error, Error):
                raise Refusal("STALE_REF", "The page has navigated since the target was resolved.") from None
            tabs.in_background(self._until_quiet(gesture.pins, 0))  # Undoes a watch that is still queued.
            raise unanswered(tabs, gesture.secrets) from None

    async def _until_quiet(self, pins: list[Pin], frames_to_draw: int) -> bool:
        traffic, attempt = self._tabs.traffic, self._attempt
        while True:
            events = traffic.events
            replies = await asyncio.gather(
                *(self._quietly(frame, "finish", frames_to_draw, self._timeout * 1000) for frame in self._frames(pins))
            )
            attempt.verdicts |= {reply[0] for reply in replies if reply and reply[0]}
            await traffic.until_quiet()
            if traffic.events == events and replies[0] and all(reply[1] for reply in replies if reply):
                return True
            await asyncio.sleep(0 if replies[0] else 0.01)

    def _frames(self, pins: list[Pin]) -> list[PageFrame]:
        """The tab's own, and the target's. Strangers' frames, such as advertisements, are never done."""
        page = self._tabs.active.page
        own = [frame for frame in page.frames if frame.url and origin_of(frame.url) == origin_of(page.url)]
        return list(dict.fromkeys([page.main_frame, *own, *(frame for pin in pins for frame in pin.frames)]))

    async def _quietly(self, frame: PageFrame, name: str, *arguments: object) -> list[str] | None:
        try:
            reply: list[str] | None = await call(frame, name, *arguments)
        except Error:  # Its document is being replaced.
            return None
        return reply


def unanswered(tabs: Tabs, secrets: Secrets) -> Refusal:
    if dialog := tabs.dialog:
        return Refusal(
            "DIALOG_OPEN", f'A {dialog.type} dialog is open: "{secrets.hide(dialog.message)[:500]}". Answer it first.'
        )
    return Refusal("TIMEOUT", "The page is busy and does not answer. Nothing was sent.")
