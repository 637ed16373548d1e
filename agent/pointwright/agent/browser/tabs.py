"""The open tabs, and the things that can stop any of them from answering: a dialog, a busy script or a crash."""

import asyncio
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any

from playwright.async_api import BrowserContext, Dialog, Error, Page

from pointwright.agent.browser.traffic import Traffic
from pointwright.agent.chromium import Camera
from pointwright.agent.outcome import SurfaceLost
from pointwright.agent.screens import Screen


class Stuck(Exception):
    """The page did not answer, because of a dialog or within the time. What was asked of it may still happen."""


class Tabs:
    def __init__(self, context: BrowserContext, screen: Screen, traffic: Traffic) -> None:
        self.context, self.screen, self.traffic = context, screen, traffic
        self.open: list[Camera] = []
        self.dialog: Dialog | None = None
        self._active: Camera | None = None
        self._lost: str | None = None
        self._interrupted = asyncio.Event()
        self._adopting: dict[Page, asyncio.Task[None]] = {}
        self._running: set[asyncio.Future[Any]] = set()
        context.on("page", lambda page: self._adopt(page))
        context.on("dialog", lambda dialog: self.hold_dialog(dialog))
        context.on("close", lambda _: self._lose("The browser has crashed or was closed."))

    @property
    def active(self) -> Camera:
        if self._lost or self._active is None:
            raise SurfaceLost(self._lost or "The last tab was closed.")
        return self._active

    async def new(self) -> None:
        await self._adopt(await self.context.new_page())

    async def switch(self, tab: Camera) -> None:
        self._active = tab
        await tab.page.bring_to_front()

    def hold_dialog(self, dialog: Dialog | None) -> None:
        self.dialog = dialog
        (self._interrupted.set if dialog or self._lost else self._interrupted.clear)()

    def in_background[Result](self, work: Awaitable[Result]) -> asyncio.Future[Result]:
        task = asyncio.ensure_future(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # Or asyncio would print it.
        return task

    async def unless_stuck[Result](self, work: Coroutine[Any, Any, Result], seconds: float) -> Result:
        task, interrupted = self.in_background(work), self.in_background(self._interrupted.wait())
        try:
            either: list[asyncio.Future[Any]] = [task, interrupted]
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if task.done() and isinstance(error := task.exception(), Error) and _sounds_fatal(error):
                await asyncio.wait([interrupted], timeout=0.2)  # The event that says so comes just after.
            if self._lost:
                raise SurfaceLost(self._lost)
            if not task.done():
                raise Stuck
            return task.result()
        finally:
            task.cancel()
            interrupted.cancel()

    def _adopt(self, page: Page) -> "asyncio.Task[None]":
        if page not in self._adopting:
            self.traffic.expect(page)
            self._adopting[page] = asyncio.create_task(self._set_up(page))
        return self._adopting[page]

    async def _set_up(self, page: Page) -> None:
        page.on("close", lambda _: self._forget(page))
        page.on("crash", lambda _: self._lose("The page has crashed."))
        page.on("filechooser", lambda _: None)  # With a listener, no native window opens.
        with suppress(Error):  # It closed at once.
            if not page.url:  # The headless shell keeps the tab that a download opened, and never draws it.
                await page.close()
            tab = await Camera.on(page)
            self.traffic.watch(page, tab.session)
            self.open.append(tab)
            self._active = tab
            await asyncio.gather(
                tab.set_screen(self.screen.viewport, self.screen.scale), tab.session.send("Page.enable")
            )
            await page.wait_for_load_state(timeout=0)
        if page.is_closed():
            self._forget(page)
        self.traffic.arrived(page, "pop-up")

    def _forget(self, page: Page) -> None:
        self.open = [tab for tab in self.open if tab.page is not page]
        if self._active not in self.open:
            self._active = self.open[-1] if self.open else None
        if self.dialog and self.dialog.page is page:
            self.hold_dialog(None)

    def _lose(self, reason: str) -> None:
        self._lost = self._lost or reason
        self._interrupted.set()


def _sounds_fatal(error: Error) -> bool:
    return "crashed" in error.message or "closed" in error.message
