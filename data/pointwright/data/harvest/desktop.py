"""Harvests each new state of a native application while a person clicks through it. Nothing is pressed from here."""

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path
from random import Random

from pointwright.agent import Desktop
from pointwright.agent.elements import Element, Problem, Survey
from pointwright.agent.observation import Control, Observation
from pointwright.agent.outcome import SurfaceLost
from pointwright.data.capture import develop
from pointwright.data.harvest.journal import Visit
from pointwright.data.harvest.recording import Recording, State, recording_in, state_of
from pointwright.data.instructions.choice import all_targets
from pointwright.data.instructions.scene import Scene
from pointwright.dataset import Dataset
from pointwright.examples import Form, Screen
from pointwright.progress import say

_SECONDS_BETWEEN_LOOKS = 0.25
_FIELDS = ("textbox", "spinbutton", "combobox", "slider")
_SMALLEST_SIDE = 6
_AFTER_A_NAME = re.compile(r":$| \((F\d+|\w+(\+\w+)+)\)$")  # A label's colon, or a tooltip's shortcut.


def record_desktop(folder: Path, name: str, seed: int = 0, screens: int | None = None) -> Dataset:
    with Desktop.open(name) as app, recording_in(folder, {"recorded": app.start_url}, screens) as recording:
        say("Click through the application. To end, press Ctrl-C here or close its window.")
        last, known = None, set[State]()
        with suppress(KeyboardInterrupt, SurfaceLost):
            while not recording.is_full:
                seen = app.observe()
                survey = _survey(seen)
                if last and state_of(last) == (state := state_of(survey)) and state not in known:
                    known.add(state)
                    _label(seen, last, survey, seed, recording)
                last = survey
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        return recording.finish()


def _label(seen: Observation, before: Survey, survey: Survey, seed: int, recording: Recording) -> None:
    capture, visit = develop(seen.png, before, survey), Visit()
    rng = Random(f"{seed}/{capture.fingerprint}")
    scene = Scene(capture.survey, None, rng, known_icons=False)
    targets = all_targets(capture, scene, rng, visit.tally.dropped_targets)
    # Titles name documents, so screens are grouped by the controls that they have.
    buttons = sorted({each.name for each in survey.elements if each.role in ("button", "tab") and not each.problem})
    group = f"{seen.url}/{hashlib.sha256(ascii(buttons).encode()).hexdigest()[:6]}"
    screen = Screen(
        f"app-{capture.fingerprint[:16]}", capture.png, capture.size, seen.url, group, targets, capture.fingerprint
    )
    recording.add(screen, visit)


def _survey(seen: Observation) -> Survey:
    elements = [_element(each) for each in seen.elements]
    passwords = [each.box for each in seen.elements if "password" in each.states and each.in_view]
    words = [each.text for each in elements if each.text and each.role not in ("cell", "option", "treeitem")]
    return Survey(elements, "\n".join([seen.text, *words]), (), passwords, bool(passwords), seen.size.width)


def _element(control: Control) -> Element:
    box, name = control.box, _AFTER_A_NAME.sub("", control.name)
    # A tree does not say whether a name is drawn. A button too narrow for its name shows a picture.
    is_icon = control.role in ("button", "checkbox") and box.width < min(1.6, 0.3 * len(name) + 0.5) * box.height
    form: Form = "field" if control.role in _FIELDS else "icon" if is_icon else "label"
    problem: Problem | None = None
    if not control.in_view:
        problem = "offscreen"
    elif "covered" in control.states:
        problem = "behind a dialog"
    elif min(box.width, box.height) < _SMALLEST_SIDE:
        problem = "tiny"
    title = control.context if control.in_record else None
    text = name * (form != "icon")
    return Element(
        control.role, name, text, form, control.states, box, box, problem, None, title, title or "", bool(title)
    )
