"""The sentence frames of instructions. A page's own words go in as values, never as frames."""

from pointwright.agent.elements import Element

NOUNS = {
    "button": "button",
    "cell": "cell",
    "checkbox": "checkbox",
    "columnheader": "column header",
    "combobox": "dropdown",
    "link": "link",
    "menuitem": "menu item",
    "menuitemcheckbox": "menu item",
    "menuitemradio": "menu item",
    "option": "option",
    "radio": "option",
    "searchbox": "field",
    "slider": "slider",
    "spinbutton": "field",
    "switch": "switch",
    "tab": "tab",
    "textbox": "field",
    "treeitem": "item",
}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")

BY_TEXT = ("{name}", "click {name}", "the {name} {noun}", "press {name}")
FOR_A_FIELD = ("the {name} {noun}", 'click the "{name}" {noun}', "{name} {noun}")
BY_NAME_OF_ICON = ("{name}", "the {name} icon", "click the {name} button")
BY_LOOK = ("the {look} icon", "click the {look} icon", "the button with the {look} icon")
IN_A_ROW = ("{what}, in the row of {title}", "{what} for {title}", "in the {title} row, click {what}")
IN_AN_ITEM = ("{what} for {title}", '{what}, in "{title}"', "click {what} for {title}")
BESIDE = ("the icon just {side} of {other}", "the icon immediately to the {side} of {other}")
BY_ORDER = ("the {ordinal} {what} from the {edge}", "counting from the {edge}, the {ordinal} {what}")

# People also ask in the language of the page.
NATIVE_BY_TEXT: dict[str, tuple[str, ...]] = {
    "de": ("Klicke auf „{name}“", "„{name}“ auswählen"),
    "fr": ("Clique sur « {name} »", "Choisir « {name} »"),
    "ru": ("Нажми «{name}»", "Выбери «{name}»"),
    "fa": ("روی «{name}» کلیک کن", "«{name}» را انتخاب کن"),
    "ar": ("انقر على «{name}»", "اختر «{name}»"),
}
NATIVE_IN_A_RECORD: dict[str, tuple[str, ...]] = {
    "de": ("„{name}“ bei „{title}“",),
    "fr": ("« {name} » pour « {title} »",),
    "ru": ("«{name}» для «{title}»",),
    "fa": ("«{name}» برای «{title}»",),
    "ar": ("«{name}» الخاص بـ«{title}»",),
}


def noun_for(element: Element) -> str:
    return "icon" if element.form == "icon" else NOUNS[element.role]
