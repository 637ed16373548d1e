"""What an operating system tells of an application, and what it can do to one. Boxes are in the display's pixels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from PIL.Image import Image

from pointwright.agent.aliases import fits, plain
from pointwright.agent.outcome import Refusal
from pointwright.geometry import Box, Point

LONGEST_VALUE = 200_000
TAKES_TEXT = ("textbox", "spinbutton", "combobox")
CHOSEN = ("tab", "option", "cell", "treeitem")
CONTROLS = (*TAKES_TEXT, *CHOSEN, "button", "checkbox", "radio", "switch", "link", "menuitem", "slider", "columnheader")
Verb = Literal["press", "open", "context menu", "choose", "focus", "dismiss"]
_WINDOWS_LISTED = 12


class Unresponsive(Exception):
    """The application did not answer in time."""


@dataclass(slots=True)
class Node:
    key: Hashable
    parent: int | None  # Its place among the nodes. None for a window.
    pane: int
    role: str  # One of CONTROLS, or text, dialog, menu, row, scroller, scrollbar or group.
    name: str
    box: Box
    showing: bool = True
    states: tuple[str, ...] = ()  # Those of a `Control`, and multiline, editable, vertical and default.
    value: str | None = None
    options: tuple[str, ...] = ()


class Pane(NamedTuple):
    """A window, a dialog or an open menu."""

    id: int
    title: str
    box: Box
    is_modal: bool = False


@dataclass
class Scene:
    panes: Sequence[Pane]  # From back to front.
    nodes: list[Node] = field(default_factory=list)  # Each before its children, in reading order.
    scale: float = 1
    partial: bool = False

    @property
    def bounds(self) -> Box:
        x0, y0, x1, y1 = zip(*(pane.box for pane in self.panes), strict=True)
        return Box(min(x0), min(y0), max(x1), max(y1))

    def ancestors(self, node: Node) -> list[Node]:
        """The nearest first."""
        found, place = [], node.parent
        while place is not None:
            found.append(self.nodes[place])
            place = found[-1].parent
        return found


class Devices(Protocol):
    """The real pointer and keyboard."""

    def claim(self, scene: Scene, points: Sequence[Point]) -> None:
        """Brings the application forward. Raises `Refusal` if input at these points, or keys, would reach another."""

    def move(self, point: Point) -> None: ...

    def hold(self, button: Literal["left", "right", "middle"], *, down: bool) -> None: ...

    def turn_wheel(self, point: Point, across: int, down: int) -> None: ...

    def press(self, keys: Sequence[str]) -> None: ...

    def write(self, text: str) -> None: ...


class Application(Protocol):
    """Any call can raise `Unresponsive` or `SurfaceLost`. One that raises `Refusal` has done nothing."""

    name: str
    devices: Devices

    def look(self) -> Scene: ...

    def photograph(self, scene: Scene) -> Image:
        """Of the scene's bounds."""

    def do(self, scene: Scene, node: Node, verb: Verb) -> None: ...

    def set_text(self, node: Node, text: str, *, append: bool) -> None: ...

    def set_number(self, node: Node, number: float) -> None: ...

    def select(self, node: Node, index: int) -> None: ...

    def scroll(self, scrollbar: Node, screens: float) -> None: ...


class Candidate(NamedTuple):
    names: Sequence[str]  # Of its application, the best first.
    title: str
    number: str  # Tells apart windows with one title.

    def __str__(self) -> str:
        return f'{self.names[0]} "{self.title}" ({self.number})'


def the_window[Handle](wanted: str, windows: Sequence[tuple[Candidate, Handle]]) -> tuple[Candidate, Handle]:
    """Only whole names match, since a terminal's title may well hold the name of an application that does not run."""
    found = [
        (each, handle)
        for each, handle in windows
        if any(fits(plain(wanted), plain(name)) for name in (*each.names, each.title, each.number))
    ]
    if len(found) > 1:
        listing = "; ".join(str(each) for each, _ in found[:_WINDOWS_LISTED])
        raise Refusal("AMBIGUOUS_TARGET", f'{len(found)} windows match "{wanted}": {listing}. Give a title or number.')
    if not found:
        # Titles stay out of it, since they tell what the user is doing in other applications.
        running = ", ".join(sorted({each.names[0] for each, _ in windows})) or "none"
        raise Refusal("NOT_FOUND", f'"{wanted}" has no open window. Start it, or give one of these: {running}.')
    return found[0]


def needs_devices(what: str) -> Refusal:
    return Refusal("WRONG_ELEMENT", f"{what} needs the real pointer or keyboard, which `--input physical` allows.")
