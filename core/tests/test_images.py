import io
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pointwright.errors import PointwrightError
from pointwright.geometry import Box, Frame, Size
from pointwright.images import from_base64, image_size, load_image, to_data_url, view


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_exif_rotation_is_applied_once(format):
    upright = Image.new("RGB", (40, 80), "white")
    upright.paste("black", (0, 0, 20, 20))
    exif = Image.Exif()
    exif[0x0112] = 6
    file = encoded(upright.transpose(Image.Transpose.ROTATE_90), format, exif=exif)
    for image in (load_image(file), load_image(load_image(file)), load_image(Image.open(io.BytesIO(file)))):
        assert image.size == image_size(file) == (40, 80)
        assert max(image.getpixel((5, 5))) < 20
        assert min(image.getpixel((35, 5))) > 235


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), {}, 255),
        (Image.new("LA", (4, 4), (0, 0)), {}, 255),
        (Image.new("P", (4, 4), 0), {"transparency": 0}, 255),
        (Image.new("RGB", (4, 4), (100, 100, 100)).quantize(), {}, 100),
        (Image.new("L", (4, 4), 100), {}, 100),
        (Image.new("I;16", (4, 4), 100 * 257), {}, 100),
        (Image.new("1", (4, 4), 1), {}, 255),
    ],
)
def test_every_colour_mode_becomes_rgb_on_white(image, options, expected):
    assert load_image(encoded(image, **options)).getpixel((1, 1)) == (expected,) * 3


def test_bad_files_are_named(tmp_path):
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "cut.png").write_bytes(encoded(Image.effect_noise((200, 200), 50))[:2000])
    (tmp_path / "huge.png").write_bytes(encoded(Image.new("1", (10000, 10000))))
    for name, cause in [("none", "No such file"), ("text", "known format"), ("cut", "damaged"), ("huge", "pixels")]:
        with pytest.raises(PointwrightError, match=f"{name}.png.*{cause}"):
            load_image(tmp_path / f"{name}.png")


def test_base64_is_read_bare_wrapped_or_as_a_data_url():
    assert from_base64("YWJj") == from_base64("YW\r\nJj\n") == from_base64(to_data_url(b"abc")) == b"abc"
    with pytest.raises(PointwrightError, match="base64"):
        from_base64("http://127.0.0.1/shot.png")


@settings(max_examples=20)
@given(
    st.integers(2400, 4000),
    st.integers(1400, 3600),
    st.sampled_from([1024, 1792, None]),
    st.integers(8, 70),
    st.booleans(),
)
def test_resizing_in_bands_gives_the_pixels_of_one_resize(width, height, seen_width, cells, zoomed):
    noise = Image.frombytes("L", (width, height), Random(0).randbytes(width * height))
    region = Box(width / 4, height / 4, width * 0.75, height * 0.75) if zoomed else Box(0, 0, width, height)
    size = Size(seen_width or width, 28 * cells)
    assert view(noise, Frame(region, size)) == noise.resize(size, Image.Resampling.BICUBIC, region)
