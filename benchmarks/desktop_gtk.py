"""The desktop benchmark's window, and its plain pyatspi walk. The system's Python runs both."""

import json
import sys
import time
from collections.abc import Iterator
from typing import Any

import gi

gi.require_version("Gtk", "3.0")
_COLUMNS = 20


def show(count: int) -> None:
    from gi.repository import GLib, Gtk

    GLib.set_prgname("grid")
    window, grid = Gtk.Window(title="Grid"), Gtk.Grid()
    for number in range(count):
        kind = (Gtk.Entry, Gtk.CheckButton, Gtk.Label, Gtk.Button, Gtk.Button)[number % 5]
        widget = kind(text=f"v{number}", width_chars=5) if kind is Gtk.Entry else kind(label=f"w{number}")
        grid.attach(widget, number % _COLUMNS, number // _COLUMNS, 1, 1)
    window.add(grid)
    window.show_all()
    GLib.timeout_add(500, lambda: print("shown", flush=True))
    Gtk.main()


def walk_on_request() -> None:
    import pyatspi

    def walk(node: Any) -> Iterator[tuple[Any, ...]]:
        states = node.getState()
        value = node.queryText().getText(0, -1) if states.contains(pyatspi.STATE_EDITABLE) else None
        yield value or node.name, node.getRole(), states, node.queryComponent().getExtents(pyatspi.DESKTOP_COORDS)
        for child in node:
            yield from walk(child)

    (app,) = (each for each in pyatspi.Registry.getDesktop(0) if each.name == "grid")
    for _ in sys.stdin:
        started, rows = time.perf_counter(), list(walk(app[0]))
        seconds = time.perf_counter() - started
        print(json.dumps({"seconds": seconds, "words": [row[0] for row in rows[1:] if row[0]]}), flush=True)


if __name__ == "__main__":
    show(int(sys.argv[2])) if sys.argv[1] == "show" else walk_on_request()
