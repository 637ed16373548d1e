"""Whether two screenshots show the same, where the elements cannot tell, and painting over part of one."""

import math
from collections.abc import Sequence

from PIL import Image, ImageChops, ImageDraw

from pointwright.geometry import Box, Point

_PATCH_RADIUS = 24  # In the layout's pixels.
_NOTICEABLE = 32  # Of 255.
_SHARE_THAT_MAY_DIFFER = 0.04  # A caret blinks.
_MASK_COLOUR = (128, 128, 128)


def paint_over(image: Image.Image, masks: Sequence[Box]) -> Image.Image:
    painted = image.copy() if masks else image
    for x0, y0, x1, y1 in masks:
        painted.paste(_MASK_COLOUR, (math.floor(x0) - 2, math.floor(y0) - 2, math.ceil(x1) + 2, math.ceil(y1) + 2))
    return painted


def patch(image: Image.Image, point: Point, scale: float) -> Image.Image:
    """What surrounds a point, at one size whatever the scale."""
    radius = _PATCH_RADIUS * scale
    around = image.crop((point.x - radius, point.y - radius, point.x + radius, point.y + radius))
    return around.resize((_PATCH_RADIUS, _PATCH_RADIUS), Image.Resampling.BOX)


def patches_agree(first: Image.Image, second: Image.Image) -> bool:
    return _differing(first, second).histogram()[255] <= _SHARE_THAT_MAY_DIFFER * first.width * first.height


def look_alike(before: Image.Image, after: Image.Image, point: Point, scale: float) -> bool:
    return patches_agree(patch(before, point, scale), patch(after, point, scale))


def differ(before: Image.Image, after: Image.Image, but_for: list[Box]) -> bool:
    if before.size != after.size:
        return True
    changes = _differing(before, after)
    for box in but_for:
        ImageDraw.Draw(changes).rectangle(box, fill=0)
    return changes.getbbox() is not None


def _differing(first: Image.Image, second: Image.Image) -> Image.Image:
    red, green, blue = ImageChops.difference(first, second).split()
    return ImageChops.lighter(ImageChops.lighter(red, green), blue).point(lambda value: 255 * (value > _NOTICEABLE))
