"""Two boxes are read right, or with a notice that names the cause."""

import json

import pytest

from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions
from tests.dataset.tables import A, assert_all_agree, boxes_in, make

BOXES = [("cat", 20, 60, 140, 120), ("dog", 240, 15, 360, 165)]
CAT, DOG = ".2 .3 .3 .2", ".75 .3 .3 .5"
LABELS, PLAIN = "labels/a.txt", f"0 {CAT}\n1 {DOG}\n"


def dataset(tmp_path, files):
    return make(tmp_path / "data", {"classes.txt": "cat\ndog\n"} | files, [A])


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        (LABELS, f"0 .97 {CAT}\n1 .6 {DOG}\n", "class,conf,xc,yc,w,h"),
        (LABELS, "0 .05 .2 .3 .2\n1 .6 .05 .3 .5\n", "class,x1,y1,w,h"),
        (LABELS, f"{CAT} 0\n{DOG} 1\n", "xc,yc,w,h,class"),
        (LABELS, f"0 {CAT} .15 .3 .25 .33\n1 {DOG} .7 .3 .8 .33\n", "kpt_shape: [2, 2]"),
        ("boxes.csv", f"image class x y w h\na cat {CAT}\na dog {DOG}\n".replace(" ", ","), "xc,yc,w,h"),
    ],
)
def test_the_reading_that_fits_is_taken_and_said(tmp_path, file, text, words):
    root = dataset(tmp_path, {file: text})
    assert boxes_in(root) == {"a.png": BOXES}
    assert words in open_dataset(root).notices[-1]
    assert_all_agree(root, tmp_path)


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        (LABELS, "0 .02 .5 .2 .2\n1 .5 .5 .2 .2\n", "`columns`"),
        (LABELS, "0 40 75 120 150\n1 200 100 280 200\n", "`columns`"),
        (LABELS, "0 .6 .3 .4 .2 .2\n1 .5 .7 .6 .3 .3\n", "class,conf,xc,yc,w,h"),
        (LABELS, "0 .0005 .001 .0007 .0006\n1 .002 .001 .0007 .0016\n", "specks"),
        ("boxes.csv", "image,class,x1,y1,x2,y2\na,cat,9,9,99,99\na,dog,720,9,800,99\n", "leave their images"),
    ],
)
def test_a_reading_in_doubt_is_kept_but_not_in_silence(tmp_path, file, text, words):
    (notice,) = open_dataset(dataset(tmp_path, {file: text})).notices
    assert words in notice and "since that fits" not in notice


def test_confidences_of_one_are_not_taken_for_the_class(tmp_path, cli):
    root = dataset(tmp_path, {LABELS: f"0 1 {CAT}\n1 1 {DOG}\n"})
    status, _, said = cli("report", root, "--model", "none")
    assert status == 2 and "--columns class,_,xc,yc,w,h" in said


def predicted(tmp_path, name, text):
    root = dataset(tmp_path, {LABELS: PLAIN, f"../found/{name}": text})
    return open_predictions(tmp_path / "found", open_dataset(root))


def test_confidences_are_found_where_tools_put_them(tmp_path):
    shapes = [
        {"label": name, "points": [box[:2], box[2:]], "shape_type": "rectangle"}
        | {"description": json.dumps({"score": score, "text": name})}
        for (name, *box), score in zip(BOXES, (0.88, 0.4), strict=True)
    ]
    results = [
        {
            "image_id": "a",
            "category_id": 0,
            "category_name": "cat",
            "bbox": [20, 60, 120, 60],
            "confidence": 0.88,
        },
        {"image_id": "a", "category_id": 1, "category_name": "dog", "bbox": [240, 15, 120, 150]}
        | {"attributes": {"score": 0.4}},
    ]
    files = [
        ("a.json", json.dumps({"shapes": shapes, "imagePath": "a.png"})),
        ("results.json", json.dumps(results)),
        ("a.txt", "cat 88 20 60 140 120\ndog 40 240 15 360 165\n"),
        ("a.txt", "cat 20 60 120 60 88\ndog 240 15 120 150 40\n"),
    ]
    for at, (name, text) in enumerate(files):
        predictions = predicted(tmp_path / str(at), name, text)
        found = predictions.read(A, (400, 300))[0]
        assert found.scores.tolist() == [0.88, 0.4]
        assert [(predictions.names[box.class_id], *box.corners) for box in found] == BOXES


def test_predictions_that_match_no_label_name_the_option(tmp_path):
    (notice,) = predicted(tmp_path, "a.txt", "0 240 270 360 180 .9\n1 900 270 360 450 .8\n").notices
    assert "match none" in notice and "prediction_columns" in notice


def test_one_exact_match_of_two_labels_shows_the_columns(tmp_path):
    assert (
        str(predicted(tmp_path, "a.txt", "0 .05 .2 .35 .4 .9\n").layout.columns) == "class,x1,y1,x2,y2,conf"
    )
