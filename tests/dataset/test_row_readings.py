"""YOLO rows that don't mean class xc yc w h: the reading that fits is taken, said, and kept."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.boxes import Box, Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.columns import BoxForm, Columns
from hbb2obb_gui.dataset.formats.registry import YOLO
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle
from hbb2obb_gui.dataset.formats.yolo.poses import cross_themselves, pose_task
from hbb2obb_gui.dataset.formats.yolo.shapes import UNSTATED, Task
from hbb2obb_gui.dataset.labels.interface import Units
from tests.exchange.helpers import boxes_of, pets, rounded
from tests.review.reviewing import A, act, launch, make_dataset, saved_text
from tests.support import write_files

SIZE = (400, 300)
BOXES = [("Car", 0, 30, 80, 90), ("Bus", 200, 0, 360, 60), ("Car", 20, 150, 120, 270)]
CENTRES = ".1 .2 .2 .2", ".7 .1 .4 .2", ".175 .7 .25 .4"


def rows(*templates):
    return "".join(each.format(box) + "\n" for each, box in zip(templates, CENTRES, strict=True))


# By the words of its notice: the file, its first row once it is moved and reclassed, and a new row.
KINDS = {
    "class,x1,y1,x2,y2": (
        "0 0 30 80 90\n1 200 0 360 60\n0 20 150 120 270\n",
        "2 40 30 120 90",
        "1 80 120 120 180",
    ),
    "class,x1,y1,x2,y2,conf": (
        "0 0 .1 .2 .3 .9\n1 .5 0 .9 .2 .8\n0 .05 .5 .3 .9 .7\n",
        "2 0.1 .1 0.3 .3 .9",
        "1 0.2 0.4 0.3 0.6 1.00",
    ),
    "class,x1,y1,w,h": (
        "0 0 30 80 60\n1 200 0 160 60\n0 20 150 100 120\n",
        "2 40 30 80 60",
        "1 80 120 40 60",
    ),
    "class,_,xc,yc,w,h": (
        rows("0 17 {}", "1 -1 {}", "0 4 {}"),
        "2 17 0.2 .2 .2 .2",
        "1 -1 0.25 0.5 0.1 0.2",
    ),
    "_,class,xc,yc,w,h": (rows("0 0 {}", "1 1 {}", "2 0 {}"), "0 2 0.2 .2 .2 .2", "3 1 0.25 0.5 0.1 0.2"),
    "xc,yc,w,h,class": (rows("{} 0", "{} 1", "{} 0"), "0.2 .2 .2 .2 2", "0.25 0.5 0.1 0.2 1"),
    "x1,y1,x2,y2,class": (
        "0,30,80,90,0\n200,0,360,60,1\n20,150,120,270,0\n",
        "40,30,120,90,2",
        "80,120,120,180,1",
    ),
    "percentages": (
        "0 10 20 20 20\n1 70 10 40 20\n0 17.5 70 25 40\n",
        "2 20 20 20 20",
        "1 25 50 10 20",
    ),
    "other fields": (
        rows("0 {} 7 1", "1 {} 8 0", "0 {} 9 3"),
        "2 0.2 .2 .2 .2 7 1",
        "1 0.25 0.5 0.1 0.2 -1 -1",
    ),
    "kpt_shape: [2, 2]": (
        rows("0 {} .05 .15 .15 .25", "1 {} .6 .1 .8 .12", "0 {} -1 -1 -1 -1"),
        "2 0.2 .2 .2 .2 0.15 .15 0.25 .25",
        "1 0.25 0.5 0.1 0.2 -1 -1 -1 -1",
    ),
}


def dataset_of(root, text, **options):
    return open_dataset(make_dataset(root, text, "", "labels"), **options)


@pytest.mark.parametrize("words", KINDS)
def test_the_reading_that_fits_is_said_exported_and_edited_in_place(tmp_path, cli, words):
    text, changed, new = KINDS[words]
    root = tmp_path / "data"
    (notice,) = dataset_of(root, text).notices
    assert words in notice
    assert rounded(boxes_of(root))["a.png"] == BOXES
    status, _, said = cli("export", root, "--format", "coco", "--out", tmp_path / "out")
    assert status == 0 and words in said
    assert rounded(boxes_of(tmp_path / "out")) == {"a.png": BOXES}
    with launch(root) as review:
        act(review, A, "move", 0, (80, 60, 80, 60))
        act(review, A, "reclass", 0, 2)
        act(review, A, "draw", (1, 100, 150, 40, 60))
        assert saved_text(review).splitlines() == [changed, *text.splitlines()[1:], new]
    with launch(root) as review:
        assert review.documents.get(A).boxes.rows()[[0, 3]].round(3).tolist() == [
            [2, 80, 60, 80, 60],
            [1, 100, 150, 40, 60],
        ]


@pytest.mark.parametrize("words", ["class,x1,y1,w,h", "percentages", "_,class,xc,yc,w,h"])
def test_deleting_the_rows_that_showed_it_keeps_the_reading(tmp_path, cli, words):
    root = make_dataset(tmp_path / "data", KINDS[words][0], "", "labels")
    with launch(root) as review:
        act(review, A, "delete", 0)
        act(review, A, "delete", 0)
        review.save()
    assert cli("export", root, "--format", "coco", "--out", tmp_path / "out")[0] == 0
    assert rounded(boxes_of(tmp_path / "out")) == {"a.png": BOXES[2:]}


def test_a_remembered_reading_gives_way_once_the_files_are_converted(tmp_path):
    root = make_dataset(tmp_path, KINDS["class,x1,y1,x2,y2"][0], "", "labels")
    launch(root).close()
    write_files(root, {"labels/a.txt": rows("0 {}", "1 {}", "0 {}")})
    with launch(root) as review:
        assert review.dataset.notices == []
        assert review.documents.get(A).boxes.corners[0].round().tolist() == [0, 30, 80, 90]


def test_boxes_drawn_in_one_corner_stay_pixels(tmp_path):
    root = make_dataset(tmp_path, "", "")
    drawn = [(0, 20.5, 20, 20, 20), (1, 70, 30.5, 20, 20), (0, 40, 80, 20.5, 20)]
    with launch(root) as review:
        for box in drawn:
            act(review, A, "draw", box)
        review.save()
    with launch(root) as review:
        assert review.documents.get(A).boxes.rows().tolist() == list(map(list, drawn))


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        ("0 10 10 60 60\n1 5 20 80 90\n", "class,x1,y1,w,h", ("Car", 10, 10, 70, 70)),
        ("0 1 .1 .2 .2 .2\n1 2 .7 .1 .4 .2\n", "_,class,xc,yc,w,h", ("Bus", 0, 30, 80, 90)),
    ],
)
def test_where_several_readings_fit_it_stops_until_one_is_stated(tmp_path, cli, text, columns, first):
    root = make_dataset(tmp_path / "data", text, "", "labels")
    export = "export", root, "--format", "coco", "--out", tmp_path / "out"
    merge = "merge", root, pets(tmp_path / "pets", stem="c"), "--out", tmp_path / "all"
    for command in (export, ("report", root, "--model", "none"), merge):
        status, _, said = cli(*command)
        assert status == 2 and said.count("--columns") == 2 and columns in said
    assert cli("report", root, "--model", "none", "--columns", columns)[0] == 0
    assert cli(*export)[0] == 0
    assert rounded(boxes_of(tmp_path / "out"))["a.png"][0] == first


@pytest.mark.parametrize(
    "text",
    [
        "0 .02 .5 .2 .2\n",
        "0 .02 .5 .2 .2\n1 .5 .01 .2 .2\n" + "0 .5 .5 .2 .2\n" * 7,
        "0 .02 .5 .2 .2\n1 .98 .5 .2 .2\n0 .5 .5 .1 .1\n0 .4 .5 .1 .1\n" * 10,
        "0 .5 .5 .8 .9\n1 .45 .5 .9 1\n",
        "0 50 50 40 20\n1 70 80 10 30\n0 20 20 10 10\n",
        rows("0 {} 17", "1 {} 0", "0 {} 1"),
        "0 100 100 40 20 7\n9 200 150 10 30 1\n",
        "0 .4 .4 .5 .35 .45 .55 .55 .5 .38 .45\n",
        "0 .4 .4 .6 .6 .6 .4 .4 .6 .35 .5\n0 .1 .1 .3 .1 .3 .3 .2 .4 .1 .3\n",
        "0 .5 .5 .6 .52 .58 .6 .48 .58\n" * 3,
    ],
)
def test_ordinary_rows_are_read_as_they_are_with_no_notice(tmp_path, text):
    dataset = dataset_of(tmp_path, text)
    plain = YOLO.parse(text.encode(), Context("a.txt")).boxes(SIZE)
    assert dataset.notices == [] and dataset.read_labels(A).boxes(SIZE).equals(plain)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 900 700 40 20\n1 1200 500 50 90\n", "leave their images"),
        ("0 .001 .001 .0002 .0003\n1 .002 .001 .0001 .0002\n", "specks"),
        ("0 .4 .4 .6 .4 .4 .6 .6 .6\n" * 3, "cross themselves"),
    ],
)
def test_where_no_reading_fits_a_notice_says_so(tmp_path, text, words):
    (notice,) = dataset_of(tmp_path, text).notices
    assert words in notice and "`columns`" in notice


@pytest.mark.parametrize(
    ("text", "yaml", "shape"),
    [
        ("0 .25 .375 .25 .25 .2 .33 .3 .33 .25 .38 .21 .44 .29 .44\n", "", (5, 2)),
        ("0 .4 .5 .4 .4 .2 .3 .6 .3 .6 .7 .2 .7\n", "", (4, 2)),
        ("0 .43 .43 .39 .06 .25 .4 .63 .39 .63 .475 .24 .475\n", "", (4, 2)),
        ("0 .7 .6 .3 .3" + " -1" * 10 + "\n", "", (5, 2)),
        ("0 .7 .6 .3 .3 .7 .6 1 -1 -1 -1\n", "", (2, 3)),
        ("0 .5 .5 .5 .5 .6 .5 .6 .6\n", "task: pose", (2, 2)),
        ("0 .7 .6 .1 .1 .7 .6 .72 .61\n", "kpt_shape: [17, 3]", (2, 2)),
        ("0 .7 .6 .1 .1 .7 .6 .72 .61\n", "task: segment", None),
    ],
)
def test_keypoints_need_no_kpt_shape(tmp_path, text, yaml, shape):
    dataset = open_dataset(make_dataset(tmp_path, text, "", "labels", **{"data.yaml": f"nc: 3\n{yaml}"}))
    (box,) = dataset.read_labels(A).boxes((1, 1))
    assert [str(list(shape)) in each for each in dataset.notices if shape] == [True] * bool(shape)
    assert box.form is (Form.POSE if shape else Form.POLYGON)
    assert not shape or box.bounds.tolist() == list(map(float, text.split()[1:5]))


def test_a_box_before_its_outline_is_the_box(tmp_path):
    text = "0 .7 .6 .2 .2 .6 .5 .8 .5 .7 .7\n1 .5 .8 .2 .2 .4 .7 .6 .7 .6 .9 .4 .9\n"
    boxes = dataset_of(tmp_path, text).read_labels(A).boxes((1, 1))
    assert boxes.rows().tolist() == [[0, 0.7, 0.6, 0.2, 0.2], [1, 0.5, 0.8, 0.2, 0.2]]


def test_stated_units_and_columns_overrule_the_guess(tmp_path):
    assert dataset_of(tmp_path, KINDS["percentages"][0], units=Units.PIXELS).notices == []
    assert boxes_of(tmp_path, units=Units.PIXELS)["a.png"][0] == ("Car", 0, 10, 20, 30)
    write_files(tmp_path, {"labels/a.txt": "note 0 20 10 30 1\nshort 1 2\n"})
    options = {"columns": Columns.of("_,x1,x2,y1,y2,class"), "units": Units.PERCENT}
    assert boxes_of(tmp_path, **options)["a.png"] == [("Bus", 0, 30, 80, 90)]
    (problem,) = open_dataset(tmp_path, **options).read_labels(A).problems
    assert problem.where.line == 2 and "_,x1,x2,y1,y2,class" in problem


def test_columns_that_name_only_the_box_come_after_the_class(tmp_path):
    make_dataset(tmp_path, "1 100 100 140 160\n", "", "labels")
    assert boxes_of(tmp_path, columns=Columns.of("x1,y1,x2,y2"))["a.png"] == [("Bus", 100, 100, 140, 160)]


def test_the_folder_of_a_trackers_trainer_is_found(tmp_path):
    make_dataset(tmp_path, KINDS["class,_,xc,yc,w,h"][0], "", "labels_with_ids")
    assert rounded(boxes_of(tmp_path))["a.png"] == BOXES


def test_a_remap_changes_the_class_wherever_it_is(tmp_path, cli):
    root = make_dataset(tmp_path, KINDS["xc,yc,w,h,class"][0], "", "labels")
    assert cli("remap", root, "--class_map", "0=1,1=0,2=2")[0] == 0
    assert (root / "labels/a.txt").read_text() == rows("{} 1", "{} 0", "{} 1")


def test_another_programs_change_is_merged_field_by_field(tmp_path):
    text = KINDS["class,_,xc,yc,w,h"][0]
    root = make_dataset(tmp_path, text, "", "labels")
    with launch(root) as review:
        act(review, A, "reclass", 0, 2)
        write_files(root, {"labels/a.txt": text.replace("0 17 .1 ", "0 18 .11 ")})
        assert saved_text(review) == text.replace("0 17 .1 ", "2 18 .11 ")


def test_a_package_is_read_as_its_dataset(tmp_path, cli):
    files = {"labels/b.txt": "0 100 100 40 60\n"}
    root = make_dataset(tmp_path / "data", KINDS["class,x1,y1,w,h"][0], "", "labels", **files)
    assert cli("split", root, "--among", "ann,bob", "--model", "none", "--out", tmp_path / "t")[0] == 0
    for name in ("ann", "bob"):
        assert "class,x1,y1,w,h" in cli("report", tmp_path / "t" / name)[2]


def test_rows_without_a_class_take_none():
    style = NewFileStyle(Units.PIXELS, task=Task(columns=Columns.of("x1,y1,x2,y2")))
    labels = YOLO.parse(b"10 20 30 40\n", Context("a.txt", style=style))
    assert labels.new_line(Box(0, np.array([50.0, 50, 20, 20])), SIZE) == "40 40 60 60\n"
    with pytest.raises(InputError, match="can't hold a class"):
        labels.changed_line(labels.lines[0], SIZE, class_id=1)


ORDERS = st.sampled_from(BoxForm).flatmap(lambda form: st.permutations([*form.value, "class", "_", "conf"]))
BOUNDS = st.tuples(*[st.integers(60, 200)] * 2, *[st.integers(2, 50).map(lambda half: 2 * half)] * 2)


@given(ORDERS, st.sampled_from(Units), BOUNDS, BOUNDS, st.sampled_from([" ", "\t", ";"]))
def test_rows_in_any_order_read_back_as_they_are_written(words, units, first, second, between):
    style = NewFileStyle(units, forced=True, task=Task(columns=Columns(tuple(words))))
    line = YOLO.parse(None, Context("a.txt", style=style)).new_line(Box(3, np.array(first, float)), SIZE)
    labels = YOLO.parse(line.replace(" ", between).encode(), Context("a.txt", style=style))
    assert labels.boxes(SIZE).rows()[0] == pytest.approx([3, *first], abs=0.1)
    moved = labels.changed_line(labels.lines[0], SIZE, class_id=12, bounds=np.array(second, float))
    assert labels.with_lines([moved]).boxes(SIZE).rows()[0] == pytest.approx([12, *second], abs=0.1)
    assert moved.split(between)[words.index("_")].strip() == line.split()[words.index("_")]


@given(st.integers(0, 10**6), st.integers(3, 12), st.integers(1, 6))
def test_simple_polygons_are_no_poses(seed, points, count):
    random = np.random.default_rng(seed)
    angles = (np.arange(points) + random.random((count, points)) / 2 + random.random()) * 2 * np.pi / points
    rings = random.uniform(0.05, 0.1, angles.shape)[..., None] * np.dstack([np.cos(angles), np.sin(angles)])
    table = np.insert((rings + random.uniform(0.2, 0.8, (count, 1, 2))).reshape(count, -1), 0, 0, axis=1)
    assert not cross_themselves(table).any()
    assert pose_task(list(map(tuple, table.tolist()))) == UNSTATED
