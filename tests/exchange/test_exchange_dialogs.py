import json
import shutil
import threading
from contextlib import ExitStack

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QPlainTextEdit, QWidget

from hbb2obb_gui import open_review
from hbb2obb_gui.core.jobs import wait_for_threads
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.review.opening import Request, begin_review, storeless_review
from hbb2obb_gui.ui.dialogs.exchange import ExportDialog, ImportDialog, MergeDialog
from tests.exchange.helpers import boxes_of, coco_text, names_in, pets, stills
from tests.support import write_files


@pytest.fixture
def opened(qtbot):
    def show(dialog):
        qtbot.addWidget(dialog)
        with qtbot.waitActive(dialog):
            dialog.open()
        kinds = QAbstractButton | QComboBox | QLineEdit | QPlainTextEdit
        controls = [w for w in dialog.findChildren(QWidget) if isinstance(w, kinds) and w.isVisible()]
        # A spin box's own text field goes by the spin box's name.
        assert all(
            (w.parent() if isinstance(w.parent(), QAbstractSpinBox) else w).accessibleName() for w in controls
        )
        return dialog

    yield show
    assert wait_for_threads(10)


@pytest.fixture
def session_of():
    with ExitStack() as stack:
        yield lambda root, **options: stack.enter_context(
            storeless_review(open_dataset(root, **options), print)
        )


def press_enter(qtbot, dialog):
    qtbot.keyClick(dialog.fields["out"].field, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: not dialog.bar.isVisible(), timeout=20_000)


def classes_shown(dialog):
    return [dialog.table.topLevelItem(row).text(1) for row in range(dialog.table.topLevelItemCount())]


def test_merge_shows_the_mapping_before_it_writes(session_of, opened, qtbot, tmp_path):
    first, second = pets(tmp_path / "A"), pets(tmp_path / "B", "Dog\n<b>cat\n")
    dialog = opened(MergeDialog(None, session_of(first)))
    press_enter(qtbot, dialog)
    assert dialog.error.text() == "Choose two or more datasets."
    qtbot.keyClicks(dialog.sources[1].field, str(second))
    press_enter(qtbot, dialog)
    assert "same name" in dialog.error.text() and "use “Prefix”" in dialog.details.toPlainText()
    qtbot.keyClick(dialog.fields["prefix"], Qt.Key.Key_Space)
    press_enter(qtbot, dialog)
    assert classes_shown(dialog) == ["<b>cat", "Dog", "dog", "person"] and not dialog.error.isVisible()
    assert "To join them: “Renames: Dog=dog”" in dialog.details.toPlainText()

    qtbot.keyClicks(dialog.fields["rename"], "Dog=dog")
    press_enter(qtbot, dialog)  # The change calls for another check.
    assert classes_shown(dialog) == ["<b>cat", "dog", "person"] and not (tmp_path / "merged").exists()
    press_enter(qtbot, dialog)
    assert boxes_of(tmp_path / "merged").keys() == {"A_a.jpg", "B_a.jpg"}
    with qtbot.waitSignal(dialog.chosen) as request:
        qtbot.keyClick(dialog.open_button, Qt.Key.Key_Return)
    assert request.args == [tmp_path / "merged"] and not dialog.isVisible()


def test_merge_takes_more_datasets_and_the_open_ones_own_labels(session_of, opened, qtbot, tmp_path):
    first = write_files(pets(tmp_path / "A"), {"mine/a.txt": "1 50 50 10 10"})
    dialog = opened(MergeDialog(None, session_of(first, hbb_dir=first / "mine")))
    for name in "bc":
        qtbot.keyClicks(dialog.focusWidget(), str(pets(tmp_path / name, stem=name)))
        qtbot.mouseClick(dialog.add_button, Qt.MouseButton.LeftButton)
    dialog.sources[0].setFocus()
    for control in (dialog.sources[0].browse, dialog.sources[1].field, dialog.sources[1].browse):
        qtbot.keyClick(dialog.focusWidget(), Qt.Key.Key_Tab)
        assert dialog.focusWidget() is control
    press_enter(qtbot, dialog)
    assert "3 images (train 3), 5 boxes" in dialog.status.text()


def test_import_shows_its_error_and_then_its_summary(opened, qtbot, tmp_path):
    source = write_files(tmp_path / "coco", {"x.json": coco_text(["a.jpg"], [{"iscrowd": 1}]), "a.jpg": None})
    dialog = opened(ImportDialog(None, tmp_path / "<b>nowhere"))
    press_enter(qtbot, dialog)
    assert "<b>nowhere doesn't exist" in dialog.error.text() and not dialog.open_button.isVisible()
    dialog.fields["source"].field.selectAll()
    qtbot.keyClicks(dialog.fields["source"].field, str(source))
    press_enter(qtbot, dialog)
    assert "1 image (train 1), 1 box" in dialog.status.text() and "iscrowd" in dialog.details.toPlainText()
    assert dialog.open_button.isVisible() and list(boxes_of(tmp_path / "coco-yolo")) == ["a.jpg"]


def test_import_takes_an_encoding(opened, qtbot, tmp_path):
    document = json.loads(coco_text(["a.jpg"], [{}]))
    document["categories"][0]["name"] = "café"
    source = write_files(tmp_path / "coco", {"a.jpg": None})
    (source / "x.json").write_bytes(json.dumps(document, ensure_ascii=False).encode("cp1252"))
    dialog = opened(ImportDialog(None, source))
    dialog.fields["encoding"].setCurrentText("Cyrillic (cp1251)")
    press_enter(qtbot, dialog)
    assert "cafй" in open_dataset(tmp_path / "coco-yolo").names.by_id.values()


def test_export_in_two_formats(session_of, opened, qtbot, tmp_path):
    dialog = opened(ExportDialog(None, session_of(pets(tmp_path / "data"))))
    for expected in ("data-coco/annotations.json", "data-voc/Annotations/a.xml"):
        qtbot.keyClick(dialog.fields["format"], Qt.Key.Key_Down)
        press_enter(qtbot, dialog)
        assert (tmp_path / expected).is_file() and not dialog.open_button.isVisible()


@pytest.mark.parametrize("way", ["cancel", "escape"])
def test_work_runs_off_the_gui_thread_and_can_be_stopped(
    session_of, opened, qtbot, tmp_path, monkeypatch, way
):
    copying, go_on, copy = threading.Event(), threading.Event(), shutil.copyfile

    def slow_copy(source, target):
        copying.set()
        assert go_on.wait(20)
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", slow_copy)
    root = write_files(pets(tmp_path / "data"), {"images/b.jpg": None, "labels_hbb/b.txt": ""})
    dialog = opened(ExportDialog(None, session_of(root)))
    qtbot.mouseClick(dialog.accept_button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(copying.is_set, timeout=20_000)
    assert dialog.bar.isVisible() and not dialog.fields["format"].isEnabled()
    if way == "cancel":
        qtbot.mouseClick(dialog.reject_button, Qt.MouseButton.LeftButton)
    else:
        qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    go_on.set()
    qtbot.waitUntil(lambda: "Cancelled" in dialog.status.text(), timeout=20_000)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_the_decisions_are_read_off_the_gui_thread(session_of, opened, qtbot, tmp_path, monkeypatch):
    session, threads = session_of(pets(tmp_path / "A")), []
    monkeypatch.setattr(
        session.store.journal, "images", lambda: threads.append(threading.current_thread()) or []
    )
    press_enter(qtbot, opened(ExportDialog(None, session)))
    merge = opened(MergeDialog(None, session))
    merge.sources[1].field.setText(str(pets(tmp_path / "B", stem="b")))
    press_enter(qtbot, merge)
    assert len(threads) == 2 and threading.main_thread() not in threads


def test_export_holds_out_and_takes_the_done_or_the_unlabelled(opened, qtbot, tmp_path):
    root = write_files(stills(tmp_path / "data", 10), {"images/unseen.jpg": None})
    with open_review(root, model="none") as review:
        for number in range(4):
            review.mark_checked(f"images/{number}.jpg")
    with begin_review(Request(root), print) as session:
        dialog = opened(ExportDialog(None, session))
        press_enter(qtbot, dialog)
        assert "10 images (train 8, val 2)" in dialog.status.text()
        assert "unless you choose “Unlabelled images too”" in dialog.details.toPlainText()
        qtbot.keyClick(dialog.fields["only"], Qt.Key.Key_Space)
        dialog.fields["val"].setValue(50)
        press_enter(qtbot, dialog)
        assert "4 images (train 2, val 2)" in dialog.status.text()
        for box in (dialog.fields["only"], dialog.fields["unlabelled"]):
            qtbot.keyClick(box, Qt.Key.Key_Space)
        press_enter(qtbot, dialog)
        assert "11 images" in dialog.status.text()


def test_merge_and_import_hold_out_the_chosen_share(session_of, opened, qtbot, tmp_path):
    dialog = opened(MergeDialog(None, session_of(stills(tmp_path / "A", 10))))
    dialog.sources[1].field.setText(str(pets(tmp_path / "B")))
    dialog.fields["val"].setValue(0)
    press_enter(qtbot, dialog)
    assert "11 images (train 11)" in dialog.status.text()
    names = [f"{number}.jpg" for number in range(10)]
    text = coco_text(names, [{"image_id": number} for number in range(1, 11)])
    dialog = opened(
        ImportDialog(None, write_files(tmp_path / "coco", dict.fromkeys(names) | {"x.json": text}))
    )
    dialog.fields["val"].setValue(30)
    press_enter(qtbot, dialog)
    assert len(names_in(tmp_path / "coco-yolo", "val")) == 3


def test_export_refuses_open_labels_when_others_were_reviewed(opened, qtbot, tmp_path):
    root = write_files(stills(tmp_path / "data", 1), {"second/0.txt": ""})
    with open_review(root, model="none", hbb_dir=root / "second") as review:
        review.mark_checked("images/0.jpg")
    with begin_review(Request(root), print) as session:
        press_enter(qtbot, dialog := opened(ExportDialog(None, session)))
        assert "The review was of second, which you can choose" in dialog.error.text()
    with begin_review(Request(root, root / "labels"), print) as session:
        press_enter(qtbot, dialog := opened(ExportDialog(None, session)))
        assert "1 box" in dialog.status.text()
