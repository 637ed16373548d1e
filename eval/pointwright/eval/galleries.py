"""The report's pictures: a sample of all clicks, and a sample of the misses. Both are bounded in size."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from PIL.Image import Image

from pointwright.data.benchmarks import Benchmark, Item, Shot
from pointwright.errors import PointwrightError
from pointwright.eval.predictions import Predictions
from pointwright.eval.resolution import shrunk_to
from pointwright.examples import Answer
from pointwright.geometry import Box, Size
from pointwright.images import load_image, thumbnail_url
from pointwright.scoring import is_correct

MISSES_SHOWN = 24
_SHOTS_SHOWN = 8
_ITEMS_A_SHOT = 8
_PICTURE_SIDE = 1400
_OVERVIEW_SIDE = 720
_CLOSE_UP_SIDE = 360
_CLOSE_UP_LEAST = Size(180, 120)  # Pixels of the screenshot.


@dataclass(frozen=True)
class Picture:
    url: str
    region: Box  # Of the screenshot.


@dataclass(frozen=True)
class Miss:
    item: Item
    answer: Answer
    size: Size
    seen_at: Size | None
    overview: Picture
    close_ups: dict[str, Picture]


def sample_of_clicks(benchmark: Benchmark) -> list[tuple[Picture, list[Item]]]:
    """Chosen without looking at the answers."""
    pictures = []
    for shot in _evenly(benchmark.shots, _SHOTS_SHOWN):
        with suppress(PointwrightError):  # Saved predictions are scored without images.
            image = _pixels(shot)
            pictures.append((_picture(image, Box(0, 0, *image.size), _PICTURE_SIDE), shot.items[:_ITEMS_A_SHOT]))
    return pictures


def sample_of_misses(benchmark: Benchmark, answers: Predictions) -> list[Miss]:
    missed = [
        (shot, item)
        for shot in benchmark.shots
        for item in shot.items
        if answers.answered(item.id) and not is_correct(answers[item.id], item.target)
    ]
    model, misses = answers.source.model if answers.source else None, []
    for shot, item in _evenly(missed, MISSES_SHOWN):
        with suppress(PointwrightError):
            image, answer = _pixels(shot), answers[item.id]
            size = Size(*image.size)
            spots = {"Target": item.box, "Click": Box(*answer.point, *answer.point) if answer.point else None}
            close_ups = {
                name: _picture(image, _window(spot, size), _CLOSE_UP_SIDE) for name, spot in spots.items() if spot
            }
            overview = _picture(image, Box(0, 0, *size), _OVERVIEW_SIDE)
            misses.append(Miss(item, answer, size, shrunk_to(size, model) if model else None, overview, close_ups))
    return misses


def _evenly[Each](things: Sequence[Each], most: int) -> list[Each]:
    count = min(most, len(things))
    return [things[place * len(things) // count] for place in range(count)]


def _pixels(shot: Shot) -> Image:
    """At the size that the boxes were drawn on."""
    image = load_image(shot.source())
    return image.resize(shot.size) if shot.size and shot.size != image.size else image


def _window(spot: Box, screenshot: Size) -> Box:
    """Whole pixels around a spot with room to spare, moved onto the screenshot."""
    scale = max(1, 1.3 * spot.width / _CLOSE_UP_LEAST.width, 1.3 * spot.height / _CLOSE_UP_LEAST.height)
    sides = [min(round(least * scale), side) for least, side in zip(_CLOSE_UP_LEAST, screenshot, strict=True)]
    x, y = (
        round(min(max(middle - side / 2, 0), whole - side))
        for middle, side, whole in zip(spot.center, sides, screenshot, strict=True)
    )
    return Box.from_xywh(x, y, *sides)


def _picture(image: Image, region: Box, longest_side: int) -> Picture:
    return Picture(thumbnail_url(image.crop(region), longest_side), region)
