"""The one way an image is decoded: upright, 8-bit RGB, with transparency on white."""

import base64
import hashlib
import io
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from pointwright.errors import PointwrightError, first_line
from pointwright.files import read_bytes
from pointwright.geometry import Frame, Size

ImageSource = str | Path | bytes | Image.Image

MAX_PIXELS = 80_000_000  # Twice an 8K screen, and below Pillow's own bomb threshold.
_BANDS, _WORTH_BANDS = 4, 2_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")
_TOO_LARGE = f"has more than {MAX_PIXELS:,} pixels. Crop it or scale it down."


def load_image(source: ImageSource) -> Image.Image:
    with _opened(source) as image:
        image.load()
        if _orientation(image) != 1:
            image = ImageOps.exif_transpose(image)
        return _to_rgb(image)


def image_size(source: ImageSource) -> Size:
    """The upright size, without converting the pixels."""
    with _opened(source) as image:
        return Size(image.height, image.width) if _orientation(image) > 4 else Size(*image.size)


def view(screenshot: Image.Image, frame: Frame) -> Image.Image:
    """The pixels of a frame. A large one is resized in bands, on several cores, which gives the same pixels."""
    (left, top, right, bottom), (width, height) = frame
    # Where height shrinks much more than width, Pillow swaps its two passes, and a band would round differently.
    in_order = (left, right) == (0, width) or screenshot.height <= 2 * (screenshot.width - width)
    if height % _BANDS or frame.region.width * frame.region.height < _WORTH_BANDS or not in_order:
        return screenshot.resize(frame.size, Image.Resampling.BICUBIC, box=frame.region)
    screenshot.load()
    whole, edges = (
        Image.new(screenshot.mode, frame.size, None),
        [top + (bottom - top) * n / _BANDS for n in range(_BANDS + 1)],
    )

    def fill(band: int) -> None:
        box = (left, edges[band], right, edges[band + 1])
        pixels = screenshot.resize((width, height // _BANDS), Image.Resampling.BICUBIC, box=box)
        whole.paste(pixels, (0, band * pixels.height))

    with ThreadPoolExecutor(_BANDS) as pool:
        list(pool.map(fill, range(_BANDS)))
    return whole


def fingerprint(screenshot: Image.Image) -> str:
    """Equal for the same pixels, whatever file they came in."""
    return hashlib.sha256(repr(screenshot.size).encode() + screenshot.reduce(4).tobytes()).hexdigest()[:32]


def to_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def thumbnail_url(screenshot: Image.Image, longest_side: int) -> str:
    """A small, lossy copy to show in a report."""
    small, buffer = ImageOps.contain(screenshot, (min(longest_side, max(screenshot.size)),) * 2), io.BytesIO()
    small.save(buffer, "WEBP", quality=80, method=2)
    return to_data_url(buffer.getvalue(), "image/webp")


def to_data_url(encoded: bytes, media_type: str = "image/png") -> str:
    return f"data:{media_type};base64,{base64.b64encode(encoded).decode()}"


def from_base64(text: str) -> bytes:
    """The bytes of a data URL or of bare base64. No other URL is ever fetched."""
    payload = text.partition(",")[2] if text.startswith("data:") else text
    try:
        return base64.b64decode(payload.encode().translate(None, b" \t\r\n"), validate=True)
    except ValueError:
        raise PointwrightError(
            "The image is not valid base64. Send the file's bytes as base64 or as a data: URL."
        ) from None


@contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    name = f"The image {source}" if isinstance(source, str | Path) else "The image"
    if isinstance(source, str | Path):
        source = read_bytes(Path(source))
    try:
        if isinstance(source, bytes):
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                source = Image.open(io.BytesIO(source), formats=_FORMATS)
        if source.width * source.height > MAX_PIXELS:
            raise PointwrightError(f"{name} {_TOO_LARGE}")
        yield source
    except Image.DecompressionBombError:
        raise PointwrightError(f"{name} {_TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise PointwrightError(f"{name} is not in a known format. Save it as PNG, JPEG or WebP.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise PointwrightError(f"{name} is damaged ({first_line(error)}). Save it again.") from None


def _orientation(image: Image.Image) -> int:
    # Asked for EXIF, Pillow decodes a whole PNG in case the chunk comes last; `info` avoids that.
    if image.format == "PNG" and "exif" not in image.info:
        return 1
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow clips 16-bit grey to 255 where it should scale.
        image = image.convert("I").point(lambda value: value / 257 + 0.5).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
