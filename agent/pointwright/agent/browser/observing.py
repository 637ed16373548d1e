"""One observation of a tab: its screenshot, and the controls and text of all its frames, with secrets taken out."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from playwright.async_api import Error
from playwright.async_api import Frame as PageFrame

from pointwright.agent.browser.script import call, owner_of
from pointwright.agent.chromium import Camera
from pointwright.agent.observation import Control
from pointwright.agent.pictures import paint_over
from pointwright.agent.refs import ref_of
from pointwright.agent.secrets import Secrets
from pointwright.geometry import Box, Frame, Size
from pointwright.images import load_image, to_png

LIMITS = {"elements": 600, "characters": 12_000}  # Reached by what is out of view. What is in view is listed first.
_MOST = {name: 5 * limit for name, limit in LIMITS.items()}  # Even of what is in view.
_TEXT_ALONE = {"elements": 0, "characters": _MOST["characters"]}
_SECONDS_FOR_A_FRAME = 3


class Place(NamedTuple):
    frame: PageFrame
    number: int  # In that frame's own list.


@dataclass
class Reading:
    title: str = ""
    controls: list[Control] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    dialogs: list[str] = field(default_factory=list)  # The text of those that are part of the page.
    masks: list[Box] = field(default_factory=list)
    first_line_in_view: int = 0
    partial: bool = False
    holds_secret: bool = False


class _Found(NamedTuple):
    frame: PageFrame
    looked: dict[str, Any] | None  # None for a frame that did not answer.
    view: dict[str, Any] | None
    children: list["_Found"]


async def photograph(tab: Camera, snapshot: str, scale: float, secrets: Secrets) -> tuple[bytes, Reading]:
    png, reading = await asyncio.gather(tab.png(), read_page(tab.page.main_frame, snapshot, scale, secrets))
    if not reading.holds_secret:
        return png, reading
    # A secret may have moved or been revealed meanwhile, so the page is read on both sides of the picture.
    png, later = await tab.png(), await read_page(tab.page.main_frame, snapshot, scale, secrets)
    if masks := reading.masks + later.masks:
        png = to_png(paint_over(load_image(png), masks))
    return png, later


async def read_page(main: PageFrame, snapshot: str | None, scale: float, secrets: Secrets) -> Reading:
    """Without a snapshot's id it lists no controls, and reads further."""
    found, reading = await _read_frame(main, snapshot, secrets), Reading()
    assert found.looked
    size = Size(*found.looked["size"])
    reading.title, reading.first_line_in_view = found.looked["title"], found.looked["firstInView"]
    whole = Box(0, 0, size.width * scale, size.height * scale)
    _gather(found, whole, whole, snapshot, reading)
    return reading


def control_from(row: list[Any], ref: str = "", box: Box | None = None, *, in_view: bool = True) -> Control:
    return Control(ref, row[0], row[1], box or Box(*row[2]), in_view, *row[4:])


async def _read_frame(frame: PageFrame, snapshot: str | None, secrets: Secrets) -> _Found:
    limits = LIMITS if snapshot else _TEXT_ALONE

    async def look() -> dict[str, Any]:
        looked: dict[str, Any] = await call(frame, "look", snapshot, limits, [])
        # A page is told only of a secret that it has already, so that it can say where it shows it.
        if secrets.names() and (shown := secrets.shown_in(json.dumps(looked, ensure_ascii=False))):
            looked = secrets.hide(await call(frame, "look", snapshot, limits, shown))
        return looked

    children = asyncio.gather(*(_read_child(child, snapshot, secrets) for child in frame.child_frames if child.url))
    try:
        return _Found(frame, await look(), None, [child for child in await children if child])
    finally:
        children.cancel()


async def _read_child(frame: PageFrame, snapshot: str | None, secrets: Secrets) -> _Found | None:
    view = None
    try:
        async with asyncio.timeout(_SECONDS_FOR_A_FRAME), owner_of(frame) as owner:
            view = await call(owner, "frameView")
            return view and (await _read_frame(frame, snapshot, secrets))._replace(view=view)
    except (Error, TimeoutError):
        return view and _Found(frame, None, view, [])


def _gather(found: _Found, inside: Box, shown: Box | None, snapshot: str | None, reading: Reading) -> None:
    """`inside` is where the frame's viewport lies in the screenshot, and `shown` the part of that which is in view."""
    looked = found.looked
    if looked is None or 0 in looked["size"]:
        reading.partial |= looked is None
        reading.masks += [shown] if shown and looked is None else []  # Nobody knows what it shows.
        return
    frame = Frame(inside, Size(*looked["size"]))
    for number, row in enumerate(looked["rows"]):
        box = frame.box_to_screen(Box(*row[2]))
        visible = shown.overlap(box) if shown and row[3] else None
        is_far_in_a_frame = found.view and not visible
        if len(reading.controls) >= (LIMITS["elements"] if is_far_in_a_frame else _MOST["elements"]):
            reading.partial = True
            continue
        reading.controls.append(
            control_from(row, ref_of(snapshot or "", len(reading.places)), visible or box, in_view=bool(visible))
        )
        reading.places.append(Place(found.frame, number))
    room = max(0, _MOST["characters"] - sum(map(len, reading.texts)))
    reading.texts.append(looked["text"][:room])
    reading.masks += filter(
        None, (shown and shown.overlap(frame.box_to_screen(Box(*mask))) for mask in looked["masks"])
    )
    reading.dialogs += looked["dialogs"]
    reading.partial |= looked["partial"] or len(looked["text"]) > room
    reading.holds_secret |= looked["holdsSecret"]
    for child in found.children:
        assert child.view
        child_inside, child_shown = (frame.box_to_screen(Box(*child.view[key])) for key in ("inside", "shown"))
        _gather(child, child_inside, shown and shown.overlap(child_shown), snapshot, reading)
