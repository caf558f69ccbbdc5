"""Which boxes Shift+I joins, when several objects or more than two frames have been drawn."""

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.geometry import iou, to_corners
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.review.cursor import along
from tests.frames.test_filmstrip import CAR, FRAMES, car, clip, name, van  # noqa: F401


@pytest.fixture
def review(clip):  # noqa: F811
    """Nothing has a box yet."""
    for labels in (clip / "labels_hbb").iterdir():
        labels.write_text("")
    with open_review(clip, model="none") as opened:
        opened.findings()
        yield opened._review


def draw(review, thing, *frames):
    for frame in frames:
        review.add(name(frame), Box(CAR, thing(frame).astype(float)))


def preview(review, thing, frame):
    compared = review.as_seen(name(frame))
    box = int(iou(compared.comparison.boxes.corners, to_corners(thing(frame))).argmax())
    return along.between(review, Finding.of_box(compared, box), SILENT)


def fill(review, thing, frame):
    """Gives the keyframes, after checking that only this object gained boxes, and that none moved."""
    strip = preview(review, thing, frame)
    for shot in strip.shots:
        assert iou(shot.box.corners, to_corners(thing(int(shot.image[-7:-4])))) > 0.8 and not shot.replaces
    placed = [along.editing.Placed(each.image, each.box) for each in strip.shots if not each.target]
    review.place_along(strip.targets, placed)
    return [int(each.image[-7:-4]) for each in strip.targets]


def test_of_several_objects_that_were_drawn_in_a_frame_each_is_joined_with_its_own(review):
    for frame in (0, 9):
        draw(review, car, frame)
        draw(review, van, frame)
    assert fill(review, car, 9) == fill(review, van, 0) == [0, 9]


@pytest.mark.parametrize("start", [0, 8, 16])
def test_three_keyframes_are_joined_at_once_from_any_of_them(review, start):
    draw(review, van, 20)
    draw(review, car, 0, 8, 16)
    assert fill(review, car, start) == [0, 8, 16]
    assert [len(review.documents.get(name(each)).boxes) for each in range(FRAMES)][:21] == [1] * 17 + [
        0,
        0,
        0,
        1,
    ]


def test_a_keyframe_that_is_added_later_goes_on_from_the_last(review):
    draw(review, car, 0, 8)
    fill(review, car, 8)
    draw(review, car, 16)
    assert fill(review, car, 16) == [8, 16]
    assert preview(review, car, 16) == "No frame between needs a box"


def test_a_box_that_was_drawn_off_the_straight_way_stays_where_it_is(review):
    draw(review, lambda frame: np.add(car(frame), (0, 12, 0, 0)), 8)
    draw(review, car, 0, 16)
    strip = preview(review, car, 16)
    assert strip.shots[8].target and strip.shots[8].box.bounds[1] == car(8)[1] + 12
