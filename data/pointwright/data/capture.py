"""From a live page to a screenshot and the elements that its pixels bear out."""

import asyncio
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from pointwright.agent.chromium import Camera
from pointwright.agent.elements import Element, Problem, Survey, survey_page
from pointwright.agent.pictures import paint_over
from pointwright.geometry import Box, Size
from pointwright.images import fingerprint, image_size, load_image, to_png

_LEAST_CONTRAST = 24  # Of 255, between the darkest and lightest pixel of an element's ink.
_TRIES = 3


@dataclass(frozen=True)
class Capture:
    png: bytes
    size: Size
    fingerprint: str
    survey: Survey


async def capture_still(camera: Camera) -> Capture:
    """For a page that cannot move by itself."""
    png, survey = await asyncio.gather(camera.png(), survey_page(camera.page))
    return await asyncio.to_thread(develop, png, survey, survey)


async def capture_live(camera: Camera, mask: Sequence[str]) -> Capture | None:
    """The page is read before and after the screenshot. None if masks keep moving, since they might miss."""
    after = await survey_page(camera.page, mask)
    for _ in range(_TRIES):
        await camera.until_drawn()
        before, png = after, await camera.png()
        after = await survey_page(camera.page, mask)
        # Just after a navigation, a page can report the scale of another page in its process.
        width = image_size(png).width
        if before.masks == after.masks and all(abs(each.width - width) < 4 for each in (before, after)):
            return await asyncio.to_thread(develop, png, before, after)
    return None


def develop(png: bytes, before: Survey, after: Survey) -> Capture:
    image = load_image(png)
    whole = Box(0, 0, *image.size)
    steady = {(element.name, element.box, element.problem) for element in before.elements}

    def problem(element: Element) -> Problem | None:
        if (element.name, element.box, None) not in steady:
            return "moving"
        if any(mask.contains(element.box.center) or mask.overlap(element.ink) for mask in after.masks):
            return "masked"
        return None if _has_ink(image, element) else "blank"

    elements = [
        element
        if element.problem
        else dataclasses.replace(element, problem=problem(element), box=whole.overlap(element.box) or element.box)
        for element in after.elements
    ]
    if after.masks:
        image = paint_over(image, after.masks)
        png = to_png(image)
    return Capture(png, Size(*image.size), fingerprint(image), dataclasses.replace(after, elements=elements))


def _has_ink(image: Image.Image, element: Element) -> bool:
    """Catches what the page's structure cannot tell: white on white, a picture that did not load."""
    # A field may show nothing but its edge. Elsewhere the edge must not pass for lettering.
    margin = 2 if element.form == "field" else -min(element.ink.width, element.ink.height) / 8
    ink = Box(0, 0, *image.size).overlap(Box(*_pixels(element.ink, margin)))
    if ink is None:
        return False
    darkest, lightest = image.crop(ink).convert("L").getextrema()
    return bool(lightest - darkest >= (_LEAST_CONTRAST / 4 if element.form == "field" else _LEAST_CONTRAST))  # type: ignore[operator]


def _pixels(box: Box, margin: float) -> tuple[int, int, int, int]:
    return (
        math.floor(box.x0 - margin),
        math.floor(box.y0 - margin),
        math.ceil(box.x1 + margin),
        math.ceil(box.y1 + margin),
    )
