"""Whether what a step expects is on the page."""

import time

from playwright.async_api import Error

from pointwright import actions
from pointwright.agent.aliases import Aliases
from pointwright.agent.browser.aiming import Pin
from pointwright.agent.browser.observing import read_page
from pointwright.agent.browser.script import call
from pointwright.agent.browser.tabs import Stuck, Tabs
from pointwright.agent.outcome import SurfaceLost
from pointwright.agent.secrets import Secrets


class Checker:
    def __init__(self, tabs: Tabs, timeout: float, secrets: Secrets, aliases: Aliases) -> None:
        self._tabs, self._timeout, self._secrets, self._aliases = tabs, timeout, secrets, aliases

    async def holds(self, expect: actions.Expect, pins: list[Pin], seconds: float) -> bool:
        tabs, deadline = self._tabs, time.monotonic() + seconds
        while True:
            if dialog := tabs.dialog:  # Nothing else can change, or be read, until it is answered.
                wanted = [words for words in (expect.dialog, expect.text) if words]
                return expect.value is None and all(self._aliases.occurs(words, dialog.message) for words in wanted)
            try:
                if await tabs.unless_stuck(self._page_shows(expect, pins), self._timeout):
                    return True
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                # A value, or what is in a frame, changes with no event here, hence the short wait.
                await tabs.unless_stuck(
                    call(tabs.active.page.main_frame, "untilChange", min(left, 0.25) * 1000), self._timeout
                )
            except (Stuck, Error):
                if time.monotonic() > deadline and not tabs.dialog:
                    return False
            except SurfaceLost:
                return False

    async def _page_shows(self, expect: actions.Expect, pins: list[Pin]) -> bool:
        if expect.value is not None:
            value = pins and await call(pins[0].frame, "readBack", "")
            if (
                not value
                or value["value"] is None
                or not self._aliases.same(expect.value, self._secrets.hide(value["value"]))
            ):
                return False
        if expect.text is None and expect.dialog is None:
            return True
        reading = await read_page(self._tabs.active.page.main_frame, None, 1, self._secrets)
        places = [(expect.text, reading.texts), (expect.dialog, reading.dialogs)]
        return all(self._aliases.occurs(words, "\n".join(texts)) for words, texts in places if words)
