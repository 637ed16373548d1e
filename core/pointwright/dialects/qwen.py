"""What the Qwen families share: any aspect on a grid of square cells, and answers as JSON points."""

import math
from typing import Any, ClassVar

from pointwright.dialects.base import Dialect
from pointwright.geometry import Point, Size

MIN_CELLS = 8 * 8  # Qwen3-VL was trained on nothing smaller.
_MAX_ASPECT = 200  # The processor refuses anything thinner.
_MARKERS = 2  # The tokens that open and close an image.


def point_pattern(number: str) -> str:
    return rf'\{{"point_2d": (?:\[{number}, {number}\]|null)\}}'


class Qwen(Dialect):
    cell: ClassVar[int]  # Pixels a side for one image token.
    image_end = "<|vision_end|>"
    end_of_turn = "<|im_end|>"
    max_answer_tokens = 32

    def input_size(self, screenshot: Size) -> Size:
        cell = self.cell
        budget = self.max_pixels // cell**2
        enlarge = max(1.0, math.sqrt(MIN_CELLS * cell**2 / screenshot.area))
        columns, rows = (max(1, round(side * enlarge / cell)) for side in screenshot)
        if columns * rows > budget:
            shrink = math.sqrt(self.max_pixels / screenshot.area)
            columns, rows = (max(1, math.floor(side * shrink / cell)) for side in screenshot)
        # A sliver keeps one cell across, so its length has to give way.
        columns = min(columns, max(1, budget // rows), rows * _MAX_ASPECT)
        rows = min(rows, budget // columns, columns * _MAX_ASPECT)
        return Size(columns * cell, rows * cell)

    def processor_size(self) -> dict[str, Any]:
        return {"shortest_edge": self.cell**2, "longest_edge": self.max_pixels}  # Both are areas.

    def image_tokens(self, screenshot: Size) -> int:
        return self.input_size(screenshot).area // self.cell**2 + _MARKERS

    def max_image_tokens(self) -> int:
        return self.max_pixels // self.cell**2 + _MARKERS

    def _question(self, instruction: str) -> str:
        # The fixed words come first, so that they belong to the shared prefix.
        return (
            'Point to where one should click. Reply with JSON: {"point_2d": [x, y]}, '
            f"with null for the point if it is not on the screen.\nTarget: {instruction}"
        )

    def _spell(self, grid_point: Point | None) -> str:
        if grid_point is None:
            return '{"point_2d": null}'
        return f'{{"point_2d": [{round(grid_point.x)}, {round(grid_point.y)}]}}'
