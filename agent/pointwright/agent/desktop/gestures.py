"""How each action reaches the application through accessibility. The pointer stays where it is."""

from pointwright import actions
from pointwright.agent.aliases import Aliases
from pointwright.agent.desktop.listing import Entry
from pointwright.agent.desktop.scene import CHOSEN, Application, Node, Scene, Verb, needs_devices
from pointwright.agent.keys import keys_of
from pointwright.agent.outcome import Refusal
from pointwright.geometry import Point


def click(app: Application, scene: Scene, action: actions.Click, node: Node) -> None:
    verb: Verb = "choose" if node.role in CHOSEN else "focus" if node.role in ("textbox", "spinbutton") else "press"
    if action.button == "middle" or (action.count == 2 and verb != "choose"):
        raise needs_devices("That kind of click")
    app.do(scene, node, "context menu" if action.button == "right" else "open" if action.count == 2 else verb)


def press(app: Application, scene: Scene, action: actions.Press, node: Node | None) -> None:
    keys = keys_of(action.key)
    popups = [each for each in scene.nodes if each.role in ("menuitem", "combobox") and "expanded" in each.states]
    if keys == ["Escape"] and popups:
        app.do(scene, popups[0], "dismiss")
    elif node and keys == ["Enter"] and node.role in (*CHOSEN, "textbox") and "multiline" not in node.states:
        app.do(scene, node, "open")
    elif node and keys in (["Enter"], ["Space"]) and node.role in ("button", "link", "menuitem"):
        app.do(scene, node, "press")
    else:
        raise needs_devices(f"Use a menu or a button instead. Pressing {action.key} there")


def enter(app: Application, node: Node, text: str, *, append: bool) -> str | float:
    """Returns what the element should hold now."""
    if node.role in ("slider", "spinbutton"):
        try:
            number = float(text)
        except ValueError:
            raise Refusal("BAD_ACTION", f"A {node.role} takes a number, such as 12.5.") from None
        app.set_number(node, number)
        return number
    text = text.replace("\r\n", "\n").replace("\0", "").encode(errors="replace").decode()
    text = text if "multiline" in node.states else text.strip("\n").replace("\n", " ")
    app.set_text(node, text, append=append)
    return (node.value or "") * append + text


def select(app: Application, entry: Entry, option: str, aliases: Aliases) -> str:
    options = entry.node.options
    fitting = [index for index, each in enumerate(options) if aliases.same(option, each)]
    if not fitting:
        listing = ", ".join(f'"{each}"' for each in entry.control.options[:40])
        raise Refusal("NOT_FOUND", f'It has no option "{option}". It has {listing}.')
    if len(fitting) > 1:
        raise Refusal("AMBIGUOUS_TARGET", f'Several options read "{option}". Click the list, then the option.')
    app.select(entry.node, fitting[0])
    return options[fitting[0]]


def scroll(app: Application, scene: Scene, action: actions.Scroll, around: Point | None) -> None:
    """The smallest pane that holds `around` or, without that, the largest of the window in front."""
    is_vertical = action.direction in ("up", "down")
    panes = [
        (pane, bar)
        for bar in scene.nodes
        if bar.role == "scrollbar" and ("vertical" in bar.states) == is_vertical
        for pane in [each for each in scene.ancestors(bar) if each.role == "scroller"][:1]
        if around is None or pane.box.contains(around)
    ]
    if not panes:
        raise Refusal("NOT_FOUND", f"Nothing there scrolls {action.direction}.")
    sign = -1 if around else 1
    _, bar = max(panes, key=lambda pair: (pair[0].pane, sign * pair[0].box.width * pair[0].box.height))
    app.scroll(bar, action.screens * sum(action.signs))
