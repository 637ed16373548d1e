"""An application on macOS or Windows, through xa11y."""

import re
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Literal

import xa11y
from PIL import Image

from pointwright.agent.desktop.scene import (
    CONTROLS,
    LONGEST_VALUE,
    Candidate,
    Devices,
    Node,
    Pane,
    Scene,
    Unresponsive,
    Verb,
    needs_devices,
    the_window,
)
from pointwright.agent.outcome import Refusal, SurfaceLost
from pointwright.errors import PointwrightError, first_line
from pointwright.geometry import Box, Point

_ROLES = {
    "check_box": "checkbox", "radio_button": "radio", "text_field": "textbox", "text_area": "textbox",
    "spin_button": "spinbutton", "combo_box": "combobox", "menu_item": "menuitem", "list_item": "option",
    "table_cell": "cell", "tree_item": "treeitem", "table_row": "row", "static_text": "text", "heading": "text",
    "alert": "dialog", "dialog": "dialog", "menu": "menu", "scroll_bar": "scrollbar",
} | {role: role for role in CONTROLS}  # fmt: skip
_METHODS = {
    "press": "press", "open": "press", "context menu": "show_menu", "choose": "select", "focus": "focus",
    "dismiss": "collapse",
}  # fmt: skip
_PASSWORD = re.compile(r"passw|secure|kennwort|mot de passe|contraseña|пароль|\bpin\b", re.IGNORECASE)
_MOST_NODES, _STEPS_A_SCREEN = 3000, 10
_SECONDS_TO_COME_FORWARD = 0.3


class PortableApplication:
    def __init__(self, name: str, timeout: float, *, needs_tree: bool) -> None:
        self._timeout = timeout
        self._elements: dict[Hashable, xa11y.Element] = {}
        chosen, (self._app, window) = self._call(lambda: the_window(name, _open_windows()))
        self.name = chosen.names[0]
        self._others = {_key(each) for each in self._call(lambda: _windows_of(self._app)) if not each.modal} - {
            _key(window)
        }
        self.devices: Devices = _Devices(self)
        if needs_tree and not any(node.role in CONTROLS for node in self.look().nodes):
            raise PointwrightError(
                f"The accessibility tree of {self.name} is empty. With --input physical, a grounder can work on the "
                "picture alone."
            )

    def look(self) -> Scene:
        return self._call(self._read)

    def photograph(self, scene: Scene) -> Image.Image:
        """Only the screen can be captured here, so the application must be in front."""
        self.bring_forward()
        bounds = scene.bounds
        picture = Image.new("RGB", (int(bounds.width), int(bounds.height)), "grey")
        for pane in scene.panes:
            x, y, width, height = map(int, (pane.box.x0, pane.box.y0, pane.box.width, pane.box.height))
            shot = self._call(partial(xa11y.screenshot, region=(x, y, width, height)))
            pixels = Image.frombytes("RGBA", (shot.width, shot.height), shot.pixels).resize((width, height))
            picture.paste(pixels, (x - int(bounds.x0), y - int(bounds.y0)))
        return picture

    def bring_forward(self) -> None:
        if not any(each.active for each in self._call(self._windows)):
            self._call(lambda: self._windows()[-1].activate())
            time.sleep(_SECONDS_TO_COME_FORWARD)
            if not any(each.active for each in self._call(self._windows)):
                raise SurfaceLost("The application cannot be brought to the front, so nothing is captured or sent.")

    def do(self, scene: Scene, node: Node, verb: Verb) -> None:
        self._call(getattr(self._elements[node.key], _METHODS[verb]))

    def set_text(self, node: Node, text: str, *, append: bool) -> None:
        element = self._elements[node.key]
        if append and "password" in node.states:
            raise Refusal("WRONG_ELEMENT", "A password is typed whole.")
        self._call(partial(element.set_value, (element.value or "") * append + text))

    def set_number(self, node: Node, number: float) -> None:
        self._call(partial(self._elements[node.key].set_numeric_value, number))

    def select(self, node: Node, index: int) -> None:
        raise Refusal("WRONG_ELEMENT", "The list takes no choice that way. Click it, then click the option.")

    def scroll(self, scrollbar: Node, screens: float) -> None:
        bar = self._elements[scrollbar.key]
        for _ in range(max(1, round(abs(screens) * _STEPS_A_SCREEN))):
            self._call(bar.increment if screens > 0 else bar.decrement)

    def _windows(self) -> list[xa11y.Element]:
        windows = [each for each in _windows_of(self._app) if each.bounds and not each.minimized]
        if not (windows := [each for each in windows if _key(each) not in self._others]):
            raise SurfaceLost("The application's window was closed or hidden.")
        return sorted(windows, key=lambda each: (each.modal, each.active))

    def _read(self) -> Scene:
        windows, elements = self._windows(), dict[Hashable, xa11y.Element]()
        scene = Scene([Pane(place, each.name or "", _box(each), each.modal) for place, each in enumerate(windows)])

        def add(element: xa11y.Element, parent: int | None, pane: int, path: tuple[object, ...]) -> None:
            place, node = len(scene.nodes), _node(element, (*path, element.stable_id), parent, pane)
            scene.nodes.append(node)
            elements[node.key] = element
            if node.role == "scrollbar" and parent is not None:
                scene.nodes[parent].role = "scroller"
            scene.partial |= place >= _MOST_NODES
            for index, child in enumerate([] if scene.partial else element.children()):
                if child.visible and _box(child).width > 1 and abs(_box(child).x0) < 10**6:
                    add(child, place, pane, (*path, index))

        for place, window in enumerate(windows):
            add(window, None, place, (_key(window),))
        self._elements = elements
        return scene

    def _call[Result](self, work: Callable[[], Result]) -> Result:
        """xa11y waits for ever on an application that hangs, so it gets a thread that can be left behind."""
        result = Future[Result]()

        def run() -> None:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            return result.result(self._timeout)
        except (TimeoutError, xa11y.TimeoutError):
            raise Unresponsive from None
        except xa11y.ActionNotSupportedError:
            raise needs_devices("The element offers no such action, so it") from None
        except xa11y.PermissionDeniedError as error:
            raise PointwrightError(
                f"Accessibility is switched off for this program ({first_line(error)}). In the system's privacy "
                "settings, allow your terminal Accessibility and Screen Recording."
            ) from None
        except xa11y.XA11yError as error:
            raise SurfaceLost(f"The application cannot be reached ({first_line(error)}).") from None


class _Devices:
    def __init__(self, app: PortableApplication) -> None:
        self._app = app

    def claim(self, scene: Scene, points: Sequence[Point]) -> None:
        if not all(any(pane.box.contains(point) for pane in scene.panes) for point in points):
            raise Refusal("COVERED", "That point is on none of the application's windows.")
        self._app.bring_forward()

    def move(self, point: Point) -> None:
        xa11y.input_sim().move_to((int(point.x), int(point.y)))

    def hold(self, button: Literal["left", "right", "middle"], *, down: bool) -> None:
        devices = xa11y.input_sim()
        (devices.mouse_down if down else devices.mouse_up)(button)

    def turn_wheel(self, point: Point, across: int, down: int) -> None:
        xa11y.input_sim().scroll((int(point.x), int(point.y)), across, down)

    def press(self, keys: Sequence[str]) -> None:
        *held, last = ("Ctrl" if key == "Control" else key.lower() if len(key) == 1 else key for key in keys)
        xa11y.input_sim().chord(last, held)

    def write(self, text: str) -> None:
        xa11y.input_sim().type_text(text)


def _windows_of(app: xa11y.App) -> list[xa11y.Element]:
    return app.windows()  # Its stub's `list` is the method of that name.


def _open_windows() -> list[tuple[Candidate, tuple[xa11y.App, xa11y.Element]]]:
    return [
        (Candidate([app.name], window.name or "", f"{app.pid}.{place}"), (app, window))
        for app in xa11y.App.list()
        for place, window in enumerate(_windows_of(app), 1)
        if not window.modal
    ]


def _key(window: xa11y.Element) -> object:
    return window.stable_id or window.name


def _box(element: xa11y.Element) -> Box:
    bounds = element.bounds
    return Box.from_xywh(bounds.x, bounds.y, bounds.width, bounds.height) if bounds else Box(0, 0, 0, 0)


def _node(element: xa11y.Element, key: Hashable, parent: int | None, pane: int) -> Node:
    role, box = _ROLES.get(element.role, "group"), _box(element)
    # xa11y has no word for a password field. macOS has a role for one, and Windows only what its author calls it.
    facts = [element.raw.get(name) for name in ("atspi_role", "ax_role", "ax_subrole", "class_name", "automation_id")]
    is_password = role == "textbox" and bool(_PASSWORD.search(f"{facts} {element.name}"))
    states = {
        "disabled": not element.enabled, "checked": element.checked == "on", "expanded": element.expanded,
        "selected": element.selected, "focused": element.focused, "password": is_password,
        "editable": element.editable, "multiline": element.role == "text_area", "vertical": box.height > box.width,
    }  # fmt: skip
    value = None if is_password or role not in ("textbox", "combobox", "slider", "spinbutton") else element.value or ""
    name = element.name or (element.description or "") * (role in CONTROLS)
    own = tuple(state for state, holds in states.items() if holds)
    return Node(key, parent, pane, role, name, box, states=own, value=value and value[:LONGEST_VALUE])
