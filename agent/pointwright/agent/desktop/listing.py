"""From an application's tree to the controls and the text of an observation, with secrets taken out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from pointwright.agent.desktop.scene import CONTROLS, Node, Scene
from pointwright.agent.observation import Control
from pointwright.agent.refs import ref_of
from pointwright.agent.secrets import Secrets
from pointwright.geometry import Box

_OUT_OF_VIEW_UP_TO = 600  # Controls in all.
_LONGEST_TEXT, _LONGEST_VALUE, _LONGEST_NAME = 60_000, 2000, 200
_TOLD = ("disabled", "checked", "expanded", "selected", "haspopup", "focused", "password")


class Entry(NamedTuple):
    control: Control
    node: Node
    record: str  # All that its row says, where only that tells it from its namesakes.
    cover: str  # What keeps input from it, if anything.
    floats: bool  # It is in a menu, which is drawn above its window.


@dataclass
class Listing:
    scene: Scene
    entries: list[Entry] = field(default_factory=list)
    text: str = ""
    dialogs: str = ""  # The part of the text that is in one.
    masks: list[Box] = field(default_factory=list)
    partial: bool = False

    def entry_of(self, node: Node) -> Entry | None:
        return next((each for each in self.entries if each.node.key == node.key), None)


def list_scene(scene: Scene, snapshot: str, secrets: Secrets) -> Listing:
    tree, listing, hide = _Tree(scene), Listing(scene, partial=scene.partial), secrets.hide
    left, top = scene.bounds[:2]

    def in_picture(box: Box) -> Box:
        return Box(box.x0 - left, box.y0 - top, box.x1 - left, box.y1 - top)

    lines, dialog_lines = list[str](), list[str]()
    for place, node in enumerate(scene.nodes):
        shown = tree.shown[place]
        if shown and ("password" in node.states or secrets.shown_in(f"{node.name}\n{node.value}")):
            listing.masks.append(in_picture(shown))
        if words := _words(node):
            lines.append(words)
            dialog_lines += [words] * tree.in_dialog[place]
        if place not in tree.names:
            continue
        if not shown and len(listing.entries) >= _OUT_OF_VIEW_UP_TO:
            listing.partial = True
            continue
        (context, record), cover = tree.surroundings(place), hide(tree.cover(place))
        control = Control(
            ref_of(snapshot, len(listing.entries)),
            node.role,
            hide(tree.names[place])[:_LONGEST_NAME],
            in_picture(shown or node.box),
            in_view=bool(shown),
            states=[state for state in node.states if state in _TOLD] + ["covered"] * bool(cover),
            value=node.value and hide(node.value)[:_LONGEST_VALUE],
            context=hide(context)[:_LONGEST_NAME],
            options=hide(list(node.options)),
            in_record=bool(record and context),
        )
        listing.entries.append(Entry(control, node, record, cover, tree.floats[place]))
    text, listing.dialogs = hide("\n".join(lines)), hide("\n".join(dialog_lines))
    listing.text, listing.partial = text[:_LONGEST_TEXT], listing.partial or len(text) > _LONGEST_TEXT
    return listing


def _words(node: Node) -> str:
    if "multiline" in node.states and node.value:
        return node.value
    return node.name if node.role in ("text", "cell", "option", "treeitem", "dialog") else ""


class _Tree:
    def __init__(self, scene: Scene) -> None:
        self._scene, nodes = scene, scene.nodes
        self._words_below: dict[int, list[str]] = defaultdict(list)
        self._rows: dict[tuple[int | None, float], list[str]] = defaultdict(list)
        self.floats: list[bool] = []
        self.in_dialog: list[bool] = []
        self.shown: list[Box | None] = []
        clips: list[Box | None] = []
        for node in nodes:
            up = node.parent
            floats = up is not None and (self.floats[up] or nodes[up].role in ("menu", "menuitem", "combobox"))
            floats &= node.role != "textbox"
            clip = scene.bounds if floats else scene.panes[node.pane].box if up is None else clips[up]
            shown = clip.overlap(node.box) if clip and node.showing else None
            self.floats.append(floats)
            self.in_dialog.append(node.role == "dialog" or (up is not None and self.in_dialog[up]))
            self.shown.append(shown)
            clips.append(shown if node.role == "scroller" else clip)
            if node.role == "cell" and node.name:
                self._rows[up, node.box.center.y].append(node.name)
            while node.role == "text" and node.name and up is not None:
                self._words_below[up].append(node.name)
                up = nodes[up].parent
        self.names = {
            place: " ".join((node.name or next(iter(self._words_below.get(place, [])), "")).split())
            for place, node in enumerate(nodes)
            if node.role in CONTROLS
        }
        self._namesakes = Counter((nodes[place].role, name) for place, name in self.names.items())
        self._modal = max((place for place, pane in enumerate(scene.panes) if pane.is_modal), default=-1)

    def surroundings(self, place: int) -> tuple[str, str]:
        """A control's context, and its record."""
        nodes = self._scene.nodes
        node, is_alone = nodes[place], self._namesakes[nodes[place].role, self.names[place]] == 1
        if row := self._rows.get((node.parent, node.box.center.y)):
            return row[0] * (row[0] != node.name), "\n".join(row)
        up = node.parent
        while up is not None and nodes[up].parent is not None:
            words = self._words_below.get(up)
            if words and nodes[up].role in ("row", "option"):
                return words[0], "\n".join(words)
            if nodes[up].name and nodes[up].role != "scroller":
                return nodes[up].name, ""
            if words and not is_alone and (beside := self._beside(node, up) if node.showing else words):
                return beside[0], "\n".join(beside)
            up = nodes[up].parent
        return nodes[up].name if up is not None and nodes[up].role == "dialog" else "", ""

    def cover(self, place: int) -> str:
        node, shown, panes = self._scene.nodes[place], self.shown[place], self._scene.panes
        if self.floats[place]:
            return ""
        above = (pane for pane in panes[node.pane + 1 :] if shown and pane.box.contains(shown.center))
        pane = panes[self._modal] if node.pane < self._modal else next(above, None)
        return "" if pane is None else f'the window "{pane.title}"' if pane.title else "a menu or dialog"

    def _beside(self, node: Node, up: int) -> list[str]:
        """The labels at its height, from the left."""
        nodes, level, labels = self._scene.nodes, node.box.center.y, []
        for place in range(up + 1, len(nodes)):
            other = nodes[place]
            if other.parent is None or other.parent < up:
                break
            if other.role == "text" and other.name and other.box.y0 <= level <= other.box.y1:
                labels.append((other.box.x0, other.name))
        return [name for _, name in sorted(labels)]
