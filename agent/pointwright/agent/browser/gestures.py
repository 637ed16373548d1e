"""How each action reaches the page. A gesture raises `Refusal` only while it has sent nothing."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urljoin

from playwright.async_api import FileChooser

from pointwright import actions
from pointwright.agent.aliases import Aliases
from pointwright.agent.browser.aiming import Pin, spot_of
from pointwright.agent.browser.script import call
from pointwright.agent.browser.tabs import Tabs
from pointwright.agent.folder import Folder
from pointwright.agent.keys import keys_of
from pointwright.agent.outcome import Code, Refusal
from pointwright.agent.secrets import PLACEHOLDER, Secrets
from pointwright.agent.urls import web_url
from pointwright.geometry import Point

HISTORY = ("back", "forward", "reload")
_DRAG_STEPS = 8
_SECONDS_FOR_A_CHOOSER = 2


def address_from(base: str, text: str) -> str:
    return urljoin(base, text.strip()) if re.match(r"[/.?#]|[a-zA-Z][\w+.-]*:(?!\d)", text.strip()) else web_url(text)


class _Option(NamedTuple):
    label: str
    value: str
    disabled: bool


@dataclass
class Gesture:
    tabs: Tabs
    pins: list[Pin]
    folder: Folder
    secrets: Secrets
    aliases: Aliases
    arm: Callable[[str | None], Awaitable[None]]  # Called last before anything is sent: "pointer", "keys" or None.
    frames_to_draw: int = 0
    is_whole: bool = False  # Its last part has been sent, though the page may not have answered.
    typed: str | None = None  # What to read back.
    problem: tuple[Code, str] | None = None
    remark: str = ""

    async def perform(self, action: actions.Action) -> None:
        await getattr(self, f"_{action.action}")(action)

    async def _click(self, action: actions.Click) -> None:
        spot = await self._aim("pointer")
        await self.tabs.active.page.mouse.click(*spot, button=action.button, click_count=action.count)

    async def _download(self, _: actions.Download) -> None:
        spot = await self._aim("pointer")
        self.tabs.traffic.expect("download", 3)
        await self.tabs.active.page.mouse.click(*spot)

    async def _upload(self, action: actions.Upload) -> None:
        file, page = self.folder.file(action.file), self.tabs.active.page
        chosen: asyncio.Queue[FileChooser] = asyncio.Queue()
        page.once("filechooser", lambda chooser: chosen.put_nowait(chooser))
        await page.mouse.click(*await self._aim("pointer"))
        try:
            chooser = await asyncio.wait_for(chosen.get(), _SECONDS_FOR_A_CHOOSER)
            self.is_whole = True
            await chooser.set_files(file)
        except TimeoutError:
            self.problem = ("NO_FILE", "It was clicked, and asked for no file.")

    async def _hover(self, _: actions.Hover) -> None:
        self.frames_to_draw = 2
        await self.tabs.active.page.mouse.move(*await self._aim(None))

    async def _drag(self, _: actions.Drag) -> None:
        mouse = self.tabs.active.page.mouse
        await spot_of(self.pins[1])
        await mouse.move(*await self._aim("pointer"))
        await mouse.down()
        self.frames_to_draw = 2
        try:
            end = await spot_of(self.pins[1])
            await mouse.move(*end, steps=_DRAG_STEPS)
            await mouse.move(*end)  # A drop needs a second move over its target.
        except Refusal as refusal:
            self.problem = ("MISSED", f"It was picked up and put back. As for where it was to go: {refusal.reason}")
        self.is_whole = True
        await mouse.up()

    async def _scroll(self, action: actions.Scroll) -> None:
        page, size = self.tabs.active.page, self.tabs.screen.viewport
        across, down = (sign * action.screens for sign in action.signs)
        self.frames_to_draw = 3
        if self.pins:
            spot = await self._aim(None)
        else:
            await self.arm(None)
            if await call(page.main_frame, "scrollPage", across, down):
                return
            spot = Point(size.width / 2, size.height / 2)  # A map or a frame may take the wheel.
        await page.mouse.move(*spot)
        await page.mouse.wheel(across * size.width, down * size.height)

    async def _press(self, action: actions.Press) -> None:
        if action.is_given:
            await self._focus(None)
        await self.arm("keys")
        await self.tabs.active.page.keyboard.press("+".join(keys_of(action.key)))

    async def _type(self, action: actions.Type) -> None:
        pin, keyboard = self.pins[0], self.tabs.active.page.keyboard
        text = self.secrets.fill(action.text, pin.origin).replace("\r\n", "\n")
        if pin.kind == "picker":
            await self._aim(None)
            await call(pin.frame, "setPicker", text)
            self.typed = text
        elif pin.kind == "text":
            field = await self._focus("end" if action.append else "all", secret=bool(PLACEHOLDER.search(action.text)))
            self.typed = text = text.strip("\n").replace("\n", " ") if field["isOneLine"] else text
            await self.arm("keys")
            # The text goes in at once, so none of it can land elsewhere. A last real key wakes key listeners.
            # After inserted lines an editor's caret can be anywhere, so those get no such key.
            last = text[-1:] if text[-1:].isascii() and text[-1:].isprintable() and "\n" not in text else ""
            if body := text.removesuffix(last):
                await keyboard.insert_text(body)
            if last or not (text or action.append):
                await keyboard.press(last or "Delete")
        else:  # A canvas or a terminal, which takes keys and has no value.
            if action.is_given:
                await self.tabs.active.page.mouse.click(*await self._aim("pointer"))
            else:
                await self.arm("keys")
            await keyboard.type(re.sub(r"[\n\r\t]", " ", text))
            self.remark = "The target is no text field, so the text was not read back."

    async def _select(self, action: actions.Select) -> None:
        pin = self.pins[0]
        options = [_Option(*each) for each in await call(pin.frame, "optionsOfPinned")]
        fitting = [each for each in options if self.aliases.same(action.option, each.label)]
        fitting = fitting or [each for each in options if action.option == each.value]
        if not fitting:
            listing = ", ".join(f'"{each.label}"' for each in options[:40])
            raise Refusal("NOT_FOUND", f'It has no option "{action.option}". It has {listing}.')
        if len({each.value for each in fitting}) > 1:
            values = ", ".join(each.value for each in fitting)
            raise Refusal("AMBIGUOUS_TARGET", f'Several options read "{action.option}". Give a value: {values}.')
        if fitting[0].disabled:
            raise Refusal("DISABLED", f'The option "{action.option}" is disabled.')
        await self._aim(None)
        self.typed = ""
        await call(pin.frame, "chooseOption", options.index(fitting[0]))

    async def _navigate(self, action: actions.Navigate) -> None:
        tab = self.tabs.active
        if action.url in ("back", "forward"):
            history = await tab.session.send("Page.getNavigationHistory")
            place = history["currentIndex"] + (1 if action.url == "forward" else -1)
            if not 0 <= place < len(history["entries"]) or history["entries"][place]["url"] == "about:blank":
                raise Refusal("NOT_FOUND", f"There is no page to go {action.url} to.")
            command = ("Page.navigateToHistoryEntry", {"entryId": history["entries"][place]["id"]})
        else:
            # A plain load, because reloading the answer to a form would send the form again.
            url = tab.page.url.partition("#")[0] if action.url == "reload" else action.url
            command = ("Page.navigate", {"url": url})
        await self.arm(None)
        self.tabs.traffic.expect("navigation", 0.05)
        error = (await tab.session.send(*command)).get("errorText", "")
        if error and "ERR_ABORTED" not in error:
            self.problem = ("APP_ERROR", f"The page did not load ({error}).")

    async def _tab(self, action: actions.Tab) -> None:
        tabs = self.tabs
        if action.do != "new" and (action.number or 0) > len(tabs.open):
            raise Refusal("NOT_FOUND", f"There are {len(tabs.open)} tabs.")
        if action.do == "close" and len(tabs.open) == 1:
            raise Refusal("BAD_ACTION", "The last tab stays open.")
        await self.arm(None)
        if action.do == "new":
            await tabs.new()
        else:
            tab = tabs.open[action.number - 1] if action.number else tabs.active
            await (tabs.switch(tab) if action.do == "switch" else tab.page.close())

    async def _wait(self, action: actions.Wait) -> None:
        """The waiting comes after, so that it does not count against the time-out."""
        await self.arm(None)

    async def _aim(self, watched: str | None) -> Point:
        spot = await spot_of(self.pins[0])
        await self.arm(watched)
        return spot

    async def _focus(self, selection: str | None, *, secret: bool = False) -> dict[str, bool]:
        await spot_of(self.pins[0])
        found: dict[str, bool] = await call(self.pins[0].frame, "focusPinned", selection, secret)
        return found
