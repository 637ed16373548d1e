"""Qwen3-VL: a 32 px grid, answering in thousandths."""

from pointwright.dialects.qwen import MIN_CELLS, Qwen, point_pattern
from pointwright.geometry import Size

THOUSANDTHS = "(1000|[1-9][0-9]{0,2}|0)"


class Qwen3VL(Qwen):
    name = "qwen3-vl"
    model_type = "qwen3_vl"
    cell = 32
    default_max_pixels = 3840 * 2176  # 4K, rounded to the grid.
    smallest_max_pixels = MIN_CELLS * cell**2
    answer_pattern = point_pattern(THOUSANDTHS)

    def grid(self, screenshot: Size) -> Size:
        return Size(1000, 1000)
