"""The screen that a browser or a private display gets, and how users write it."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, PlainSerializer

from pointwright.errors import PointwrightError
from pointwright.geometry import Size
from pointwright.images import MAX_PIXELS

_SMALLEST_SIDE, _LARGEST_SIDE = 200, 7680


def _parse_viewport(text: object) -> Size:
    match = re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", str(text))
    if match is None or not all(_SMALLEST_SIDE <= int(side) <= _LARGEST_SIDE for side in match.groups()):
        raise ValueError(f"a viewport is written like 1920x1080, with sides of {_SMALLEST_SIDE} to {_LARGEST_SIDE}")
    return Size(int(match[1]), int(match[2]))


Viewport = Annotated[Size, BeforeValidator(_parse_viewport), PlainSerializer(str)]
Theme = Literal["light", "dark"]


@dataclass(frozen=True)
class Screen:
    viewport: Size
    scale: float
    theme: Theme
    language: str | None
    show: bool

    def __post_init__(self) -> None:
        if min(self.viewport) < 100 or not 0.5 <= self.scale <= 4 or self.viewport.area * self.scale**2 > MAX_PIXELS:
            raise PointwrightError(
                f"A screen of {self.viewport} at scale {self.scale} is out of range. Use sides from 100, a scale from "
                f"0.5 to 4, and at most {MAX_PIXELS:,} pixels."
            )
