"""Draw, move, resize, select, zoom and pan."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from hbb2obb_gui.findings.kinds import MATCHED
from hbb2obb_gui.ui.canvas.picture import Picture, Viewport
from hbb2obb_gui.ui.style import colour_of
from tests.every_kind import A_LINES
from tests.window.annotator import LEFT, NO_KEY

CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def numbers(line):
    return pytest.approx([float(field) for field in line.split()], abs=1.01)


def test_a_drawn_box_is_clipped_selected_and_decided(me):
    me.press("W", "1")
    me.drag((340, 100), (420, 160))
    assert numbers(me.lines[-1]) == [1, 370, 130, 60, 60]
    assert me.lines[:-1] == A_LINES
    assert len(me.cursor.view.waiting) == 6
    me.press("2")
    assert me.lines[-1].startswith("2 ")


def test_only_a_selected_box_can_be_dragged(me):
    me.window.resize(1600, 1000)  # So that a pixel of the screen is finer than one of the image.
    me.drag((50, 50), (70, 60))
    assert me.lines == A_LINES
    me.press("F")
    me.click(50, 50)
    me.drag((50, 50), (70, 60))
    assert numbers(me.lines[0]) == [0, 70, 60, 40, 40]
    me.drag((90, 80), (110, 90))
    assert numbers(me.lines[0]) == [0, 80, 65, 60, 50]
    me.press("Ctrl+Z", "Ctrl+Z")
    assert me.lines == A_LINES


def test_a_box_stops_at_the_border(me):
    me.click(50, 50)
    me.drag((50, 50), (2, 50))
    assert me.lines[0] == "0 20 50 40 40\n"


def test_escape_cancels_a_drag_and_other_keys_wait(me):
    me.click(50, 50)
    me.drag((50, 50), (90, 90), release=False)
    me.press("D", "Del", "Esc")
    QTest.mouseRelease(me.canvas, LEFT, NO_KEY, me.point(90, 90))
    assert (me.title, me.lines) == ("a.png", A_LINES)


def test_arrows_move_only_a_selection_and_undo_as_one(me):
    me.press("Space", "Space", "Right")
    assert me.lines == A_LINES
    me.press("Tab", "Right", "Right", "Down", "Shift+Right", "Shift+Right")
    assert me.lines[0] == "0 54 51 44 40\n"  # Whole numbers can't hold a centre at a half.
    me.press("Ctrl+Z")
    assert me.lines == A_LINES


def test_click_picks_the_smallest_and_ctrl_and_shift_add(me):
    me.press("W")
    me.drag((10, 10), (200, 100))
    me.press("Esc")
    me.click(50, 50)
    me.click(150, 150, CTRL)
    assert me.cursor.view.selection == (0, 5)
    me.drag((5, 110), (200, 200), SHIFT)
    me.press("Del")
    assert me.lines[:-1] == A_LINES[:3]


def test_the_wheel_zooms_at_the_cursor_and_f_fits(me):
    fitted, at = me.canvas.view, QPointF(me.point(100, 100))
    wheel = QWheelEvent(
        at, at, QPoint(), QPoint(0, 360), Qt.MouseButton.NoButton, NO_KEY, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(me.canvas, wheel)
    assert me.canvas.view.scale == pytest.approx(fitted.scale * 1.25**3)
    assert (me.point(100, 100) - at.toPoint()).manhattanLength() <= 2
    me.press("+", "+", "Space")
    assert me.canvas.view.contains(me.cursor.view.focus())
    me.press("F")
    assert me.canvas.view == fitted


def test_h_hides_the_boxes_while_held_and_brightness_changes_no_pixel(me):
    def edge():
        image, at = me.canvas.grab().toImage(), me.point(50, 70)
        return {image.pixelColor(at.x(), at.y() + offset).name() for offset in (-1, 0, 1)}

    green = colour_of(MATCHED).name()
    assert green in edge()
    QTest.keyPress(me.canvas, Qt.Key.Key_H)
    bare = edge()
    assert green not in bare
    pixels = me.controller.picture.pixels.copy()
    QTest.keyPress(me.canvas, Qt.Key.Key_BracketRight)
    assert edge() != bare
    QTest.keyRelease(me.canvas, Qt.Key.Key_H)
    assert green in edge()
    assert np.array_equal(me.controller.picture.pixels, pixels)


def test_sliders_recolour_at_once(me):
    me.page.thresholds.confidence.setValue(50)
    assert me.legend["extra"] == 1
    me.page.thresholds.match_iou.setValue(30)
    assert "misplaced" not in me.legend
    assert me.legend["matched"] == 2


def test_the_inspector_follows_a_drag(me):
    me.press("I")
    QApplication.processEvents()
    me.click(50, 50)
    panel = me.window.inspector
    assert panel.comparison.iou == 1
    me.drag((50, 50), (70, 50), release=False)
    assert panel.comparison.iou == pytest.approx(1 / 3, abs=0.05)
    assert me.lines == A_LINES
    QTest.mouseRelease(me.canvas, LEFT, NO_KEY, me.point(70, 50))


@given(st.floats(0.1, 30), st.floats(-40, 40), st.floats(-40, 40))
def test_the_picture_lies_exactly_under_its_boxes(scale, dx, dy):
    pixels = np.zeros((1501, 2203, 3), np.uint8)
    pixels[700:, 1100:] = 255
    view = Viewport((200, 200), scale, 100 + dx - 1100 * scale, 100 + dy - 700 * scale)
    shown = Picture(pixels).render(view, 0)
    rows, columns = np.nonzero(shown.pixels[..., 0] > 127)
    assert columns.min() + shown.left == pytest.approx(100 + dx, abs=1)
    assert rows.min() + shown.top == pytest.approx(100 + dy, abs=1)


def test_enter_after_deselecting_keeps_the_edit(me):
    me.click(50, 50)
    me.press("2", "Esc", "Return")
    assert me.lines == ["2 50 50 40 40\n", *A_LINES[1:], "0 250 250 40 40\n"]


def test_repainting_part_of_a_crowd_leaves_nothing_stale(launch, data):
    rows = [f"{n % 3} {10 + n % 25 * 15} {10 + n // 25 * 14} 17 11" for n in range(500)]
    (data / "labels_hbb/a.txt").write_text(
        "".join(f"{row}\n" for row in rows[::2] + rows[1:200:2]), newline=""
    )
    (data / "predictions/a.txt").write_text("".join(f"{row} 0.9\n" for row in rows[50:]), newline="")
    me = launch(data, "--predictions", data / "predictions")
    for key in ("Return", "X", "Space", "Tab", "Right", "Del", "Ctrl+Z", "Shift+X"):
        me.press(key)
        partly = me.canvas.grab().toImage()
        me.canvas._layer_key = ()
        assert partly == me.canvas.grab().toImage(), key
