"""Finding and starting Chromium, and taking its screenshots."""

import asyncio
import base64
import os
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Self

from playwright.async_api import Browser, CDPSession, Error, Page, async_playwright

from pointwright.errors import PointwrightError, first_line
from pointwright.geometry import Size
from pointwright.progress import say

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_WITHOUT_WINDOWS = "chromium-headless-shell"  # It starts in half the time.
# A frame out of view is never drawn, hence the timer.
_TWO_FRAMES = """new Promise((done) => {
  requestAnimationFrame(() => requestAnimationFrame(done));
  if (top !== window) setTimeout(done, 150);
})"""


def installed_chromium(*, visible: bool = False) -> str | None:
    """The browser that the user chose, or one on PATH. None leaves it to Playwright's own."""
    names = _NAMES if visible else (_WITHOUT_WINDOWS, *_NAMES)
    return os.environ.get("POINTWRIGHT_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


@asynccontextmanager
async def open_chromium(
    *, visible: bool = False, flags: Sequence[str] = (), sandbox: bool = False
) -> AsyncIterator[Browser]:
    if visible and sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise PointwrightError(
            "This opens a browser window, and there is no display. Run it on a desktop, or use `ssh -X`."
        )
    async with async_playwright() as playwright:
        try:
            program = installed_chromium(visible=visible)
            options: dict[str, Any] = {"executable_path": program, "headless": not visible, "args": flags}
            # Ctrl-C is ours to handle: a recording still has to be saved.
            browser = await _launch(partial(playwright.chromium.launch, handle_sigint=False, **options), sandbox)
        except Error as error:
            raise PointwrightError(
                f"Chromium does not start ({first_line(error)}). Put one on PATH, or run "
                f"`{sys.executable} -m playwright install --with-deps chromium`."
            ) from None
        yield browser


async def _launch(launch: Callable[..., Awaitable[Browser]], sandbox: bool) -> Browser:
    """Chromium refuses its sandbox to root, and cannot make one in most containers."""
    if sandbox and not (hasattr(os, "geteuid") and os.geteuid() == 0):
        with suppress(Error):
            return await launch(chromium_sandbox=True)
        say("Chromium does not start with its sandbox here, so it runs without. Open only pages that you trust.")
    return await launch()


class Camera:
    """Sets a page's screen and photographs it. The page's context must have been opened with no viewport."""

    def __init__(self, page: Page, session: CDPSession) -> None:
        self.page = page
        self.session = session

    @classmethod
    async def on(cls, page: Page) -> Self:
        return cls(page, await page.context.new_cdp_session(page))

    async def set_screen(self, viewport: Size, scale: float) -> None:
        metrics = {**viewport._asdict(), "deviceScaleFactor": scale, "mobile": False}
        await self.session.send("Emulation.setDeviceMetricsOverride", metrics)

    async def until_drawn(self) -> None:
        """After a scroll, a screenshot can still show the old position until the next frames are drawn."""
        frames = (frame.evaluate(_TWO_FRAMES) for frame in self.page.frames if frame.url)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*frames, return_exceptions=True), 2)

    async def collect_garbage(self) -> None:
        await self.session.send("HeapProfiler.collectGarbage")

    async def png(self) -> bytes:
        return base64.b64decode((await self.session.send("Page.captureScreenshot", {"optimizeForSpeed": True}))["data"])
