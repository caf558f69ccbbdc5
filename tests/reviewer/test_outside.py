"""The world changes under an open review."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.review.recovery import recover
from tests.every_kind import A_LINES, A, B
from tests.support import REMOVES_OPEN_FILES, write_files, write_image


def remove(store, older):
    shutil.rmtree(store)


def replace_folder(store, older):
    shutil.rmtree(store)
    older.rename(store)


def replace_file(store, older):
    (older / "review.sqlite").replace(store / "review.sqlite")


@pytest.mark.parametrize("change", [remove, replace_folder, replace_file])
@REMOVES_OPEN_FILES
def test_a_store_that_goes_gets_all_its_decisions_and_originals_back(start, data, tmp_path, cli, change):
    start().review.close()
    older = shutil.copytree(data / STORE_FOLDER, tmp_path / "older")
    me = start()
    me.do("accept")
    me.review.save()
    change(data / STORE_FOLDER, older)
    me.do("reject", "accept")
    me.review.save()
    me.review.close()
    assert json.loads(cli("report", data, "--format=json")[1])["progress"]["decided"] == 3
    assert cli("restore", data, "--yes")[0] == 0
    assert (data / "labels_hbb/a.txt").read_text() == A


@REMOVES_OPEN_FILES
def test_a_store_that_cannot_be_joined_now_is_joined_at_the_next_launch(
    start, data, tmp_path, cli, monkeypatch
):
    monkeypatch.setattr("hbb2obb_gui.store.database.BUSY_SECONDS", 0.05)
    start().review.close()
    older = shutil.copytree(data / STORE_FOLDER, tmp_path / "older")
    me = start()
    me.do("accept")
    me.review.save()
    replace_folder(data / STORE_FOLDER, older)
    with closing(sqlite3.connect(data / STORE_FOLDER / "review.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        me.review.save()
    me.review.close()
    assert cli("restore", data, "--yes")[0] == 0
    assert (data / "labels_hbb/a.txt").read_text() == A


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"classes.txt": "truck\nbus\ncar\n"}, "car"),
        ({"classes.txt": "bus\ntruck\n"}, "car"),
        ({"classes.txt": "auto\nbus\ntruck\n"}, "auto"),
        ({"data.yaml": "names: [truck, bus, car]\n"}, "car"),
    ],
)
@pytest.mark.parametrize("killed", [False, True])
def test_an_unsaved_box_keeps_its_class_whatever_becomes_of_the_names(start, data, names, expected, killed):
    me = start()
    me.do(("draw", np.array([10.0, 270, 30, 290])))
    assert me.lines[-1].startswith("0 ")
    if killed:
        me.review.close()
    write_files(data, names)
    if killed:
        me = start()
        recover(me.review)
    me.review.save()
    saved = (data / "labels_hbb/a.txt").read_text().splitlines()
    assert (len(saved), me.review.dataset.names.by_id[int(saved[-1][0])]) == (7, expected)


@pytest.mark.parametrize("predictions_names", [{}, {"predictions/classes.txt": "car\nbus\ntruck\n"}])
def test_renumbered_classes_are_followed_by_the_next_key_and_by_unsaved_boxes(start, data, predictions_names):
    write_files(data, predictions_names)
    me = start()
    me.do("accept")
    renumbered = [f"{2 - int(line[0])}{line[1:]}" for line in A_LINES]
    write_files(data, {"classes.txt": "truck\nbus\ncar\n", "labels_hbb/a.txt": "".join(renumbered)})
    write_files(data, {"labels_hbb/b.txt": f"{2 - int(B[0])}{B[1:]}"})
    me.do("accept")
    assert (me.said, len(me.lines)) == ("Another program changed the names: look again", 7)
    me.do("accept")
    me.review.save()
    assert me.lines == [*renumbered, "2 250 250 40 40\n", "0 350 250 40 40\n"]


def test_a_box_is_not_drawn_on_a_picture_that_has_been_replaced(start, data):
    (data / "labels_hbb/a.txt").write_text("0 0.5 0.5 0.1 0.1\n", newline="")
    me, draw = start(), ("draw", np.array([100.0, 100, 300, 200]))
    me.do(draw)
    write_image(data / "images/a.png", (800, 600))
    me.do(draw)
    assert (me.said, len(me.lines)) == ("Another program changed the picture: look again", 2)
    me.do(draw)
    assert me.lines[-1] == "0 0.2500 0.2500 0.2500 0.1667\n"


def test_a_store_in_a_synced_folder_gets_a_warning(tmp_path, cli):
    data = write_files(tmp_path / "OneDrive - Acme/data", {"images/a.png": None, "labels/a.txt": B})
    assert "in a OneDrive folder" in cli("report", data, "--predictions", data / "labels")[2]


def test_a_label_folder_that_was_renamed_between_launches_is_not_made_again(tmp_path):
    files = {"images/train/a.png": None, "images/val/a.png": None, "images/test/b.png": None}
    data = write_files(tmp_path, files | {"labels/train/a.txt": B, "labels/old/b.txt": B})
    with open_review(data, predictions=data / "labels") as review:
        review.add("images/val/a.png", 0, (50, 50, 20, 20))
        with pytest.raises(ReviewError, match="labels/old has this image's labels"):
            review.add("images/test/b.png", 0, (50, 50, 20, 20))


def test_a_label_folder_that_has_gone_is_not_made_again(tmp_path):
    files = {
        "images/train/a.png": None,
        "images/val/b.png": None,
        "labels/train/a.txt": B,
        "labels/val/b.txt": B,
    }
    data = write_files(tmp_path / "splits", files | {"found/a.txt": ""})
    with open_review(data, predictions=data / "found") as review:
        (data / "labels/val").rename(data / "labels/old")
        with pytest.raises(ReviewError, match="labels/val is missing"):
            review.add("images/val/b.png", 0, (9, 9, 5, 5))
        (data / "labels/old").rename(data / "labels/val")
        review.add("images/val/b.png", 0, (9, 9, 5, 5))
    assert (data / "labels/val/b.txt").read_text() == B + "0 9 9 5 5\n"


def test_a_script_meets_new_images_and_a_changed_results_file(data):
    def results(*images):
        rows = [
            {"image_id": each, "category_id": 0, "bbox": [300, 9, 20, 20], "score": 0.9} for each in images
        ]
        (data / "results.json").write_text(json.dumps(rows), newline="")

    results("a")
    with open_review(data, predictions=data / "results.json") as review:
        write_image(data / "images/d.png")
        results("c", "d")
        extras = {each.image for each in review.findings() if each.kind == "extra"}
    assert extras == {"images/c.png", "images/d.png"}


def test_news_of_an_unchanged_image_makes_no_finding_current(me):
    me.do(("set_likely", True), ("open", "images/a.png"), ("select", [0]), "delete")
    me.fill_index()
    assert me.kind is None


def test_what_arrives_during_an_edit_reaches_the_index_afterwards(me, data):
    me.mid_edit = True
    (data / "predictions/a.txt").write_text("", newline="")
    me.fill_index()
    me.mid_edit = False
    me.do("catch_up")
    assert me.index.summaries["extra"][0] == 0
