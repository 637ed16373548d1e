"""Mistakes of the kinds that a model makes. Each can be seen on the next page, and none is for good."""

from random import Random

from pointwright.agent.observation import Observation
from pointwright.data.booking.scripts import Move

_FOR_GOOD = ("Select", "Save", "Save meal", "Save seat", "Create alert", "Yes, cancel", "Pay now")
_ASTRAY, _SHARE_ASTRAY = ("My trips", "Fare trends", "Nonstop only"), 0.2
# On these, a script could not tell a wrong click from the page.
_PAGES_WITHOUT_CLICKS = ("Preferences", "Passenger", "Cancel trip")


def slip(move: Move, seen: Observation, rng: Random) -> Move | None:
    """Another move in this one's place, if there is any."""
    if move.on is None:
        return None
    action = move.action
    astray = [each for each in seen.elements if each.name in _ASTRAY and each.in_view and each != move.on]
    if astray and rng.random() < _SHARE_ASTRAY:
        return move._replace(action={"action": "click"}, on=rng.choice(astray), to=None)
    if "text" in action:
        cut = rng.randrange(len(action["text"]))
        return move._replace(action=action | {"text": action["text"][:cut] + action["text"][cut + 1 :]})
    if "option" in action:
        others = [each for each in move.on.options if each not in (action["option"], move.on.value)]
        return move._replace(action=action | {"option": rng.choice(others)})
    aimed_at = move.to or move.on
    others_like_it = [
        each
        for each in seen.elements
        if each != aimed_at
        and each.role == aimed_at.role
        and each.name not in (*_FOR_GOOD, "Account", "Larkwing")
        and each.in_view
        and not {"disabled", "covered", "selected"} & set(each.states)
    ]
    if aimed_at.name == "I accept the fare rules":
        return move._replace(on=seen.find(name="Pay now"))  # The site refuses it.
    if not others_like_it or seen.title in _PAGES_WITHOUT_CLICKS or aimed_at.name == "Select":
        return None
    other = rng.choice(others_like_it)
    return move._replace(to=other) if move.to else move._replace(on=other, action={"action": "click"})
