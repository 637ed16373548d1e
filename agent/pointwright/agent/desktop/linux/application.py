"""One application on an X display: its windows from the server, and its tree and actions from AT-SPI."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import cast

import xcffib
from dbus_fast import Message
from PIL.Image import Image

from pointwright.agent.desktop.linux.bus import Bus, Remote
from pointwright.agent.desktop.linux.devices import X11Devices
from pointwright.agent.desktop.linux.placing import read_scene
from pointwright.agent.desktop.linux.tree import Reader
from pointwright.agent.desktop.linux.x11 import Display, Window
from pointwright.agent.desktop.scene import Devices, Node, Scene, Unresponsive, Verb, needs_devices
from pointwright.agent.outcome import Refusal, SurfaceLost

# Toolkits' names for a verb, the best first. An element's other actions may do anything, such as edit a cell.
_ACTION_NAMES: dict[Verb, tuple[str, ...]] = {
    "press": ("click", "press", "showmenu", "toggle", "activate", "jump", "open", "check", "uncheck"),
    "open": ("activate", "open"),
    "context menu": ("showcontextmenu", "menu", "menu.popup"),
    "choose": ("select", "press", "click", "toggle"),
}
_STEPS_A_SCREEN = 10  # As in GTK.
_SECONDS_FOR_A_RECEIPT, _SECONDS_FOR_ANOTHER_WINDOW = 0.5, 0.5


class LinuxApplication:
    def __init__(
        self, display: Display, window: Window, bus: Bus | None, root: Remote | None, *, is_private: bool
    ) -> None:
        """Without a bus and a root there is no tree."""
        self._is_private, self._focused = is_private, 0
        self.name = window.names[0]
        self.devices: Devices = X11Devices(display)
        self._display, self._chosen, self._bus, self._root = display, window, bus, root
        self._others = display.main_windows(window.pid) - {window.id}
        toolkit = bus.ask(map(root.get, ["Application.ToolkitName", "Application.Version"])) if bus and root else []
        self._toolkit = " ".join(map(str, toolkit)).lower()
        self._is_gtk_4 = self._toolkit.startswith("gtk 4")

    def look(self) -> Scene:
        with self._while_it_runs():
            deadline = time.monotonic() + _SECONDS_FOR_ANOTHER_WINDOW
            while not (windows := self._windows()):
                if time.monotonic() > deadline:
                    raise SurfaceLost("The application's window was closed or hidden.")
                time.sleep(0.05)
            front = next((each.id for each in reversed(windows) if each.title), windows[0].id)
            if self._is_private and front != self._focused:  # No window manager runs there to do it.
                self._display.focus(front)
                self._focused = front
            return read_scene(self._reader() if self._bus else None, windows, is_gtk_4=self._is_gtk_4)

    def photograph(self, scene: Scene) -> Image:
        with self._while_it_runs():
            return self._display.photograph(scene.panes, scene.bounds)

    def do(self, scene: Scene, node: Node, verb: Verb) -> None:
        remote, holder = _remote(node), _remote(scene.nodes[node.parent or 0])
        with self._while_it_runs():
            if verb == "focus":
                done = self._send(remote.call("Component.GrabFocus"))
            elif verb == "dismiss":
                done = self._send(holder.call("Selection.ClearSelection")) or self._trigger(remote, "press")
            else:
                done = (verb == "choose" and self._choose(scene, node)) or self._trigger(remote, verb)
        if not done:
            raise needs_devices(f"The {node.role} offers no such action, so it")

    def set_text(self, node: Node, text: str, *, append: bool) -> None:
        remote, call = _remote(node), _remote(node).call("EditableText.SetTextContents", "s", text)
        with self._while_it_runs():
            self._send(remote.call("Component.GrabFocus"))
            if append:
                end = self._tree.one(remote.get("Text.CharacterCount")) or 0
                length = len(text.encode("utf-16-le")) // 2 if self._toolkit.startswith("qt") else len(text.encode())
                call = remote.call("EditableText.InsertText", "isi", end, text, length)
            if not self._send(call):
                raise Refusal("WRONG_ELEMENT", f"The {node.role} takes no text.")

    def set_number(self, node: Node, number: float) -> None:
        with self._while_it_runs():
            if not self._send(_remote(node).set("Value.CurrentValue", number)):
                raise Refusal("WRONG_ELEMENT", f"The {node.role} takes no number.")

    def select(self, node: Node, index: int) -> None:
        with self._while_it_runs():
            if not self._send(_remote(node).call("Selection.SelectChild", "i", index)):
                raise Refusal("WRONG_ELEMENT", "The list takes no choice that way. Click it, then click the option.")

    def scroll(self, scrollbar: Node, screens: float) -> None:
        names = ("CurrentValue", "MinimumIncrement", "MinimumValue", "MaximumValue")
        with self._while_it_runs():
            now, step, least, most = (
                each or 0 for each in self._tree.ask(_remote(scrollbar).get(f"Value.{name}") for name in names)
            )
        self.set_number(scrollbar, float(min(most, max(least, now + screens * _STEPS_A_SCREEN * (step or 1)))))

    @property
    def _tree(self) -> Bus:
        assert self._bus
        return self._bus

    def _reader(self) -> Reader:
        assert self._root
        return Reader(self._tree, self._root, is_gtk_4=self._is_gtk_4)

    def _windows(self) -> list[Window]:
        windows, others = list[Window](), set(self._others)
        for each in self._display.windows(self._chosen.pid):
            if each.id in others or each.belongs_to in others:
                others.add(each.id)
            else:
                windows.append(each)
        main = next((each for each in windows if each.id == self._chosen.id), windows[0] if windows else None)
        return [each._replace(is_chosen=each is main) for each in windows]

    def _choose(self, scene: Scene, node: Node) -> bool:
        remote, holder = _remote(node), _remote(scene.nodes[node.parent or 0])
        if (
            self._toolkit.startswith("qt") and node.role != "tab"
        ):  # It can only add a row to the selection, or take one out.
            chosen = [each for each in scene.nodes if each.parent == node.parent and "selected" in each.states]
            for level, other in {each.box.y0: each for each in chosen}.items():
                if level != node.box.y0:
                    self._trigger(_remote(other), "choose")
            return "selected" in node.states
        if node.role == "cell":  # GTK selects the row that has the focus.
            return self._send(remote.call("Component.GrabFocus"))
        index = self._tree.one(remote.call("Accessible.GetIndexInParent"))
        return index is not None and self._send(holder.call("Selection.SelectChild", "i", index))

    def _trigger(self, remote: Remote, verb: Verb) -> bool:
        count = self._tree.one(remote.get("Action.NActions")) or 0
        # GetActions would give translated names.
        names = [
            str(each).lower() for each in self._tree.ask(remote.call("Action.GetName", "i", n) for n in range(count))
        ]
        name = next((each for each in _ACTION_NAMES[verb] if each in names), None)
        if name == "toggle" and len(names) > 1 and self._toolkit.startswith("gtk"):
            return False  # A checkbox in a table. Its toggle opens the row, and ticks nothing.
        return name is not None and self._send(remote.call("Action.DoAction", "i", names.index(name)))

    def _send(self, call: Message) -> bool:
        """A handler that opens a dialog holds its connection, and in Qt its answer, until that dialog is closed."""
        with closing(self._tree.another()) as own:
            own.one(self._ping())
            try:
                return bool(own.ask([call], _SECONDS_FOR_A_RECEIPT)[0])
            except Unresponsive:
                self._tree.one(self._ping())
                return True

    def _ping(self) -> Message:
        assert self._root
        return self._root.call("Accessible.GetRole")

    @contextmanager
    def _while_it_runs(self) -> Iterator[None]:
        try:
            yield
        except (ConnectionError, xcffib.ConnectionException):
            raise SurfaceLost("The application has ended.") from None


def _remote(node: Node) -> Remote:
    return cast(Remote, node.key)
