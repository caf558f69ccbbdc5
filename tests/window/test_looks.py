"""What can be seen: lines on any picture, tags that leave room, and small screens."""

import numpy as np
import pytest
from PySide6.QtGui import QColor, QFont, QImage, QPainter

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.findings.kinds import BY_CODE
from hbb2obb_gui.review.cursor.view import Shapes
from hbb2obb_gui.ui.canvas.painting import CROWD, SHARE_OF_IMAGE, BoxPainter, Scene, tagged_boxes
from hbb2obb_gui.ui.canvas.picture import Viewport
from hbb2obb_gui.ui.panels.hint_line import HintButton


def luminance(image):
    """As WCAG defines it."""
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)[..., :3] / 255
    return np.where(pixels <= 0.04045, pixels / 12.92, ((pixels + 0.055) / 1.055) ** 2.4) @ (
        0.0722,
        0.7152,
        0.2126,
    )


@pytest.mark.parametrize("count", [1, CROWD + 1], ids=["alone", "crowd"])
@pytest.mark.parametrize("background", ["#ffffff", "#fde8cf", "#cc8fae", "#b0b0b0", "#101010", "#000000"])
def test_every_kind_of_line_stands_out(qapp, background, count):
    for kind in BY_CODE.values():
        image = QImage(120, 120, QImage.Format.Format_RGB32)
        image.fill(QColor(background))
        boxes = Boxes.from_rows([[0, 60, 60, 80, 80]] + [[0, 4, 4, 2, 2]] * (count - 1))
        scene = Scene(Shapes(np.arange(count), boxes, np.full(count, kind), np.zeros(count, bool)))
        with QPainter(image) as painter:
            box_painter = BoxPainter(painter, Viewport((120, 120)), 1, QFont())
            box_painter.shapes(scene, box_painter.place(scene, ()))
        light = luminance(image) + 0.05
        edge = light[16:25, 25:95] / light[60, 60]
        contrast = np.maximum(edge, 1 / edge).max(axis=0)
        assert (contrast >= 3).mean() >= 0.25, kind  # Even a dotted line, where only its dots show.


def test_tags_go_to_findings_and_rare_classes_and_cover_nothing():
    corners = np.array([[x, y, x + 45, y + 30] for x in range(0, 500, 50) for y in range(20, 500, 50)])
    classes, is_finding = np.zeros(100, np.intp), np.zeros(100, bool)
    classes[[3, 4, 5, 6]], is_finding[50] = 1, True
    corners[5] = np.add(corners[4], (20, 0, 20, 0))  # Its tag would cover that box's tag.
    corners[6] = np.add(corners[7], (0, 20, 0, 20))  # Its tag would cover that box.

    def tagged(part):
        return tagged_boxes(
            corners[part], classes[part], is_finding[part], lambda _: (40, 14), 500**2
        ).tolist()

    assert SHARE_OF_IMAGE * 500**2 < 90 * 40 * 14
    assert tagged(slice(None)) == [50, 3, 4]
    assert tagged(slice(10, 16)) == [0, 1, 2, 3, 4, 5]


def test_one_key_turns_the_tags_off_and_one_hides_both_panels(me):
    me.press("F9")
    me.until(lambda: me.canvas.width() == me.page.width())
    tagged = me.canvas.grab().toImage()
    me.press("Shift+C")
    assert me.canvas.grab().toImage() != tagged
    me.press("/")
    assert me.page.images.search.hasFocus() and me.page.side.isVisible()


@pytest.mark.parametrize("size", [(1366, 700), (960, 500)], ids=["1366x768", "1080p at 200%"])
def test_nothing_is_cut_off_on_a_small_screen(fonts, me, size):
    me.window.showNormal()
    me.window.resize(*size)
    me.qtbot.wait(50)
    assert me.window.size().toTuple() == size
    assert me.page.side.verticalScrollBar().maximum() == me.page.side.horizontalScrollBar().maximum() == 0
    for button in me.window.findChildren(HintButton):
        assert button.isVisible() and me.page.hint_line.rect().contains(button.geometry())
    toolbar = me.window.toolbar
    assert all(toolbar.widgetForAction(each).isVisible() for each in toolbar.actions())


def test_the_current_image_is_in_sight_on_reopening_and_after_scrolling_away(launch, data):
    for number in range(120):
        (data / f"images/d{number}.png").write_bytes((data / "images/a.png").read_bytes())
    me = launch(data / "images/d90.png", "--model", "none")
    me.press("D")
    me.quit()
    me = launch(data)
    rows = me.page.images.rows

    def in_sight():
        return (
            rows.viewport().rect().contains(rows.visualRect(rows.model().index(rows.current_row, 0)).center())
        )

    assert me.title == "d91.png" and in_sight()
    rows.scrollToTop()
    me.press("Tab")
    assert in_sight()
