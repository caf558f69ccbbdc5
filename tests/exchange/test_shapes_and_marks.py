"""What an export keeps of angles, outlines, keypoints and marks."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from hbb2obb_gui.dataset import merge_datasets
from hbb2obb_gui.dataset.dataset import open_dataset
from tests.exchange.helpers import (
    EVERYTHING,
    as_ultralytics_loads,
    coco_text,
    export_dataset,
    import_dataset,
    pets,
    rows_of,
    voc_text,
)
from tests.support import write_files

ORIENTED = "0 175 100 255 160 225 200 145 140\n"
POSE = "0 .5 .5 .2 .2 .45 .5 2 .55 .5 1\n"


def dataset(tmp_path, rows, stated=""):
    files = {"data.yaml": f"names: [cat]\n{stated}", "images/a.jpg": None, "labels/a.txt": rows}
    return open_dataset(write_files(tmp_path / "data", files))


def exported(data, kind, tmp_path):
    return "\n".join(export_dataset(data, kind, tmp_path / "out", **EVERYTHING).warnings)


@pytest.mark.parametrize("kind", ["voc", "coco"])
def test_an_angle_comes_back_and_hbb2obb_reads_the_export(tmp_path, kind):
    exported(dataset(tmp_path, ORIENTED), kind, tmp_path)
    assert all(
        "no val split" in each for each in import_dataset(tmp_path / "out", tmp_path / "back").warnings
    )
    corners = np.array(ORIENTED.split()[1:], float)
    np.testing.assert_allclose(
        np.array(rows_of(tmp_path / "back")[0][1:]) * ([400, 300] * 4), corners, atol=0.01
    )
    formats = pytest.importorskip("hbb2obb.formats")
    if kind == "coco":
        (box,) = formats.read_coco(tmp_path / "out/annotations.json")[0][0].boxes
        assert box.quad.ravel().tolist() == corners.tolist()
    else:
        (box,) = formats.read_voc(tmp_path / "out/Annotations/a.xml", ["cat"])[0]
        assert list(box.xyxy) == [145, 100, 255, 200]


@pytest.mark.parametrize(
    ("task", "rows", "stated", "words"),
    [
        ("obb", f"{ORIENTED}0 50 50 20 10\n0 -75 100 5 160 -25 200 -105 140\n", "", "clipped: 1"),
        ("segment", "0 .1 .1 .3 .1 .2 .4\n0 .5 .5 .2 .2\n0 .9 .1 1.4 .1 1.2 .4\n", "", "four corners: 1"),
        (
            "pose",
            f"{POSE}0 .2 .2 .2 .2\n0 .9 .9 .2 .2 1.05 .9 2 0 0 0\n",
            "kpt_shape: [2, 3]",
            "unlabelled: 1",
        ),
        ("pose", "0 .5 .5 .2 .2 .45 .5 .55 .5\n", "kpt_shape: [2, 2]\nflip_idx: [1, 0]", ""),
    ],
)
def test_ultralytics_drops_nothing_of_any_task(tmp_path, monkeypatch, task, rows, stated, words):
    assert words in exported(dataset(tmp_path, rows, stated), "yolo", tmp_path)
    assert f"task: {task}\n{stated}" in (tmp_path / "out/data.yaml").read_text()
    _, (label,) = as_ultralytics_loads(tmp_path / "out", monkeypatch, task)
    assert len(label["keypoints" if task == "pose" else "segments"]) == rows.count("\n")


def test_coco_has_a_place_for_polygons_and_keypoints_and_voc_has_none(tmp_path):
    data = dataset(tmp_path, f"{POSE}0 .1 .1 .3 .1 .1 .4\n", "kpt_shape: [2, 3]")
    exported(data, "coco", tmp_path)
    pose, polygon = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert (pose["keypoints"], pose["num_keypoints"]) == ([180, 150, 2, 220, 150, 1], 2)
    assert (polygon["segmentation"], polygon["area"]) == ([[40, 30, 120, 30, 40, 120]], 3600)
    said = exported(data, "voc", tmp_path / "voc")
    assert "keypoints left out, their boxes kept: 1" in said and "Polygons, written as" in said


def test_voc_gets_the_fields_that_its_readers_need_and_keeps_stated_ones(tmp_path):
    objects = ("cat", 1, 2, 30, 40, "<pose>Left</pose><difficult>1</difficult>"), ("cat", 5, 5, 9, 9)
    files = {"Annotations/a.xml": voc_text("a.jpg", *objects), "JPEGImages/a.jpg": None}
    assert exported(open_dataset(write_files(tmp_path / "data", files)), "voc", tmp_path) == ""
    root = ElementTree.parse(tmp_path / "out/Annotations/a.xml")
    assert (root.findtext("size/depth"), root.findtext("segmented")) == ("3", "0")
    fields = [list(map(each.findtext, ("pose", "truncated", "difficult"))) for each in root.iter("object")]
    assert fields == [["Left", "0", "1"], ["Unspecified", "0", "0"]]


def test_upright_boxes_merged_with_oriented_ones_become_corners(tmp_path):
    with pytest.warns(UserWarning) as said:
        merge_datasets([dataset(tmp_path, ORIENTED).root, pets(tmp_path / "b", stem="b")], tmp_path / "out")
    assert [len(row) for row in rows_of(tmp_path / "out")] == [9] * 3
    assert any("four corners: 2" in str(each.message) for each in said)


def test_vocs_marks_go_to_voc_and_coco_and_are_counted_for_yolo(tmp_path):
    marked = ("cat", 1, 2, 30, 40, "<truncated>1</truncated><difficult>0</difficult>")
    files = {
        "Annotations/a.xml": voc_text("a.jpg", marked, ("cat", 5, 5, 9, 9)),
        "ImageSets/Main/val.txt": "a",
    }
    data = open_dataset(
        write_files(tmp_path / "data", files | dict.fromkeys(["JPEGImages/a.jpg", "JPEGImages/b.jpg"]))
    )
    exported(data, "voc", tmp_path / "voc")
    (file,) = (tmp_path / "voc/out/Annotations").iterdir()
    assert (tmp_path / "voc/out/ImageSets/Main/val.txt").read_text() == "a\n"
    objects = ElementTree.parse(file).findall("object")
    assert [(each.findtext("truncated"), each.findtext("difficult")) for each in objects] == [
        ("1", "0"),
        ("0", "0"),
    ]
    exported(data, "coco", tmp_path)
    annotations = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert (tmp_path / "out/val/a.jpg").exists()
    assert [each.get("attributes") for each in annotations] == [{"truncated": True, "difficult": False}, None]
    assert "marked truncated, kept without the mark: 1" in exported(data, "yolo", tmp_path / "yolo")


def test_cocos_crowds_and_unlabelled_images_stay_what_they_are(tmp_path):
    images = ["a.jpg", "empty.jpg", {"file_name": "unseen.jpg", "unlabelled": True}]
    text = coco_text(images, [{"iscrowd": 1}, {"segmentation": [[10, 20, 40, 20, 10, 60]]}])
    files = dict.fromkeys(["a.jpg", "empty.jpg", "unseen.jpg"]) | {"annotations.json": text}
    data = open_dataset(write_files(tmp_path / "data", files))
    exported(data, "coco", tmp_path)
    document = json.loads((tmp_path / "out/annotations.json").read_text())
    assert [each["iscrowd"] for each in document["annotations"]] == [0, 1]
    assert ["unlabelled" in each for each in document["images"]] == [False, False, True]
    with pytest.warns(UserWarning):
        assert merge_datasets([data.root, pets(tmp_path / "b", stem="b")], tmp_path / "both") == [
            "cat",
            "dog",
            "person",
        ]
    assert sorted(row[0] for row in rows_of(tmp_path / "both")) == [0, 0, 1, 2]
