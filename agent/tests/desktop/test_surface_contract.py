"""What the loop and programs rely on, whichever surface they have. The planner is a script, and checks the harness."""

import re
import time
from pathlib import Path

import pytest

from pointwright.agent import Refusal
from pointwright.agent.traces.replaying import replay
from pointwright.agent.traces.store import Traces


@pytest.fixture(params=["browser", "desktop"])
def open_form(request, browse, start):
    page = Path(__file__).with_name("order_form.html").read_text()
    return start if request.param == "desktop" else lambda **options: browse(page, **options)


def refused(outcome):
    assert (outcome.delivery, outcome.retry) == ("not_delivered", "safe"), outcome
    return outcome.code


def test_actions_land_and_values_are_read_back(open_form, on):
    ui = open_form()
    assert on(ui, "type", "Name", text="Åsa\n東京").ok
    assert on(ui, "type", "Name", text=" & co", append=True, expect={"value": "Åsa 東京 & co"}).expected
    assert ui.observe().find(name="Country").options == ["Norway", "Japan"]
    assert on(ui, "select", "Country", option="japan").ok
    assert on(ui, "click", "Express").ok
    assert "checked" in ui.observe().find(name="Express", role="checkbox").states
    saved = on(ui, "click", "Save", expect={"text": "Saved 1: Åsa 東京 & co in Japan"})
    assert (saved.code, saved.delivery, saved.retry, saved.expected) == ("OK", "delivered", "unsafe", True)
    assert on(ui, "press", "Name", key="Enter", expect={"text": "Saved 2"}).expected

    mismatch = on(ui, "type", "Digits", text="twelve")
    assert (mismatch.code, mismatch.delivery) == ("VALUE_MISMATCH", "delivered")
    point = ui.observe().find(name="Open", context="Ben").box.center
    assert ui.act({"action": "click", "point": point, "expect": {"text": "Opened Ben"}}).expected

    assert not ui.observe().find(name="Far").in_view
    assert on(ui, "click", "Far", expect={"text": "Reached"}).expected


def test_what_cannot_be_done_is_refused_and_nothing_happens(open_form, on):
    ui = open_form()
    seen = ui.observe()
    with pytest.raises(Refusal, match=r'AMBIGUOUS_TARGET.*"Anna".*"Ben"'):
        seen.find(name="Open")
    assert refused(on(ui, "click", "Locked")) == "DISABLED"
    assert refused(on(ui, "type", "Save", text="x")) == "WRONG_ELEMENT"
    assert refused(on(ui, "select", "Country", option="Peru")) == "NOT_FOUND"
    assert refused(on(ui, "press", "Name", key="Entre")) == "BAD_ACTION"
    assert refused(ui.act({"action": "click", "ref": "e1"})) == "BAD_REF"
    assert refused(ui.act({"action": "click", "ref": "@szzzz:e1"})) == "STALE_REF"

    annas = ui.observe().find(name="Open", context="Anna")
    assert on(ui, "click", "Rotate").ok
    assert refused(ui.act({"action": "click", "ref": annas.ref})) == "STALE_REF"
    assert "Ready" in ui.observe().text

    save = ui.observe().find(name="Save")
    assert on(ui, "click", "Ask", expect={"dialog": "Are you sure?"}).expected
    assert refused(ui.act({"action": "click", "ref": save.ref})) == "COVERED"
    assert on(ui, "click", "No", expect={"text": "Not sure"}).expected


def test_an_application_that_hangs_is_unsafe_to_retry_and_comes_back(open_form, on):
    ui = open_form(timeout=0.6)
    outcome = on(ui, "click", "Hang")
    assert (outcome.retry, outcome.settled) == ("unsafe", False)
    time.sleep(2)
    assert on(ui, "click", "Save", expect={"text": "Saved 1"}).expected


def test_a_run_keeps_its_rules_and_secrets_and_is_replayed(open_form, play):
    options = {"secrets": {"PIN": "hunter22"}}
    ui = open_form(**options)
    rules = {"allow": [{"element": "Save"}], "deny": [{"element": "Rotate"}]}
    result, steps, script = play(
        ui,
        {"action": "type", "on": "Password", "text": "{{secret:PIN}}"},
        {"action": "type", "on": "Name", "text": "{{secret:PIN}}"},
        {"action": "click", "on": "Rotate"},
        {"action": "click", "on": "Save"},
        permissions=rules,
    )
    assert result.ok
    assert [step.outcome.code for step in steps[:4]] == ["OK", "OK", "DENIED", "OK"]
    seen = ui.observe()
    assert re.search(r"Saved 1: (\{\{secret:PIN}}|•+) in Norway, 8", seen.text)
    assert seen.screenshot.convert("RGB").crop(seen.find(name="Name").box).getpixel((20, 10)) == (128, 128, 128)
    assert "hunter22" not in "".join(script.prompts)
    assert all(b"hunter22" not in file.read_bytes() for file in Path("runs").glob("traces*"))

    again = open_form(**options)
    assert replay(result.run, surface=again).ok
    assert re.search(r"Saved 1: (\{\{secret:PIN}}|•+) in Norway, 8", again.observe().text)
    with Traces(None) as traces:
        assert len(traces.runs()) == 2
