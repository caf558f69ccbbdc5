"""COCO's masks and keypoints go to COCO as they are, and to YOLO as its polygons and poses."""

import json

import numpy as np
import pytest
import shapely

from tests.exchange.helpers import as_ultralytics_loads, coco_text, rows_of, write_turned_image
from tests.support import write_files

TRIANGLE = [10, 20, 40, 20, 10, 60]
PERSON = {"keypoints": ["head", "hand", "foot"], "skeleton": [[1, 2], [1, 3]]}
POSE = {"keypoints": [20, 30, 2, 0, 0, 0, 30, 50, 1], "num_keypoints": 2, "area": 555}


def coco(root, annotations, image="a.jpg", **category):
    document = json.loads(coco_text([image], annotations))
    document["categories"][0] |= category
    return write_files(root, {"annotations.json": json.dumps(document), image: None})


@pytest.fixture
def run(cli, tmp_path):
    def command(*arguments, out="out"):
        status, _, said = cli(*arguments, "--out", tmp_path / out)
        assert status == 0, said
        return said

    return command


def pixels():
    """A frame with a hole, and a speck apart from it."""
    mask = np.zeros((300, 400), np.uint8, order="F")
    mask[20:60, 10:30], mask[30:40, 15:25], mask[50, 39] = 1, 0, 1
    return mask


def masks():
    rle = pytest.importorskip("pycocotools.mask").encode(pixels())
    edges = np.flatnonzero(np.diff(pixels().ravel("F"), prepend=0, append=1))
    return [
        [TRIANGLE],
        [[10, 20, 20, 20, 20, 30], [30, 50, 40, 50, 40, 60]],
        rle | {"counts": rle["counts"].decode()},
        rle | {"counts": np.diff(edges, prepend=0).tolist()},
    ]


def test_coco_gets_them_as_they_were_and_pycocotools_scores_them(run, tmp_path):
    stated = [POSE | {"segmentation": mask} for mask in masks()]
    root = coco(tmp_path / "data", [*stated, {"segmentation": [TRIANGLE], "bbox": [90, 90, 9, 9]}], **PERSON)
    assert run("export", root, "--format=coco") == ""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(tmp_path / "out/annotations.json")
    assert truth.cats[1] == {"id": 1, "name": "cat"} | PERSON
    *posed, plain = truth.anns.values()
    assert [{key: each[key] for key in stated[0]} for each in posed] == stated
    assert (plain["keypoints"], plain["num_keypoints"], plain["area"]) == ([0] * 9, 0, 600)
    found = [{"image_id": 1, "category_id": 1, "keypoints": POSE["keypoints"], "score": 1}] * 4
    scoring = COCOeval(truth, truth.loadRes(json.loads(json.dumps(found))), "keypoints")
    scoring.params.kpt_oks_sigmas = np.full(3, 0.05)
    for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        step()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("command", [("export", "--format=yolo"), ("import",)])
def test_each_mask_becomes_one_polygon_with_its_parts_and_holes(run, tmp_path, monkeypatch, command):
    run(*command, coco(tmp_path / "data", [{"segmentation": mask} for mask in masks()[:3]]))
    _, (label,) = as_ultralytics_loads(tmp_path / "out", monkeypatch, "segment")
    np.testing.assert_allclose(label["bboxes"] * [400, 300, 400, 300], [[25, 40, 30, 40]] * 3, atol=0.01)
    shapes = [shapely.make_valid(shapely.Polygon((each * (400, 300)).round())) for each in label["segments"]]
    assert [each.area for each in shapes] == pytest.approx([600, 100, 701], abs=2)
    y, x = np.mgrid[:300, :400] + 0.5
    assert (shapely.intersects_xy(shapes[2].buffer(0), x, y) != pixels()).sum() <= 4  # The hole's corners.


def test_both_kinds_of_rle_give_one_polygon_and_a_broken_mask_gives_its_box(run, tmp_path):
    broken = [{"size": [300, 400], "counts": [5, -9, 120004]}, {"counts": "x"}, [[1, 2, "three", 4, 5, 6]], 7]
    root = coco(tmp_path / "data", [{"segmentation": mask} for mask in (*masks()[2:], *broken)])
    assert "can't be read, whose boxes stand in: 4" in run("export", root, "--format=yolo")
    text, listed, *boxes = rows_of(tmp_path / "out")
    assert text == listed and [len(row) for row in boxes] == [9] * 4


def test_a_mask_that_is_its_box_and_keypoints_of_zeros_leave_a_dataset_of_boxes(run, tmp_path):
    annotation = {"segmentation": [[10, 20, 40, 20, 40, 60, 10, 60]], "keypoints": [0] * 9}
    assert "left out" not in run("export", coco(tmp_path / "data", [annotation], **PERSON), "--format=yolo")
    assert [len(row) for row in rows_of(tmp_path / "out")] == [5]


@pytest.mark.parametrize(("task", "fields"), [("detect", 5), ("segment", 7), ("pose", 14)])
def test_the_task_chooses_among_box_mask_and_keypoints(run, tmp_path, task, fields):
    root = coco(tmp_path / "data", [POSE | {"segmentation": [TRIANGLE]}], **PERSON)
    assert "left out, their boxes kept: 1" in run("export", root, "--format=yolo", "--task", task)
    assert [len(row) for row in rows_of(tmp_path / "out")] == [fields]


@pytest.mark.parametrize("command", [("export", "--format=yolo"), ("import",)])
def test_keypoints_go_to_yolo_and_come_back_with_names_and_skeleton(run, tmp_path, monkeypatch, command):
    run(*command, coco(tmp_path / "data", [POSE], **PERSON))
    data, (label,) = as_ultralytics_loads(tmp_path / "out", monkeypatch, "pose")
    assert (data["kpt_shape"], data["kpt_names"]) == ([3, 3], {0: PERSON["keypoints"]})
    np.testing.assert_allclose((label["keypoints"] * (400, 300, 1)).ravel(), POSE["keypoints"], atol=0.01)
    run("export", tmp_path / "out", "--format=coco", out="back")
    back = json.loads((tmp_path / "back/annotations.json").read_text())
    assert back["categories"] == [{"id": 1, "name": "cat"} | PERSON]
    assert back["annotations"][0]["keypoints"] == POSE["keypoints"]


def test_a_merge_matches_keypoints_by_name_and_pads_the_shorter_lists(run, tmp_path, monkeypatch):
    files = {
        "data.yaml": "names: [cat, dog]\nkpt_shape: [2, 2]\nflip_idx: [1, 0]\nkpt_names: {0: [tail, Head]}",
        "images/b.jpg": None,
        "labels/b.txt": "0 .5 .5 .5 .5 .3 .4 .5 .6\n1 .5 .5 .5 .5 .7 .7 .6 .6\n",
    }
    sources = coco(tmp_path / "A", [POSE], **PERSON), write_files(tmp_path / "B", files)
    assert "keypoints differ by source, and now have them all: 1 (cat)" in run("merge", *sources, "--val=0")
    data, (first, second) = as_ultralytics_loads(tmp_path / "out", monkeypatch, "pose")
    assert data["kpt_names"] == {0: ["head", "hand", "foot", "tail"], 1: ["0", "1", "2", "3"]}
    assert "flip_idx" not in data and first["keypoints"][0, :, 2].tolist() == [2, 0, 1, 0]
    none = [0, 0, 0]
    expected = [[[0.5, 0.6, 2], none, none, [0.3, 0.4, 2]], [[0.7, 0.7, 2], [0.6, 0.6, 2], none, none]]
    np.testing.assert_allclose(second["keypoints"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("task", "expected"),
    [("segment", [28, 10, 28, 40, 8, 10]), ("pose", [18, 25, 20, 30, 23, 20])],
)
def test_an_import_turns_them_upright_with_their_boxes(run, tmp_path, task, expected):
    annotation = {
        "bbox": [10, 20, 30, 20],
        "segmentation": [[10, 20, 40, 20, 10, 40]],
        "keypoints": [20, 25, 2],
    }
    text = coco_text([{"file_name": "a.jpg", "width": 80, "height": 48}], [annotation])
    write_turned_image(tmp_path / "data/a.jpg", 6)
    run("import", write_files(tmp_path / "data", {"x.json": text}), "--task", task)
    np.testing.assert_allclose(
        np.multiply(rows_of(tmp_path / "out")[0][1:7], [48, 80] * 3), expected, atol=0.01
    )
