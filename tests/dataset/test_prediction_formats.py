"""Predictions in every format give the same findings, or a message with the cause."""

import json
import random

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions
from hbb2obb_gui.dataset.formats.registry import imported_format
from tests.support import write_files

SIZE, A = (400, 300), "images/val/a.png"
DATA = {
    A: None,
    "images/train/b.png": None,
    "labels/val/a.txt": "0 100 100 60 40\n1 300 200 40 80\n",
    "classes.txt": "cat\ndog\n",
}
FOUND = [("cat", 0.9, 70, 80, 130, 120), ("dog", 0.8, 280, 160, 320, 240), ("dog", 0.3, 10, 10, 50, 40)]
IDS = {"cat": 0, "dog": 1}


def each(form, found=FOUND):
    """`form` is text with fields, or a function of them."""
    fields = [
        {"name": name, "id": IDS.get(name), "s": s, "x1": a, "y1": b, "x2": c, "y2": d}
        | {"w": c - a, "h": d - b, "x": (a + c) / 2, "y": (b + d) / 2}
        for name, s, a, b, c, d in found
    ]
    return "".join(map(form.format_map, fields)) if isinstance(form, str) else list(map(form, fields))


def roboflow(found=FOUND, **more):
    def one(f):
        box = {"x": f["x"], "y": f["y"], "width": f["w"], "height": f["h"]}
        return box | {"confidence": f["s"], "class": f["name"], "class_id": 7} | more

    return {"predictions": each(one, found), "image": {"width": "400", "height": "300"}}


def mmdetection(found=FOUND):
    labels, scores = each(lambda f: f["id"], found), each(lambda f: f["s"], found)
    return {"labels": labels, "scores": scores, "bboxes": [row[2:] for row in found]}


def labelme(found=FOUND):
    def one(f):
        points = [[f["x1"], f["y1"]], [f["x2"], f["y2"]]]
        return {"label": f["name"], "score": f["s"], "shape_type": "rectangle", "points": points}

    return {"shapes": each(one, found), "imageWidth": 400, "imageHeight": 300}


def label_studio():
    def one(f):
        value = {"x": f["x1"] / 4, "y": f["y1"] / 3, "width": f["w"] / 4, "height": f["h"] / 3}
        return {"score": f["s"], "value": value | {"rectanglelabels": [f["name"]]}}

    return [{"data": {"image": "/data/upload/1/a.png"}, "predictions": [{"result": each(one), "score": 0.5}]}]


def by_class(prefix, form):
    return {f"{prefix}{name}.txt": each(form, [row for row in FOUND if row[0] == name]) for name in IDS}


VOC = "<object><name>{name}</name><confidence>{s}</confidence><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
VOC += "<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
CVAT = '<box label="{name}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}">'
CVAT += '<attribute name="score">{s}</attribute></box>'
QUAD, CORNERS = "{x1} {y1} {x2} {y1} {x2} {y2} {x1} {y2}", "{x1} {y1} {x2} {y2}"
FILES = {
    "labelme": {"a.json": labelme()},
    "voc": {"Annotations/a.xml": f"<annotation>{each(VOC)}</annotation>"},
    "cvat": {"x.xml": f'<annotations><image name="val/a.png">{each(CVAT)}</image></annotations>'},
    "label studio": {"tasks.json": label_studio()},
    "kitti": {"data/a.txt": each("{name} -1 -1 -10 " + CORNERS + " -1 -1 -1 -1000 -1000 -1000 -10 {s}\n")},
    "dota": {"a.txt": each(QUAD + " {name} {s}\n")},
    "named": {"a.txt": each("{name} {s} " + CORNERS + "\n")},
    "named, with sizes": {"a.txt": each("{name} {s} {x1} {y1} {w} {h}\n")},
    "named, with centres": {"a.txt": each("{name} {x} {y} {w} {h} {s}\n")},
    "csv": {
        "x.csv": "filename,class,xmin,ymin,xmax,ymax,score\n" + each("a.png,{name},{x1},{y1},{x2},{y2},{s}\n")
    },
    "task 1": by_class("Task1_", "a {s} " + QUAD + "\n"),
    "task 2": by_class("Task2_", "a {s} " + CORNERS + "\r\n"),
    "both tasks": by_class("Task1_", "a {s} " + QUAD + "\n") | by_class("Task2_", "a {s} 1 1 9 9\n"),
    "devkit": by_class("Main/comp4_det_test_", "a {s} " + CORNERS + "\n"),
    "bare class files": by_class("", "a {s} " + CORNERS + "\n"),
    "mmdetection": {"preds/a.json": mmdetection(), "vis/a.png": None},
    "roboflow": {"a.json": roboflow(image_path="/tmp/upload.jpg")},
    "roboflow, with the suffix": {"a.png.json": roboflow()},
    "roboflow, listed": {"all.json": [roboflow(image_path="C:\\val\\a.png"), roboflow([])]},
    "roboflow, by name": {"all.json": {"a.png": roboflow(), "b.png": roboflow([])}},
    "roboflow, of a workflow": {"a.json": {"outputs": [{"count": 3, "predictions": roboflow()}]}},
}


def written(root, files):
    as_is = str | bytes | None
    return write_files(root, {k: v if isinstance(v, as_is) else json.dumps(v) for k, v in files.items()})


@pytest.fixture
def opened(tmp_path):
    def open_with(files, name="", columns=None, part=""):
        dataset = open_dataset(write_files(tmp_path / "data", DATA) / part)
        return open_predictions(
            written(tmp_path / "out", files) / name, dataset, columns and Columns.of(columns)
        )

    return open_with


def rows(predictions):
    found, problems = predictions.read(A, SIZE)
    assert not problems
    names = predictions.names or {0: "cat", 1: "dog"}
    return [(names[box.class_id], round(box.score, 6), *box.corners.round(6).tolist()) for box in found]


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_boxes_and_scores(opened, kind):
    predictions = opened(FILES[kind])
    assert (rows(predictions), predictions.is_unscored) == (FOUND, False)
    if len(FILES[kind]) == 1:
        assert rows(opened({}, *FILES[kind])) == FOUND


@pytest.mark.parametrize("kind", ["labelme", "task 1", "mmdetection"])
def test_the_threshold_acts_on_the_scores(cli, tmp_path, kind):
    data, out = write_files(tmp_path / "data", DATA), written(tmp_path / "out", FILES[kind])
    for conf, extra in ((0.5, 0), (0.2, 1)):
        totals = json.loads(cli("report", data, "--predictions", out, "--conf", conf, "--format=json")[1])[
            "totals"
        ]
        assert [totals[key] for key in ("matched", "missed", "extra", "conflicts")] == [2, 0, extra, 0]


@pytest.mark.parametrize("kind", ["task 1", "mmdetection", "roboflow"])
def test_a_detectors_files_are_never_taken_for_labels(tmp_path, kind):
    path = written(tmp_path, FILES[kind]) / next(iter(FILES[kind]))
    assert imported_format(path) is None


def test_visdrones_results(opened):
    predictions = opened({"a.txt": "70.5,80,60,40,0.9,4,-1,-1\n"})
    assert rows(predictions) == [("car", 0.9, 70.5, 80, 130.5, 120)]


def test_outlines_are_kept(opened):
    points = [{"x": 70, "y": 80}, {"x": 130, "y": 80}, {"x": 100, "y": 120}]
    turned = {"labels": [0], "scores": [0.9], "bboxes": [[100, 100, 40, 60, 1.5707963268]]}
    for file, form in ((roboflow(FOUND[:1], points=points), Form.POLYGON), (turned, Form.ORIENTED)):
        predictions = opened({"a.json": file})
        assert (rows(predictions), predictions.read(A, SIZE)[0].at(0).form) == (FOUND[:1], form)


def test_boxes_of_a_resized_upload_are_scaled(opened):
    halved = roboflow([(name, s, *(each / 2 for each in box)) for name, s, *box in FOUND])
    found, (problem,) = opened({"a.json": halved | {"image": {"width": 200, "height": 150}}}).read(A, SIZE)
    assert found.corners.tolist() == [list(row[2:]) for row in FOUND] and "200 × 150" in problem


def test_normalised_coco_results(opened):
    def one(f):
        box = [f["x1"] / 400, f["y1"] / 300, f["w"] / 400, f["h"] / 300]
        return {"image_id": "a", "category_id": f["id"], "bbox": box, "score": f["s"]}

    assert rows(opened({"r.json": each(one)})) == FOUND


def test_a_file_that_changes_is_read_again(opened, tmp_path):
    predictions = opened(FILES["labelme"])
    before = predictions.stamp(A)
    written(tmp_path / "out", {"a.json": labelme(FOUND[:1])})
    assert predictions.stamp(A) != before and rows(predictions) == FOUND[:1]


def test_faulty_objects_are_problems_and_the_rest_is_used(opened):
    found, problems = opened({"a.json": mmdetection([*FOUND, ("cat", 0.5, 9, 9, 1, 1)])}).read(A, SIZE)
    assert len(found) == 3 and "box 4 has a negative size" in problems[0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"results.pkl": b"\x80"}, r"results\.pkl.*no format that is read"),
        ({"a.png": None}, r"only pictures \(a\.png"),
        ({"a.json": '{"shapes": [{'}, r"a\.json.*not valid JSON"),
        ({"r.json": "[{"}, r"r\.json.*not valid JSON"),
        ({"a.txt": "no boxes here\n"}, r"a\.txt.*line 1"),
        ({"x.txt": "0 100 100 60 40 0.9\n"}, r"x\.txt.*name no image"),
        ({"Task1_cat.txt": "a__1__0___0 0.9 1 1 9 1 9 9 1 9\n"}, r"Task1_cat\.txt.*name no image.*a__1"),
        ({"Task1_cat.txt": "a 0.9 1 1 9\n"}, r"Task1_cat\.txt.*line 1"),
        ({"all.json": [mmdetection(), mmdetection()]}, r"all\.json.*which image"),
        ({"all.json": [roboflow(), roboflow()]}, r"all\.json.*which image"),
        ({"1.xml": FILES["cvat"]["x.xml"], "2.xml": FILES["cvat"]["x.xml"]}, r"Name one: .*1\.xml"),
    ],
)
def test_a_folder_of_which_nothing_is_used_is_an_error(opened, files, cause):
    with pytest.raises(InputError, match=cause):
        opened(files)


@pytest.mark.parametrize("files", [{"classes.txt": "cat\n"}, {"a.txt": ""}, {"a.json": roboflow([])}])
def test_a_run_that_has_found_nothing_yet_is_no_error(opened, files):
    assert not opened(files).read(A, SIZE)[0]


@pytest.mark.parametrize("files", [FILES["labelme"], FILES["task 1"], {"val/a.txt": "0 9 9 4 4 0.9\n"}])
def test_predictions_for_another_split_are_no_error(opened, files):
    assert "another split" in opened(files, part="images/train").notices[-1]


def test_files_that_are_passed_over_are_named(opened):
    predictions = opened(FILES["task 1"] | {"more/results.pkl": b"\x80", "log.md": "Done"})
    assert predictions.notices == ["Passed over in out, and not used as predictions: more/results.pkl."]


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ("class,conf,x1,y1,x2,y2", "{id} {s} " + CORNERS),
        ("_,y1,x1,y2,x2,class,conf", "frame {y1} {x1} {y2} {x2} {id} {s}"),
        ("x1,y1,w,h,conf,class", "{x1},{y1},{w},{h},{s},{name}"),
        ("class,x1,y1,w,h,conf", "{name} {x1} {y1} {w} {h} {s}"),
    ],
)
def test_stated_columns_need_no_labels(opened, tmp_path, columns, row):
    dataset = open_dataset(write_files(tmp_path / "data", {A: None, "classes.txt": "cat\ndog\n"}))
    out = written(tmp_path / "out", {"a.txt": each(row + "\n")})
    assert rows(open_predictions(out, dataset, Columns.of(columns))) == FOUND


def test_columns_are_remembered_with_their_predictions(tmp_path):
    data = write_files(tmp_path / "data", DATA)
    out, other = (written(tmp_path / name, {"a.txt": each("{id} " + CORNERS + " {s}\n")}) for name in "ab")

    def matched(**options):
        with open_review(data, **options) as review:
            return review.report()["totals"]["matched"]

    assert matched(predictions=out) == 2
    assert matched(prediction_columns="class,xc,yc,w,h,conf") == matched() == matched(predictions=out) == 0
    assert matched(predictions=other) == 2


def test_damaged_files_are_read_or_refused(opened):
    chance = random.Random(1)
    for kind in ("mmdetection", "roboflow, listed", "task 1"):
        name, content = next(iter(FILES[kind].items()))
        words = (content if isinstance(content, str) else json.dumps(content)).split(" ")
        for _ in range(15):
            damaged = list(words)
            damaged[chance.randrange(len(words))] = chance.choice(
                ["null,", "[],", "{},", "1e999,", '"x",', "-1"]
            )
            try:
                found = opened({name: " ".join(damaged)}, name).read(A, SIZE)[0]
            except InputError:
                continue
            assert not found or (found.sides.min() >= 0 and found.scores.max() <= 1)


CATEGORIES = {1: "person", 17: "cat", 18: "dog"}
BOXES = {"train": [[10, 10, 50, 50], [200, 20, 80, 40]], "val": [[70, 80, 60, 40], [280, 160, 40, 80]]}


@pytest.mark.parametrize(
    ("cat", "dog", "image_id", "place"),
    [
        *((cat, dog, 52, "out") for cat, dog in ((17, 18), (1, 2), (2, 3), (15, 16), (16, 17))),
        (17, 18, 1, "out"),
        (1, 2, 1, "data/annotations"),
    ],
)
def test_coco_results_go_by_the_ids_of_the_reviewed_file(cli, tmp_path, cat, dog, image_id, place):
    def annotations(split, *categories):
        return [
            {"id": at, "image_id": image_id, "category_id": category, "bbox": box}
            for at, (category, box) in enumerate(zip(categories, BOXES[split], strict=True))
        ]

    files = {f"{place}/results.json": [each | {"score": 0.9} for each in annotations("val", cat, dog)]}
    for split in BOXES:  # Both have the same image id, and the same file name.
        files[f"data/{split}2017/052.png"] = None
        files[f"data/annotations/instances_{split}2017.json"] = {
            "images": [{"id": image_id, "file_name": "052.png", "width": 400, "height": 300}],
            "annotations": annotations(split, 17, 18),
            "categories": [{"id": key, "name": name} for key, name in CATEGORIES.items()],
        }
    results = written(tmp_path, files) / place / "results.json"
    status, out, said = cli("report", tmp_path / "data", "--predictions", results, "--format=json")
    assert status == 0, said
    totals = json.loads(out)["totals"]
    assert [totals[key] for key in ("matched", "missed", "extra", "conflicts")] == [2, 0, 0, 0], said
