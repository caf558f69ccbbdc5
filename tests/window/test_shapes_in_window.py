"""Oriented boxes, polygons, poses and regions to ignore, by mouse and by key."""

import math

import numpy as np
import pytest
from PySide6.QtCore import Qt

from hbb2obb_gui.core.boxes import Frame
from hbb2obb_gui.findings.kinds import EXTRA, MATCHED, MISPLACED
from hbb2obb_gui.ui.canvas.drag import KNOB_DISTANCE, knob_of
from hbb2obb_gui.ui.gallery.cells import crop_picture
from hbb2obb_gui.ui.style import colour_of
from tests.support import write_files

SLANTED = Frame(150, 150, 120, 40, math.radians(30))
PENTAGON = "0 40 30 120 30 120 110 80 110 40 70\n"


def row(frame, score=""):
    return f"0 {' '.join(f'{value:.2f}' for value in np.ravel(frame.outline.points))} {score}\n"


@pytest.fixture
def review(launch, tmp_path):
    def start(labels, found, *options):
        files = {
            "images/a.png": None,
            "labels/a.txt": labels,
            "found/a.txt": found,
            "names.txt": "Car\nCrowd",
        }
        data = write_files(tmp_path / "data", files)
        return launch(data, "--predictions", data / "found", *options)

    return start


def frame_of(me, box=0):
    *rest, angle = me.cursor.compared.comparison.boxes.at(box).frame
    return [*rest, math.degrees(angle)]


def has_colour(picture, x, y, kind):
    wanted = np.array(colour_of(kind).getRgb())
    near = [
        picture.pixelColor(round(x) + dx, round(y) + dy).getRgb()
        for dx in range(-5, 6)
        for dy in range(-5, 6)
    ]
    return bool(np.abs(near - wanted).max(axis=1).min() < 30)


def is_painted(me, x, y, kind):
    return has_colour(me.canvas.grab().toImage(), *me.point(x, y).toTuple(), kind)


def test_an_oriented_box_is_painted_picked_and_changed_along_its_own_axes(review):
    me = review(row(SLANTED), row(SLANTED, 0.9))
    me.press("F9")  # In a small canvas, one pixel of the mouse is several of the image.
    me.until(lambda: me.canvas.width() == me.page.width())
    assert is_painted(me, *SLANTED.to_image((0, 20)), MATCHED)
    assert not is_painted(me, *SLANTED.outline.bounds[:2] - SLANTED.outline.bounds[2:] / 2, MATCHED)
    me.click(200, 110)
    assert me.cursor.view.selection == ()
    me.click(150, 150)
    assert "R: rotate" in me.hint
    me.drag(SLANTED.to_image((60, 0)), SLANTED.to_image((80, 9)))
    assert frame_of(me) == pytest.approx([*SLANTED.to_image((10, 0)), 140, 40, 30], abs=0.7)
    me.press("Ctrl+Z")
    me.drag(knob_of(SLANTED, KNOB_DISTANCE / me.canvas.view.scale), (150, 280))
    assert frame_of(me) == pytest.approx([150, 150, 120, 40, 90], abs=0.7)
    me.drag((150, 150), (200, 160))
    assert frame_of(me) == pytest.approx([200, 160, 120, 40, 90], abs=0.7)


def test_keys_turn_and_resize_it_and_one_undo_takes_the_run_back(review):
    me = review(row(SLANTED), row(SLANTED, 0.9))
    me.press("I", "Tab", *["R"] * 13, "Shift+R", "Ctrl+Right", "Ctrl+Right", "Ctrl+Left", "Ctrl+Left")
    assert frame_of(me) == pytest.approx([150, 150, 120, 40, 90], abs=0.05)
    assert me.window.inspector.comparison.result == "Fail: oriented IoU 0.238 < 0.5"
    me.press("Shift+Right", "Shift+Right", "Shift+Up", "Left")
    assert frame_of(me) == pytest.approx([150, 149.5, 119, 42, 90], abs=0.05)
    me.press("Ctrl+Z")
    assert me.lines == [row(SLANTED)]


def test_oriented_boxes_are_drawn_level_or_from_end_to_end(review):
    me = review(row(SLANTED), row(SLANTED, 0.9))
    me.press("W")
    assert "Shift+drag" in me.hint
    me.drag((300, 40), (360, 120), Qt.KeyboardModifier.ShiftModifier)
    assert frame_of(me, 1) == pytest.approx([330, 80, 100, 33.3, 53.1], abs=0.7)
    me.press("W")
    me.drag((300, 200), (360, 240))
    assert frame_of(me, 2) == pytest.approx([330, 220, 60, 40, 0], abs=1)


def test_the_gallery_shows_an_extras_angle(review):
    me = review(row(Frame(340, 40, 30, 20, 0)), row(Frame(340, 40, 30, 20, 0), 0.9) + row(SLANTED, 0.9))
    me.press("G")
    items = me.window.workspace.gallery_page.gallery.grid.items
    crop, window = (
        crop_picture(np.zeros((300, 400, 3), np.uint8), 0, items, 200, 1),
        items.window(0, (400, 300)),
    )
    assert has_colour(crop, *window.place(SLANTED.to_image((0, 20)), 200), EXTRA)


def test_a_polygon_moves_but_is_not_reshaped(review):
    me = review(PENTAGON, "0 80 70 160 130 0.9\n0 300 200 40 20 0.8\n")
    assert "Enter: add this Car as a four-point polygon" in me.hint
    me.press("Space")
    assert me.kind is MISPLACED and "Enter" not in me.hint
    me.click(90, 60)
    for attempt in (
        lambda: me.press("Return"),
        lambda: me.press("Shift+Left"),
        lambda: me.drag((120, 110), (150, 150)),
    ):
        me.window.banners.notices.clear()
        attempt()
        assert "not reshaped" in me.banners and me.lines == [PENTAGON]
    me.press("G", "Ctrl+A")
    me.until(me.window.workspace.gallery_page.gallery.is_ready)
    me.press("Return")
    assert me.said.startswith("Accepted 1 crop; 1 left unchanged. A polygon can be moved")
    me.press("G")
    me.click(90, 60)
    me.drag((90, 60), (100, 60))
    assert me.lines == ["0 50 30 130 30 130 110 90 110 50 70\n", "0 280 190 320 190 320 210 280 210\n"]


def test_keypoints_are_painted_but_not_placed(review):
    me = review(pose := "0 150 150 120 120 130 140 2 0 0 0\n", "0 150 150 120 120 0.9\n0 300 60 40 20 0.8\n")
    assert is_painted(me, 130, 140, MATCHED)
    assert "with unlabelled keypoints" in me.hint
    me.click(160, 160)
    me.drag((130, 140), (170, 170))
    assert "can't be placed" in me.banners
    me.press("R")
    assert "Only an oriented box" in me.banners and me.lines == [pose]


def test_a_region_is_hatched_and_the_image_is_done(review):
    me = review("1 200 150 200 200\n", "0 200 150 20 20 0.9\n", "--ignore_classes", "Crowd")
    picture, spots = me.canvas.grab().toImage(), [me.point(x, 130).toTuple() for x in (60, 160)]
    shades = [len({picture.pixel(x + step, y) for step in range(16)}) for x, y in spots]
    assert shades[0] == 1 and shades[1] > 1
    assert "This image is done" in me.hint and me.legend == {}
