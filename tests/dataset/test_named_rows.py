"""Text rows that start with a class name."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.named_rows import NamedRows
from hbb2obb_gui.dataset.formats.readings import Reading
from hbb2obb_gui.dataset.labels.classes import ClassIds
from tests.exchange.helpers import assert_same_boxes, boxes_of, rounded
from tests.review.reviewing import A, B, act, launch, make_dataset, saved_text
from tests.support import REPOSITORY, write_files

SIZE = (400, 300)
BOXES = [("cat", 20, 30, 80, 90), ("speed limit 30", 240, 150, 360, 270)]
CORNERS = "cat 20 30 80 90\nspeed limit 30 240 150 360 270\n"
LAYOUTS = {
    "corners": ("images/a.png", "labels/a.txt", CORNERS),
    "mAP": ("images-optional/a.png", "ground-truth/a.txt", CORNERS.replace("90\n", "90 difficult\n")),
    "OIDv4": (
        "train/Cat/a.png",
        "train/Cat/Label/a.txt",
        "cat 20.0 30.0 80.0 90.0\nspeed limit 30 240.0 150.0 360.0 270.0\n",
    ),
    "left top": ("images/a.png", "groundtruths/a.txt", "cat 20 30 60 60\nspeed limit 30 240 150 120 120"),
    "normalised": ("a.png", "a.txt", "cat .125 .2 .15 .2\r\nspeed limit 30 \t.75 .7 .3 .4\r\n"),
    "spreadsheet": (
        "images/a.png",
        "labels/a.txt",
        '\ufeffname;left;top;right;bottom\ncat;20,0;30;80;90\n\n"speed limit 30";240;150;360;270\n',
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_review_import_and_export_give_the_same_boxes(tmp_path, cli, layout):
    image, file, text = LAYOUTS[layout]
    root = write_files(tmp_path / "data", {image: None, file: text})
    assert cli("import", root, "--val", 0, "--out", tmp_path / "imported")[0] == 0
    assert cli("export", root, "--format", "voc", "--out", tmp_path / "exported")[0] == 0
    for folder in ("data", "imported", "exported"):
        assert list(rounded(boxes_of(tmp_path / folder)).values()) == [BOXES]
    assert ("<difficult>1" in next(tmp_path.glob("exported/*/*.xml")).read_text()) == (layout == "mAP")


def test_the_real_dataset_of_the_map_script(tmp_path, cli):
    source = REPOSITORY.parent / "shared/data/cartucho-map"
    if not source.is_dir():
        pytest.skip("the real datasets are not beside the repository")
    root, expected = shutil.copytree(source, tmp_path / "data"), {}
    for file in (root / "input/ground-truth").iterdir():
        rows = map(str.split, file.read_text().splitlines())
        expected[f"{file.stem}.jpg"] = [(name, *map(float, numbers)) for name, *numbers in rows]
    assert_same_boxes(boxes_of(root), expected)
    report = cli("report", root, "--predictions", root / "input/detection-results", "--format", "json")[1]
    assert json.loads(report)["totals"]["matched"] > 200


@pytest.mark.parametrize(
    ("text", "saved", "new_file"),
    [
        (
            "Car 20 30 80 90 difficult\r\nBus\t240 150 360 270",
            "Van 30 30 90 90 difficult\r\nBus\t240 150 360 270\r\nBus\t80 120 120 180",
            "Car\t80 120 120 180\r\n",
        ),
        (
            "Car 20 30 60 60 0\nBus 240 150 120 120 1\n",
            "Van 30 30 60 60 0\nBus 240 150 120 120 1\nBus 80 120 40 60 0\n",
            "Car 80 120 40 60 0\n",
        ),
        (
            "Car 0.125 0.2 0.15 0.2\nCar 0.7 0.7 0.1 0.1\n# seen\n",
            "Van 0.15 0.2 0.15 0.2\nCar 0.7 0.7 0.1 0.1\n# seen\nBus 0.25 0.5 0.1 0.2\n",
            "Car 0.25 0.5 0.1 0.2\n",
        ),
    ],
)
def test_a_save_changes_only_the_edited_fields(tmp_path, text, saved, new_file):
    with launch(make_dataset(tmp_path, text, "", "labels")) as review:
        act(review, A, "move", 0, (60, 60, 60, 60))
        act(review, A, "reclass", 0, 2)
        act(review, A, "draw", (1, 100, 150, 40, 60))
        act(review, B, "draw", (0, 100, 150, 40, 60))
        assert (saved_text(review), saved_text(review, B)) == (saved, new_file)


def test_another_programs_change_is_merged_field_by_field(tmp_path):
    root = make_dataset(tmp_path, "Car 20 30 80 90\nBus 240 150 360 270\n", "", "labels")
    with launch(root) as review:
        act(review, A, "reclass", 0, 2)
        act(review, A, "move", 1, (305, 210, 120, 120))
        write_files(root, {"labels/a.txt": "Car 21 30 80 90\nBus 240 150 360 270 difficult\n"})
        assert saved_text(review) == "Van 21 30 80 90\nBus 245 150 365 270 difficult\n"


@pytest.mark.parametrize(
    "text",
    [
        "Car .9 20 30 80 90\nBus 1 240 150 360 270\n",
        "Car 20 30 80 90 0.9\nBus 240 150 360 270 1\n",
        "Car 0.9 20 30 60 60\nBus 1.0 240 150 120 120\n",
    ],
)
def test_rows_with_a_confidence_serve_as_predictions(tmp_path, text):
    with launch(make_dataset(tmp_path, "0 50 60 60 60\n1 300 210 120 120\n", text)) as review:
        found = review.comparer.detected(A).boxes.rows(scores=True)
    assert found.round(3).tolist() == [[1, 300, 210, 120, 120, 1], [0, 50, 60, 60, 60, 0.9]]


def test_predictions_that_fit_no_label_are_not_read_with_negative_sizes(tmp_path):
    with launch(make_dataset(tmp_path, "0 350 250 20 20\n", "Car .9 100 120 40 60\n")) as review:
        assert review.comparer.detected(A).boxes.rows().tolist() == [[0, 120, 150, 40, 60]]


def test_ids_that_look_like_parts_of_names_are_doubted_until_the_columns_are_stated(tmp_path):
    root = make_dataset(tmp_path, "".join(f"Car {n} 240 150 360 270\n" for n in (4, 5, 6)), "", "labels")
    assert "`columns`" in open_dataset(root).read_labels(A).problems[0]
    dataset = open_dataset(root, columns=Columns.of("class,_,x1,y1,x2,y2"))
    labels = dataset.read_labels(A)
    assert (labels.problems, list(dataset.names.by_id.values())) == ([], ["Car", "Bus", "Van"])
    assert labels.new_line(Box(1, np.array([50.0, 50, 20, 20])), SIZE) == "Bus -1 40 40 60 60\n"


def test_faulty_rows_are_named_and_kept(tmp_path):
    text = "Car 240 150 360 270\n" * 4 + "Bus 1 2 3\nVan 1 2 nan 4\n"
    labels = open_dataset(make_dataset(tmp_path, text, "", "labels")).read_labels(A)
    assert [each.text[:6] for each in labels.problems] == ["line 5", "line 6"]
    assert labels.to_bytes() == text.encode() and len(labels.box_lines) == 4


@pytest.mark.parametrize(
    "text",
    [
        "0 0.5 0.5 0.1 0.1\n",
        "class x y w h\n0 0.5 0.5 0.1 0.1\n",
        "0 0.5 0.5 0.1 0.1\ncar 0.5 0.5 0.1 0.1\n",
        "Car 0.00 0 -1.58 587.0 173.3 614.1 200.1 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n",
        "1 2 30 2 30 40 1 40 plane 0\n",
        "684,8,273,116,1,4,0,0\n",
        "cat\ndog\nspeed limit 30\n",
        "A clock that shows 3 6 9 12 on its face\n",
        "images/a.jpg 10,20,30,40,0\n",
        "P0001 0.9 1 2 30 2 30 40 1 40\n",
        "",
    ],
)
def test_other_text_is_not_taken_for_it(tmp_path, text):
    assert not NamedRows().recognises(write_files(tmp_path, {"a.txt": text}) / "a.txt")


@pytest.mark.parametrize("others", [{"labels/0.txt": ""}, {"labels/0.txt": "7 240 150 360 270\n"}])
def test_an_empty_file_or_a_class_called_7_leaves_it_this_format(tmp_path, others):
    files = {"images/0.png": None, "labels/b.txt": CORNERS} | others
    assert rounded(boxes_of(make_dataset(tmp_path, CORNERS, "", "labels", **files)))["a.png"] == BOXES


WORDS = st.sampled_from(["cat", "30", "7", "0.5", "C#", "#1", "é", "a,b", "&", "(x)", "difficult"])


@given(st.lists(WORDS, min_size=1, max_size=3).map(" ".join), st.sampled_from(["{}", "0.9 {}", "{} 0.9"]))
def test_a_name_is_read_back_or_refused(name, numbers):
    context = Context("a.txt", classes=ClassIds({0: "dog", 1: name}), reading=Reading())
    text = f"dog {numbers.format('20 30 80 90')}\n"
    labels = NamedRows().parse(text.encode(), context)
    try:
        line = labels.changed_line(text, SIZE, class_id=1)
    except InputError:
        assert any(each in name for each in ("#1", "0.5", "30", "7"))
    else:
        assert NamedRows().parse(line.encode(), context).boxes(SIZE).rows().tolist() == [[1, 50, 60, 60, 60]]
