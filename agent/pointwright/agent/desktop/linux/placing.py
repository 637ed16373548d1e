"""Puts an application's tree on its windows. Toolkits measure in units of their own, and GTK 4 from the window."""

from collections.abc import Sequence

from pointwright.agent.desktop.linux import vocabulary
from pointwright.agent.desktop.linux.tree import FAR, Item, Reader
from pointwright.agent.desktop.linux.x11 import Window
from pointwright.agent.desktop.scene import Node, Pane, Scene
from pointwright.geometry import Box, Frame, Size

_SCALE_STEP = 0.25


def read_scene(reader: Reader | None, windows: Sequence[Window], *, is_gtk_4: bool) -> Scene:
    scene = Scene([Pane(each.id, each.title, each.body, each.is_modal) for each in windows])
    if reader is None:
        return scene
    tops, pairs = reader.windows(), list[tuple[int, Item]]()
    for place, window in enumerate(windows):
        if found := _top_of(window, tops, scene, is_gtk_4=is_gtk_4):
            tops = [each for each in tops if each is not found]
            pairs.append((place, found))
    reader.fill([top for _, top in pairs])
    scene.partial = reader.partial
    for place, top in pairs:
        body = windows[place].body
        border = max(0, body.width - top.box.width * scene.scale) / 2
        x, y = (body.x0 + border, body.y0 + border) if is_gtk_4 else (0, 0)
        _flatten(top, None, place, Frame(Box.from_xywh(x, y, scene.scale, scene.scale), Size(1, 1)), scene)
    return scene


def _top_of(window: Window, tops: Sequence[Item], scene: Scene, *, is_gtk_4: bool) -> Item | None:
    """The chosen window also tells the scale."""
    box = window.body if is_gtk_4 else window.whole

    def scale_of(top: Item) -> float:
        return max(1, round(box.width / top.box.width / _SCALE_STEP) * _SCALE_STEP)

    def distance(top: Item) -> float:
        scale = scale_of(top)
        corner = 0 if is_gtk_4 else abs(top.box.x0 * scale - box.x0) + abs(top.box.y1 * scale - box.y1)
        return corner + abs(top.box.width * scale - box.width)

    # Namesakes may be windows that were not chosen, so the place decides among them.
    sized = [each for each in tops if each.box.width > 0]
    fitting = [each for each in sized if each.name == window.title]
    fitting = sorted(fitting or (each for each in sized if distance(each) < 64 * scale_of(each)), key=distance)
    if not fitting or (window.is_main and len(fitting) > 1 and distance(fitting[0]) == distance(fitting[1])):
        return None
    if window.is_chosen:
        scene.scale = scale_of(fitting[0])
    return fitting[0]


def _flatten(item: Item, parent: int | None, pane: int, frame: Frame, scene: Scene) -> None:
    role, states, children = item.role, vocabulary.states_of(item.number, item.bits), item.children
    box, showing = frame.box_to_screen(item.box), bool(item.bits & vocabulary.SHOWING)
    if role in ("menuitem", "combobox"):
        if all(each.title for each in scene.panes[pane + 1 :]):  # Qt says that a closed list shows.
            children = [each for each in children if each.role == "textbox"]
        is_open = any(each.role != "textbox" for each in children)
        states = (*(each for each in states if each not in ("selected", "expanded")), *["expanded"] * is_open)
        states += ("haspopup",) * (role == "menuitem" and bool(item.count or item.number == vocabulary.MENU))
    if abs(item.box.x0) > FAR or box.width <= 0:
        role, box = "group" if showing else role, Box(*scene.panes[pane].box[:2] * 2)
    place = len(scene.nodes)
    scene.nodes.append(Node(item.remote, parent, pane, role, item.name, box, showing, states, item.value, item.options))
    for child in children:
        _flatten(child, place, pane, frame, scene)
