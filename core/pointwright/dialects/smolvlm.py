"""SmolVLM: 512 px tiles. It has no pointing format of its own, so it gets a short one: `07 93`."""

import math
from typing import Any

from pointwright.dialects.base import Dialect
from pointwright.geometry import Point, Size

_TILE = 512
_MAX_TILES_A_SIDE = 8  # The processor's ceiling of 4096 px.
_TOKENS_PER_TILE = 66  # 64, a separator and a tag that names the tile's place.
_TAGGED_A_SIDE = 6  # Further tiles' tags are not in the vocabulary, and are spelled out.
_TOKENS_TO_SPELL = 9


class SmolVLM(Dialect):
    name = "smolvlm"
    model_type = "idefics3"
    default_max_pixels = 1024 * 1024
    smallest_max_pixels = _TILE * _TILE
    image_end = "<image>"
    end_of_turn = "<end_of_utterance>"
    independent_tiles = True
    trusts_zoom = False  # It points only as it was taught, which may have been without crops.
    answer_pattern = "(?:([0-9]{2}) ([0-9]{2})|none)"
    max_answer_tokens = 8

    def input_size(self, screenshot: Size) -> Size:
        # The processor always brings the longer side to its setting, even by enlarging.
        width, height = (math.ceil(side * self._tiles_a_side / max(screenshot)) * _TILE for side in screenshot)
        return Size(width, height)

    def processor_size(self) -> dict[str, Any]:
        return {"longest_edge": self._tiles_a_side * _TILE}

    def image_tokens(self, screenshot: Size) -> int:
        columns, rows = (side // _TILE for side in self.input_size(screenshot))
        overview = _TOKENS_PER_TILE + 1
        if columns == rows == 1:
            return overview
        spelled = columns * rows - min(columns, _TAGGED_A_SIDE) * min(rows, _TAGGED_A_SIDE)
        line_breaks = rows + 1
        return columns * rows * _TOKENS_PER_TILE + spelled * _TOKENS_TO_SPELL + line_breaks + overview

    def max_image_tokens(self) -> int:
        return self.image_tokens(Size(_TILE, _TILE))  # A square has the most tiles.

    def grid(self, screenshot: Size) -> Size:
        return Size(100, 100)

    @property
    def _tiles_a_side(self) -> int:
        return min(_MAX_TILES_A_SIDE, math.isqrt(self.max_pixels) // _TILE)

    def _question(self, instruction: str) -> str:
        return f"Point to: {instruction}"

    def _spell(self, grid_point: Point | None) -> str:
        if grid_point is None:
            return "none"
        return " ".join(f"{int(value):02d}" for value in grid_point)

    def _place(self, first: str, second: str) -> Point:
        # Two digits name a cell, and the click goes to its middle.
        return Point(int(first) + 0.5, int(second) + 0.5)
