"""Reads what an application shows from AT-SPI, one level of its tree at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from pointwright.agent.desktop.linux import vocabulary
from pointwright.agent.desktop.linux.bus import Bus, Remote
from pointwright.agent.desktop.scene import CONTROLS, LONGEST_VALUE
from pointwright.geometry import Box

ROOT = "/org/a11y/atspi/accessible/root"
_NOTHING, _CACHE = "/org/a11y/atspi/null", "/org/a11y/atspi/cache"
_MOST_CELLS, _MOST_ITEMS, _MOST_OPTIONS = 1000, 10_000, 500
_PROBE_STEP = (24, 14)  # Less than a column and a row.
FAR = 10**6  # GTK puts what is out of view at the least integer.
_LABELLED_BY = 2


@dataclass(slots=True)
class Item:
    remote: Remote
    number: int  # Of its role.
    bits: int
    name: str
    count: int
    role: str = ""
    box: Box = field(default=Box(0, 0, 0, 0))
    value: str | None = None
    options: tuple[str, ...] = ()
    children: list["Item"] = field(default_factory=list)


class Reader:
    """For one reading."""

    def __init__(self, bus: Bus, root: Remote, *, is_gtk_4: bool) -> None:
        self._bus, self._root, self._is_gtk_4 = bus, root, is_gtk_4
        self._coordinates = int(is_gtk_4)  # It knows places only within the window.
        self.partial = False
        # GTK tells of all its widgets in one answer. Qt does not, and nobody does of a table's cells.
        told = bus.one(Remote(root.owner, _CACHE).call("Cache.GetItems")) or []
        self._known = {
            row[0][1]: Item(Remote(*row[0]), row[7], self._bits(row[9]), row[6], row[4])
            for row in told
            if len(row) == 10 and row[4] >= 0  # Of a menu or a table, it does not count the children.
        }

    def windows(self) -> list[Item]:
        """With their boxes, and without their children."""
        windows = [each for each in self.children_of([self._root])[0] if each.bits & vocabulary.SHOWING]
        self._measure(windows)
        return windows

    def fill(self, windows: Sequence[Item]) -> None:
        level, kept = list(windows), list(windows)
        met, scrolled = {each.remote for each in windows}, set[Remote]()
        for window in windows:
            window.role = vocabulary.ROLES.get(window.number, "group")
        while level and len(kept) < _MOST_ITEMS:
            pairs = [
                (parent, child)
                for parent, children in self._branches(level)
                for child in children
                if _may_show(parent, child, parent.remote in scrolled)
            ]
            self._measure([child for _, child in pairs])
            level = []
            for parent, child in pairs:
                child.role, shows = _role(child, parent), child.bits & vocabulary.SHOWING
                if child.role == "cell" and not shows:  # Without a place, its row is not known.
                    self.partial = True
                elif child.remote not in met and (shows or child.box.width > 1):
                    met.add(child.remote)
                    if child.role == "scroller" or parent.remote in scrolled:
                        scrolled.add(child.remote)
                    parent.children.append(child)
                    level.append(child)
            kept += level
        self.partial |= bool(level)
        self._name(kept)
        self._read_values(kept)
        self._find_ticks([each for each in kept if each.role == "cell" and not each.name])
        self._read_options([each for each in kept if each.role == "combobox"])

    def children_of(self, parents: Sequence[Remote]) -> list[list[Item]]:
        answers = self._bus.ask(each.call("Accessible.GetChildren") for each in parents)
        return self._described([[Remote(*child) for child in answer or ()] for answer in answers])

    def options_of(self, combobox: Item) -> list[Item]:
        lists = [each for each in self.children_of([combobox.remote])[0] if 0 < each.count <= _MOST_OPTIONS]
        return self.children_of([lists[0].remote])[0] if lists else []

    def _branches(self, level: Sequence[Item]) -> Iterator[tuple[Item, list[Item]]]:
        few = [each for each in level if each.count and not _is_crowded(each)]
        yield from zip(few, self.children_of([each.remote for each in few]), strict=True)
        for crowded in filter(_is_crowded, level):
            self.partial = True
            yield crowded, self._described([self._probed(crowded)])[0]

    def _probed(self, parent: Item) -> list[Remote]:
        """The children in view of a list that may have millions."""
        x0, y0, x1, y1 = map(int, parent.box.overlap(Box(0, 0, 8192, 4608)) or (0, 0, 0, 0))
        spots = product(range(y0 + 4, y1, _PROBE_STEP[1]), range(x0 + 4, x1, _PROBE_STEP[0]))
        probes = (
            parent.remote.call("Component.GetAccessibleAtPoint", "iiu", x, y, self._coordinates) for y, x in spots
        )
        return list(dict.fromkeys(Remote(*each) for each in self._bus.ask(probes) if each))

    def _described(self, families: list[list[Remote]]) -> list[list[Item]]:
        unknown = [each for family in families for each in family if each.path != _NOTHING]
        unknown = [each for each in unknown if each.path not in self._known]
        answers = self._bus.ask(
            call
            for each in unknown
            for call in (
                each.call("Accessible.GetRole"),
                each.call("Accessible.GetState"),
                each.get("Accessible.Name"),
                each.get("Accessible.ChildCount"),
            )
        )
        for place, remote in enumerate(unknown):
            role, states, name, count = answers[4 * place : 4 * place + 4]
            if role is not None and states:  # Otherwise it has gone meanwhile.
                self._known[remote.path] = Item(remote, role, self._bits(states), name or "", count or 0)
        return [[self._known[each.path] for each in family if each.path in self._known] for family in families]

    def _measure(self, items: Sequence[Item]) -> None:
        calls = (each.remote.call("Component.GetExtents", "u", self._coordinates) for each in items)
        for item, extents in zip(items, self._bus.ask(calls), strict=True):
            item.box = Box.from_xywh(*extents or (0, 0, 0, 0))

    def _name(self, items: Sequence[Item]) -> None:
        """A field goes by its label, and a bare icon by its tooltip."""
        # A GTK drop-down list gives its choice as its name.
        controls = [each for each in items if each.role in CONTROLS and each.role != "cell"]
        nameless = [each for each in controls if not each.name or each.role == "combobox"]
        relations = self._bus.ask(each.remote.call("Accessible.GetRelationSet") for each in nameless)
        labels = [
            [Remote(*target) for kind, targets in own or () if kind == _LABELLED_BY for target in targets]
            for own in relations
        ]
        tooltips = self._bus.ask(each.remote.get("Accessible.Description") for each in nameless)
        for item, label, tooltip in zip(nameless, self._described(labels), tooltips, strict=True):
            if item.role == "combobox":
                item.value = item.name
            item.name = label[0].name if label else item.name or tooltip or ""

    def _read_values(self, items: Sequence[Item]) -> None:
        ranges = [each for each in items if each.role in ("slider", "spinbutton")]
        numbers = self._bus.ask(each.remote.get("Value.CurrentValue") for each in ranges)
        for item, number in zip(ranges, numbers, strict=True):
            item.value = None if number is None else f"{number:.15g}"
        worded = [each for each in items if each.role == "textbox" or (each.role in ("text", "cell") and not each.name)]
        worded = [each for each in worded if each.number != vocabulary.PASSWORD]
        long = list(filter(_is_multiline, worded))
        if self._is_gtk_4:  # A field that shows dots looks like any other there, and would give its text away.
            worded = [each for each in worded if each.role != "textbox" or _is_multiline(each)]
        counts = self._bus.ask(each.remote.get("Text.CharacterCount") for each in long)
        ends = {each.remote: min(count or 0, LONGEST_VALUE) for each, count in zip(long, counts, strict=True)}
        texts = self._bus.ask(each.remote.call("Text.GetText", "ii", 0, ends.get(each.remote, -1)) for each in worded)
        for item, text in zip(worded, texts, strict=True):
            if item.role == "textbox" or item.remote in ends:
                item.value = text
            else:
                item.name = text or ""

    def _find_ticks(self, cells: Sequence[Item]) -> None:
        """GTK calls a checkbox in a table a cell."""
        for cell, action in zip(
            cells, self._bus.ask(each.remote.call("Action.GetName", "i", 0) for each in cells), strict=True
        ):
            cell.role = "checkbox" if action == "toggle" else "cell"

    def _read_options(self, comboboxes: Sequence[Item]) -> None:
        for combobox in comboboxes:
            combobox.options = tuple(each.name for each in self.options_of(combobox))

    def _bits(self, halves: Any) -> int:
        bits = sum(int(half) << 32 * place for place, half in enumerate(halves))
        # GTK 4 says only of windows that they show.
        return bits | vocabulary.SHOWING if self._is_gtk_4 and bits & vocabulary.VISIBLE else bits


def _is_multiline(item: Item) -> bool:
    return "multiline" in vocabulary.states_of(item.number, item.bits)


def _is_crowded(item: Item) -> bool:
    """Widgets exist anyway. A table makes an object for each cell that it is asked about."""
    return item.count > (_MOST_CELLS if item.number in vocabulary.COLLECTIONS else _MOST_ITEMS)


def _may_show(parent: Item, child: Item, is_scrolled: bool) -> bool:
    """What is out of view counts only where scrolling brings it in. A closed menu or tab does not."""
    is_closed = parent.role in ("menuitem", "combobox", "menu", "tab")
    return bool(child.bits & vocabulary.SHOWING or (is_scrolled and not is_closed and child.bits & vocabulary.VISIBLE))


def _role(item: Item, parent: Item) -> str:
    role = vocabulary.ROLES.get(item.number, "group")
    # In GTK, the item that opens a menu is that menu.
    opens_menu = parent.number == vocabulary.MENU_BAR or vocabulary.ROLES.get(parent.number) == "menu"
    return "menuitem" if role == "menu" and opens_menu else role
