"""Large COCO files, and several label folders."""

import json
import threading

import pytest

from hbb2obb_gui.dataset import dataset, shared_files
from hbb2obb_gui.review import saving
from tests.review.other_formats import FILES, make_in_format
from tests.review.reviewing import LABELS, make_dataset


@pytest.fixture
def large(tmp_path, monkeypatch):
    monkeypatch.setattr(shared_files, "LARGE_BYTES", 0)
    monkeypatch.setattr(dataset, "_QUICK_BYTES", 0)
    return make_in_format(tmp_path / "data", "coco") / FILES["coco"]


def opened(launch, file):
    me = launch(file, "--predictions", file.parents[1] / "found", wait=False)
    assert me.window.isVisible()
    me.until(lambda: me.window.workspace)
    me.wait_until_ready()
    return me


def boxes_in(file):
    return len(json.loads(file.read_text())["annotations"])


def test_keys_work_while_a_large_file_is_saved_and_quitting_saves_the_rest(launch, large, monkeypatch):
    write, go_on = saving.write_or_remove, threading.Event()
    monkeypatch.setattr(saving, "write_or_remove", lambda *a, **k: (go_on.wait(30), write(*a, **k)))
    me = opened(launch, large)
    me.press("Return", "Ctrl+S", "D", "Return")
    assert (me.title, boxes_in(large)) == ("b.png*", 7)
    go_on.set()
    me.until(lambda: me.said == f"Saved {FILES['coco']}")
    assert boxes_in(large) == 8
    me.quit()
    assert boxes_in(large) == 9


def test_another_programs_change_to_a_large_file_is_shown_and_kept(launch, large):
    me = opened(launch, large)
    me.press("Return")
    document = json.loads(large.read_text())
    del document["annotations"][0]
    large.write_text(json.dumps(document))
    me.until(lambda: len(me.lines) == 6)
    me.press("Ctrl+S")
    me.until(lambda: boxes_in(large) == 7)


def test_the_window_switches_between_label_folders_and_back(launch, tmp_path):
    root = make_dataset(tmp_path / "data", **{"second/a.txt": LABELS})
    me = launch(root, "--predictions", root / "found")
    me.press("X")
    for choice, extras in (("second (YOLO text)", 2), ("labels_hbb (YOLO text)", 1)):
        before = me.window.workspace
        me.menu("label_folder")
        dialog = me.dialog()
        assert dialog.comboBoxItems() == [choice]
        dialog.accept()
        me.until(lambda before=before: me.window.workspace is not before)
        me.wait_until_ready()
        review = me.cursor.compared
        assert (review.undecided & (review.comparison.box < 0)).sum() == extras
