"""The geometry of asking, cropping and asking again. A scripted engine that can see stands in for the model."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops, ImageDraw

from pointwright.calibration import Calibration, Curve
from pointwright.chat import Reply, Token, images_of
from pointwright.dialects import DIALECTS, ComputerUse, Qwen3VL, SmolVLM, SmolVLMTiles
from pointwright.examples import Answer
from pointwright.geometry import Box, Point, Size
from pointwright.grounding import EngineGrounder
from pointwright.grounding.drawing import draw_answers
from pointwright.grounding.looks import Looks, zoom_region
from pointwright.models import Identity


def spelled(text, chance):
    return Reply(text, [Token(letter, math.log(chance)) for letter in text], 0, False)


class Spotter:
    """Answers with the middle of whatever is not black."""

    def __init__(self, dialect, size, chance=1.0):
        self.dialect, self.size, self.chance, self.calls = dialect, size, chance, []

    def complete(self, chats, sampling, caller=None):
        (image,) = images_of(chats[0])
        assert image.size == self.dialect.input_size(self.size)
        self.calls.append(len(chats))
        spot = image.point(lambda value: 255 * (value > 100)).getbbox()
        scales = [side / seen for side, seen in zip(self.size, image.size, strict=True)] * 2
        box = spot and Box(*(value * scale for value, scale in zip(spot, scales, strict=True)))
        return [spelled(self.dialect.answer(box, self.size), self.chance)] * len(chats)


def grounder_on(engine):
    identity = Identity(name="spotter", weights_sha256=None, dialect=engine.dialect.name, max_pixels=1)
    return EngineGrounder(engine, engine.dialect, identity)


def screen_with_spot(size, point):
    image = Image.new("RGB", size)
    ImageDraw.Draw(image).rectangle((point[0] - 4, point[1] - 4, point[0] + 3, point[1] + 3), "white")
    return image


@st.composite
def sizes_and_points(draw):
    size = Size(draw(st.integers(300, 1500)), draw(st.integers(300, 1500)))
    return size, Point(*(draw(st.integers(4, side - 4)) for side in size))


@pytest.mark.parametrize("family", DIALECTS)
@settings(max_examples=12)
@given(sizes_and_points())
def test_a_second_look_comes_back_in_the_screenshots_pixels(family, case):
    (size, point), dialect = case, family(512 * 512)
    hit = grounder_on(Spotter(dialect, size)).locate(screen_with_spot(size, point), "it", zoom=True)
    assert hit.zoom.region.contains(point)
    assert hit.point == hit.zoom.second
    for found, true, side, steps in zip(hit.point, point, size, dialect.grid(size), strict=True):
        assert abs(found - true) <= side / steps / 4 + 2  # Half a step of a grid that is twice as fine.


@given(sizes_and_points())
def test_a_zoom_region_leaves_room_around_the_first_answer(case):
    size, point = case
    region = zoom_region(size, point)
    assert (region.width, region.height) == (size.width / 2, size.height / 2)
    for low, value, high, side in zip(region[:2], point, region[2:], size, strict=True):
        assert 0 <= low <= max(0, value - side / 8)
        assert min(side, value + side / 8) <= high <= side


@pytest.mark.parametrize(
    ("size", "chance", "zoom", "zoomed"),
    [
        ((1920, 1080), 1.0, None, False),  # Rounding to the grid is not shrinking.
        ((1920, 1080), 0.5, None, True),
        ((3840, 2160), 1.0, None, True),
        ((3840, 2160), 0.5, False, False),
        ((1920, 1080), 1.0, True, True),
    ],
)
def test_zoom_is_on_where_the_screen_was_shrunk_or_the_answer_is_unsure(size, chance, zoom, zoomed):
    engine = Spotter(Qwen3VL(1920 * 1080), Size(*size), chance)
    hit = grounder_on(engine).locate(screen_with_spot(size, (700, 300)), "it", zoom=zoom)
    assert (hit.zoom is not None, len(engine.calls)) == (zoomed, 1 + zoomed)


def test_instructions_share_their_crop_and_a_repeated_one_is_asked_once():
    engine = Spotter(SmolVLM(), Size(3000, 2000))
    hits = grounder_on(engine).locate_all(screen_with_spot((3000, 2000), (90, 90)), ["a", "b", "a", "c"])
    assert (len(hits), engine.calls) == (4, [3, 3])


def test_what_is_not_there_is_not_found():
    hit = grounder_on(Spotter(SmolVLM(), Size(3000, 2000))).locate(Image.new("RGB", (3000, 2000)), "it")
    assert (hit.found, hit, hit.zoom) == (False, Answer("absent", None, 1.0), None)


@pytest.mark.parametrize(
    ("dialect", "box", "telling"),
    [
        (Qwen3VL(), Box(812, 544, 812, 544), "[8154"),
        (Qwen3VL(), None, "n"),
        (ComputerUse(), Box(812, 54, 812, 54), "l815"),
        (SmolVLM(), Box(812, 544, 812, 544), "85"),
        (SmolVLMTiles(), Box(812, 544, 812, 544), "1140"),
    ],
)
def test_sureness_leaves_out_fixed_words_and_the_finest_digits(dialect, box, telling):
    reply = spelled(dialect.answer(box, Size(1000, 1000)), 0.5)
    assert dialect.sureness(reply) == pytest.approx(0.5 ** len(telling))
    assert dialect.sureness(replace(reply, tokens=[])) is None


def test_without_calibration_agreement_raises_confidence_and_a_failed_crop_keeps_the_click():
    first = Looks(Size(1000, 1000), Size(500, 500), Answer("found", Point(100, 100), 0.6))
    near, far, lost = (
        replace(first, second=second).answer(None)
        for second in (
            Answer("found", Point(102, 100), 0.6),
            Answer("found", Point(300, 300), 0.6),
            Answer("absent", None, 0.6),
        )
    )
    assert (near.point, far.point, lost.point) == ((102, 100), (300, 300), (100, 100))
    assert near.confidence > max(far.confidence, lost.confidence)


def test_a_model_that_may_not_know_crops_keeps_its_surer_look():
    looks = Looks(Size(900, 900), Size(900, 900), Answer("found", Point(9, 9), 0.7), Answer("found", Point(50, 9), 0.4))
    assert looks.answer(None).point == (50, 9)
    assert replace(looks, trusts_zoom=False).answer(None).point == (9, 9)


def test_calibration_chooses_the_look_that_is_likelier_to_be_right():
    looks = Looks(Size(900, 900), Size(900, 900), Answer("found", Point(9, 9), 0.5), Answer("found", Point(50, 9), 0.5))
    curves = {"first_of_two": Curve(bias=math.log(3), weights=()), "second_of_two": Curve(bias=0, weights=())}
    answer = looks.answer(Calibration(targets=1, curves=curves))
    assert (answer.point, answer.confidence) == ((9, 9), pytest.approx(0.75))


def test_marks_are_drawn_around_the_click_on_a_copy():
    plain = Image.new("RGB", (3840, 2160), "grey")
    marked = draw_answers(plain, [Answer("absent"), Answer("found", Point(3835, 5))])
    changed = Box(*ImageChops.difference(plain, marked).getbbox())
    assert changed.contains(Point(3835, 5))
    assert 80 < changed.width < 200
