"""Qwen2.5-VL: a 28 px grid, answering in pixels of the resized image."""

from pointwright.dialects.qwen import MIN_CELLS, Qwen, point_pattern
from pointwright.geometry import Size


class Qwen25VL(Qwen):
    name = "qwen2.5-vl"
    model_type = "qwen2_5_vl"
    cell = 28
    default_max_pixels = 3836 * 2156  # 4K, rounded to the grid.
    smallest_max_pixels = MIN_CELLS * cell**2
    # Not bounded by the image: that would cut a wild 1400 short to 140, and make a click of it.
    answer_pattern = point_pattern("([1-9][0-9]{0,4}|0)")

    def grid(self, screenshot: Size) -> Size:
        return self.input_size(screenshot)
