"""A GTK 3 application for the tests, run by the system's Python. `order_form.html` is the same form as a page."""

import sys
import time

import gi

gi.require_versions({"Gdk": "3.0", "Gtk": "3.0"})
from gi.repository import Gdk, GLib, Gtk  # noqa: E402

GLib.set_prgname("orders")
window, column, status = Gtk.Window(title="Orders"), Gtk.Box(orientation="vertical"), Gtk.Label(label="Ready")
saved = []


def row(*widgets, into=column):
    box = Gtk.Box(spacing=8)
    for widget in widgets:
        box.add(widget)
    into.add(box)


def labelled(words, widget):
    row(Gtk.Label(label=words, mnemonic_widget=widget), widget)
    return widget


def button(words, work, **options):
    made = Gtk.Button(label=words, **options)
    made.connect("clicked", lambda _: work())
    return made


def save():
    saved.append(name.get_text())
    status.set_text(f"Saved {len(saved)}: {name.get_text()} in {country.get_active_text()}, {len(password.get_text())}")


def ask():
    dialog = Gtk.MessageDialog(transient_for=window, modal=True, text="Are you sure?", buttons=Gtk.ButtonsType.YES_NO)
    status.set_text("Sure" if dialog.run() == Gtk.ResponseType.YES else "Not sure")
    dialog.destroy()


def rotate():
    first, second = (each.get_text() for each in people)
    people[0].set_text(second)
    people[1].set_text(first)


def keep_digits(entry, text, *_):
    if not text.isdigit():
        entry.stop_emission_by_name("insert-text")


def open_twin():
    twin = Gtk.Window(title="Archive")
    twin.add(Gtk.Button(label="Restore"))
    twin.show_all()


name, password = labelled("Name", Gtk.Entry()), labelled("Password", Gtk.Entry(visibility=False))
password.connect("activate", lambda _: password.set_visibility(True))
name.connect("activate", lambda _: save())
labelled("Digits", Gtk.Entry()).connect("insert-text", keep_digits)
country = labelled("Country", Gtk.ComboBoxText())
for option in ("Norway", "Japan"):
    country.append_text(option)
country.set_active(0)
row(Gtk.CheckButton(label="Express"), button("Save", save), button("Locked", save, sensitive=False))
row(button("Rotate", rotate), button("Ask", ask), button("Hang", lambda: time.sleep(2)), button("Twin", open_twin))
people = [Gtk.Label(label=each) for each in ("Anna", "Ben")]
for person in people:
    row(person, button("Open", lambda person=person: status.set_text(f"Opened {person.get_text()}")))
column.add(status)

far, pane = Gtk.Box(orientation="vertical"), Gtk.ScrolledWindow(height_request=60, overlay_scrolling=False)
row(Gtk.Label(label="Near", height_request=200), into=far)
row(button("Far", lambda: status.set_text("Reached")), into=far)
pane.add(far)
column.add(pane)

if "--table" in sys.argv:
    store, scroller = Gtk.ListStore(str, str, bool), Gtk.ScrolledWindow(height_request=120)
    for number in range(20_000):
        store.append([f"Order {number}", "open", False])
    table = Gtk.TreeView(model=store)
    for place, title in enumerate(("Order", "State")):
        table.append_column(Gtk.TreeViewColumn(title, Gtk.CellRendererText(), text=place))
    tick = Gtk.CellRendererToggle()
    tick.connect("toggled", lambda _, path: store.set_value(store.get_iter(path), 2, True))
    table.append_column(Gtk.TreeViewColumn("Paid", tick, active=2))
    table.connect("row-activated", lambda _, path, __: status.set_text(f"Opened order {path}"))
    scroller.add(table)
    column.add(scroller)

canvas = Gtk.DrawingArea(height_request=60, events=Gdk.EventMask.BUTTON_PRESS_MASK | Gdk.EventMask.BUTTON_RELEASE_MASK)
canvas.connect("button-release-event", lambda _, event: print(f"released at {event.x:.0f}", flush=True))
canvas.connect("button-release-event", lambda _, event: status.set_text(f"Released at {event.x:.0f}"))
name.connect("changed", lambda _: print(f"name is {name.get_text()}", flush=True))
column.add(canvas)
window.add(column)
window.show_all()
Gtk.main()
