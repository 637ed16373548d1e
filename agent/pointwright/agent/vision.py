"""Closer looks at a screenshot: an enlarged region, its text, and numbered marks on the controls."""

from functools import cache
from importlib.util import find_spec
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from pointwright.agent.observation import Observation
from pointwright.agent.outcome import Refusal
from pointwright.geometry import Box, Frame, Size
from pointwright.images import load_image, view

_MOST_ENLARGED = 4
_MARK_COLOURS = ("#c2185b", "#1565c0", "#2e7d32", "#6a1b9a", "#bf360c", "#00695c")


def enlarge(seen: Observation, box: Box) -> Image.Image:
    region = Box(0, 0, *seen.size).overlap(box)
    if region is None or min(region.width, region.height) < 4:
        raise Refusal("BAD_ACTION", f"The box must be [x0, y0, x1, y1] within the {seen.size} screenshot.")
    factor = min(_MOST_ENLARGED, seen.size.width / region.width, seen.size.height / region.height)
    return view(load_image(seen.png), Frame(region, Size(round(region.width * factor), round(region.height * factor))))


def can_read_text() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def read_text(image: Image.Image) -> str:
    """Latin and Chinese script, a line each."""
    if not can_read_text():
        raise Refusal("BAD_ACTION", 'OCR is not installed. In the checkout, run `pip install ".[ocr]"`.')
    return "\n".join(_reader()(image).txts or ())


def with_marks(seen: Observation) -> Image.Image:
    """Each control in view gets a frame and the number that ends its ref."""
    image = load_image(seen.png)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(12 * seen.scale)
    shown = [
        (number, each) for number, each in enumerate(seen.elements, 1) if each.in_view and "covered" not in each.states
    ]
    for number, control in shown:
        pen.rectangle(control.box, outline=_MARK_COLOURS[number % len(_MARK_COLOURS)], width=round(1.5 * seen.scale))
    for number, control in shown:
        corner = (control.box.x0 + 1, max(control.box.y0, 13 * seen.scale))
        x0, y0, x1, y1 = pen.textbbox(corner, str(number), font, "lb")
        pen.rectangle((x0 - 1, y0 - 1, x1 + 1, y1 + 1), _MARK_COLOURS[number % len(_MARK_COLOURS)])
        pen.text(corner, str(number), "white", font, "lb")
    return image


@cache
def _reader() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})
