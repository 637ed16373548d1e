import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointwright.examples import Answer
from pointwright.geometry import Box, Frame, Point, Polygon, Size
from pointwright.scoring import Paired, Score, coverage_curve, is_correct

sides = st.integers(1, 8000)
coordinates = st.floats(0, 8000)


@given(coordinates, coordinates, sides, sides, sides, sides, coordinates, coordinates)
def test_a_point_survives_the_trip_through_any_frame(left, top, width, height, seen_width, seen_height, x, y):
    frame = Frame(Box.from_xywh(left, top, width, height), Size(seen_width, seen_height))
    assert frame.to_screen(frame.from_screen(Point(x, y))) == pytest.approx((x, y), abs=1e-6)


def test_a_crop_maps_its_corners_onto_the_region():
    frame = Frame(Box(100, 50, 300, 150), Size(1000, 1000))
    assert frame.box_to_screen(Box(0, 0, 1000, 500)) == (100, 50, 300, 100)
    assert frame.box_from_screen(Box(100, 50, 300, 100)) == (0, 0, 1000, 500)


def test_edges_are_hits_and_only_absent_is_a_refusal():
    box = Box(10, 20, 30, 40)
    assert is_correct(Answer("found", Point(30, 20)), box)
    assert not is_correct(Answer("found", Point(30.01, 20)), box)
    assert not is_correct(Answer("absent"), box)
    assert is_correct(Answer("absent"), None)
    assert not is_correct(Answer("unparsable"), None)


def test_the_interval_is_wilsons():
    assert Score.of([True] * 8 + [False] * 2).interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert Score.of([False] * 10).interval == pytest.approx((0, 0.2775), abs=1e-4)


whole_points = st.builds(Point, st.integers(0, 40), st.integers(0, 40))


@given(st.lists(whole_points, min_size=3, max_size=8), st.integers(0, 8))
def test_every_point_on_a_polygons_edge_is_a_hit(corners, eighths):
    for a, b in zip(corners, corners[1:] + corners[:1], strict=True):
        on_edge = Point(a.x + (b.x - a.x) * eighths / 8, a.y + (b.y - a.y) * eighths / 8)
        assert is_correct(Answer("found", on_edge), Polygon(tuple(corners)))


@given(whole_points, st.integers(0, 5), st.booleans())
def test_a_concave_polygon_holds_what_its_two_boxes_hold(point, start, clockwise):
    corners = [Point(5, 5), Point(15, 5), Point(15, 25), Point(35, 25), Point(35, 35), Point(5, 35)]
    polygon = Polygon(tuple(corners[start:] + corners[:start])[:: 1 if clockwise else -1])
    assert polygon.contains(point) == (Box(5, 5, 15, 35).contains(point) or Box(5, 25, 35, 35).contains(point))


@given(whole_points)
def test_a_slanted_edge_divides_exactly(point):
    assert Polygon((Point(0, 0), Point(30, 0), Point(0, 10))).contains(point) == (point.x + 3 * point.y <= 30)


def paired(both, fixed, broken, neither):
    pairs = [(True, True)] * both + [(False, True)] * fixed + [(True, False)] * broken + [(False, False)] * neither
    return Paired.of(*zip(*pairs, strict=True))


def test_the_paired_figures_are_the_textbooks():
    """The airway example of Fagerland, Lydersen and Laake (2014)."""
    change = paired(1, 1, 7, 12)
    assert (change.difference, change.p_value) == pytest.approx((-0.286, 0.0703), abs=1e-3)
    assert change.interval == pytest.approx((-0.508, -0.013), abs=1e-3)


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_p_value_is_the_chance_of_a_split_as_uneven(fixed, broken):
    n = fixed + broken
    uneven = sum(math.comb(n, k) for k in range(n + 1) if abs(2 * k - n) >= abs(fixed - broken))
    assert paired(1, fixed, broken, 0).p_value == pytest.approx(uneven / 2**n)


def test_coverage_keeps_ties_together_and_puts_no_confidence_last():
    curve = coverage_curve([False, False, True, True], [None, 0.4, 0.9, 0.9])
    assert [(step.threshold, step.coverage, step.correct) for step in curve] == [
        (0, 1, 2),
        (0.4, 0.75, 2),
        (0.9, 0.5, 2),
    ]
    assert coverage_curve([True], [None]) == []
