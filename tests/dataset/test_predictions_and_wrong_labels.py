"""No reading of predictions explains wrong labels away, and no option or failed request passes in silence."""

import json

import pytest

from tests.dataset.test_prediction_formats import (
    DATA,
    FILES,
    FOUND,
    by_class,
    each,
    mmdetection,
    roboflow,
    written,
)

A_AND_B = DATA | {"labels/train/b.txt": DATA["labels/val/a.txt"]}
BOXES = [[70, 80, 60, 40], [280, 160, 40, 80]]


@pytest.fixture
def report(cli, tmp_path):
    """Gives the numbers of matched, missed, extra and conflicting boxes, and what was said."""

    def run(data, found, *options):
        data, found = written(tmp_path / "data", data), written(tmp_path / "out", found)
        _, out, said = cli("report", data, "--predictions", found, "--conf=0.5", "--format=json", *options)
        totals = json.loads(out)["totals"] if out else {}
        return [totals.get(key) for key in ("matched", "missed", "extra", "conflicts")], said

    return run


def coco(categories, boxes_by_image):
    """The image `N.png` has the id N + 1."""
    numbers = range(len(boxes_by_image))
    boxes = [(n + 1, *pair) for n in numbers for pair in boxes_by_image[n]]
    file = {
        "images": [{"id": n + 1, "file_name": f"{n}.png"} for n in numbers],
        "annotations": [{"id": at, **result(*box)} for at, box in enumerate(boxes)],
        "categories": [{"id": key, "name": name} for key, name in categories.items()],
    }
    return {f"images/{n}.png": None for n in numbers} | {"annotations/instances.json": file}


def result(image, category, box):
    return {"image_id": image, "category_id": category, "bbox": box}


def results(*boxes):
    return {"r.json": [result(*box) | {"score": 0.9} for box in boxes]}


def test_mmdetection_never_counts_from_one(report):
    found = {"a.json": mmdetection(FOUND[:2]) | {"labels": [1, 2]}}
    assert report(DATA | {"classes.txt": "cat\ndog\nfox\n"}, found)[0] == [2, 0, 0, 2]


def test_a_numbering_must_have_every_id_that_the_annotations_explain(report):
    data = coco({1: "cat", 2: "dog", 3: "fox"}, [list(zip((2, 3), BOXES, strict=True))])
    found = results((1, 1, BOXES[0]), (1, 2, BOXES[1]), (1, 3, [5, 5, 30, 30]))
    assert report(data, found)[0] == [2, 0, 1, 2]


def test_roboflows_spare_first_category_is_not_blamed_on_cocos_classes(report):
    data = coco({0: "pets", 1: "cat", 2: "dog"}, [list(zip((1, 2), BOXES, strict=True))])
    totals, said = report(data, {"0.json": mmdetection(FOUND[:2])})
    assert totals == [2, 0, 0, 0] and "category ids less 1" in said


def test_a_chance_fit_leaves_the_results_with_their_images(report):
    row = [(1, [12 * n, 0, 10, 10]) for n in range(20)]
    data = coco({1: "cat"}, [[(1, BOXES[0])], row])
    said = report(data, results((1, *row[0])))[1]
    assert "read by annotations/instances.json" in said and "file names" not in said


def test_ids_taken_for_names_against_the_annotations_are_told(report):
    data = coco({1: "cat"}, [[(1, BOXES[0])], [(1, BOXES[1])]])
    totals, said = report(data, results((1, 1, BOXES[1])))
    assert totals == [1, 0, 0, 0] and "taken for file names" in said


@pytest.mark.parametrize(
    ("found", "columns"),
    [
        (by_class("Task2_", "a {s} {x1} {y1} {w} {h}\n"), "x1,y1,w,h"),
        (by_class("", "a {y1} {x1} {y2} {x2} {s}\n"), "_,y1,x1,y2,x2,conf"),
        (results(("a", 0, [80, 70, 120, 130]), ("a", 1, [160, 280, 240, 320])), "y1,x1,y2,x2"),
        ({"all.csv": each("a.png,{name},{s},{x},{y},{w},{h}\n")}, "class,conf,xc,yc,w,h"),
    ],
)
def test_stated_columns_hold_wherever_numbers_have_no_names(report, found, columns):
    totals, said = report(DATA, found, "--prediction_columns", columns)
    assert totals == [2, 0, 0, 0] and "no difference" not in said and "poorly" not in said


@pytest.mark.parametrize("kind", ["voc", "csv", "roboflow", "task 1"])
def test_columns_that_change_nothing_are_told(report, kind):
    totals, said = report(DATA, FILES[kind], "--prediction_columns", "x1,y1,w,h")
    assert totals == [2, 0, 0, 0] and "--prediction_columns makes no difference" in said


@pytest.mark.parametrize("failed", ["null", {}, {"message": "Forbidden"}])
def test_a_failed_request_is_no_empty_result(report, failed):
    totals, said = report(A_AND_B, {"a.json": roboflow(), "b.json": failed})
    assert totals == [2, 0, 0, 0] and "b.json is no answer" in said


def test_a_folder_of_failed_requests_quotes_one(report):
    said = report(DATA, dict.fromkeys(["a.json", "b.json"], '{"message": "Forbidden"}'))[1]
    assert "(a.json, b.json)" in said and "Forbidden" in said


@pytest.mark.parametrize(
    "answer",
    [
        json.dumps([roboflow()]).replace('"class"', '"class_name"'),
        [{"before": "A" * 200_000, "predictions": roboflow(), "after": "A" * 200_000}],
    ],
    ids=["the package's", "with pictures"],
)
def test_roboflows_other_answers(report, answer):
    assert report(DATA, {"a.json": answer})[0] == [2, 0, 0, 0]


def test_an_empty_list_under_an_images_name_is_no_detections(report):
    assert report(A_AND_B, {"all.json": {"a.png": roboflow()["predictions"], "b.png": []}})[0] == [2, 2, 0, 0]


def test_numbers_are_names_where_the_dataset_has_them(report):
    found = [("1", *FOUND[0][1:]), ("7", *FOUND[1][1:])]
    assert report(DATA | {"classes.txt": "1\n0\n"}, {"a.json": roboflow(found)})[0] == [1, 1, 0, 0]


def test_a_file_that_keeps_its_images_suffix_is_no_stray(report):
    totals, said = report(DATA, {"a.png.txt": each("{id} {x} {y} {w} {h} {s}\n")})
    assert totals == [2, 0, 0, 0] and "name no image" not in said
