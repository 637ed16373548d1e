"""The pointer and the keyboard of an X display, through its XTEST extension."""

import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import xcffib
from xcffib import xproto, xtest

from pointwright.agent.desktop.linux.x11 import Display
from pointwright.agent.desktop.scene import Scene
from pointwright.agent.outcome import Refusal, SurfaceLost
from pointwright.geometry import Point

_KEY_DOWN, _KEY_UP, _BUTTON_DOWN, _BUTTON_UP, _MOTION = range(2, 7)
_BUTTONS = {"left": 1, "middle": 2, "right": 3}
_SYMBOLS = {
    "Enter": 0xFF0D, "Escape": 0xFF1B, "Tab": 0xFF09, "Backspace": 0xFF08, "Delete": 0xFFFF, "Insert": 0xFF63,
    "Home": 0xFF50, "End": 0xFF57, "PageUp": 0xFF55, "PageDown": 0xFF56, "Space": 0x20, "Shift": 0xFFE1,
    "Control": 0xFFE3, "Alt": 0xFFE9, "ArrowLeft": 0xFF51, "ArrowUp": 0xFF52, "ArrowRight": 0xFF53, "ArrowDown": 0xFF54,
} | {f"F{number}": 0xFFBD + number for number in range(1, 13)}  # fmt: skip
_SECONDS_TO_COME_FORWARD, _SECONDS_TO_READ_A_KEY = 1, 0.05


class X11Devices:
    def __init__(self, display: Display) -> None:
        self._display, self._core = display, display.core
        self._own: set[int] = set()

    def claim(self, scene: Scene, points: Sequence[Point]) -> None:
        self._own = {pane.id for pane in scene.panes}
        deadline, asked = time.monotonic() + _SECONDS_TO_COME_FORWARD, False
        while not (self._has_focus() and all(map(self._is_in_front, points))):
            if time.monotonic() > deadline:
                raise Refusal("COVERED", "Something else is in front of the application there, or has the keyboard.")
            if not asked:
                self._bring_forward(next((pane for pane in reversed(scene.panes) if pane.title), scene.panes[0]).id)
            asked = True
            time.sleep(0.02)

    def move(self, point: Point) -> None:
        self._fake(_MOTION, 0, int(point.x), int(point.y))

    def hold(self, button: Literal["left", "right", "middle"], *, down: bool) -> None:
        self._fake(_BUTTON_DOWN if down else _BUTTON_UP, _BUTTONS[button])

    def turn_wheel(self, point: Point, across: int, down: int) -> None:
        for button in [4] * -down + [5] * down + [6] * -across + [7] * across:
            self._fake(_BUTTON_DOWN, button)
            self._fake(_BUTTON_UP, button)

    def press(self, keys: Sequence[str]) -> None:
        keyboard = self._keyboard()
        # With a modifier, people write Control+S for the key that has an s.
        symbols = [_symbol(key.lower() if len(key) == 1 < len(keys) else key) for key in keys]
        self._strike(symbols, keyboard)

    def write(self, text: str) -> None:
        keyboard = self._keyboard()
        for letter in text:
            if not self._has_focus():
                raise SurfaceLost("Another application took the keyboard, so the typing was cut short.")
            self._strike([_symbol(letter)], keyboard)

    def _strike(self, symbols: Sequence[int], keyboard: dict[int, list[int]]) -> None:
        """A symbol that the layout lacks is put on an unused key for a moment."""
        lacking = next((each for each in symbols if each not in keyboard), None)
        if lacking:
            self._core.ChangeKeyboardMapping(1, keyboard[0][0], 2, [lacking, lacking], is_checked=True).check()
        codes = list(dict.fromkeys(code for each in symbols for code in keyboard.get(each, keyboard.get(0, []))))
        try:
            for code in codes:
                self._fake(_KEY_DOWN, code)
        finally:
            for code in reversed(codes):
                self._fake(_KEY_UP, code)
            if lacking:
                time.sleep(_SECONDS_TO_READ_A_KEY)
                self._core.ChangeKeyboardMapping(1, keyboard[0][0], 2, [0, 0], is_checked=True).check()

    def _keyboard(self) -> dict[int, list[int]]:
        """The keys to hold for each symbol. Symbol 0 has an unused key."""
        setup = self._display.connection.get_setup()
        reply = self._core.GetKeyboardMapping(setup.min_keycode, setup.max_keycode - setup.min_keycode + 1).reply()
        symbols, width = list(reply.keysyms), reply.keysyms_per_keycode
        keys = list(
            enumerate((symbols[start : start + 2] for start in range(0, len(symbols), width)), setup.min_keycode)
        )
        plain = {own[0]: [code] for code, own in reversed(keys) if own[0]}
        shifted = {own[1]: [*plain[_SYMBOLS["Shift"]], code] for code, own in reversed(keys) if own[1]}
        return shifted | plain | {0: [code for code, own in keys if not any(own)][-1:]}

    def _fake(self, kind: int, detail: int, x: int = 0, y: int = 0) -> None:
        extension = self._display.connection(xtest.key)
        extension.FakeInput(kind, detail, 0, self._display.root, x, y, 0, is_checked=True).check()

    def _has_focus(self) -> bool:
        """Another window of the same process will not do."""
        window = self._core.GetInputFocus().reply().focus
        with suppress(xcffib.Error):
            while window > xproto.InputFocus.PointerRoot and window not in self._own:
                window = self._core.QueryTree(window).reply().parent
        return window in self._own

    def _is_in_front(self, point: Point) -> bool:
        window = self._display.root
        while window and window not in self._own:
            window = self._core.TranslateCoordinates(self._display.root, window, *map(int, point)).reply().child
        return bool(window)

    def _bring_forward(self, window: int) -> None:
        display = self._display
        if display.numbers(display.root, "_NET_SUPPORTING_WM_CHECK"):
            as_a_pager = struct.pack("=BB2xII5I", 33, 32, window, display.atom("_NET_ACTIVE_WINDOW"), 2, 0, 0, 0, 0)
            mask = xproto.EventMask.SubstructureRedirect | xproto.EventMask.SubstructureNotify
            self._core.SendEvent(False, display.root, mask, as_a_pager)
        else:
            self._core.ConfigureWindow(window, xproto.ConfigWindow.StackMode, [xproto.StackMode.Above])
            display.focus(window)


def _symbol(key: str) -> int:
    if len(key) > 1:
        return _SYMBOLS[key]
    return ord(key) if ord(key) < 0x100 else 0x1000000 + ord(key)
