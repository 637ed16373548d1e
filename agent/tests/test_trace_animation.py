import json
import random

import pytest
from PIL import Image, ImageSequence

from pointwright.actions import ACTIONS
from pointwright.agent.steps import Locator, Result, Step
from pointwright.agent.traces.animation import MAX_STEPS, write_animation
from pointwright.agent.traces.store import Header, Traces
from pointwright.agent.traces.wording import in_words
from pointwright.errors import PointwrightError
from pointwright.geometry import Box
from pointwright.images import to_png

WORDS = [
    ({"action": "click"}, "Click “Save”"),
    ({"action": "type", "text": "Tokyo"}, "Type “Tokyo” in “Save”"),
    ({"action": "press", "key": "Enter"}, "Press Enter in “Save”"),
    ({"action": "scroll", "direction": "down"}, "Scroll down in “Save”"),
    ({"action": "drag", "to": {"element_desc": "the bin"}}, "Drag “Save” to the bin"),
    ({"action": "select", "option": "M"}, "Select “M” in “Save”"),
    ({"action": "hover"}, "Hover “Save”"),
    ({"action": "upload", "file": "a.txt"}, "Upload “Save”"),
    ({"action": "download"}, "Download “Save”"),
    ({"action": "navigate", "url": "back"}, "Go back"),
    ({"action": "tab", "do": "close", "number": 2}, "Close tab 2"),
    ({"action": "dialog", "accept": False}, "Dismiss the dialog"),
    ({"action": "wait"}, "Wait"),
    ({"action": "screenshot_region", "box": [90, 60, -5, 5]}, "Look closer"),
    ({"action": "note", "text": "$640"}, "Note “$640”"),
    ({"action": "tool", "name": "notes.add"}, "Call notes.add"),
    ({"action": "skill", "name": "refunds"}, "Read the skill “refunds”"),
    ({"action": "done", "success": True}, "Done"),
]
SAVE = Locator(role="button", name="Save", box=Box(200, 100, 400, 200))
STEPS = [Step(number=n, action=action, targets=[SAVE] * (n < 10)) for n, (action, _) in enumerate(WORDS, 1)]


def store(traces, steps, screens, goal="Save", scale=1):
    header = Header(goal=goal, url="http://localhost/", scale=scale, viewport=screens[0].size)
    run = traces.begin(header)
    for step, screen in zip(steps, screens, strict=False):
        traces.save(run, step, to_png(screen))
    traces.end(header, Result(run=run, status="done"), to_png(screens[-1]))
    return traces.find(run)


def test_every_action_has_words():
    assert {action["action"] for action, _ in WORDS} == set(ACTIONS)
    assert list(map(in_words, STEPS)) == [words for _, words in WORDS]


def test_an_animation_marks_the_target_and_ends_on_the_last_screen(cli, tmp_path):
    screens = [Image.new("RGB", (1280, 720), colour) for colour in ("white", "white", "white", "blue")]
    with Traces(tmp_path / "runs/traces.sqlite") as traces:
        store(traces, [STEPS[0], *STEPS[-3::2]], screens, goal="nul \0 half \ud83d " + "x" * 20_000, scale=2)
    told = json.loads(cli("trace", "animate", "last", "--json").stdout)
    assert (tmp_path / told["animation"]).stat().st_mode & 0o777 == 0o600
    with Image.open(tmp_path / told["animation"]) as gif:
        first, *_, last = (frame.convert("RGB") for frame in ImageSequence.Iterator(gif))
    top = next(y for y in range(last.height) if last.getpixel((0, y))[2] > 200)
    assert (last.width, last.getpixel((150, top + 47))) == (640, (0, 0, 255))
    assert (first.getpixel((150, top + 47)), first.getpixel((150, top + 60))) == ((255, 45, 111), (255, 255, 255))
    assert "ends in .gif" in cli("trace", "animate", "last", "--out", "runs/traces.sqlite").stderr


def test_a_busy_run_is_drawn_smaller_and_a_long_one_is_refused(tmp_path):
    noise = [Image.frombytes("RGB", (480, 270), random.Random(n).randbytes(480 * 270 * 3)) for n in range(2)]
    with Traces(tmp_path / "traces.sqlite") as traces:
        screens = [each.resize((960, 540)) for each in noise]
        write_animation(
            traces, store(traces, [STEPS[12], STEPS[13], STEPS[15]], [*screens, *screens]), tmp_path / "a.gif"
        )
        assert (tmp_path / "a.gif").stat().st_size < 700_000
        steps = [Step(number=n) for n in range(MAX_STEPS + 1)]
        with pytest.raises(PointwrightError, match="as a page"):
            write_animation(traces, store(traces, steps, [Image.new("RGB", (9, 9))] * len(steps)), tmp_path / "b.gif")
