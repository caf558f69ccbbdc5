"""Failed saves, other programs, crashes and broken files, as the annotator meets them."""

import shutil

import pytest
from PySide6.QtWidgets import QFileDialog, QLabel, QRadioButton

from hbb2obb_gui.core.paths import log_file
from hbb2obb_gui.findings.kinds import CONFLICT
from hbb2obb_gui.review.cursor import meanwhile
from hbb2obb_gui.tasks.report.changes import label_changes
from hbb2obb_gui.ui.app import ExceptionReporter
from tests.every_kind import A_LINES, A, B
from tests.review.reviewing import start_child
from tests.support import snapshot, write_files

ADDED = "0 250 250 40 40\n"


def test_quitting_saves(me, data):
    me.press("Return")
    me.quit()
    assert (data / "labels_hbb/a.txt").read_text() == A + ADDED


def test_a_crash_brings_the_unsaved_work_back_with_its_undo(me, launch, data):
    me.press("Return", "X")
    me.vanish()
    assert (data / "labels_hbb/a.txt").read_text() == A
    again = launch(data)
    assert "are back" in again.banners
    assert (again.title, again.kind, again.lines[-1]) == ("a.png*", CONFLICT, ADDED)
    assert [change.saved for change in label_changes(again.controller.review)] == [False]
    again.press("Ctrl+Z", "Ctrl+Z")
    assert (again.title, again.lines) == ("a.png", A_LINES)


KILLED_WINDOW = """
    from pytestqt.qt_compat import qt_api
    from pytestqt.qtbot import QtBot
    from PySide6.QtWidgets import QApplication
    from tests.window.annotator import Annotator
    qt_api.set_qt_api("pyside6")
    application = QApplication([])
    me = Annotator(QtBot(None), [root, "--predictions", root / "predictions"])
    me.activate()
    me.wait_until_ready()
    me.press("Return", "Ctrl+S", "Return")
    print(me.title, flush=True)
    application.exec()
"""


def test_a_whole_review_outlives_the_kill_of_its_process(launch, data, cli):
    original = snapshot(data)
    with start_child(KILLED_WINDOW, data) as child:
        title = child.stdout.readline()
        child.kill()
    assert (title, (data / "labels_hbb/a.txt").read_text()) == ("a.png*\n", A + ADDED)
    again = launch(data)
    again.quit()
    assert (data / "labels_hbb/a.txt").read_text() == A + ADDED + "2 350 250 40 40\n"
    assert cli("restore", data, "--to=0", "--yes")[0] == 0
    assert snapshot(data) == original


def test_a_failed_save_keeps_the_star_tells_once_and_asks_before_quitting(me, data, tmp_path, monkeypatch):
    me.press("Return")
    shutil.move(data / "labels_hbb", tmp_path / "away")
    me.press("Ctrl+S")
    assert me.title == "a.png*"
    assert "has gone" in me.banners
    me.window.banners.clear("save")
    me.press("D", "A")
    assert "has gone" not in me.banners

    me.when_asked(lambda box: me.push("Cancel", box))
    me.press("Ctrl+Q")
    assert me.window.isVisible()

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "copies"))
    me.push("Save copies")
    assert (tmp_path / "copies/a.txt").read_text() == A + ADDED

    shutil.move(tmp_path / "away", data / "labels_hbb")
    me.push("Try again")
    assert (me.title, (data / "labels_hbb/a.txt").read_text()) == ("a.png", A + ADDED)


def test_another_programs_change_is_reloaded(me, data):
    (data / "labels_hbb/a.txt").write_text(B, newline="")
    me.until(lambda: me.lines == [B])
    assert "Reloaded" in me.said


def test_both_sides_changes_are_kept_and_a_clash_is_asked(me, data):
    me.press("Return", "Tab", "1")
    (data / "labels_hbb/a.txt").write_text("2 50 50 40 40\n" + "".join(A_LINES[1:]) + B, newline="")

    def take_theirs(dialog):
        me.until(dialog.isActiveWindow)
        me.press("Space", "Return", look=False)  # These were meant for findings.
        me.push("Save", dialog)
        assert dialog.isVisible()
        dialog.findChildren(QRadioButton)[1].setChecked(True)
        me.push("Save", dialog)

    me.when_asked(take_theirs)
    me.press("Ctrl+S")
    assert (data / "labels_hbb/a.txt").read_text() == "2 50 50 40 40\n" + "".join(A_LINES[1:]) + B + ADDED


@pytest.mark.parametrize(("choice", "class_id"), [(0, 0), (1, 2)])
def test_an_undo_that_clashes_is_asked(me, data, choice, class_id):
    me.press("Tab", "1", "Ctrl+S")
    (data / "labels_hbb/a.txt").write_text("2 52 50 40 40\n" + "".join(A_LINES[1:]), newline="")
    me.controller.run(meanwhile.look_for_outside_changes, me.cursor)

    def answer(dialog):
        buttons = dialog.findChildren(QRadioButton)
        assert [each.text() for each in buttons] == [
            "Back to: car, 40 × 40 at 50, 50",
            "The other program's: truck, 40 × 40 at 52, 50",
        ]
        buttons[choice].setChecked(True)
        me.push("Go on", dialog)

    me.when_asked(lambda dialog: me.push("Cancel", dialog))
    me.press("Ctrl+Z")
    assert me.said.startswith("Not undone")
    me.when_asked(answer)
    me.press("Ctrl+Z", "Ctrl+S")
    assert (data / "labels_hbb/a.txt").read_text() == f"{class_id} 52 50 40 40\n" + "".join(A_LINES[1:])


def test_a_clash_that_is_put_off_and_undone_leaves_no_banner(me, data):
    me.press("Tab", "1")
    (data / "labels_hbb/a.txt").write_text("2 50 50 40 40\n" + "".join(A_LINES[1:]), newline="")
    me.when_asked(lambda dialog: me.push("Later", dialog))
    me.press("Ctrl+S")
    assert "waits for your choice" in me.banners
    me.press("Ctrl+Z")
    assert "waits for your choice" not in me.banners


@pytest.mark.parametrize(
    ("before", "key", "theirs", "shown"),
    [
        (
            "60 80 140 80 140 120 60 120",
            "R",
            "80 140 80 60 120 60 120 140",
            ["turned by 5°", "turned by -90°"],
        ),
        ("100 100 80 40", "Right", "101.3 100 80 40", ["0 101 100 80 40", "0 101.3 100 80 40"]),
    ],
)
def test_the_sides_of_a_clash_can_be_told_apart(launch, tmp_path, before, key, theirs, shown):
    root = write_files(tmp_path / "one", {"images/a.png": None, "labels/a.txt": f"0 {before}\n"})
    me, texts = launch(root), []
    me.press("Tab", key)
    (root / "labels/a.txt").write_text(f"0 {theirs}\n")

    def read(dialog):
        texts.extend(each.text() for kind in (QRadioButton, QLabel) for each in dialog.findChildren(kind))
        me.push("Later", dialog)

    me.when_asked(read)
    me.press("Ctrl+S")
    assert all(any(text.endswith(each) for text in texts) for each in shown), texts
    me.press("Ctrl+Z")


def test_two_windows_keep_each_others_work(me, launch, data):
    other = launch(data)
    other.press("Space", "Return")
    me.activate()
    me.press("Return", "Ctrl+S")
    other.activate()
    other.press("Ctrl+S")
    assert (data / "labels_hbb/a.txt").read_text() == A + ADDED + "2 350 250 40 40\n"


def test_revert_puts_the_image_back(me, data):
    me.press("Return", "Return", "Return", "Ctrl+S")
    me.menu("revert")
    dialog = me.dialog()
    me.push("Revert", dialog)
    me.until(lambda: me.lines == A_LINES)
    assert (data / "labels_hbb/a.txt").read_text() == A
    assert len(me.cursor.view.waiting) == 6


def test_a_broken_image_shows_its_reason_and_its_labels_stay(launch, data):
    (data / "images/a.png").write_bytes(b"no picture")
    before = snapshot(data)
    me = launch(data, "--predictions", data / "predictions")
    assert "a.png" in me.canvas.message
    me.press("X", "Del", "M", "Shift+Return", "Ctrl+S", "Return")
    assert me.title == "b.png"
    assert snapshot(data) == before


def test_a_line_that_is_no_box_is_named_and_kept(launch, data):
    write_files(data, {"labels_hbb/a.txt": A + "0 nan 1 2 3\n"})
    me = launch(data, "--predictions", data / "predictions")
    assert "labels_hbb/a.txt, line 7" in me.banners
    me.press("Return", "Ctrl+S")
    assert (data / "labels_hbb/a.txt").read_text() == A + "0 nan 1 2 3\n" + ADDED


def test_images_that_share_a_label_file_cannot_change_it(launch, data):
    write_files(data, {"images/a.jpg": None})
    me = launch(data, "--predictions", data / "predictions")
    me.press("Return", "Ctrl+S")
    assert "images/a.png" in me.banners
    assert (data / "labels_hbb/a.txt").read_text() == A


def test_an_unexpected_exception_names_the_log(me):
    texts = []
    me.when_asked(lambda box: (texts.append(box.text()), box.close()))
    ExceptionReporter(me.window)(KeyError, KeyError("surprise"), None)
    me.until(lambda: texts)
    assert str(log_file()) in texts[0]
    assert "surprise" in log_file().read_text()


def test_quitting_asks_about_class_names_that_are_in_no_file(me, data):
    me.menu("classes")
    editor = me.dialog()
    editor.new_name.setText("van")
    me.push("Add", editor)
    editor.reject()
    me.activate()
    me.press("3")
    assert (data / "classes.txt").read_text() == "car\nbus\ntruck\n"
    me.when_asked(lambda box: me.push("Write them", box))
    me.quit()
    assert (data / "classes.txt").read_text() == "car\nbus\ntruck\nvan\n"
    assert (data / "labels_hbb/a.txt").read_text() == A + "3 250 250 40 40\n"
