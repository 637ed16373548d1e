"""From a ref, a point or the focus to one element, and whether it is still the same when its action is due."""

from typing import NamedTuple

from PIL.Image import Image

from pointwright import actions
from pointwright.agent.desktop.listing import Entry, Listing
from pointwright.agent.desktop.scene import CHOSEN, TAKES_TEXT, Scene
from pointwright.agent.keys import keys_of
from pointwright.agent.outcome import Refusal
from pointwright.agent.pictures import look_alike
from pointwright.geometry import Box, Point

_PASSING_STATES = ("focused", "covered")
_ONLY_MOVE = ("Tab", "Escape", "Home", "End", "PageUp", "PageDown", "Shift")


class Pin(NamedTuple):
    entry: Entry | None  # None where the tree has nothing.
    point: Point | None = None  # In the screenshot, if the target was one.

    def box_on(self, scene: Scene) -> Box:
        """Where it is in view, on the display."""
        box = Box(*self.point, *self.point) if self.point else self.entry and self.entry.control.box
        assert box
        return Box.from_xywh(box.x0 + scene.bounds.x0, box.y0 + scene.bounds.y0, box.width, box.height)


def pin_point(listing: Listing, point: Point) -> Pin:
    bounds = listing.scene.bounds
    if not Box(0, 0, bounds.width, bounds.height).contains(point):
        raise Refusal("BAD_ACTION", f"The point is outside the {bounds.width:.0f}x{bounds.height:.0f} screenshot.")
    on_display = Point(point.x + bounds.x0, point.y + bounds.y0)
    panes = listing.scene.panes
    front = max((place for place, pane in enumerate(panes) if pane.box.contains(on_display)), default=-1)
    under = [each for each in listing.entries if each.control.in_view and each.control.box.contains(point)]
    under = [each for each in under if each.node.pane == front or each.floats]

    def depth(entry: Entry) -> tuple[bool, float]:
        return entry.node.role != "menuitem", entry.control.box.width * entry.control.box.height

    return Pin(min(under, key=depth, default=None), point)


def pin_focus(listing: Listing) -> Pin:
    focused = [each for each in listing.entries if "focused" in each.node.states and not each.cover]
    return Pin(focused[-1] if focused else None)


def also_pressed(action: actions.Action, entry: Entry, listing: Listing, *, is_physical: bool) -> Entry | None:
    """The default button for Enter, or what a real click in the middle of a row lands on."""
    found = None
    if isinstance(action, actions.Press) and keys_of(action.key)[-1] == "Enter" and entry.node.role != "button":
        defaults = (each for each in listing.entries if "default" in each.node.states)
        found = next((each for each in defaults if each.node.pane == entry.node.pane), None)
    elif isinstance(action, actions.Click) and is_physical and action.ref and entry.control.in_view:
        found = pin_point(listing, entry.control.box.center).entry
    return None if found is entry else found


def renewed(pin: Pin, now: Listing, pictures: tuple[Image, Image] | None) -> Pin:
    """`pictures` are the observed one and the present one, for a point on nothing."""
    if pin.point:
        under = pin_point(now, pin.point)
        if _identity(under.entry) != _identity(pin.entry) or (
            pictures and not pin.entry and not look_alike(*pictures, pin.point, now.scene.scale)
        ):
            raise Refusal("SCREEN_MOVED", "The screen has changed at that point since it was observed.")
        return under
    entry = pin.entry and now.entry_of(pin.entry.node)
    if pin.entry and _identity(entry) != _identity(pin.entry):
        change = f"is now the {entry.control}, or in another state" if entry else "is gone"
        raise Refusal("STALE_REF", f"The {pin.entry.control} {change}. Observe again.")
    return Pin(entry)


def check_fit(action: actions.Action, entry: Entry) -> None:
    control, node = entry.control, entry.node
    if entry.cover:
        raise Refusal("COVERED", f"The {control} is behind {entry.cover}.")
    if "disabled" in node.states and not isinstance(action, actions.Hover | actions.Scroll):
        raise Refusal("DISABLED", f"The {control} is disabled.")
    if isinstance(action, actions.Type) and "editable" not in node.states and node.role != "slider":
        raise Refusal("WRONG_ELEMENT", f"The {control} takes no text.")
    if isinstance(action, actions.Select) and not node.options:
        raise Refusal("WRONG_ELEMENT", f"The {control} is no drop-down list. Click it, then click the option.")


def may_write(action: actions.Action, entry: Entry | None) -> bool:
    """No request shows what a press does here, so only what is known to be harmless goes unasked."""
    node = entry and entry.node
    match action:
        case actions.Click(button="left", count=1) if node:
            return node.role not in (*TAKES_TEXT, *CHOSEN) and not (
                node.role == "menuitem" and "haspopup" in node.states
            )
        case actions.Click():
            return action.button != "right"
        case actions.Press():
            return not all(key in _ONLY_MOVE or key.startswith("Arrow") for key in keys_of(action.key))
        case actions.Type():  # Bare keys can be commands, and a document may save itself once it is replaced.
            return not node or bool("multiline" in node.states and node.value and not action.append)
    return isinstance(action, actions.Drag)


def _identity(entry: Entry | None) -> object:
    if entry is None:
        return None
    control = entry.control
    states = [state for state in control.states if state not in _PASSING_STATES]
    return entry.node.key, control.role, control.name, control.context, states, entry.record
