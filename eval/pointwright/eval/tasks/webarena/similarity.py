"""The structural similarity (SSIM) of two pictures, with scikit-image's defaults, in Pillow alone."""

from functools import reduce
from typing import Any

from PIL import Image, ImageMath

_WINDOW = 7
_COUNT = _WINDOW**2
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def similarity(first: Image.Image, second: Image.Image) -> float:
    size = max(first.width, second.width, _WINDOW), max(first.height, second.height, _WINDOW)
    x, y = (each.resize(size, Image.Resampling.LANCZOS).convert("L").convert("F") for each in (first, second))
    sums = {"x": _window_sums(x), "y": _window_sums(y)}
    sums["xy"] = _window_sums(ImageMath.lambda_eval(lambda of: of["x"] * of["y"], x=x, y=y))
    sums["squares"] = _window_sums(ImageMath.lambda_eval(lambda of: of["x"] ** 2 + of["y"] ** 2, x=x, y=y))
    each_window = ImageMath.lambda_eval(_index, **sums)
    return float(each_window.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0)))


def _index(sums: dict[str, Any]) -> Any:
    product, squares = sums["x"] * sums["y"], sums["x"] ** 2 + sums["y"] ** 2
    covariance = (sums["xy"] - product / _COUNT) / (_COUNT - 1)
    variances = (sums["squares"] - squares / _COUNT) / (_COUNT - 1)
    brightness = (product * 2 / _COUNT**2 + _C1) / (squares / _COUNT**2 + _C1)
    return brightness * (covariance * 2 + _C2) / (variances + _C2)


def _window_sums(image: Image.Image) -> Image.Image:
    """One for each window that lies wholly inside the picture."""
    width, height = image.width - _WINDOW + 1, image.height - _WINDOW + 1
    rows = reduce(_add, (image.crop((shift, 0, shift + width, image.height)) for shift in range(_WINDOW)))
    return reduce(_add, (rows.crop((0, shift, width, shift + height)) for shift in range(_WINDOW)))


def _add(first: Image.Image, second: Image.Image) -> Image.Image:
    total: Image.Image = ImageMath.lambda_eval(lambda of: of["first"] + of["second"], first=first, second=second)
    return total
