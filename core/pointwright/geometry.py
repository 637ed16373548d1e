"""The one coordinate space: pixels of the upright screenshot, with boxes as corners."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple


class Size(NamedTuple):
    width: int
    height: int

    @property
    def area(self) -> int:
        return self.width * self.height

    def shrink_to(self, seen: Size) -> float:
        """How many of these pixels become one when it is seen at that size, on the side that shrinks most."""
        return max(self.width / seen.width, self.height / seen.height)

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


class Point(NamedTuple):
    x: float
    y: float


class Box(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    @classmethod
    def from_xywh(cls, x: float, y: float, width: float, height: float) -> Box:
        return cls(x, y, x + width, y + height)

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def center(self) -> Point:
        return Point((self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2)

    def contains(self, point: Point) -> bool:
        """Edges count, as they do in the published benchmarks."""
        return self.x0 <= point.x <= self.x1 and self.y0 <= point.y <= self.y1

    def overlap(self, other: Box) -> Box | None:
        shared = Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))
        return shared if shared.width > 0 and shared.height > 0 else None


class Polygon(NamedTuple):
    corners: tuple[Point, ...]

    @property
    def bounds(self) -> Box:
        xs, ys = zip(*self.corners, strict=True)
        return Box(min(xs), min(ys), max(xs), max(ys))

    def contains(self, point: Point) -> bool:
        """By the even-odd rule, and edges count. Exact fractions keep rounding from deciding a point on an edge."""
        around = [(Fraction(x) - Fraction(point.x), Fraction(y) - Fraction(point.y)) for x, y in self.corners]
        inside = False
        for (ax, ay), (bx, by) in zip(around, around[1:] + around[:1], strict=True):
            turn = ax * by - ay * bx
            if turn == 0 and ax * bx + ay * by <= 0:
                return True
            if (ay > 0) != (by > 0) and (turn > 0) == (by > ay):  # The edge passes to the right of the point.
                inside = not inside
        return inside


class Frame(NamedTuple):
    """A region of the screenshot, seen at another size.

    A resized image, a crop, a model's answer grid and 0-1 fractions are all frames.
    """

    region: Box
    size: Size

    @classmethod
    def whole(cls, screenshot: Size, seen_as: Size) -> Frame:
        return cls(Box(0, 0, *screenshot), seen_as)

    @classmethod
    def zoomed(cls, screenshot: Size, around: Point) -> Frame:
        """Half the width and height, as near to centred as the edges allow, enlarged to the whole."""
        x, y = (min(max(value - side / 4, 0), side / 2) for value, side in zip(around, screenshot, strict=True))
        return cls(Box.from_xywh(x, y, screenshot.width / 2, screenshot.height / 2), screenshot)

    def from_screen(self, point: Point) -> Point:
        return Point(
            (point.x - self.region.x0) * self.size.width / self.region.width,
            (point.y - self.region.y0) * self.size.height / self.region.height,
        )

    def to_screen(self, point: Point) -> Point:
        return Point(
            self.region.x0 + point.x * self.region.width / self.size.width,
            self.region.y0 + point.y * self.region.height / self.size.height,
        )

    def box_from_screen(self, box: Box) -> Box:
        return Box(*self.from_screen(Point(box.x0, box.y0)), *self.from_screen(Point(box.x1, box.y1)))

    def box_to_screen(self, box: Box) -> Box:
        return Box(*self.to_screen(Point(box.x0, box.y0)), *self.to_screen(Point(box.x1, box.y1)))
