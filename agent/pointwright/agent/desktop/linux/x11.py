"""The windows of an X display, and pictures of them that hold nothing of any other."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import xcffib
from PIL import Image
from xcffib import composite, res, xproto

from pointwright.agent.desktop.scene import Pane
from pointwright.geometry import Box

_BACKGROUND = (96, 96, 96)
_SECONDS_TO_REDRAW = 0.1
_ALL_PLANES = 0xFFFFFFFF


class Window(NamedTuple):
    id: int
    pid: int
    names: tuple[str, ...]
    title: str
    whole: Box
    body: Box  # Without the shadow that it draws around itself.
    belongs_to: int  # For a dialog, its window.
    is_main: bool  # No dialog, menu or tooltip.
    is_modal: bool
    is_chosen: bool = False


class Display:
    def __init__(self, name: str, cookie: bytes | None = None) -> None:
        """Raises `xcffib.ConnectionException`."""
        self.connection: Any = xcffib.Connection(name, auth=cookie and b"MIT-MAGIC-COOKIE-1:" + cookie)
        self.core: Any = self.connection.core
        self._setup = self.connection.get_setup()
        self.root: int = self._setup.roots[self.connection.pref_screen].root
        self._kept: dict[int, tuple[float, float]] = {}
        self.atom = cache(lambda name: int(self.core.InternAtom(False, len(name), name).reply().atom))

    def close(self) -> None:
        with suppress(xcffib.ConnectionException):
            self.connection.disconnect()

    def windows(self, pid: int | None = None) -> list[Window]:
        """Those in view, from back to front."""
        tops = list(self.core.QueryTree(self.root).reply().children)
        # A window manager puts its windows into frames of its own. Menus stay outside, and in front.
        managed = self.numbers(self.root, "_NET_CLIENT_LIST_STACKING")
        owners, found = self.owners(), []
        for window in dict.fromkeys([*managed, *tops]):
            owner = owners.get(self.client_of(window))
            if owner and pid in (None, owner):
                with suppress(xcffib.Error):  # It has gone meanwhile.
                    found.append(self._describe(window, owner, is_managed=window in managed or not managed))
        return list(filter(None, found))

    def main_windows(self, pid: int) -> set[int]:
        """Minimized ones too."""
        owners, found = self.owners(), {each.id for each in self.windows(pid) if each.is_main}
        for window in self.numbers(self.root, "_NET_CLIENT_LIST"):
            with suppress(xcffib.Error):
                if owners.get(self.client_of(window)) == pid and not self.numbers(window, "WM_TRANSIENT_FOR"):
                    found.add(window)
        return found

    def owners(self) -> dict[int, int]:
        """The process of each client, as the server knows it. A window's own word for that is often missing."""
        everyone = res.ClientIdSpec.synthetic(0, res.ClientIdMask.LocalClientPID)
        ids = self.connection(res.key).QueryClientIds(1, [everyone]).reply().ids
        return {each.spec.client: each.value[0] for each in ids if len(each.value)}

    def client_of(self, window: int) -> int:
        return window & ~int(self._setup.resource_id_mask)

    def numbers(self, window: int, name: str) -> list[int]:
        return list(memoryview(self._property(window, name)).cast("I"))

    def focus(self, window: int) -> None:
        with suppress(xcffib.Error):
            self.core.SetInputFocus(xproto.InputFocus.PointerRoot, window, 0, is_checked=True).check()

    def photograph(self, panes: Sequence[Pane], bounds: Box) -> Image.Image:
        """Each window is drawn off the screen, so what lies over it is not in its picture."""
        sizes = {pane.id: (pane.box.width, pane.box.height) for pane in panes}
        if new := [pane for pane in panes if self._kept.get(pane.id) != sizes[pane.id]]:
            for pane in new:
                with suppress(xcffib.Error):
                    self._draw_anew(pane)
            time.sleep(_SECONDS_TO_REDRAW)
        self._kept = sizes
        picture = Image.new("RGB", (int(bounds.width), int(bounds.height)), _BACKGROUND)
        for pane in panes:
            with suppress(xcffib.Error):
                picture.paste(self._pixels(pane), (int(pane.box.x0 - bounds.x0), int(pane.box.y0 - bounds.y0)))
        return picture

    def _draw_anew(self, pane: Pane) -> None:
        """A window's own picture starts as a copy of the screen, with whatever was in front, so that is wiped."""
        extension = self.connection(composite.key)
        with suppress(xproto.AccessError):  # It is so already.
            extension.RedirectWindow(pane.id, composite.Redirect.Automatic, is_checked=True).check()
        if not pane.title:  # Nothing is in front of a menu.
            return
        pixmap, brush = self.connection.generate_id(), self.connection.generate_id()
        extension.NameWindowPixmap(pane.id, pixmap, is_checked=True).check()
        self.core.CreateGC(brush, pixmap, xproto.GC.Foreground, [0xFF606060])
        self.core.PolyFillRectangle(pixmap, brush, 1, [xproto.RECTANGLE.synthetic(0, 0, 2**15 - 1, 2**15 - 1)])
        self.core.FreeGC(brush)
        self.core.FreePixmap(pixmap)
        windows = [pane.id]
        for window in windows:
            with suppress(xcffib.Error):  # One that only takes input cannot be cleared.
                windows += self.core.QueryTree(window).reply().children
                self.core.ClearArea(True, window, 0, 0, 0, 0, is_checked=True).check()

    def _pixels(self, pane: Pane) -> Image.Image:
        pixmap, size = self.connection.generate_id(), (int(pane.box.width), int(pane.box.height))
        corner = self.core.TranslateCoordinates(self.root, pane.id, int(pane.box.x0), int(pane.box.y0)).reply()
        border = self.core.GetGeometry(pane.id).reply().border_width
        self.connection(composite.key).NameWindowPixmap(pane.id, pixmap, is_checked=True).check()
        try:
            place = (corner.dst_x + border, corner.dst_y + border)
            asked = self.core.GetImage(xproto.ImageFormat.ZPixmap, pixmap, *place, *size, _ALL_PLANES)
            # The library's own reply makes a Python list of the bytes, which takes longer than all the rest.
            (data,) = self.connection.wait_for_reply(asked.sequence).unpack(f"32x{4 * size[0] * size[1]}s")
        finally:
            self.core.FreePixmap(pixmap)
        return Image.frombytes("RGB", size, data, "raw", "BGRX")

    def _describe(self, window: int, pid: int, *, is_managed: bool) -> Window | None:
        attributes = self.core.GetWindowAttributes(window).reply()
        if attributes.map_state != xproto.MapState.Viewable or attributes._class == xproto.WindowClass.InputOnly:
            return None
        size = self.core.GetGeometry(window).reply()
        corner = self.core.TranslateCoordinates(window, self.root, 0, 0).reply()
        left, right, top, bottom = self.numbers(window, "_GTK_FRAME_EXTENTS") or (0, 0, 0, 0)
        x, y = corner.dst_x, corner.dst_y
        body = Box(x + left, y + top, x + size.width - right, y + size.height - bottom)
        is_popup = bool(attributes.override_redirect)
        if min(body.width, body.height) < 8 or body.x1 <= 0 or body.y1 <= 0 or not (is_managed or is_popup):
            return None
        names = tuple(filter(None, self._property(window, "WM_CLASS").decode(errors="replace").split("\0")))
        title = (self._property(window, "_NET_WM_NAME") or self._property(window, "WM_NAME")).decode(errors="replace")
        belongs_to = next(iter(self.numbers(window, "WM_TRANSIENT_FOR")), 0)
        is_modal = self.atom("_NET_WM_STATE_MODAL") in self.numbers(window, "_NET_WM_STATE")
        whole, is_main = Box.from_xywh(x, y, size.width, size.height), not (is_popup or belongs_to)
        title = "" if is_popup else title
        return Window(window, pid, names or (str(pid),), title, whole, body, belongs_to, is_main, is_modal)

    def _property(self, window: int, name: str) -> bytes:
        reply = self.core.GetProperty(False, window, self.atom(name), xproto.GetPropertyType.Any, 0, 4096).reply()
        return bytes(reply.value.buf())
