"""Real applications on real X displays. The planner is a script, and checks the harness."""

import re
import signal
import subprocess
import sys
import time

import pytest

from pointwright.agent import Desktop, Refusal
from pointwright.agent.outcome import SurfaceLost
from pointwright.agent.traces.replaying import replay
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.examples import Answer
from pointwright.geometry import Point

MARKER = "Marker 7391 für 東京"
WRITES = {"allow": [{"action": "write"}]}


def document(prompt):
    ref = re.search(r"\| textbox .*? (e\d+)", prompt)[1]
    return {"action": "type", "ref": ref, "text": MARKER, "expect": {"value": MARKER}}


@pytest.mark.parametrize(
    ("editor", "look", "menu", "item"),
    [
        ("mousepad", {}, "File", "Save"),
        ("mousepad", {"language": "de"}, "Datei", "Speichern"),
        ("mousepad", {"theme": "dark"}, "File", "Save"),
        ("mousepad", {"scale": 2}, "File", "Save"),
        ("featherpad", {}, None, "Save"),
    ],
)
def test_an_editor_types_a_marker_reads_it_back_and_saves(start, play, tmp_path, editor, look, menu, item):
    (file := tmp_path / "note one.txt").touch()
    ui = start(editor, f"'{file}'", **look)
    clicks = [{"action": "click", "on": name} for name in (menu, item) if name]
    result, steps, script = play(ui, document, *clicks, permissions=WRITES)
    assert result.ok
    assert all(step.outcome.ok and step.confirmed for step in steps[:-1])
    assert f"| {MARKER}" in script.prompts[1]
    assert "desktop application" in script.prompts[0] and "navigate(" not in script.prompts[0]
    assert file.read_text().strip() == MARKER

    seen = ui.observe()
    box = seen.find_all(role="textbox")[0].box
    page = seen.screenshot.convert("L").getpixel(box.center)
    assert (seen.scale, page < 100) == (look.get("scale", 1), "theme" in look)
    added = ui.act({"action": "type", "ref": seen.find_all(role="textbox")[0].ref, "text": " für 東京", "append": True})
    assert added.ok, added
    assert box.width > 0.85 * seen.size.width


def test_a_press_that_may_change_something_needs_a_yes(start, play, watcher, tmp_path):
    (file := tmp_path / "note.txt").write_text("A year of work")
    ui, person = start("mousepad", str(file)), watcher("no", "no")
    _, steps, _ = play(ui, document, *({"action": "click", "on": name} for name in ("File", "Save")), person=person)
    assert [step.outcome.code for step in steps[:3]] == ["DENIED", "OK", "DENIED"]
    assert person.questions[1].startswith('May the agent click menuitem "Save"')
    assert ui.act({"action": "press", "key": "Escape"}).ok
    assert not ui.observe().find_all(name="Save")
    assert file.read_text() == "A year of work"


def test_a_file_dialog_is_worked_and_closing_the_application_ends_the_surface(start, on, tmp_path):
    ui = start("mousepad")
    assert ui.act({"action": "type", "text": "x" * 100_000}).ok
    assert on(ui, "click", "File").ok and on(ui, "click", "Save As...", expect={"dialog": "Save As"}).expected
    assert on(ui, "type", "Name:", text=str(tmp_path / "new.txt")).ok and on(ui, "click", "Save", role="button").ok
    assert ui.act({"action": "wait", "seconds": 0.5}).ok
    assert len((tmp_path / "new.txt").read_text()) == 100_000
    assert on(ui, "click", "File").ok and on(ui, "click", "Quit").delivery != "not_delivered"
    with pytest.raises(SurfaceLost):
        ui.observe()


def test_a_long_table_is_listed_as_far_as_it_shows(start, on):
    ui = start(more="--table")
    seen = ui.observe()
    assert seen.partial and 3 < len(seen.find_all(name="open", role="cell")) < 10
    cell = seen.find(name="open", context="Order 1")
    assert "--input physical" in on(ui, "click", None, "checkbox", "Order 2").message
    assert ui.act({"action": "scroll", "ref": cell.ref, "direction": "down", "screens": 100}).ok
    first = ui.observe().find_all(name="open", role="cell")[1].context
    assert int(first.split()[1]) > 300
    assert on(ui, "click", first, count=2, expect={"text": f"Opened {first}"}).expected


def test_physical_input_ticks_a_checkbox_in_a_table(start, on):
    ui = start(more="--table", input="physical")
    assert on(ui, "click", None, "checkbox", "Order 2").ok
    assert [each.context for each in ui.observe().elements if "checked" in each.states] == ["Order 2"]


GTK_4 = """
import gi
gi.require_version("Gtk", "4.0")
from gi.repository import GLib, Gtk
Gtk.init()
column, field, button = Gtk.Box(), Gtk.Entry(text="hunter22", visibility=False), Gtk.Button(label="Count")
button.connect("clicked", lambda _: button.set_label(f"Has {len(field.get_text())}"))
column.append(field)
column.append(button)
Gtk.Window(title="Four", child=column).present()
GLib.MainLoop().run()
"""


def test_gtk_4_is_driven_and_gives_no_hidden_text_away(start, on, tmp_path):
    (tmp_path / "four.py").write_text(GTK_4)
    ui = start("/usr/bin/python3 four.py")
    assert ui.observe().find(role="textbox").value is None
    typed = on(ui, "type", None, "textbox", text="abc")
    assert typed.ok and "not read back" in typed.message
    assert on(ui, "click", "Count").ok and ui.observe().find(role="button", name="Has 3")


def test_a_revealed_password_stays_hidden(start, on):
    ui = start()
    assert on(ui, "type", "Password", text="ab").ok and on(ui, "press", "Password", key="Enter").ok
    field = ui.observe().find(name="Password")
    assert field.value is None and "password" in field.states


def test_a_replay_keeps_to_write_rules_and_never_takes_a_namesake_for_a_private_application(start, play):
    ui = start()
    result, _, _ = play(ui, {"action": "click", "on": "Save"}, permissions=WRITES)
    assert replay(result.run, surface=ui, permissions={"deny": WRITES["allow"]}).status == "differs"
    assert "Saved 1" in ui.observe().text
    with pytest.raises(PointwrightError, match="recorded on a private display"):
        replay(result.run)


def test_accessibility_leaves_the_pointer_alone_and_never_falls_back_on_it(desktop, on):
    desktop.launch()
    ui, before = desktop.open(), desktop.until("xdotool", "getmouselocation").split()[:2]
    assert on(ui, "click", "Save", expect={"text": "Saved 1"}).expected
    canvas = (50, ui.observe().size.height - 20)
    for action in ({"action": "click", "point": canvas}, {"action": "press", "key": "Control+s"}):
        outcome = ui.act(action)
        assert outcome.delivery == "not_delivered" and "--input physical" in outcome.message
    assert desktop.until("xdotool", "getmouselocation").split()[:2] == before


def test_only_the_chosen_window_is_captured_and_namesakes_are_refused(desktop, on):
    desktop.launch()
    ui = desktop.open()
    clear = ui.observe().screenshot.convert("L")
    desktop.launch("mousepad", GTK_THEME="Adwaita:dark")
    desktop.until(
        "xdotool", "search", "--onlyvisible", "--class", "mousepad", "windowsize", "1280", "880", "windowmove", "0", "0"
    )
    time.sleep(0.3)
    for seen in (ui.observe(), desktop.open().observe()):
        covered = seen.screenshot.convert("L")
        assert covered.size == clear.size and sum(covered.histogram()[:100]) < 0.05 * seen.size.area
        assert not seen.find_all(name="File")

    assert on(ui, "click", "Twin").ok and ui.observe().find(name="Restore")
    with pytest.raises(Refusal, match=r'AMBIGUOUS_TARGET: 2 windows.*"Orders".*"Archive"'):
        Desktop.open("ord*")
    assert [each.name for each in desktop.open("archive").observe().elements] == ["Restore"]


def test_a_frozen_application_times_out_with_delivery_unknown_and_holds_up_no_other(desktop, on):
    process = desktop.launch()
    ui = desktop.open(timeout=0.5)
    save = ui.observe().find(name="Save")
    process.send_signal(signal.SIGSTOP)
    outcome = ui.act({"action": "click", "ref": save.ref})
    assert (outcome.code, outcome.delivery, outcome.retry) == ("TIMEOUT", "unknown", "unsafe")
    assert ui.observe().text == "The application does not answer."
    with pytest.raises(PointwrightError, match="orders does not answer"):
        Desktop.open("orders", timeout=0.5)
    desktop.launch("mousepad")
    assert desktop.open("mousepad").observe().find(name="File")
    process.send_signal(signal.SIGCONT)
    assert on(ui, "click", "Save", expect={"text": "Saved 1"}).expected


class Pointer:
    """Stands in for a grounder, and knows one place."""

    def __init__(self, point):
        self.point = point

    def locate_all(self, image, instructions):
        return [Answer("found", Point(*self.point), 1.0) for _ in instructions]


def test_physical_input_works_a_window_without_a_tree(desktop):
    process, grounder = desktop.launch(NO_AT_BRIDGE="1"), Pointer((120, 15))
    desktop.launch("mousepad")  # In front, and with the keyboard.
    with pytest.raises(PointwrightError, match=r"no tree.*toolkit-accessibility true.*--input physical"):
        Desktop.open("orders")
    ui = desktop.open(input="physical", grounder=grounder)
    seen = ui.observe()
    assert not seen.elements
    assert ui.act({"action": "type", "element_desc": "the Name field", "text": "Aé"}).ok
    assert ui.act({"action": "press", "key": "Backspace"}).ok
    assert ui.act({"action": "press", "key": "Control+Alt+t"}).code == "DENIED"
    low = seen.size.height - 20
    assert ui.act({"action": "drag", "point": (10, low), "to": {"point": (90, low)}}).ok
    assert [process.stdout.readline().strip() for _ in range(4)] == [
        "name is A",
        "name is Aé",
        "name is A",
        "released at 90",
    ]


def test_each_failure_to_attach_names_its_cause_and_remedy(desktop, cli, monkeypatch):
    def complaint(*arguments, **environment):
        finished = cli("agent", "Save it", "--endpoint", "http://127.0.0.1:1", *arguments, env=environment)
        assert finished.returncode == 1 and len(finished.stderr.splitlines()) == 1, finished.stderr
        return finished.stderr

    desktop.launch(NO_AT_BRIDGE="1")
    assert "has no open window. Start it, or give one of these: orders" in complaint("--app", "gimp")
    assert "There is no display. Set DISPLAY" in complaint("--app", "orders", DISPLAY="")
    assert "--private-display" in complaint("--app", "orders", DISPLAY="", WAYLAND_DISPLAY="wayland-0")
    assert "Cannot start `no-such-editor`" in complaint("--app", "no-such-editor", "--private-display")
    status = "/org/a11y/bus org.freedesktop.DBus.Properties.Set string:org.a11y.Status string:IsEnabled"
    desktop.until("dbus-send", "--print-reply", "--dest=org.a11y.Bus", *status.split(), "variant:boolean:true")
    with pytest.raises(PointwrightError, match=r"tree of orders is empty.*NO_AT_BRIDGE"):
        Desktop.open("orders")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path=no-such-socket")
    with pytest.raises(PointwrightError, match=r"no accessibility bus\. Install at-spi2-core"):
        Desktop.open("orders")


def test_a_harvest_labels_what_the_person_opens_and_presses_nothing(desktop, on, command, tmp_path):
    desktop.launch()
    person = desktop.open()
    on(person, "type", "Password", text="hunter22")
    arguments = [command, "synth", "--app", "orders", "--out", "screens", "--screens", "2"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as harvest:
        assert next(line for line in harvest.stderr if line.startswith("Screen 1"))
        seen = person.observe()
        assert "Ready" in seen.text
        on(person, "click", "Ask")
        assert harvest.wait() == 0
    form, dialog = Dataset(tmp_path / "screens")
    boxes = {target.name: target.box for target in form.targets}
    assert boxes["button Save"] == seen.find(name="Save").box
    assert "textbox Password" not in boxes and "button Far" not in boxes
    assert {target.name for target in dialog.targets if target.box} == {"button Yes", "button No"}


PORTABLE = """
from contextlib import ExitStack
from pointwright.agent.aliases import NO_ALIASES
from pointwright.agent.desktop import Desktop
from pointwright.agent.desktop.portable import PortableApplication

ui = Desktop(PortableApplication("orders", 20, needs_tree=True), ExitStack(), "accessibility", {}, NO_ALIASES, None)
seen = ui.observe()
name, password = seen.find_all(role="textbox")[:2]
assert ui.act({"action": "type", "ref": name.ref, "text": "Ada"}).ok
assert ui.act({"action": "type", "ref": password.ref, "text": "hunter22"}).ok
assert ui.act({"action": "click", "ref": seen.find(name="Save").ref}).ok
seen = ui.observe()
print(seen.text, seen.find_all(role="textbox")[1].value)
"""


def test_the_library_for_macos_and_windows_drives_the_form_here(desktop):
    """In a process of its own, since xa11y keeps its first connection for good."""
    desktop.launch()
    finished = subprocess.run([sys.executable, "-c", PORTABLE], capture_output=True, text=True)
    assert "Saved 1: Ada in Norway, 8" in finished.stdout, finished.stderr
    assert finished.stdout.split()[-1] == "None"
