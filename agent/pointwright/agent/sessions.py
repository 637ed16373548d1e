"""Signed-in browser sessions, saved for each origin where only their owner can read them."""

import asyncio
import os
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from playwright.async_api import Browser, BrowserContext, Error, Page, StorageState

from pointwright.agent.chromium import open_chromium
from pointwright.agent.elements import watch_pages
from pointwright.agent.urls import origin_of
from pointwright.errors import PointwrightError, first_line
from pointwright.files import keep_private, read_json, write_json
from pointwright.progress import say


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "pointwright"


def session_path(url: str) -> Path:
    return state_folder() / "sessions" / f"{quote(origin_of(url), safe='')[:200]}.json"


async def open_context(
    browser: Browser, url: str, *, session: Path | None = None, service_workers: bool = True, **options: Any
) -> BrowserContext:
    """A context ready for the collector, and signed in by `session`, or else by the one saved for `url`."""
    path = session or session_path(url)
    state = read_json(path) if session or path.exists() else {}
    not_a_session = PointwrightError(f"{path} is not a Playwright storage state. Sign in and save it again.")
    if not isinstance(state, dict) or (state and not state.keys() & {"cookies", "origins"}):
        raise not_a_session
    try:
        context = await browser.new_context(
            storage_state=cast(StorageState, state) or None,
            no_viewport=True,
            service_workers="allow" if service_workers else "block",
            accept_downloads=options.pop("accept_downloads", False),
            **options,
        )
    except Error as error:
        if re.search("storage ?state|cookie", error.message, re.IGNORECASE):
            raise not_a_session from None
        raise
    await watch_pages(context)
    return context


async def open_window(browser: Browser, url: str) -> Page:
    page = await (await open_context(browser, url)).new_page()
    # With no listener Playwright dismisses dialogs, and these are the person's to answer.
    page.context.on("dialog", lambda _: None)
    try:
        await page.goto(url, wait_until="commit")
    except Error as error:
        raise PointwrightError(f"Cannot open {url} ({first_line(error)}). Check that the application runs.") from None
    return page


async def until_person_is_done(context: BrowserContext) -> None:
    """Returns when they press Enter in the terminal, or close the last window."""
    entered = threading.Event()

    def wait_for_enter() -> None:
        # Not through sys.stdin, whose lock would be held at exit. A closed input is not an Enter.
        with suppress(OSError):
            if os.read(0, 1024):
                entered.set()

    threading.Thread(target=wait_for_enter, daemon=True).start()
    while context.pages and not entered.is_set():
        await asyncio.sleep(0.1)


async def log_in(url: str) -> Path:
    async with open_chromium(visible=True) as browser:
        context = (await open_window(browser, url)).context
        say("Sign in in the browser window. Then press Enter here, or close the window.")
        await until_person_is_done(context)
        try:
            state = await context.storage_state(indexed_db=True)
        except Error:
            raise PointwrightError(
                "The browser quit before the session was read. Try again, and end with Enter."
            ) from None
    if not state["cookies"] and not state["origins"]:
        raise PointwrightError(f"{origin_of(url)} left no cookie or stored value, so nothing was saved. Sign in first.")
    path = session_path(url)
    keep_private(path.parent)
    write_json(path, state)
    return path
