import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication, QColorDialog, QComboBox, QLineEdit, QPushButton, QTableWidget

from hbb2obb_gui.core.jobs import wait_for_threads
from hbb2obb_gui.review import batch
from hbb2obb_gui.review.class_colours import ClassColours
from hbb2obb_gui.ui.dialogs.class_editor import NAME, SHOWN, ClassEditor
from hbb2obb_gui.ui.dialogs.class_map_editor import (
    CLASS_NAME,
    DETECTIONS,
    SOURCES,
    SUGGESTION,
    TAKE,
    ClassMapEditor,
)
from hbb2obb_gui.ui.dialogs.remap import RemapDialog
from tests.rewrite.rig import A, B, dataset_in, draw, opened
from tests.support import full_index, snapshot

THEIR_NAMES = "out/predictions/classes.txt"


@pytest.fixture
def launch(qtbot, tmp_path):
    """`launch(Dialog, files)` gives the open dialog, its session and the dataset's folder."""
    sessions = []

    def start(kind, files=None, without=(), first=lambda session: None):
        root = dataset_in(tmp_path, files)
        for name in without:
            (root / name).unlink()
        sessions.append(session := opened(root))
        first(session)
        index = full_index(session)
        extras = {ClassEditor: (ClassColours(session.store),), ClassMapEditor: (index.images,)}
        qtbot.addWidget(dialog := kind(None, session, *extras.get(kind, ())))
        dialog.open()
        for control in (QPushButton, QComboBox, QLineEdit, QTableWidget):
            assert all(each.accessibleName() for each in dialog.findChildren(control))
        return dialog, session, root

    yield start
    assert wait_for_threads(5)
    for session in sessions:
        session.close()


def press(dialog, text):
    (found,) = (each for each in dialog.findChildren(QPushButton) if each.text() == text)
    assert found.isEnabled()
    found.click()


def texts(table, column):
    return [table.cell(row, column).text() for row in range(table.rowCount())]


def rename(qtbot, editor, row, name):
    editor.table.setCurrentCell(row, SHOWN)
    press(editor, "Rename")
    field = editor.table.indexWidget(editor.table.model().index(row, NAME))
    field.setText(name)
    qtbot.keyClick(field, Qt.Key.Key_Return)
    QApplication.processEvents()


def test_names_apply_at_once_and_are_written_only_when_asked(launch, qtbot, cli):
    names = "# Ours\ntrain: images\nval: images\nnc: 3\nnames:\n  0: car  # vans too\n  1: bus\n  2: truck\n"
    editor, session, root = launch(ClassEditor, {"data.yaml": names}, ["classes.yaml"])
    before = snapshot(root)
    with qtbot.waitSignal(editor.changed):
        rename(qtbot, editor, 0, "<b>no")
    qtbot.keyClicks(editor.new_name, "tram")
    qtbot.keyClick(editor.new_name, Qt.Key.Key_Return)
    assert session.dataset.names.by_id == {0: "<b>no", 1: "bus", 2: "truck", 3: "tram"}
    assert (session.comparer.rules.known, snapshot(root), editor.isVisible()) == ({0, 1, 2, 3}, before, True)
    press(editor, "Write data.yaml")
    expected = names.replace("nc: 3", "nc: 4").replace("car", "<b>no") + "  3: tram\n"
    assert ((root / "data.yaml").read_text(), editor.write.isEnabled()) == (expected, False)
    assert (cli("restore", root, "--yes")[0], snapshot(root)) == (0, before)


@pytest.mark.parametrize(("name", "words"), [(" ", "needs a name"), ("BUS", "Class 1 is called")])
def test_a_bad_name_is_refused(launch, qtbot, name, words):
    editor, session, _ = launch(ClassEditor)
    rename(qtbot, editor, 0, name)
    assert words in editor.error.text()
    assert texts(editor.table, NAME)[0] == session.dataset.names.by_id[0] == "car"


def test_a_dataset_without_names_is_offered_a_file(launch, qtbot):
    editor, _, root = launch(ClassEditor, without=["classes.yaml"])
    rename(qtbot, editor, 1, "bus")
    press(editor, "Create classes.yaml")
    assert (root / "classes.yaml").read_text() == "0: '0'\n1: bus\n2: '2'\n"


def test_another_programs_names_are_not_overwritten(launch, qtbot):
    editor, session, root = launch(ClassEditor)
    rename(qtbot, editor, 0, "van")
    (root / "classes.yaml").write_text("[a, b, c]", newline="")
    press(editor, "Write classes.yaml")
    assert "Another program" in editor.error.text() and (root / "classes.yaml").read_text() == "[a, b, c]"
    press(editor, "Discard name changes")
    assert session.dataset.names.by_id[0] == "car"


def test_a_renamed_class_keeps_its_detections(launch, qtbot):
    editor, session, _ = launch(ClassEditor, {THEIR_NAMES: "bus\ncar\ntruck"})
    rename(qtbot, editor, 0, "van")
    assert session.comparer.detected(A).boxes.classes.tolist() == [1, 0, 2]


def test_colours_and_hidden_classes_are_remembered_and_follow_a_remap(launch, qtbot, cli):
    editor, session, root = launch(ClassEditor)
    usual = [ClassColours(session.store).colour(each) for each in range(80)]
    assert len(set(usual)) == 80
    qtbot.keyClick(editor.table, Qt.Key.Key_Space)
    press(editor, "Colour…")
    picker = editor.findChild(QColorDialog)
    picker.setCurrentColor(QColor("#123456"))
    picker.accept()

    def look():
        stored = ClassColours(session.store)
        return stored.hidden, [stored.colour(each) for each in range(3)]

    assert look() == ({0}, ["#123456", usual[1], usual[2]])
    cli("remap", root, "--class_map", "0=2,2=0,1=1")
    assert look() == ({2}, [usual[2], usual[1], "#123456"])
    cli("restore", root, "--yes")
    assert look() == ({0}, ["#123456", usual[1], usual[2]])


def counted_map(launch, qtbot, files, **more):
    editor, session, _ = launch(ClassMapEditor, files, **more)
    qtbot.waitUntil(lambda: not editor.counting)
    return editor, session


def toggle(qtbot, editor, target, source):
    """By the keyboard: find the dataset's class, find the detector's, and press Space."""
    for field, text in ((editor.find_target, target), (editor.find_source, source)):
        field.clear()
        qtbot.keyClicks(field, text)
        qtbot.keyClick(field, Qt.Key.Key_Return)
    assert editor.isVisible() and editor.focusWidget() is editor.sources
    qtbot.keyClick(editor.sources, Qt.Key.Key_Space)


def test_the_class_map_is_filled_by_name_and_counted(launch, qtbot):
    theirs = "\n".join(["Truck", "person", "CAR", *(f"thing {each}" for each in range(77))])
    editor, session = counted_map(launch, qtbot, {THEIR_NAMES: theirs})
    assert (editor.sources.rowCount(), editor.mapping) == (80, {0: 2, 2: 0})
    assert texts(editor.targets, CLASS_NAME) == ["1  bus", "0  car", "2  truck"]
    assert texts(editor.targets, SOURCES) == ["none", "CAR", "Truck"]
    assert texts(editor.sources, DETECTIONS)[:4] == ["1", "2", "2", "0"]
    assert editor.width() <= 960 and editor.height() <= 510
    toggle(qtbot, editor, "0 car", "PER")
    assert [editor.sources.isRowHidden(row) for row in range(3)] == [True, False, True]
    assert texts(editor.targets, SOURCES)[1] == "person, CAR"
    assert "Keeps 5 detections and drops 0" in editor.totals.text()
    press(editor, "Use this map")
    assert session.comparer.detected(A).boxes.classes.tolist() == [2, 0, 0]
    press(editor, "Same ids")
    assert editor.mapping == {0: 0, 1: 1, 2: 2}
    press(editor, "By name")
    press(editor, "Use this map")
    assert session.settings.class_map is None


def test_a_stored_map_is_shown_and_a_class_can_be_left_out_or_moved(launch, qtbot):
    stored = {0: 1, 1: 1, 2: 0}
    editor, session = counted_map(
        launch, qtbot, {THEIR_NAMES: "x\ny\nz"}, first=lambda session: session.comparer.set_class_map(stored)
    )
    assert editor.mapping == stored
    toggle(qtbot, editor, "bus", "y")
    toggle(qtbot, editor, "truck", "z")
    press(editor, "Use this map")
    assert session.settings.class_map == {0: 1, 2: 2}


def test_a_search_that_finds_nothing_leaves_nothing_to_tick(launch, qtbot):
    editor, _ = counted_map(launch, qtbot, {THEIR_NAMES: "car\nbus\ntruck"})
    qtbot.keyClicks(editor.find_target, "zebra")
    assert not editor.sources.isEnabled()
    editor.find_target.clear()
    assert editor.sources.isEnabled() and editor.mapping == {0: 0, 1: 1, 2: 2}


LORRIES = {"out/predictions/a.txt": "2 250 50 40 30 0.9\n"}  # With b.txt's, both trucks have class 2 on them.


def test_near_misses_are_suggested_with_their_evidence_and_never_assumed(launch, qtbot):
    editor, session = counted_map(launch, qtbot, LORRIES | {THEIR_NAMES: "car\nbuss\nlorry"})
    assert editor.mapping == session.comparer.classes.mapping == {0: 0}
    assert texts(editor.targets, SUGGESTION) == [
        "Spelt alike; 0 of 1 bus box lies under a detected buss",
        "2 of 2 truck boxes lie under a detected lorry",
        "",
    ]
    assert editor.only_suggested.text() == "Only suggestions (2)"
    editor.only_suggested.click()
    assert [editor.targets.isRowHidden(row) for row in range(3)] == [False, False, True]
    qtbot.mouseClick(editor.targets.cellWidget(1, TAKE), Qt.MouseButton.LeftButton)
    assert editor.mapping == {0: 0, 2: 2}
    press(editor, "Take all suggestions")
    assert (texts(editor.targets, SUGGESTION), editor.take_all.isEnabled()) == ([""] * 3, False)
    press(editor, "Use this map")
    assert session.settings.class_map == {0: 0, 1: 1, 2: 2}


def test_no_suggestion_takes_a_class_from_its_namesake(launch, qtbot):
    editor, _ = counted_map(launch, qtbot, LORRIES | {THEIR_NAMES: "x\ny\ncar"})
    assert (editor.mapping, editor.suggestions) == ({2: 0}, [])


def test_a_suggestion_takes_the_place_of_an_equal_id(launch, qtbot):
    files = {
        "out/predictions/a.txt": "7 250 50 40 30 0.9\n",
        "out/predictions/b.txt": "7 100 100 30 30 0.9\n",
    }
    editor, _ = counted_map(launch, qtbot, files | {"out/predictions/new.txt": "2 80 80 30 30 0.7\n"})
    assert editor.mapping == {2: 2, 7: 7}
    press(editor, "Take all suggestions")
    assert editor.mapping == {7: 2}


def test_suggestions_follow_a_running_scan_off_the_gui_thread(launch, qtbot, monkeypatch):
    scanned, threads = set(), set()

    def as_a_model(session):
        def lookup(image, quick=False, ready=session.comparer.source.boxes):
            threads.add(threading.current_thread())
            return ready(image) if image in scanned else None

        monkeypatch.setattr(session.comparer.source, "boxes", lookup)
        monkeypatch.setattr(session.comparer.source, "can_detect", True)

    editor, _ = counted_map(launch, qtbot, LORRIES | {THEIR_NAMES: "x\ny\nlorry"}, first=as_a_model)
    assert not editor.suggestions
    threads.clear()
    scanned |= {A, B}
    qtbot.waitUntil(editor.take_all.isEnabled, timeout=30_000)
    assert threading.main_thread() not in threads
    editor.reject()


def test_unrelated_names_are_explained_and_asked_about_once(launch):
    editor, session, _ = launch(ClassMapEditor, {THEIR_NAMES: "x\ny\nz"})
    assert "None of the detector's class names" in editor.intro.text()
    assert (editor.mapping, editor.accept_button.isEnabled()) == ({}, False)
    press(editor, "Same ids")
    press(editor, "Use this map")
    assert (session.settings.class_map, session.comparer.classes.unrelated) == ({0: 0, 1: 1, 2: 2}, False)


def test_nameless_predictions_get_a_row_for_each_id(launch, qtbot):
    editor, session = counted_map(launch, qtbot, {"out/predictions/new.txt": "7 80 80 30 30 0.1\n"})
    assert editor.mapping == {0: 0, 1: 1, 2: 2, 7: 7}
    press(editor, "Use this map")
    assert session.settings.class_map is None


def test_the_same_ids_overrule_the_guess_that_they_count_from_one(launch, qtbot):
    files = {
        "out/predictions/a.txt": "1 50 50 20 20 0.9\n2 150 50 40 20 0.9\n3 250 50 40 30 0.9\n",
        "out/predictions/b.txt": "3 100 100 30 30 0.9\n",
    }
    editor, session = counted_map(launch, qtbot, files)
    assert editor.mapping == {1: 0, 2: 1, 3: 2}
    press(editor, "Same ids")
    press(editor, "Use this map")
    assert session.comparer.detected(A).boxes.classes.tolist()[:2] == [1, 2]


def planned(qtbot, dialog, mapping):
    dialog.table.fill(mapping)
    qtbot.waitUntil(dialog.accept_button.isEnabled)


def draw_and_save(session):
    draw(session, B, class_id=1)
    session.save()


def test_the_remap_dialog_previews_and_applies(launch, qtbot):
    others = {"labels_obb/a.txt": "0 1 1 2 1 2 2 1 2\n"}
    dialog, session, root = launch(RemapDialog, others, first=draw_and_save)
    qtbot.keyClick(dialog.table.choosers[0], Qt.Key.Key_Up)
    press(dialog, "Close the gaps")
    qtbot.waitUntil(dialog.accept_button.isEnabled)
    assert texts(dialog.table, dialog.table.OUTCOME) == ["deleted", "0  bus", "1  truck"]
    assert "4 boxes renumbered and 1 deleted" in dialog.preview.toPlainText()
    assert "labels_obb" in dialog.preview.toPlainText()
    with qtbot.waitSignal(dialog.accepted):
        press(dialog, "Remap and delete 1 box")
    assert (root / "labels_hbb/b.txt").read_text() == "1 100 100 30 30\n0 200 250 20 20\n"
    assert (session.documents.get(B).boxes.classes.tolist(), session.undo()) == ([1, 0], None)
    assert session.comparer.detected(A).boxes.classes.tolist() == [0, 1]


def test_boxes_that_the_preview_never_showed_are_not_deleted(launch, qtbot):
    dialog, _, root = launch(RemapDialog)
    planned(qtbot, dialog, {0: 1, 1: 0, 2: 2})
    (root / "labels_hbb/new.txt").write_text("5 9 9 5 5\n", newline="")
    before = snapshot(root)
    press(dialog, "Remap")
    qtbot.waitUntil(lambda: dialog.error.isVisible() and dialog.accept_button.isEnabled())
    assert (snapshot(root), dialog.table.mapping()[5]) == (before, 5)


def test_cancelling_a_running_remap_takes_it_back(launch, qtbot, monkeypatch):
    dialog, _, root = launch(RemapDialog)
    before, written, cancelled, write = snapshot(root), threading.Event(), threading.Event(), batch._write

    def slowly(*arguments):
        write(*arguments)
        written.set()
        cancelled.wait(5)

    monkeypatch.setattr(batch, "_write", slowly)
    planned(qtbot, dialog, {0: 2, 1: 1, 2: 0})
    press(dialog, "Remap")
    assert written.wait(5) and snapshot(root) != before
    qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    cancelled.set()
    qtbot.waitUntil(dialog.error.isVisible)
    assert snapshot(root) == before


def test_discarding_takes_an_added_class_away(launch, qtbot):
    editor, _, _ = launch(ClassEditor, {"labels_hbb/new.txt": "3 9 9 5 5\n"})
    qtbot.keyClicks(editor.new_name, "tram")
    press(editor, "Add")
    assert texts(editor.table, NAME) == ["car", "bus", "truck", "", "tram"]
    press(editor, "Discard name changes")
    assert texts(editor.table, NAME) == ["car", "bus", "truck", ""]
