"""What a tab is loading outside its scripts' sight: documents, their resources, pop-ups and downloads."""

import asyncio
import time
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Page, Request, Response

_AWAITED_KINDS = ("document", "script", "stylesheet", "image", "font")
_SECONDS_TO_START = 0.5  # A page can call off a navigation that it asked for, and nothing reports that.
_SECONDS_FOR_A_PICTURE = 2


class Traffic:
    def __init__(self) -> None:
        self.events = 0
        self.failures: list[str] = []  # Of page loads and writes, since `begin`.
        self._awaited: dict[Hashable, float] = {}  # Each until its own time.
        self._changed = asyncio.Event()

    def watch(self, page: Page, session: CDPSession) -> None:
        def on_request(request: Request) -> None:
            if request.resource_type in _AWAITED_KINDS:
                self.expect(request, _SECONDS_FOR_A_PICTURE if request.resource_type in ("image", "font") else None)

        def on_response(response: Response) -> None:
            if response.status >= 400:
                self._fail(response.request, f"was answered with {response.status}")

        def on_failure(request: Request) -> None:
            self.arrived(request)
            if "ERR_ABORTED" not in (request.failure or ""):
                self._fail(request, f"failed with {request.failure}")

        def on_navigated(event: dict[str, Any]) -> None:
            if "parentId" not in event["frame"]:  # The old document's requests end without a word.
                self.arrived(*(each for each in self._awaited if isinstance(each, Request)))

        page.on("request", on_request)
        page.on("response", on_response)
        page.on("requestfinished", lambda request: self.arrived(request))
        page.on("requestfailed", on_failure)
        session.on("Page.frameRequestedNavigation", lambda event: self.expect(event["frameId"], _SECONDS_TO_START))
        session.on("Page.frameStartedLoading", lambda event: self.expect(event["frameId"]))
        session.on("Page.frameNavigated", on_navigated)
        for name in ("Page.frameStoppedLoading", "Page.frameDetached"):
            session.on(name, lambda event: self.arrived(event["frameId"]))
        session.on("Page.windowOpen", lambda _: self.expect("pop-up", 2))

    def begin(self) -> None:
        """What was under way before an action is not waited for after it."""
        self._awaited.clear()
        self.failures = []

    def expect(self, thing: Hashable, seconds: float | None = None) -> None:
        self.events += 1
        self._awaited[thing] = time.monotonic() + (float("inf") if seconds is None else seconds)
        self._changed.set()

    def arrived(self, *things: Hashable) -> None:
        for thing in things:
            self.events += self._awaited.pop(thing, None) is not None
        self._changed.set()

    async def until_quiet(self) -> None:
        while (left := max(self._awaited.values(), default=0) - time.monotonic()) > 0:
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), min(left, 60))

    def _fail(self, request: Request, how: str) -> None:
        is_write = request.method not in ("GET", "HEAD", "OPTIONS") and request.resource_type != "ping"
        with suppress(Exception):  # A pop-up's first request has no frame yet.
            if is_write or (request.is_navigation_request() and request.frame.parent_frame is None):
                self.failures.append(f"{request.method} {request.url.partition('?')[0]} {how}.")
