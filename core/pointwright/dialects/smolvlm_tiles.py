"""SmolVLM, answering in the terms that it sees in: the tile, the token in it, and the place in that token."""

import re
from collections.abc import Iterable

from pointwright.dialects.smolvlm import SmolVLM
from pointwright.geometry import Point, Size

_STEP = 8  # Pixels of the model's input. A tile is 8 tokens across and a token 8 steps, so the digits are octal.


class SmolVLMTiles(SmolVLM):
    name = "smolvlm-tiles"
    answer_pattern = "(?:([0-7]{3})([0-7]{3})|none)"

    def grid(self, screenshot: Size) -> Size:
        return Size(*(side // _STEP for side in self.input_size(screenshot)))

    def _spell(self, grid_point: Point | None) -> str:
        if grid_point is None:
            return "none"
        x, y = (f"{int(value):03o}" for value in grid_point)
        return "".join(across + down for across, down in zip(x, y, strict=True))

    def _coarse_digits(self, match: re.Match[str]) -> Iterable[int]:
        return range(match.start(), match.end() - 2)

    def _place(self, first: str, second: str) -> Point:
        digits = first + second
        return Point(int(digits[::2], 8) + 0.5, int(digits[1::2], 8) + 0.5)
