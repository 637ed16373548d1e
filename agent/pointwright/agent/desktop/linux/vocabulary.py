"""AT-SPI's numbers for roles and states, in our words."""

from functools import cache

_NUMBERS_OF_ROLE = {
    "button": (43, 62, 129), "checkbox": (7,), "radio": (44,), "switch": (130,), "link": (88,), "slider": (51,),
    "spinbutton": (52,), "combobox": (11,), "textbox": (40, 61, 79), "menuitem": (8, 35, 45), "tab": (37,),
    "option": (32,), "cell": (56,), "treeitem": (91,), "columnheader": (10, 57), "row": (90,), "menu": (33, 41),
    "text": (29, 54, 60, 73, 81, 83, 116), "dialog": (2, 9, 16, 19, 22), "scroller": (49,), "scrollbar": (48,),
}  # fmt: skip
ROLES = {number: role for role, numbers in _NUMBERS_OF_ROLE.items() for number in numbers}
MENU, MENU_BAR, PASSWORD = 33, 34, 40
COLLECTIONS = (31, 55, 65, 66)  # Lists, tables and trees.
SHOWING, VISIBLE = 1 << 25, 1 << 30
_USABLE, _READ_ONLY = 1 << 8 | 1 << 24, 1 << 43
_BITS_OF_STATE = {
    "checked": 1 << 4 | 1 << 20, "expanded": 1 << 10, "selected": 1 << 23, "focused": 1 << 12,
    "multiline": 1 << 17, "editable": 1 << 7, "vertical": 1 << 29, "default": 1 << 39,
}  # fmt: skip


@cache
def states_of(role: int, bits: int) -> tuple[str, ...]:
    states = [state for state, mask in _BITS_OF_STATE.items() if bits & mask]
    if bits & _READ_ONLY and "editable" in states:
        states.remove("editable")
    return (*["disabled"] * (not bits & _USABLE), *states, *["password"] * (role == PASSWORD))
