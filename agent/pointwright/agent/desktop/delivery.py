"""Sends one action if its target is still what it was, waits for the application to settle, and reads a value back."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from PIL.Image import Image

from pointwright import actions
from pointwright.agent.aliases import Aliases
from pointwright.agent.desktop import gestures, physical
from pointwright.agent.desktop.aiming import Pin, check_fit, pin_focus, renewed
from pointwright.agent.desktop.listing import Entry, Listing
from pointwright.agent.desktop.scene import LONGEST_VALUE, Application, Scene, Unresponsive, needs_devices
from pointwright.agent.outcome import Outcome, Refusal, SurfaceLost
from pointwright.agent.secrets import PLACEHOLDER, Secrets
from pointwright.agent.surface import Aim

_SECONDS_OF_QUIET = 0.15
_SECONDS_FOR_A_CHANGE = 0.5  # Qt and GTK 4 show a button going down before they carry the press out.
_SECONDS_TO_SETTLE = 2  # An application says nothing of its work, and one with a clock never rests.
FROZEN = "The application does not answer."


@dataclass
class Courier:
    app: Application
    read: Callable[[], Listing]
    secrets: Secrets
    aliases: Aliases
    is_physical: bool

    def send(self, aim: Aim, pins: list[Pin], observed: Image | None) -> Outcome:
        was_sent = False
        try:
            if isinstance(aim.action, actions.Wait):
                time.sleep(aim.action.seconds * (aim.action.expect is None))
                return Outcome("OK", "delivered", "app")
            now = self.read()
            pins = self._checked(aim.action, pins, now, observed)
            was_sent = True
            wanted = self._perform(aim, pins, now.scene)
        except Refusal as refusal:
            return Outcome.refused(refusal, "resolve")
        except Unresponsive:
            return Outcome("TIMEOUT", "unknown", "deliver", f"{FROZEN} Look before going on.", settled=False)
        except SurfaceLost as error:
            return Outcome("CRASHED", "unknown" if was_sent else "not_delivered", "deliver", str(error), settled=False)
        try:
            scene, settled = self._settle(now.scene)
        except Unresponsive:
            return Outcome(
                "TIMEOUT", "unknown", "deliver", f"It was sent. {FROZEN} Look before going on.", settled=False
            )
        except SurfaceLost as error:
            return Outcome("OK", "delivered", "app", str(error))
        held = _read_back(pins[0].entry if pins else None, scene)
        if wanted is not None and held is not None and not _agree(held, wanted):
            message = f'It holds "{self.secrets.hide(held)[:200]}".'
            return Outcome("VALUE_MISMATCH", "delivered", "app", message, settled=settled)
        unread = isinstance(aim.action, actions.Type) and held is None
        return Outcome("OK", "delivered", "app", "The text was not read back." * unread, settled=settled)

    def _checked(self, action: actions.Action, pins: list[Pin], now: Listing, observed: Image | None) -> list[Pin]:
        is_bare = any(pin.point and not pin.entry for pin in pins)
        pictures = (observed, self.app.photograph(now.scene)) if observed and is_bare else None
        pins = [renewed(pin, now, pictures) for pin in pins]
        if isinstance(action, actions.Type | actions.Press) and not action.is_given and pin_focus(now) != pins[0]:
            raise Refusal("STALE_REF", "The focus has moved. Observe again.")
        if pins and pins[0].entry:
            check_fit(action, pins[0].entry)
        return pins

    def _perform(self, aim: Aim, pins: list[Pin], scene: Scene) -> str | float | None:
        """Returns what the target should hold now, if that is known."""
        action, app, entry = aim.action, self.app, pins[0].entry if pins else None
        text = self.secrets.fill(action.text, aim.origin) if isinstance(action, actions.Type) else ""
        if isinstance(action, actions.Type) and entry:
            return gestures.enter(app, entry.node, text, append=action.append)
        if isinstance(action, actions.Select) and entry:
            return gestures.select(app, entry, action.option, self.aliases)
        if isinstance(action, actions.Select) or (isinstance(action, actions.Type) and PLACEHOLDER.search(action.text)):
            raise Refusal("WRONG_ELEMENT", "The application tells of no field there. Use a listed element.")
        if self.is_physical:
            if isinstance(action, actions.Press) and action.is_given and entry:
                app.do(scene, entry.node, "focus")
                action = action.model_copy(update={"ref": None, "point": None, "element_desc": None})
            physical.perform(app.devices, scene, action, pins, text)
        elif isinstance(action, actions.Scroll):
            gestures.scroll(app, scene, action, pins[0].box_on(scene).center if pins else None)
        elif isinstance(action, actions.Press):
            gestures.press(app, scene, action, entry and entry.node)
        elif isinstance(action, actions.Click) and entry:
            gestures.click(app, scene, action, entry.node)
        else:
            raise needs_devices(f"`{action.action}`" if entry else "No element is there, so it")
        return None

    def _settle(self, start: Scene) -> tuple[Scene, bool]:
        began, before = time.monotonic(), self.app.look()
        while True:
            time.sleep(_SECONDS_OF_QUIET)
            scene, waited = self.app.look(), time.monotonic() - began
            may_be_due = waited < _SECONDS_FOR_A_CHANGE and _content(scene) == _content(start)
            if (scene == before and not may_be_due) or waited > _SECONDS_TO_SETTLE:
                return scene, scene == before
            before = scene


def _content(scene: Scene) -> object:
    """Without states, since a button that is going down changes its own."""
    return scene.panes, [(node.key, node.name, node.value) for node in scene.nodes]


def _read_back(entry: Entry | None, scene: Scene) -> str | None:
    if entry is None or "password" in entry.node.states:
        return None
    return next((node.value for node in scene.nodes if node.key == entry.node.key), None)


def _agree(value: str, wanted: str | float) -> bool:
    if isinstance(wanted, str):
        return value[:LONGEST_VALUE] == wanted[:LONGEST_VALUE]
    try:
        return math.isclose(float(value), wanted, rel_tol=1e-5)
    except ValueError:
        return False
