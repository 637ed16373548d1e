"""The browser's side of each step: observe, aim, deliver, and check what was expected."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from PIL import Image
from playwright.async_api import Error, Page

from pointwright import actions
from pointwright.agent.aliases import Aliases
from pointwright.agent.browser.aiming import Aimer, Pin
from pointwright.agent.browser.checkpoint import Checkpoint
from pointwright.agent.browser.delivery import Courier, unanswered
from pointwright.agent.browser.downloads import Downloads
from pointwright.agent.browser.expecting import Checker
from pointwright.agent.browser.fitting import check_fit
from pointwright.agent.browser.gestures import HISTORY, Gesture, address_from
from pointwright.agent.browser.observing import Reading, photograph
from pointwright.agent.browser.script import page_script
from pointwright.agent.browser.tabs import Stuck, Tabs
from pointwright.agent.browser.traffic import Traffic
from pointwright.agent.chromium import open_chromium
from pointwright.agent.folder import Folder
from pointwright.agent.keys import keys_of
from pointwright.agent.observation import Control, Dialog, Observation, TabTitle
from pointwright.agent.outcome import Outcome, Refusal, SurfaceLost
from pointwright.agent.refs import new_snapshot_id
from pointwright.agent.screens import Screen
from pointwright.agent.secrets import Secrets
from pointwright.agent.sessions import open_context, session_path
from pointwright.agent.surface import Aim
from pointwright.agent.urls import origin_of
from pointwright.errors import PointwrightError, first_line
from pointwright.files import read_json
from pointwright.geometry import Box
from pointwright.images import to_png

_ACTIONS = ("click", "type", "press", "scroll", "drag", "select", "hover", "navigate", "tab", "dialog", "wait")
_FLAGS = ["--disable-smooth-scrolling"]
_SECONDS_TO_OPEN = 5  # For fetches once the start page has loaded. One that is left then is a long poll.
_SECONDS_TO_OBSERVE = 30
_ATTEMPTS_AT_A_MOVING_TARGET = 3
_LONGEST_DIALOG = 2000


@asynccontextmanager
async def open_window(
    url: str, screen: Screen, timeout: float, folder: Folder, secrets: Secrets, aliases: Aliases, session: Path | None
) -> AsyncIterator["Window"]:
    async with open_chromium(visible=screen.show, flags=_FLAGS, sandbox=True) as browser:
        # A service worker could answer or send requests out of the checkpoint's sight.
        options = {"color_scheme": screen.theme, "locale": screen.language, "accept_downloads": bool(folder.path)}
        context = await open_context(browser, url, session=session, service_workers=False, **options)
        window = Window(url, Tabs(context, screen, Traffic()), timeout, folder, secrets, aliases, session)
        await window.checkpoint.watch(browser, context)
        await window.start()
        yield window


class Window:
    def __init__(
        self,
        url: str,
        tabs: Tabs,
        timeout: float,
        folder: Folder,
        secrets: Secrets,
        aliases: Aliases,
        session: Path | None,
    ) -> None:
        self.start_url, self.secrets, self.checkpoint = url, secrets, Checkpoint(tabs.traffic)
        self._tabs, self._timeout, self._folder, self._aliases = tabs, timeout, folder, aliases
        self._aimer, self._courier = Aimer(tabs.screen.scale), Courier(tabs, self.checkpoint, timeout)
        self.actions = [*_ACTIONS, *("upload", "download") * bool(folder.path)]
        self._session = None if session else session_path(url)  # `pointwright login` does not renew a given one.
        self._session_time = self._session.stat().st_mtime if self._session and self._session.exists() else None
        self._last_png = to_png(
            Image.new("RGB", [round(side * tabs.screen.scale) for side in tabs.screen.viewport], "white")
        )
        self._downloads, self._checker = Downloads(folder, tabs.traffic), Checker(tabs, timeout, secrets, aliases)

    async def start(self) -> None:
        context = self._tabs.context
        await context.expose_function("pointwrightReport", lambda *report: self._courier.report(*report))
        await context.add_init_script(page_script())
        context.on("page", lambda page: page.on("download", lambda download: self._downloads.save(download)))
        await self._tabs.new()
        await self._load(self.start_url)

    async def renew_session(self) -> None:
        if self._session and self._session.exists() and self._session.stat().st_mtime != self._session_time:
            self._session_time = self._session.stat().st_mtime
            await self._tabs.context.set_storage_state(read_json(self._session))
            await self._load(self.start_url)

    async def open_behind(self, url: str) -> None:
        front = self._tabs.active
        await self._tabs.new()
        await self._load(url)
        await self._tabs.switch(front)

    async def evaluate(self, function: str, argument: object) -> Any:
        tabs = self._tabs
        try:
            work = tabs.active.page.evaluate(function, argument)
            return await tabs.unless_stuck(work, max(self._timeout, _SECONDS_TO_OBSERVE))
        except Stuck:
            raise unanswered(tabs, self.secrets) from None
        except Error as error:
            raise Refusal("APP_ERROR", f"The script failed: {self.secrets.hide(first_line(error))}.") from None

    async def observe(self) -> Observation:
        tabs, snapshot = self._tabs, new_snapshot_id()
        reading, deadline = None, time.monotonic() + max(self._timeout, _SECONDS_TO_OBSERVE)
        while reading is None and not tabs.dialog:
            if (left := deadline - time.monotonic()) <= 0:
                raise SurfaceLost("The page has stopped answering.")
            try:
                # A screenshot that is asked for just as the document changes never comes.
                shot = photograph(tabs.active, snapshot, tabs.screen.scale, self.secrets)
                self._last_png, reading = await tabs.unless_stuck(shot, min(left, self._timeout))
            except Stuck:
                pass
            except Error:
                await self._courier.settle([], seconds=1)
        hide, dialog = self.secrets.hide, None
        if reading is None:
            assert tabs.dialog
            dialog = Dialog(tabs.dialog.type, hide(tabs.dialog.message)[:_LONGEST_DIALOG])
            reading = Reading(texts=[dialog.message])
        passwords = sum("password" in each.states for each in reading.controls)
        seen = Observation(
            id=snapshot,
            url=hide(tabs.active.page.url),
            title=reading.title,
            png=self._last_png,
            scale=tabs.screen.scale,
            elements=reading.controls,
            text="\n".join(filter(None, reading.texts)),
            first_line_in_view=reading.first_line_in_view,
            partial=reading.partial,
            dialog=dialog,
            tabs=[TabTitle(hide(tab.page.url), tab is tabs.active) for tab in tabs.open],
            files=self._folder.names(),
            signed_out=self._session_time is not None and passwords == 1,  # Changing a password takes more fields.
            aliases=self._aliases,
        )
        self._aimer.remember(seen, reading.places)
        return seen

    async def aim(self, action: actions.Action) -> Aim:
        tabs, page = self._tabs, self._tabs.active.page
        if not isinstance(action, actions.OnPage):
            raise Refusal("BAD_ACTION", f"`{action.action}` is for an agent's loop, and does nothing on a page.")
        if isinstance(action, actions.AnswerDialog):
            if tabs.dialog is None:
                raise Refusal("NOT_FOUND", "No dialog is open.")
            box = Box(0, 0, 0, 0)
            question = Control("", "dialog", self.secrets.hide(tabs.dialog.message)[:200], box, in_view=True)
            return Aim(
                action,
                origin_of(page.url),
                sets_off=question if action.accept and tabs.dialog.type != "alert" else None,
            )
        if tabs.dialog:
            raise unanswered(tabs, self.secrets)
        if isinstance(action, actions.Navigate) and action.url not in HISTORY:
            try:
                url = address_from(page.url, action.url)
                return Aim(action.model_copy(update={"url": url}), origin_of(url))
            except (PointwrightError, ValueError):
                raise Refusal("BAD_ACTION", f"{action.url!r:.80} is not an address.") from None
        try:
            pins = await tabs.unless_stuck(self._pin(action), self._timeout)
        except Stuck:
            raise unanswered(tabs, self.secrets) from None
        except Error:
            raise Refusal("STALE_REF", "The page is navigating.") from None
        except Refusal as refusal:
            raise Refusal(refusal.code, self.secrets.hide(refusal.reason)) from None
        origin = pins[0].origin if pins else origin_of(page.url)
        if pins:
            check_fit(action, pins[0], self.secrets, self._folder)
        found = [self._hidden(pin.control) for pin in pins]
        submits = isinstance(action, actions.Press) and keys_of(action.key)[-1] == "Enter"
        if isinstance(action, actions.Type) and found[0] and "password" in found[0].states:
            action = action.model_copy(update={"text": self.secrets.learn(action.text, origin), "expect": None})
        return Aim(action, origin, found, self._hidden(pins[0].submitter) if submits else None, pins)

    async def deliver(self, aim: Aim) -> Outcome:
        action, pins = aim.action, cast(list[Pin], aim.pinned)
        earlier_writes, earlier_blocks = self.checkpoint.take()
        for _ in range(_ATTEMPTS_AT_A_MOVING_TARGET):
            gesture = Gesture(
                self._tabs, pins, self._folder, self.secrets, self._aliases, partial(self._courier.arm, pins)
            )
            outcome = await self._courier.send(action, gesture)
            if (outcome.code, outcome.delivery) != ("MISSED", "not_delivered"):
                break
        if isinstance(action, actions.Wait) and action.expect is None:
            await asyncio.sleep(action.seconds)
        if outcome.delivery != "not_delivered":
            self._aimer.fresh = None
        (writes, blocked), files = self.checkpoint.take(), self._downloads.take()
        if blocked and outcome.delivery == "delivered":
            outcome = replace(
                outcome, code="BLOCKED", stage="permit", message=f"Permissions held back {', '.join(blocked[:3])}."
            )
        elif isinstance(action, actions.Download) and outcome.ok and not files:
            outcome = replace(outcome, code="NO_FILE", message="It was clicked, and no download has come.")
        hide = self.secrets.hide
        return replace(
            outcome,
            message=hide(outcome.message)[:1000],
            target=aim.target,
            writes=hide(earlier_writes + writes),
            blocked=hide(earlier_blocks + blocked),
            files=files,
        )

    async def holds(self, expect: actions.Expect, aim: Aim, seconds: float) -> bool:
        return await self._checker.holds(expect, cast(list[Pin], aim.pinned), seconds)

    async def _pin(self, action: actions.Action) -> list[Pin]:
        tab = self._tabs.active
        if not isinstance(action, actions.Target) or (isinstance(action, actions.Scroll) and not action.is_given):
            return []
        first = await self._aimer.pin(tab, action)
        return [first, await self._aimer.pin(tab, action.to, "second")] if isinstance(action, actions.Drag) else [first]

    def _hidden(self, control: Control | None) -> Control | None:
        hide = self.secrets.hide
        return control and control._replace(
            name=hide(control.name), context=hide(control.context), value=None, other_names=hide(control.other_names)
        )

    async def _load(self, url: str) -> None:
        page: Page = self._tabs.active.page
        try:
            await self._tabs.unless_stuck(page.goto(url, wait_until="domcontentloaded", timeout=0), _SECONDS_TO_OBSERVE)
        except (Error, Stuck) as error:
            if not self._tabs.dialog:
                cause = first_line(error) if isinstance(error, Error) else "it does not answer"
                problem = self.secrets.hide(re.sub(r"(?<=://)[^/\s]+@", "", f"Cannot open {url} ({cause})."))
                raise PointwrightError(f"{problem} Check that the application runs.") from None
        await self._courier.settle([], 1, min(self._timeout, _SECONDS_TO_OPEN))
        self.checkpoint.take()
