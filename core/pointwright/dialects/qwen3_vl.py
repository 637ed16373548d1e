"""Qwen3-VL: any aspect on a 32 px grid, answering in thousandths."""

import math
from typing import Any

from pointwright.dialects.base import Dialect
from pointwright.geometry import Point, Size

_CELL = 32  # Pixels a side for one image token.
_MIN_PIXELS = 256 * 256  # The model was trained on nothing smaller.
_MAX_ASPECT = 200  # The processor refuses anything thinner.
_NUMBER = "(1000|[1-9][0-9]{0,2}|0)"


class Qwen3VL(Dialect):
    name = "qwen3-vl"
    model_type = "qwen3_vl"
    default_max_pixels = 3840 * 2176  # 4K, rounded to the grid.
    smallest_max_pixels = _MIN_PIXELS
    image_end = "<|vision_end|>"
    end_of_turn = "<|im_end|>"
    grid = Size(1000, 1000)
    answer_pattern = rf'\{{"point_2d": (?:\[{_NUMBER}, {_NUMBER}\]|null)\}}'
    max_answer_tokens = 32

    def input_size(self, screenshot: Size) -> Size:
        budget = self.max_pixels // _CELL**2
        enlarge = max(1.0, math.sqrt(_MIN_PIXELS / screenshot.area))
        columns, rows = (max(1, round(side * enlarge / _CELL)) for side in screenshot)
        if columns * rows > budget:
            shrink = math.sqrt(self.max_pixels / screenshot.area)
            columns, rows = (max(1, math.floor(side * shrink / _CELL)) for side in screenshot)
        # A sliver keeps one cell across, so its length has to give way.
        columns = min(columns, max(1, budget // rows), rows * _MAX_ASPECT)
        rows = min(rows, budget // columns, columns * _MAX_ASPECT)
        return Size(columns * _CELL, rows * _CELL)

    def processor_size(self) -> dict[str, Any]:
        return {"shortest_edge": _CELL**2, "longest_edge": self.max_pixels}  # Both are areas.

    def image_tokens(self, screenshot: Size) -> int:
        return self.input_size(screenshot).area // _CELL**2 + 2

    def max_image_tokens(self) -> int:
        return self.max_pixels // _CELL**2 + 2

    def _question(self, instruction: str) -> str:
        # The fixed words come first, so that they belong to the shared prefix.
        return (
            'Point to where one should click. Reply with JSON: {"point_2d": [x, y]}, '
            f"with null for the point if it is not on the screen.\nTarget: {instruction}"
        )

    def _spell(self, grid_point: Point | None) -> str:
        if grid_point is None:
            return '{"point_2d": null}'
        x, y = (min(1000, max(0, round(value))) for value in grid_point)
        return f'{{"point_2d": [{x}, {y}]}}'
