"""The names of keys, as models and people write them."""

import re

from pointwright.agent.outcome import Refusal

_SIDES = ("Up", "Down", "Left", "Right")
_NAMES = (
    "Enter", "Escape", "Tab", "Backspace", "Delete", "Insert", "Home", "End", "PageUp", "PageDown", "Space",
    "Control", "Shift", "Alt", "Meta", *(f"Arrow{side}" for side in _SIDES), *(f"F{number}" for number in range(1, 13)),
)  # fmt: skip
_KEY_NAMES = (
    {name.lower(): name for name in _NAMES}
    | {side.lower(): f"Arrow{side}" for side in _SIDES}
    | {"ctrl": "Control", "cmd": "Meta", "esc": "Escape", "return": "Enter", "del": "Delete"}
)


def keys_of(text: str) -> list[str]:
    """In Playwright's spelling. It is checked here, since Playwright would press Control before refusing the rest."""
    parts = [part.strip() or part for part in re.split(r"\+(?=.)", text, flags=re.DOTALL)]
    keys = [
        part if len(part) == 1 and part.isascii() and part.isprintable() else _KEY_NAMES.get(part.lower())
        for part in parts
    ]
    if not all(keys):
        raise Refusal(
            "BAD_ACTION", f"{text!r} is no key. Use a name such as Enter, ArrowDown or Control+a; for text use `type`."
        )
    return list(filter(None, keys))
