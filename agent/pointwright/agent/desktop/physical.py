"""How each action reaches the application through the real pointer and keyboard."""

import re
import sys
import time

from pointwright import actions
from pointwright.agent.desktop.aiming import Pin
from pointwright.agent.desktop.scene import Devices, Scene
from pointwright.agent.keys import keys_of
from pointwright.agent.outcome import Refusal
from pointwright.geometry import Point

_NOTCHES_A_SCREEN = 8
_DRAG_STEPS, _SECONDS_A_DRAG_STEP = 8, 0.02


def perform(devices: Devices, scene: Scene, action: actions.Action, pins: list[Pin], text: str) -> None:
    """`text` is what to type, with its secrets filled in."""
    is_aimed = isinstance(action, actions.Target) and action.is_given
    spots = [_spot(pin, scene) for pin in pins] if is_aimed else []
    if isinstance(action, actions.Scroll):
        spots = spots or [scene.panes[-1].box.center]
    if isinstance(action, actions.Press) and spots:
        raise Refusal("WRONG_ELEMENT", "No element is there to focus. Click it, then press the key with no target.")
    if isinstance(action, actions.Press) and _leaves_the_application(keys_of(action.key)):
        raise Refusal("DENIED", f"{action.key} goes to the desktop, and not to the application.")
    devices.claim(scene, spots)
    if spots:
        devices.move(spots[0])
    match action:
        case actions.Click():
            for down in (True, False) * action.count:
                devices.hold(action.button, down=down)
        case actions.Drag():
            _drag(devices, *spots)
        case actions.Scroll():
            across, along = (sign * max(1, round(action.screens * _NOTCHES_A_SCREEN)) for sign in action.signs)
            devices.turn_wheel(spots[0], across, along)
        case actions.Press():
            devices.press(keys_of(action.key))
        case actions.Type():
            for down in (True, False) * bool(spots):
                devices.hold("left", down=down)
            devices.write(re.sub(r"[\0-\x1f\x7f]", " ", text))


def _leaves_the_application(keys: list[str]) -> bool:
    """Launchers, window switchers and the like. On a Mac, Meta is the key of an application's own shortcuts."""
    system_key = "Meta" if sys.platform == "darwin" else "Alt"
    if system_key in keys and ("Control" in keys or keys[-1] in ("Tab", "Escape", "Space", "F1", "F2")):
        return True
    return ("Meta" in keys and sys.platform != "darwin") or ("Control" in keys and "Escape" in keys)


def _spot(pin: Pin, scene: Scene) -> Point:
    if pin.entry and not pin.entry.control.in_view:
        raise Refusal("COVERED", f"The {pin.entry.control} is out of view. Scroll to it.")
    return pin.box_on(scene).center


def _drag(devices: Devices, start: Point, end: Point) -> None:
    devices.hold("left", down=True)
    try:
        for step in range(1, _DRAG_STEPS + 1):
            devices.move(Point(*(a + (b - a) * step / _DRAG_STEPS for a, b in zip(start, end, strict=True))))
            time.sleep(_SECONDS_A_DRAG_STEP)
    finally:
        devices.hold("left", down=False)
