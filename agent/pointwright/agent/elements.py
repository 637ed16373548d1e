"""The one element collector. It runs in the page (see collector/), through frames and shadow roots."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from playwright.async_api import BrowserContext, Error, Page
from playwright.async_api import Frame as PageFrame

from pointwright.examples import Form
from pointwright.geometry import Box, Frame, Size

Problem = Literal["offscreen", "clipped", "covered", "behind a dialog", "tiny", "masked", "turned", "blank", "moving"]
_SECONDS_FOR_A_FRAME = 5


@dataclass(frozen=True)
class Element:
    role: str
    name: str  # What assistive technology would call it.
    text: str  # The words drawn on it, or on its label.
    form: Form
    states: Sequence[str]
    box: Box  # The part in view, in screenshot pixels.
    ink: Box  # Its lettering or picture.
    problem: Problem | None  # Why it cannot be seen whole.
    concept: str | None  # What its icon stands for, on a page that says so with data-concept.
    record_title: str | None  # Of the row, card or list item that it is in.
    record_text: str
    in_row: bool


@dataclass(frozen=True)
class Survey:
    elements: Sequence[Element]  # Every control that is laid out, those out of view included.
    text: str  # All the text in view, a line for each piece.
    icons: Sequence[str]  # The concept of every icon in view.
    masks: Sequence[Box]  # Password fields and the user's selectors.
    has_password: bool
    width: float  # Of the screenshot that the boxes are for.
    used_masks: Sequence[str] = ()  # The selectors that matched something.


async def watch_pages(context: BrowserContext) -> None:
    """Lets the collector see into closed shadow roots, and know a password that was revealed."""
    await context.add_init_script(_script("watch"))


async def survey_page(page: Page, mask: Sequence[str] = ()) -> Survey:
    """`mask` lists CSS selectors whose elements give no text to anything."""
    found = await _survey_frame(page.main_frame, list(mask))
    css_pixel = Frame(Box(0, 0, found["scale"], found["scale"]), Size(1, 1))

    def in_pixels(rect: Sequence[float]) -> Box:
        return Box(*(round(value, 2) for value in css_pixel.box_to_screen(Box(*rect))))

    return Survey(
        [
            Element(**each | {"box": in_pixels(each["box"]), "ink": in_pixels(each["ink"])})
            for each in found["elements"]
        ],
        found["text"],
        found["icons"],
        [in_pixels(rect) for rect in found["masks"]],
        found["has_password"],
        found["width"] * found["scale"],
        found["used_masks"],
    )


async def _survey_frame(frame: PageFrame, mask: list[str]) -> dict[str, Any]:
    # JSON text crosses Playwright's bridge many times faster than objects do.
    found: dict[str, Any] = json.loads(await frame.evaluate(_function("mask", "survey(mask)"), mask))
    for placed in await asyncio.gather(*(_place_frame(child, mask) for child in frame.child_frames)):
        for key in ("elements", "icons", "masks", "used_masks"):
            found[key] += placed.get(key, [])
        found["text"] = f"{found['text']}\n{placed.get('text', '')}".strip()
        found["has_password"] |= placed.get("has_password", False)
    return found


async def _place_frame(frame: PageFrame, mask: list[str]) -> dict[str, Any]:
    try:
        # A frame with no URL has not begun to load, as a lazy one out of view.
        inner = await asyncio.wait_for(_survey_frame(frame, mask), _SECONDS_FOR_A_FRAME) if frame.url else None
    except (Error, TimeoutError):
        inner = None
    if frame.is_detached():
        return {}
    owner = await frame.frame_element()
    place = _function("owner, [mask, inner]", "placeFrame(owner, mask, JSON.parse(inner))")
    placed: dict[str, Any] = json.loads(await owner.evaluate(place, [mask, json.dumps(inner)]))
    await owner.dispose()
    return placed


@cache
def _function(parameters: str, call: str) -> str:
    return f"({parameters}) => {{\n{collector_source()}\n{_script('survey')}\nreturn {call};\n}}"


def collector_source() -> str:
    """What labelling and the agent share. Each adds `isRevealed` for text and `isOperated` for further controls."""
    return "\n".join(_script(name) for name in ("tree", "sight", "naming", "secrets", "controls"))


def _script(name: str) -> str:
    return files(__package__).joinpath(f"collector/{name}.js").read_text(encoding="utf-8")
