import threading
from collections import Counter

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QToolTip

from hbb2obb_gui.core.boxes import Frame
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.review import box_counts
from hbb2obb_gui.review.box_counts import BoxBin, BoxCounts, Measure
from hbb2obb_gui.review.gallery_items import BOXES, Choice, GalleryItems
from hbb2obb_gui.review.opening import Request, begin_review
from tests.support import full_index, write_files
from tests.window.annotator import LEFT
from tests.window.conftest import launch  # noqa: F401

FILES = {  # The images are 400 × 300.
    "classes.txt": "car\n<b>bus\nunused\n",
    "images/train/a.png": None,
    "images/train/b.png": None,
    "images/val/c.png": None,
    "images/val/broken.png": "no image",
    "labels/train/a.txt": "0 0.125 0.15 0.08 0.106666\n1 0.95 0.95 0.08 0.106666\n",  # Both 32 × 32.
    "labels/train/b.txt": "0 0.5 0.5 0.5 0.1\n",  # 200 × 30.
    "labels/val/c.txt": "0 0.125 0.15 0.08 0.106666\n7 1.2 0.5 0 0\n",  # The last has no name, and no area.
    "labels/val/broken.txt": "0 0.5 0.5 0.1 0.1\n",
}


def counts_of(session):
    table = BoxCounts(session, SILENT).of(None)
    return {BoxBin(each, int(n)).text: table[each, n] for each in Measure for n in table[each].nonzero()[0]}


def test_the_bins_are_right_and_each_opens_the_boxes_that_it_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(box_counts, "IMAGES_AT_ONCE", 3)
    with begin_review(Request(write_files(tmp_path, FILES)), print) as session:
        full_index(session)
        assert counts_of(session) == {
            "in train": 3,
            "in val": 2,
            "size under 1 px": 1,
            "size 32 to 40 px": 3,
            "size 63 to 80 px": 1,
            "width ÷ height 0.9 to 1.12": 4,
            "width ÷ height 5.6 to 7.1": 1,
            "centre 10 to 20% across and 10 to 20% down": 2,
            "centre 50 to 60% across and 50 to 60% down": 1,
            "centre 90% or more across and 50 to 60% down": 1,
            "centre 90% or more across and 90% or more down": 1,
        }
        counts = BoxCounts(session, SILENT)
        for class_id in (None, 0, 1, 7):
            for measure, number in zip(*counts.of(None).nonzero(), strict=True):
                items = GalleryItems(session, Choice(BOXES, class_id, within=BoxBin(measure, number)))
                assert len(items) == counts.of(class_id)[measure, number]


def test_a_voc_datasets_splits_come_from_its_lists(tmp_path):
    box = "<name>car</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    files = {"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/val.txt": "b\n"}
    for name in "abc":
        files[f"JPEGImages/{name}.png"] = None
        files[f"Annotations/{name}.xml"] = f"<annotation><object>{box}</object></annotation>"
    with begin_review(Request(write_files(tmp_path, files)), print) as session:
        full_index(session)
        counts = BoxCounts(session, SILENT)
        assert counts.of(None)[Measure.SPLIT, :4].tolist() == [1, 1, 0, 1]


def test_only_the_images_read_so_far_are_counted(tmp_path):
    with begin_review(Request(write_files(tmp_path, FILES)), print) as session:
        index = session.index
        assert counts_of(session) == {}
        index.add_images(["images/train/a.png", "images/val/c.png"])
        index.put_compared(session.comparer.compare("images/val/c.png"))
        counts = BoxCounts(session, SILENT)
        assert (counts.is_complete, counts.images, counts.classes) == (False, 1, [0, 7])


@pytest.fixture
def open_page(launch, tmp_path):  # noqa: F811
    def start(files):
        me = launch(write_files(tmp_path / "data", files), "--model", "none")
        return me, enter(me)

    return start


def enter(me):
    me.press("Shift+G")
    page = me.window.workspace.statistics_page
    me.until(lambda: "image" in page.summary.text())
    return page


def shown(me):
    gallery = me.window.workspace.gallery_page.gallery
    me.until(lambda: gallery.isVisible() and len(gallery.grid.items))
    return gallery


def middle(chart, place):
    return chart.cell(place).center().toPoint()


def test_bars_lead_to_the_gallery_which_can_drop_the_filter(open_page):
    me, page = open_page(FILES)
    assert page.summary.text().startswith("5 boxes in 4 images. 1 image can't be read in full.")
    assert [each.text for each in page.classes.marks] == [
        "car: 3 boxes, 2 in train, 1 in val",
        "<b>bus: 1 box, 1 in train, 0 in val",
        "7: 1 box, 0 in train, 1 in val",
        "unused: 0 boxes",
    ]
    QTest.mouseMove(page.classes.viewport(), middle(page.classes, 1))
    me.until(lambda: "&lt;b&gt;bus: 1 box" in QToolTip.text())
    me.press("End", "Return")
    assert page.isVisible() and page.detail.text().startswith("unused: 0 boxes")

    tallest = [each.value for each in page.sizes.marks].index(3)
    QTest.mouseClick(page.sizes.viewport(), LEFT, pos=middle(page.sizes, tallest))
    gallery = shown(me)
    assert Counter(gallery.grid.items.classes.tolist()) == {0: 2, 1: 1}
    assert gallery.narrowing.text() == "Filter: size 32 to 40 px"
    gallery.classes.setCurrentIndex(gallery.classes.findData(0))
    assert len(shown(me).grid.items) == 2 and gallery.classes.currentText() == "car (2)"
    me.push("Drop this filter")
    assert len(shown(me).grid.items) == 3 and not gallery.narrowing.isVisible()


def test_the_keys_reach_a_cell_of_one_class_and_edits_count_at_once(open_page, monkeypatch):
    me, page = open_page(FILES)
    page.chooser.setCurrentIndex(page.chooser.findData(0))
    me.press("Tab", "Tab", "Tab", "Tab", "Down", "Right")
    assert page.detail.text().startswith("car, centre 10 to 20% across and 10 to 20% down: 2 boxes")
    me.press("Return")
    gallery = shown(me)
    assert [gallery.grid.items.image(each) for each in (0, 1)] == ["images/train/a.png", "images/val/c.png"]

    monkeypatch.setattr(me.window.workspace.saving, "save_soon", lambda **_: None)
    threads, binned = [], box_counts.binned_boxes
    monkeypatch.setattr(
        box_counts, "binned_boxes", lambda *a: threads.append(threading.get_ident()) or binned(*a)
    )
    me.until(gallery.is_ready)
    me.press("2")
    assert "unused: 1 box, 1 in train, 0 in val" in [each.text for each in enter(me).classes.marks]
    assert me.controller.review.documents.dirty and threads and threading.get_ident() not in threads


def test_an_oriented_box_is_measured_along_its_own_sides(open_page):
    corners = " ".join(f"{x / 400} {y / 300}" for x, y in Frame(200, 150, 21, 84, 0.8).outline.points)
    me, page = open_page({"images/a.png": None, "labels/a.txt": f"0 {corners}\n"})
    assert [each.text for each in (*page.sizes.marks, *page.shapes.marks)] == [
        "All classes, size 40 to 50 px: 1 box",
        "All classes, long ÷ short side 3.6 to 4.5: 1 box",
    ]
    QTest.keyClick(page.shapes, Qt.Key.Key_Space)
    assert shown(me).reason.text() == "0, 21 × 84 pixels"


def test_one_box_shows_among_many_and_a_thousand_classes_scroll(open_page):
    crowd = "".join(f"0 {n % 50 * 8 + 4} {n // 50 * 7 + 4} 6 6\n" for n in range(2000))
    names = "".join(f"kind{n}\n" for n in range(1000))
    me, page = open_page(
        {"classes.txt": names, "images/a.png": None, "labels/a.txt": f"{crowd}999 99 99 90 90"}
    )
    sizes, classes = page.sizes, page.classes
    picture, foot = sizes.viewport().grab().toImage(), sizes.cell(len(sizes.marks) - 1)
    colours = [picture.pixelColor(round(foot.center().x()), round(foot.bottom()) - up) for up in (2, 9)]
    assert colours[0] != colours[1]
    me.press("End")
    assert classes.viewport().rect().contains(middle(classes, 999))
    page.chooser.setCurrentIndex(page.chooser.findData(999))
    point = classes.viewport().mapTo(me.window, middle(classes, 1))
    QTest.mouseDClick(me.window.windowHandle(), LEFT, pos=point)  # The second half must not open the crop.
    gallery = shown(me)
    assert gallery.grid.cell(0).contains(gallery.grid.viewport().mapFrom(me.window, point))
    assert gallery.grid.items.classes.tolist() == [999]
    for each in (page, gallery):
        assert each.minimumSizeHint().width() <= 600 and each.minimumSizeHint().height() <= 300


def test_the_open_page_follows_the_files(open_page, tmp_path):
    me, page = open_page(FILES)
    write_files(tmp_path / "data", {"labels/val/c.txt": ""})
    me.until(lambda: page.summary.text().startswith("3 boxes"))
    me.index.add_images(["images/val/unread.png"])
    me.controller.indexed.emit()
    me.until(
        lambda: page.summary.text().startswith("3 boxes in 4 images so far. The rest are still being read")
    )
