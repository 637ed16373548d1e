"""Answers marked on their screenshot."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from pointwright.examples import Answer

_COLOURS = ("#d6204b", "#1a66e0", "#0b8a4b", "#b4580a", "#8a35d1", "#0a7f8c")
_UNITS_A_SIDE = 500  # Marks keep their share of the picture, so they can be seen on 4K too.


def draw_answers(screenshot: Image.Image, answers: Sequence[Answer]) -> Image.Image:
    """A ring around each click with its instruction's number, and a thin frame around each zoomed region."""
    picture = screenshot.copy()
    pen, unit = ImageDraw.Draw(picture), max(2, round(max(picture.size) / _UNITS_A_SIDE))
    font, radius = ImageFont.load_default(7 * unit), 5 * unit
    marks = [(index + 1, answer, _COLOURS[index % len(_COLOURS)]) for index, answer in enumerate(answers)]
    for _, answer, colour in marks:
        if answer.zoom:
            pen.rectangle(answer.zoom.region, outline=colour, width=unit // 2)
    for number, answer, colour in marks:
        if answer.point:
            x, y = answer.point
            pen.circle((x, y), radius + unit / 2, outline="white", width=2 * unit)
            pen.circle((x, y), radius, outline=colour, width=unit)
            pen.circle((x, y), unit / 2, fill=colour)
            # Towards the middle, so that the number of a corner target stays in the picture.
            away = [
                2 * radius * (1 if value < side / 2 else -1) for value, side in zip((x, y), picture.size, strict=True)
            ]
            place = (x + away[0], y + away[1] / 2)
            pen.text(place, str(number), "white", font, anchor="mm", stroke_width=unit, stroke_fill=colour)
    return picture
