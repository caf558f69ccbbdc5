"""Deciding a series, and editing along a track. The clip has a car, and a van that it passes."""

import math
from functools import cache

import cv2
import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Box, Frame, Outline
from hbb2obb_gui.core.clips import STILL, Clip
from hbb2obb_gui.core.geometry import iou, polygon_iou, to_corners
from hbb2obb_gui.detector.segmenter.fitting import Fit
from hbb2obb_gui.findings.tracks.paths import interpolated, smoothed
from hbb2obb_gui.ui.gallery.page import GalleryPage
from tests.orient import stand_in
from tests.support import snapshot, write_files
from tests.window.conftest import launch  # noqa: F401

FRAMES, CAR, VAN = 16, 0, 1
ALL = range(FRAMES)


def name(frame):
    return f"images/{frame:03}.png"


def car(frame):
    """It swerves, so no straight line follows it."""
    return np.array([40 + 8 * frame, 60 + round(20 * math.sin(math.pi * frame / (FRAMES - 1))), 36, 24])


def van(frame):
    return np.array([170 - 8 * frame, 92, 40, 30])


def wobbling(frame):
    return car(frame) + np.random.default_rng(frame).normal(0, 1.5, 4).round(1)


def row(class_id, bounds, *more):
    return " ".join(map(str, (class_id, *bounds, *more))) + "\n"


@cache
def picture(frame, has_car=True):
    random = np.random.default_rng(0)

    def texture(width, height, grain):
        coarse = random.integers(0, 255, (height // grain, width // grain, 3), np.uint8)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    pixels = texture(220, 140, 10) // 2
    for thing in (van, car)[: 1 + has_car]:
        left, top, right, bottom = to_corners(thing(frame)).astype(int)
        pixels[top:bottom, left:right] = texture(right - left, bottom - top, 4)
    return cv2.imencode(".png", pixels)[1].tobytes()


def make(root, labelled=(), detected=None, ids=False, **more):
    """The van has the id 7, and the car 3. The detector has ids of its own."""
    files = {"names.txt": "Car\nVan\n"}
    for frame in ALL:
        files[name(frame)] = picture(frame)
        labels = row(VAN, van(frame), *[7][:ids]) + row(CAR, car(frame), *[3][:ids]) * (frame in labelled)
        files[f"labels_hbb/{frame:03}.txt"] = labels
        if detected is not None:
            seen = row(VAN if frame == 2 else CAR, wobbling(frame), 0.9) * (frame in detected)
            files[f"predictions/{frame:03}.txt"] = row(VAN, van(frame), 0.9) + seen
    return write_files(root, files | more)


def opened(root):
    source = {"predictions": root / "predictions"} if (root / "predictions").exists() else {"model": "none"}
    return open_review(root, frames="yes", **source)


def saved_cars(root):
    """By frame, the numbers of the line after the van's. There is never a third."""
    lines = {frame: (root / f"labels_hbb/{frame:03}.txt").read_text().splitlines() for frame in ALL}
    assert max(map(len, lines.values())) <= 2
    return {frame: np.array(each[1].split(), float) for frame, each in lines.items() if len(each) > 1}


def fit(cars):
    return np.mean([iou(to_corners(each[1:5]), to_corners(car(frame))) for frame, each in cars.items()])


def extras(review):
    return review.series(next(each for each in review.findings() if each.kind == "extra"))


def draw(review, frame):
    review.add(name(frame), CAR, car(frame))
    return review.boxes(name(frame))[-1]


def test_a_series_is_smoothed_filled_and_given_one_class_and_id_in_one_step(tmp_path):
    root = make(tmp_path, detected=set(ALL) - {6, 7}, ids=True)
    before = snapshot(root / "labels_hbb")
    with opened(root) as review:
        series = extras(review)
        assert [each.image for each in series] == [name(frame) for frame in ALL if frame not in (6, 7)]
        review.move(series[3], car(3) + np.array([3, 0, 0, 0]))
        review.accept(each for each in series)
        review.save()
        cars = saved_cars(root)
        assert list(cars) == list(ALL)
        assert {(each[0], each[5]) for each in cars.values()} == {(CAR, 8)}
        assert cars.pop(3)[1:5].tolist() == (car(3) + np.array([3, 0, 0, 0])).tolist()
        assert fit(cars) > 0.02 + fit({frame: np.append(0, wobbling(frame)) for frame in cars})
        assert review.findings() == []
        review.undo()
    assert snapshot(root / "labels_hbb") == before


def test_one_finding_is_added_as_it_is_and_continues_the_labelled_track(tmp_path):
    root = make(tmp_path, labelled=range(8), detected=ALL, ids=True)
    with opened(root) as review:
        series = extras(review)
        review.accept(series[0])
        review.set_class(series[1:], CAR)
    cars = saved_cars(root)
    assert cars[8][1:5] == pytest.approx(wobbling(8), abs=0.51)
    assert [each[5] for each in cars.values()] == FRAMES * [3]


def test_no_frame_is_filled_that_was_taken_out_dismissed_left_out_or_long_undetected(tmp_path):
    root = make(tmp_path, detected={0, 1, 2, 3, 4, 5, 7, 13, 14, 15})
    with opened(root) as review:
        found = {int(each.image[7:10]): each for each in review.findings() if each.kind == "extra"}
        review.reject(found.pop(4))
        review.leave_out(name(6))
        del found[1]
        review.accept(found.values())
    assert list(saved_cars(root)) == [0, 2, 3, 5, 7, 13, 14, 15]


def test_a_bad_list_changes_nothing(tmp_path):
    with opened(make(tmp_path, detected=ALL)) as review:
        series = extras(review)
        review.reject(series[5])
        for act in (review.accept, review.reject, review.flag, lambda each: review.set_class(each, VAN)):
            with pytest.raises(ValueError, match=r"005\.png no longer applies"):
                act(series)
            with pytest.raises(ValueError, match="Expected a Finding"):
                act([series[0], "next"])
            act([])
        with pytest.raises(ValueError, match="no hand-drawn box"):
            review.delete([review.boxes(name(0))[0], series[0]])
        assert (review.undo(), review.undo()) == (True, False)


@pytest.mark.parametrize("ids", [False, True])
def test_two_drawn_boxes_are_joined_along_the_objects_way(tmp_path, ids):
    root = make(tmp_path, ids=ids)
    with opened(root) as review:
        first, last = draw(review, 0), draw(review, FRAMES - 1)
        assert review.interpolate(last, first) == FRAMES - 2
        assert review.interpolate(first, last) == 0
        assert [each.image for each in review.track(first)] == list(map(name, ALL))
    cars = saved_cars(root)
    assert len(cars) == FRAMES
    assert fit(cars) > 0.85
    assert {tuple(each[5:]) for each in cars.values()} == {(8,) if ids else ()}


def test_boxes_between_two_fixed_ones_move_only_if_asked(tmp_path):
    off = {
        f"labels_hbb/{f:03}.txt": row(VAN, van(f)) + row(CAR, car(f) + np.array([9, 0, 0, 0])) for f in ALL
    }
    root = make(tmp_path, **off | {"labels_hbb/009.txt": row(VAN, van(9))})
    with opened(root) as review:
        for frame in (0, FRAMES - 1):
            review.move(review.boxes(name(frame))[1], car(frame))
        keyframes = [review.boxes(name(frame))[1] for frame in (0, FRAMES - 1)]
        assert review.interpolate(*keyframes) == 1
        assert review.interpolate(*keyframes, move=True) == FRAMES - 3
        assert [review.boxes(name(frame))[0].box for frame in ALL] == [tuple(van(frame)) for frame in ALL]
    assert fit(saved_cars(root)) > 0.85


def test_interpolating_refuses_what_is_not_one_object_in_one_clip(tmp_path):
    root = make(tmp_path / "clip", labelled=ALL, ids=True)
    with opened(root) as review:
        (van_here, car_here), (van_there, _) = review.boxes(name(0)), review.boxes(name(5))
        with pytest.raises(ValueError, match="in one frame"):
            review.interpolate(van_here, car_here)
        with pytest.raises(ValueError, match="classes Car and Van"):
            review.interpolate(car_here, van_there)
        review.set_class(review.track(van_here), CAR)
        with pytest.raises(ValueError, match="two objects, with the track ids 3 and 7"):
            review.interpolate(car_here, review.boxes(name(5))[0])
    with open_review(root, frames="no") as review, pytest.raises(ValueError, match="no frame of a sequence"):
        review.interpolate(review.boxes(name(0))[1], review.boxes(name(5))[1])


@pytest.mark.parametrize("end", ["hidden", "labelled"])
def test_following_stops_where_the_object_is_hidden_or_has_a_box(tmp_path, end):
    hidden = {name(11): picture(11, False)} if end == "hidden" else {}
    root = make(tmp_path, labelled=() if hidden else range(11, FRAMES), ids=True, **hidden)
    with opened(root) as review:
        assert review.follow(draw(review, 0)) == 10
    assert {each[5] for each in saved_cars(root).values()} == {8 if hidden else 3}
    assert fit(saved_cars(root)) > 0.85


def test_a_gap_gets_its_tracks_id_and_a_swap_is_mended_in_all_frames(tmp_path):
    swapped = {f"labels_hbb/{f:03}.txt": row(VAN, van(f), 3) + row(CAR, car(f), 7) for f in range(11, FRAMES)}
    root = make(tmp_path, labelled=set(ALL) - {3, 4}, ids=True, **swapped)
    with opened(root) as review:
        assert sorted(each.kind for each in review.findings()) == ["gap", "gap", "swap"]
        review.accept(review.findings())
        assert review.findings() == []
    assert [each[5] for each in saved_cars(root).values()] == FRAMES * [3]


def test_a_region_hides_extras_in_every_frame_until_it_is_removed(tmp_path):
    with opened(make(tmp_path, detected=ALL)) as review:
        review.ignore_region(name(0), (110, 60, 220, 120))
        assert (review.findings(), review.regions(name(9))) == ([], [(110, 60, 220, 120)])
        review.remove_region(name(9), (110, 60, 220, 120))
        assert len(review.findings()) == FRAMES


def test_the_gallery_shows_a_series_as_one_crop_and_counts_its_gaps(tmp_path, launch):  # noqa: F811
    root = make(tmp_path / "clip", detected=set(ALL) - {6, 7})
    me = launch(root, "--predictions", root / "predictions", "--frames", "yes")
    me.press("G")
    page = me.window.workspace.findChild(GalleryPage)
    items = page.gallery.grid.items
    me.until(lambda: page.forecast.effects and page.gallery.is_ready())
    assert (len(items), items.frames(0)) == (1, FRAMES - 2)
    assert [hint.text for hint in page.hints.hints[:2]] == ["add 16 boxes", "dismiss 14 extras"]
    me.press("Return")
    assert me.said == "Accepted Car in 16 frames"
    me.press("Ctrl+S")
    me.until(lambda: len(saved_cars(root)) == FRAMES)


def oriented(frame, start=0, way=1):
    corners = np.roll(frame.outline.points, start, axis=0)[::way]
    return Box(0, np.zeros(4)).with_outline(Outline.of(corners, oriented=True))


def overlap(box, frame):
    return polygon_iou(np.array([box.outline.points]), np.array([frame.outline.points]))[0]


def test_oriented_boxes_turn_the_short_way_whatever_their_corner_order():
    random = np.random.default_rng(0)
    clip = Clip(list("abcdefg"), np.arange(7.0), np.tile(STILL, (7, 1)))
    for angle, turn in random.uniform((-4, -1.4), (4, 1.4), (30, 2)):
        frames = [Frame(50 + 2 * at, 60, 40, 12, angle + turn * at / 6) for at in range(7)]
        boxes = [oriented(each, random.integers(4), random.choice([-1, 1])) for each in frames]
        assert overlap(interpolated(boxes[0], boxes[6], 0.5), frames[3]) > 0.999
        assert min(map(overlap, smoothed(clip, dict(enumerate(boxes))).values(), frames)) > 0.999


def test_a_polygon_keeps_its_shape_and_a_pose_gets_no_invented_keypoints():
    triangle = Box(0, np.zeros(4)).with_outline(Outline(((0, 0), (10, 0), (0, 10)), False))
    far = Box(0, np.array([45.0, 5, 30, 10]))
    assert interpolated(triangle, far, 0.5).outline.points == ((15, 0), (35, 0), (15, 10))
    pose = far._replace(outline=Outline(((40, 5),), False, (2,)))
    assert interpolated(pose, pose, 0.5).outline is None


def test_orient_keeps_a_tracks_fits_steady(tmp_path, cli, monkeypatch):
    random = np.random.default_rng(0)

    def shaky_fits(self, pixels, bounds, progress):
        """In one frame, the upright box is taken for the likeliest."""
        x, y, *_ = bounds[0]
        turned = Frame(x, y, *random.normal((44, 14), 1), random.normal(0.5, 0.05)).outline
        return [Fit((turned, Frame(*bounds[0], 0).outline)[:: -1 if x == van(8)[0] else 1], (0.1,))]

    stand_in.stand_in(monkeypatch.setattr)
    monkeypatch.setattr(stand_in.StandIn, "fit", shaky_fits)
    opened(root := make(tmp_path / "clip")).close()
    assert cli("orient", root)[0] == 0
    rows = [np.loadtxt(root / f"labels_obb/{frame:03}.txt")[1:] for frame in ALL]
    frames = np.array([Outline.of(each, oriented=True).frame for each in rows])
    assert frames[:, :2] == pytest.approx(np.array([van(frame)[:2] for frame in ALL]), abs=0.6)
    assert (np.abs(np.diff(frames[:, 2:], axis=0)).mean(axis=0) < (0.8, 0.8, 0.03)).all()
