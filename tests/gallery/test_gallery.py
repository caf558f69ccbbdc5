import threading

import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from hbb2obb_gui.progress import no_progress
from hbb2obb_gui.review.actions import Draft
from hbb2obb_gui.review.findings import Kind
from hbb2obb_gui.review.scan import list_images, survey_all
from hbb2obb_gui.review.survey import Survey
from hbb2obb_gui.ui.gallery import Gallery, loader
from hbb2obb_gui.ui.gallery import gallery as gallery_module
from hbb2obb_gui.ui.gallery.sheet import ALL, BOXES, ONLY_FLAGGED, State
from hbb2obb_gui.ui.jobs import wait_for_workers
from tests.reports.street import make_street, open_street
from tests.support import write_files

Key, SHIFT, CTRL = Qt.Key, Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
CROWD = {  # 200 extras in one image.
    "data/images/crowd.png": None,
    "guesses/crowd.txt": "".join(
        f"2 {10 + n % 20 * 20} {15 + n // 20 * 30} 12 12 {0.3 + n / 400}\n" for n in range(200)
    ),
}


class Desk:
    """Does the window's part."""

    def __init__(self, qtbot, session):
        self.qtbot, self.session, self.survey = qtbot, session, Survey(session)
        self.survey.add_images(list_images(session, no_progress))
        list(survey_all(session, self.survey, no_progress))
        self.gallery = Gallery(session, self.survey)
        self.grid = self.gallery.grid
        qtbot.addWidget(self.gallery)
        self.gallery.resize(720, 560)
        self.gallery.refresh()
        self.gallery.show()
        qtbot.waitExposed(self.gallery)

    @property
    def places(self):
        return self.grid.selection.places.tolist()

    @property
    def states(self):
        return self.grid.sheet.states.tolist()

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(self.grid, key, modifier)

    def click(self, place, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.mouseClick(self.grid.viewport(), Qt.MouseButton.LeftButton, modifier, self.middle(place))

    def middle(self, place):
        return self.grid.cell(place).center()

    def choose(self, what, class_id=None):
        self.gallery.kinds.setCurrentIndex(self.gallery.kinds.findData(what))
        if class_id is not None:
            self.gallery.classes.setCurrentIndex(self.gallery.classes.findData(class_id))

    def decide(self, act, *arguments):
        drafts = {}
        for item in self.gallery.selected():
            draft = drafts.setdefault(item.image, Draft(self.session.review(item.image), 0.5))
            find = item.box_in if act in ("delete", "reclass") else item.finding_in
            getattr(draft, act)(find(draft.review), *arguments)
        self._show(self.session.commit(act, [draft.change() for draft in drafts.values()]))

    def undo(self):
        self._show(self.session.undo())

    def loaded(self):
        self.qtbot.waitUntil(lambda: all(self.grid.loader.get(p) is not None for p in self.grid.visible()))

    def _show(self, operation):
        for change in operation.changes:
            self.survey.put(self.session.review(change.image))
        self.gallery.update_decisions()
        self.gallery.advance()


@pytest.fixture
def open_desk(qtbot, tmp_path):
    desks = []

    def make(more=None):
        desks.append(Desk(qtbot, open_street(make_street(tmp_path, more))))
        return desks[-1]

    yield make
    for desk in desks:
        desk.gallery.stop()
        assert wait_for_workers(10)
        desk.session.close()


def entries(chooser):
    return [chooser.itemText(index) for index in range(chooser.count())]


def test_choosers_filter_by_kind_and_class(open_desk):
    desk = open_desk()
    kinds = ["Extra (2)", "Conflict (1)", "Misplaced (1)", "Duplicate (1)", "Missed (1)"]
    assert entries(desk.gallery.kinds) == ["All findings (6)", *kinds, "Flagged (0)", "Hand-drawn boxes (6)"]
    assert desk.grid.sheet.rows["priority"].tolist() == sorted(
        desk.survey.findings()["priority"], reverse=True
    )
    desk.choose(int(Kind.EXTRA), 1)
    assert entries(desk.gallery.classes) == ["All classes (2)", "Car (1)", "Bus (1)"]
    assert desk.gallery.selected() == [("images/night/c.png", Kind.EXTRA, (200, 150, 80, 40), 1)]
    assert "Bus detected at 0.52" in desk.gallery.reason.text()
    desk.choose(int(Kind.CONFLICT))
    for key in (Key.Key_Right, Key.Key_End, Key.Key_PageDown, Key.Key_O):
        desk.press(key)
    desk.gallery.advance()
    assert desk.gallery.selected() == [] and not desk.gallery.is_ready()


def test_keys_move_and_select(open_desk):
    desk = open_desk(CROWD)
    grid, columns = desk.grid, desk.grid.columns
    assert columns == 4
    for key, place in [(Key.Key_Up, 0), (Key.Key_Right, 1), (Key.Key_Down, 5), (Key.Key_PageDown, 13)]:
        desk.press(key)
        assert desk.places == [place]
    desk.press(Key.Key_Up, SHIFT)
    assert desk.places == [9, 10, 11, 12, 13] and "5 selected" in desk.gallery.tally.text()
    assert desk.gallery.clear_selection() and desk.places == [9]
    desk.press(Key.Key_End)
    assert desk.places == [205] and grid.viewport().rect().contains(grid.cell(205))
    desk.press(Key.Key_Plus)
    assert grid.columns < columns and grid.viewport().rect().contains(grid.cell(205))
    desk.press(Key.Key_A, CTRL)
    assert len(set(desk.gallery.selected())) == 206
    desk.press(Key.Key_Home)
    assert desk.places == [0] and grid.verticalScrollBar().value() == 0


def test_painting_only_what_has_changed_leaves_nothing_stale(open_desk):
    desk = open_desk(CROWD)
    desk.loaded()
    steps = [(Key.Key_Right,), (Key.Key_Down, SHIFT), (Key.Key_A, CTRL), (Key.Key_PageDown,), (Key.Key_Down,)]
    for step in (*steps, (Key.Key_Up,), (Key.Key_Home,)):
        desk.press(*step)
        desk.loaded()
        desk.qtbot.waitUntil(lambda: on_screen(desk.gallery) == desk.gallery.grab().toImage())


def on_screen(widget):
    return widget.screen().grabWindow(widget.winId()).toImage().convertToFormat(QImage.Format.Format_RGB32)


def test_the_mouse_selects_and_opens(open_desk, qtbot):
    desk, opened = open_desk(), []
    desk.gallery.open_requested.connect(opened.append)
    desk.click(1)
    desk.click(3, SHIFT)
    desk.click(5, CTRL)
    desk.click(2, CTRL)
    desk.click(7)  # An empty place.
    assert desk.places == [1, 3, 5]
    qtbot.mouseDClick(desk.grid.viewport(), Qt.MouseButton.LeftButton, pos=desk.middle(4))
    desk.press(Key.Key_O)
    desk.press(Key.Key_Space)
    assert desk.places == [4] and opened == desk.gallery.selected() * 3


def test_decided_crops_stay_in_place_and_out_of_later_selections(open_desk):
    desk = open_desk()
    before = desk.grid.sheet.rows.tobytes()
    desk.click(1)
    desk.decide("reject")
    assert desk.places == [2] and desk.states == [0, State.REJECTED, 0, 0, 0, 0]
    desk.press(Key.Key_A, CTRL)
    assert desk.places == [0, 2, 3, 4, 5]
    desk.decide("accept")
    assert desk.states.count(State.REJECTED) == 1 and not {State.OPEN, State.DELETED} & set(desk.states)
    assert desk.grid.sheet.rows.tobytes() == before and "6 decided" in desk.gallery.tally.text()
    desk.undo()
    assert desk.places == [0, 2, 3, 4, 5] and desk.states == [0, State.REJECTED, 0, 0, 0, 0]
    desk.click(5)
    desk.decide("reject")
    assert desk.places == [0]


def test_refresh_drops_the_decided_and_keeps_the_cursor(open_desk):
    desk = open_desk()
    desk.decide("flag", "later")
    desk.press(Key.Key_Right)
    current = desk.gallery.selected()
    desk.gallery.refresh()
    assert len(desk.grid.sheet) == 5 and desk.gallery.selected() == current
    desk.choose(ONLY_FLAGGED)
    desk.press(Key.Key_A, CTRL)
    desk.decide("reject")
    assert desk.states == [State.REJECTED]


def test_a_class_of_hand_drawn_boxes_can_be_corrected(open_desk):
    desk = open_desk()
    desk.choose(BOXES)
    assert entries(desk.gallery.classes) == ["Car (4)", "Bus (1)", "Truck (1)"]
    desk.decide("reclass", 2)
    desk.decide("delete")
    assert desk.states == [State.CHANGED, State.DELETED, 0, 0] and desk.places == [2]
    desk.click(1)
    assert desk.gallery.selected() == []
    desk.click(0)
    assert desk.gallery.selected() == [("images/a.png", None, (50, 50, 40, 20), 2)]
    desk.undo()
    desk.undo()
    assert desk.states == [0] * 4 and desk.places == [0]


@pytest.mark.parametrize("kind", [Kind.MISSED, Kind.DUPLICATE, Kind.CONFLICT, Kind.MISPLACED])
def test_deleting_a_findings_box_is_shown(open_desk, kind):
    desk = open_desk()
    desk.choose(int(kind))
    desk.decide("delete")
    assert desk.states == [State.DELETED]


def test_the_scan_never_reorders_the_screen_but_offers_more(open_desk, qtbot, tmp_path):
    desk = open_desk()
    write_files(tmp_path, CROWD)
    desk.survey.add_images(["images/crowd.png"])
    desk.survey.put(desk.session.review("images/crowd.png"))
    qtbot.waitUntil(lambda: "1 more image" in desk.gallery.more.text())
    assert len(desk.grid.sheet) == 6
    desk.gallery.more.click()
    assert len(desk.grid.sheet) == 206 and desk.gallery.more.text() == "Refresh"


def test_a_large_dataset_is_sorted_on_another_thread(open_desk, qtbot, monkeypatch):
    desk = open_desk()
    monkeypatch.setattr(gallery_module, "SORTED_AT_ONCE", 0)
    desk.choose(BOXES)
    assert desk.gallery.selected() == []
    desk.choose(int(Kind.EXTRA))
    qtbot.waitUntil(lambda: len(desk.grid.sheet) > 0)
    assert desk.grid.sheet.choice.what == Kind.EXTRA and len(desk.grid.sheet) == 2


def test_a_crop_shows_its_own_image_and_an_unreadable_one_says_so(open_desk, tmp_path):
    desk = open_desk()
    Image.new("RGB", (400, 300), (200, 30, 30)).save(tmp_path / "data/images/night/c.png")
    (tmp_path / "data/images/b.png").write_text("no image")
    desk.choose(int(Kind.EXTRA), 1)
    desk.loaded()
    assert desk.gallery.is_ready()
    assert desk.grid.viewport().grab().toImage().pixelColor(desk.middle(0)).getRgb()[:3] == (200, 30, 30)
    desk.choose(int(Kind.DUPLICATE), 0)
    desk.loaded()
    assert desk.grid.loader.get(0).isNull()


def test_crops_load_lazily_elsewhere_from_one_decode_into_a_bounded_cache(open_desk, qtbot, monkeypatch):
    desk, decodes, read = open_desk(CROWD), [], loader.read_image
    desk.gallery.stop()
    assert wait_for_workers(10)
    monkeypatch.setattr(loader, "CACHE_BYTES", 30 * 4 * desk.grid.side**2)
    monkeypatch.setattr(
        loader, "read_image", lambda path: decodes.append(threading.get_ident()) or read(path)
    )
    desk.choose(BOXES, 2)
    desk.choose(ALL)
    desk.choose(int(Kind.EXTRA))
    desk.loaded()
    assert len(decodes) == 1 and decodes[0] != threading.get_ident()
    assert desk.grid.loader.get(100) is None
    desk.press(Key.Key_End)
    desk.loaded()
    qtbot.waitUntil(lambda: desk.grid.loader.get(0) is None)
    assert desk.grid.loader.bytes <= loader.CACHE_BYTES


def test_crops_have_the_screens_pixels(open_desk, qtbot):
    desk = open_desk()
    desk.loaded()
    desk.grid.loader.want(desk.grid.sheet, [0], 152, 2.0)
    qtbot.waitUntil(lambda: desk.grid.loader.get(0).width() == 304)
    assert desk.grid.loader.get(0).deviceIndependentSize().width() == 152
