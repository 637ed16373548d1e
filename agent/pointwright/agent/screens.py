"""How users write a browser's screen."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, PlainSerializer

from pointwright.geometry import Size

_SMALLEST_SIDE, _LARGEST_SIDE = 200, 7680


def _parse_viewport(text: object) -> Size:
    match = re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", str(text))
    if match is None or not all(_SMALLEST_SIDE <= int(side) <= _LARGEST_SIDE for side in match.groups()):
        raise ValueError(f"a viewport is written like 1920x1080, with sides of {_SMALLEST_SIDE} to {_LARGEST_SIDE}")
    return Size(int(match[1]), int(match[2]))


Viewport = Annotated[Size, BeforeValidator(_parse_viewport), PlainSerializer(str)]
Theme = Literal["light", "dark"]
