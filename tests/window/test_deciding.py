"""Accept, reject, flag and undo from the keyboard."""

import time

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from hbb2obb_gui.findings.compare import Kind
from tests.support import snapshot
from tests.window.annotator import A_LINES, A, B


def test_findings_come_in_the_designed_order(me):
    assert me.legend == {"matched": 1, "extra": 2, "conflict": 1, "misplaced": 1, "duplicate": 1, "missed": 1}
    seen = []
    while me.kind is not None:
        seen.append(me.page.findings.title.text())
        me.press("Space")
    assert seen == [
        "Extra: car 0.95",
        "Extra: truck 0.40",
        "Conflict: car → bus 0.80",
        "Misplaced: car 0.85",
        "Duplicate: bus",
        "Missed: truck",
    ]
    assert "6 findings still undecided" in me.hint
    me.press("Shift+Space")
    assert me.kind is Kind.MISSED


def test_accepting_everything_deletes_nothing(me, data):
    me.press(*["Return", "E"] * 3)
    assert "This image is done" in me.hint
    assert me.title == "a.png*"
    assert (data / "labels_hbb/a.txt").read_text() == A
    me.press("Return")
    assert me.title == "b.png"
    changed = [A_LINES[0], "1 150 50 40 40\n", "0 268 50 40 40\n", *A_LINES[3:]]
    assert (data / "labels_hbb/a.txt").read_text() == "".join(changed) + "0 250 250 40 40\n2 350 250 40 40\n"


def test_rejecting_everything_changes_no_label_and_is_remembered(me, launch, data):
    before = snapshot(data)
    me.press(*["X"] * 6, "D")
    me.quit()
    assert snapshot(data) == before
    again = launch(data)
    assert again.title == "b.png"
    again.press("A")
    assert again.kind is None
    assert "This image is done" in again.hint


@pytest.mark.parametrize(("steps", "gone"), [(2, 1), (3, 2), (4, 4), (5, 5)])
def test_delete_removes_the_current_findings_box(me, steps, gone):
    me.press(*["Space"] * steps, "Del")
    assert me.lines == A_LINES[:gone] + A_LINES[gone + 1 :]


def test_delete_on_an_extra_deletes_nothing(me):
    me.press("Backspace")
    assert me.lines == A_LINES
    assert "no hand-drawn box" in me.said


def test_hints_say_what_the_keys_will_do(me):
    assert me.hint.startswith("Enter: add this car   X: dismiss it")
    me.press("Space", "Space")
    assert me.hint.startswith("Enter: change to bus   X: keep car   Delete: delete the box")
    me.press("Space", "Space")
    assert me.hint.startswith("Enter or X: keep both   Delete: delete the later box")


def test_accepting_the_extras_is_one_step_and_obeys_the_filters(me):
    me.page.thresholds.confidence.setValue(50)
    me.press("Shift+Return")
    assert me.lines == [*A_LINES, "0 250 250 40 40\n"]
    me.press("Ctrl+Z")
    me.page.thresholds.confidence.setValue(25)
    me.page.legend.entries[Kind.EXTRA].click()
    me.press("Shift+Return")
    assert me.lines == A_LINES
    me.page.legend.entries[Kind.EXTRA].click()
    me.press("Shift+Return")
    assert len(me.lines) == 8
    me.press("Ctrl+Z")
    assert me.lines == A_LINES


def test_rejecting_every_proposal_of_an_unlabelled_image_leaves_an_empty_file(me, data):
    me.press("D", "D", "A")
    assert not (data / "labels_hbb/c.txt").exists()
    me.press("D")
    assert me.legend == {"extra": 1}
    me.press("Shift+X", "Ctrl+S")
    assert (data / "labels_hbb/c.txt").read_bytes() == b""
    me.press("Ctrl+Z", "Ctrl+S")
    assert not (data / "labels_hbb/c.txt").exists()


@pytest.mark.parametrize("key", ["Return", "X", "Del", "2"])
@pytest.mark.parametrize("steps", range(6))
def test_an_undone_finding_is_current_again(me, steps, key):
    me.press(*["Space"] * steps)
    item = me.desk.cursor.item
    me.press(key, "Ctrl+Z")
    assert me.lines == A_LINES
    assert me.desk.cursor.item == item
    assert me.desk.review.undecided.all()
    assert me.title == "a.png"


def test_undo_and_redo_reach_across_saves_and_images(me, data):
    me.press("Return", "Ctrl+S", "D", "Return", "D", "Ctrl+Z")
    assert (me.title, me.kind, me.lines) == ("b.png*", Kind.EXTRA, [B])
    me.press("Ctrl+Z", "Ctrl+S")
    assert me.title == "a.png"
    assert [(data / f"labels_hbb/{name}.txt").read_text() for name in "ab"] == [A, B]
    me.press("Ctrl+Shift+Z", "Ctrl+Y", "Ctrl+S")
    assert (data / "labels_hbb/b.txt").read_text() == B + "1 300 200 50 50\n"


def test_a_digit_accepts_an_extra_with_that_class(me):
    me.press("7")
    assert me.lines == A_LINES
    me.press("2")
    assert me.lines[-1] == "2 250 250 40 40\n"
    assert me.page.findings.title.text() == "Extra: truck 0.40"


def test_c_finds_a_class_by_typing(me):
    me.press("C")
    me.dialog()
    me.type("bu")
    me.press("Return")
    assert me.lines[-1] == "1 250 250 40 40\n"


def test_a_flag_takes_a_note_whose_letters_are_no_commands(me):
    me.press("S")
    me.type("ask <b>x, e")
    me.press("Return")
    assert me.lines == A_LINES
    assert me.page.findings.title.text() == "Extra: truck 0.40"
    me.press("Shift+Space")
    assert me.page.findings.reason.text() == "Note: ask <b>x, e"
    me.press("Ctrl+Z")
    assert me.desk.review.undecided.all()


def test_n_passes_over_a_checked_image(me):
    me.press("D", "M", "A", "N")
    assert me.title == "c.png"
    me.press("N")
    assert me.title == "a.png"


def test_deciding_keys_rest_after_the_image_changes(me):
    me.press("D")
    me.until(lambda: me.desk.picture is not None)
    me.desk.rest()
    me.press("Return", look=False)
    assert me.lines == [B]
    time.sleep(0.21)
    me.press("Return", look=False)
    assert len(me.lines) == 2


def test_going_to_an_image_starts_the_rest(me):
    me.look()
    before = time.monotonic()
    me.press("D")
    me.until(lambda: me.desk.picture is not None)
    assert me.desk.shown_at >= before


def test_a_held_key_decides_once(me):
    me.look()
    for repeat in (False, True, True):
        event = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Return, Qt.KeyboardModifier.NoModifier, "", repeat)
        QApplication.sendEvent(me.canvas, event)
    assert len(me.lines) == 7


def test_a_repeat_that_qt_fails_to_mark_is_known_by_its_time(me):
    me.look()
    press, release = QEvent.Type.KeyPress, QEvent.Type.KeyRelease
    counts = []
    for kind, moment in ((press, 1000), (release, 1660), (press, 1660), (release, 1700), (press, 1800)):
        event = QKeyEvent(kind, Qt.Key.Key_Return, Qt.KeyboardModifier.NoModifier)
        event.setTimestamp(moment)
        QApplication.sendEvent(me.canvas, event)
        counts.append(len(me.lines))
    assert counts == [7, 7, 7, 7, 8]


def test_likeliest_first_crosses_images_and_ends(launch, data):
    me = launch(data, "--predictions", data / "predictions", "--order", "likely")
    me.until(lambda: len(me.desk.queue.rows) == 8 and me.desk.survey_done)
    me.press("L", "L")
    first = me.desk.cursor.item
    assert me.desk.cursor.ranks.priority[me.desk.cursor.current] == pytest.approx(
        me.desk.queue.rows["priority"][0], abs=0.05
    )
    me.press("Space", "Shift+Space")
    assert me.desk.cursor.item == first
    seen = []
    while me.kind is not None:
        seen.append(me.desk.cursor.item)
        me.press("X")
    assert len(seen) == len(set(seen)) == 8
    assert {item.image for item in seen} == {f"images/{name}.png" for name in "abc"}
    me.until(lambda: me.window.workspace.status.queue.text() == "Hit rate 0 of 8 · about 0 errors left")


def test_the_gallery_decides_its_selection_as_one_step(me, data):
    me.until(lambda: len(me.desk.queue.rows) == 8)
    me.press("G")
    gallery = me.window.workspace.gallery_page.gallery
    gallery.kinds.setCurrentIndex(gallery.kinds.findData(int(Kind.EXTRA)))
    me.until(gallery.is_ready)
    assert "Enter: add this" in me.window.workspace.gallery_page.hints.text()
    me.press("Ctrl+A", "Return", "Ctrl+S")
    counts = lambda: [len(path.read_text().splitlines()) for path in sorted(data.glob("labels_hbb/*"))]  # noqa: E731
    assert counts() == [8, 2, 1]
    me.press("Ctrl+Z", "Ctrl+S")
    assert counts() == [6, 1]
    me.press("End", "O")
    assert me.canvas.isVisible()
    assert me.kind is Kind.EXTRA


def test_enter_in_the_search_field_decides_nothing(me):
    me.press("/")
    me.type("a.p")
    me.press("Return")
    assert me.canvas.hasFocus()
    assert me.desk.review.undecided.all()


def test_nothing_is_decided_in_draw_mode(me):
    me.press("Space", "Space", "W", "Return", "X", "Del", "1")
    assert me.lines == A_LINES
    assert me.desk.review.undecided.all()


def test_editing_a_drawn_box_is_no_answer_to_the_queue(me):
    me.press("W")
    me.drag((300, 100), (360, 160))
    me.press("1", "Right")
    assert me.page.findings.title.text() == "Your box: bus"
    assert me.desk.answers.recent(len(me.desk.session.steps.done)) == (0, 0)


def test_the_gallery_asks_before_deleting_boxes_that_are_not_on_screen(launch, data):
    many = "".join(f"0 {10 + n % 20 * 19} {10 + n // 20 * 19} 12 12\n" for n in range(200))
    (data / "labels_hbb/a.txt").write_text(many)
    me = launch(data, "--predictions", data / "predictions")
    me.until(lambda: len(me.desk.queue.rows) > 200)
    me.press("G")
    me.until(me.window.workspace.gallery_page.gallery.is_ready)
    asked = []
    me.when_asked(lambda box: (asked.append(box.text()), QTest.keyClick(box, Qt.Key.Key_Return)))
    me.press("Ctrl+A", "Del")
    assert "not on screen" in asked[0]
    assert me.desk.session.steps.done == []


def test_an_undone_finding_is_current_even_if_another_box_is_selected(me):
    item = me.desk.cursor.item
    me.press("X", "Tab", "Ctrl+Z")
    assert (me.desk.cursor.item, me.desk.cursor.selection) == (item, [])


def test_the_queue_keeps_to_the_listed_images(me):
    me.until(lambda: len(me.desk.queue.rows) == 8)
    me.page.images.search.setText("b.png")
    me.press("L", "X")
    assert (me.title, me.kind) == ("b.png", None)


def test_the_key_that_ends_a_note_decides_nothing(me):
    me.press("S")
    me.type("why")
    me.canvas.setFocus()
    me.press("Return")
    assert me.lines == A_LINES
    assert me.desk.review.decisions[0].note == "why"


def test_a_note_stays_with_its_image(me):
    me.press("S")
    me.type("why")
    me.page.images.rows.chosen.emit(1)
    me.press("Return")
    assert (me.title, me.kind) == ("b.png", Kind.EXTRA)
    assert me.desk.session.review("images/a.png").decisions[0].note == "why"


def test_of_two_detections_with_one_box_the_current_one_is_added(launch, data):
    (data / "predictions/a.txt").write_text("0 250 250 40 40 0.9\n2 250 250 40 40 0.8\n")
    me = launch(data, "--predictions", data / "predictions")
    me.press("Space")
    me.desk.refresh()
    me.press("Return")
    assert me.lines[-1] == "2 250 250 40 40\n"


def test_the_gallery_closes_when_its_proposals_no_longer_hold(me):
    me.press("G")
    me.menu("class_map")
    me.dialog().accept()
    assert me.canvas.isVisible()
