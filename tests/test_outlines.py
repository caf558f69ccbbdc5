"""The geometry of oriented boxes and polygons."""

import math

import numpy as np
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st

from hbb2obb_gui import open_review
from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.boxes import Box, Boxes, Frame, Outline
from hbb2obb_gui.findings.overlap.measures import Overlap, Pair
from hbb2obb_gui.review.document import boxes_hash
from tests.support import write_files

places, sides = st.floats(0, 300), st.floats(2, 200)
frames = st.builds(Frame, places, places, sides, sides, st.floats(-3.1, 3.1))


def oriented(frame):
    return Box(0, np.zeros(4)).with_outline(frame.outline)


@given(frames, frames, st.booleans())
def test_reframing_gives_that_frame_and_can_be_taken_back(first, second, anticlockwise):
    outline = Outline.of(first.outline.points[:: -1 if anticlockwise else 1], oriented=True)
    moved = outline.reframed(second)
    assert moved.frame == pytest.approx(second, abs=1e-6)
    assert np.array(moved.reframed(outline.frame).points) == pytest.approx(np.array(outline.points), abs=1e-6)


@given(frames, sides, sides)
def test_a_fitted_box_keeps_its_angle_and_stays_within_the_bounds(frame, width, height):
    fitted = frame.outline.fitted(np.array([50, 60, width, height]))
    assert (*fitted.frame[:2], fitted.frame.angle) == pytest.approx((50, 60, frame.angle), abs=1e-6)
    assert (fitted.bounds[2:] <= (width + 1e-6, height + 1e-6)).all()


@given(frames, places, places)
def test_an_outline_covers_what_lies_inside_it(frame, x, y):
    beyond = (np.abs(frame.to_own((x, y))) - frame.corners[2:]).max()
    assume(abs(beyond) > 1e-6)
    assert frame.outline.covers(np.array([x, y])) == (beyond < 0)


@given(frames, frames)
def test_the_inspector_measures_what_matching_does(first, second):
    a, b = oriented(first), oriented(second)
    pair = Pair(tuple(a.corners), tuple(b.corners), (300, 300), oriented=(a.outline.points, b.outline.points))
    measured = Overlap(pair)
    assert measured.iou == pytest.approx(Boxes.of([a]).iou(Boxes.of([b]))[0], abs=1e-9)
    assert measured.predicted_area == pytest.approx(first.width * first.height)
    assert -1 <= measured.giou <= measured.iou + 1e-9
    assert all(0 <= each.value <= 1 + 1e-9 for each in measured.measures() if each.key.endswith("share"))


@given(st.lists(frames, min_size=1, max_size=8), st.floats(0, 0.9))
def test_the_search_misses_no_oriented_pair(some, least):
    boxes = Boxes.of([oriented(each) for each in (*some, some[0].turned(0.1))])
    shapes = geometry.polygons([box.outline.points for box in boxes])
    shared = np.array([[(a & b).area / (a | b).area for b in shapes] for a in shapes])
    first, second, overlap = boxes.overlapping(boxes, least)
    assert overlap == pytest.approx(shared[first, second], abs=1e-6)
    shared[first, second] = 0
    assert shared.max() <= least + 1e-6


def rectangles(rng, count):
    numbers = rng.uniform((4000, 2000, 2, 2, -3), (4060, 2060, 200, 90, 3), (count, 5))
    return np.array([Frame(*each).outline.points for each in numbers]).round(2)


@pytest.mark.parametrize(
    "make",
    [
        rectangles,
        lambda rng, count: rng.uniform(0, 100, (count, 4, 2)),
        lambda rng, count: rng.integers(0, 4, (count, 4, 2)).astype(float),
    ],
    ids=["rectangles", "dented and crossing themselves", "with shared corners and edges, or flat"],
)
def test_the_iou_of_quadrilaterals_is_shapelys(make):
    rng = np.random.default_rng(0)
    a, b = make(rng, 2_000), make(rng, 2_000)
    ours, theirs = geometry.polygons(a), geometry.polygons(b)
    shared = shapely.area(shapely.intersection(ours, theirs))
    expected = shared / np.maximum(shapely.area(ours) + shapely.area(theirs) - shared, 1e-9)
    assert geometry.polygon_iou(a, b) == pytest.approx(expected, abs=1e-9)
    assert np.array_equal(geometry.polygon_iou(a, b) > 0, expected > 1e-10)
    assert (geometry.polygon_iou(a, a) == (shapely.area(ours) > 0)).all()


def test_a_pile_has_shapelys_duplicates_and_matches(tmp_path):
    rng = np.random.default_rng(1)
    labels, found = rectangles(rng, 200) - (3800, 1800), rectangles(rng, 200) - (3800, 1800)
    files = {
        "data/images/a.png": None,
        "data/labels_hbb/a.txt": "".join(f"0 {' '.join(map(str, each.ravel()))}\n" for each in labels),
        "found/a.txt": "".join(f"0 {' '.join(map(str, each.ravel()))} 0.9\n" for each in found),
    }

    def ious(a, b):
        a, b = shapely.polygons(a)[:, None], shapely.polygons(b)
        shared = shapely.area(shapely.intersection(a, b))
        return shared / (shapely.area(a) + shapely.area(b) - shared)

    table, matched = ious(labels, found), 0
    while table.max() >= 0.5:
        box, detection = np.unravel_index(table.argmax(), table.shape)
        table[box], table[:, detection], matched = 0, 0, matched + 1
    duplicates = np.tril(ious(labels, labels) >= 0.8, -1).any(axis=1).sum()
    with open_review(write_files(tmp_path, files) / "data", predictions=tmp_path / "found") as review:
        assert [each.kind for each in review.findings()].count("duplicate") == duplicates > 0
        assert review.report()["totals"]["matched"] == matched > 50


def test_a_turn_within_the_same_bounds_changes_the_hash():
    rising, falling = (oriented(Frame(50, 50, 60, 10, math.radians(way))) for way in (-30, 30))
    assert geometry.iou(rising.corners, falling.corners) == pytest.approx(1)
    assert boxes_hash(Boxes.of([rising])) != boxes_hash(Boxes.of([falling]))
    assert boxes_hash(Boxes.of([rising, falling])) == boxes_hash(Boxes.of([falling, rising]))


def test_the_hash_of_upright_boxes_is_the_released_one():
    assert boxes_hash(Boxes.from_rows([[1, 50, 60.5, 20, 10], [0, 5, 6, 2, 1]])) == "87ac50622c65dfe3"
