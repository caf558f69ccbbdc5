"""Oriented boxes, polygons and poses in YOLO text."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.boxes import Box, Form, Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, parse_labels
from hbb2obb_gui.dataset.labels.interface import Units
from tests.support import write_files

SIZE = (400, 200)
UPRIGHT = "0 0.5 0.5 0.1 0.1\n"
TURNED = "1 0.2 0.1 0.3 0.3 0.25 0.4 0.15 0.2\n"
LEVEL = "1 0.2 0.1 0.4 0.1 0.4 0.4 0.2 0.4\n"
POLYGON = "2 0.6 0.3 0.8 0.3 0.8 0.7 0.7 0.7 0.6 0.5\n"
POSE = "0 0.3 0.55 0.2 0.4 0.25 0.4 2 0 0 0\n"
NEW = Box(3, np.array([100.0, 100, 40, 20]))
CORNERS = "3 0.2 0.45 0.3 0.45 0.3 0.55 0.2 0.55\n"


def parse(text):
    return parse_labels(text.encode(), "a.txt", NewFileStyle(Units.PIXELS))


def forms(labels):
    return " ".join(box.form for box in labels.boxes(SIZE))


@pytest.mark.parametrize(
    ("rows", "yaml", "expected", "new"),
    [
        (TURNED + LEVEL, "", "oriented oriented", CORNERS),
        (LEVEL + POLYGON, "", "polygon polygon", CORNERS),
        (TURNED, "task: segment", "polygon", CORNERS),
        (LEVEL + POLYGON, "task: obb", "oriented polygon", CORNERS),
        (UPRIGHT + TURNED + POLYGON + POSE, "", "upright oriented polygon pose", CORNERS),
        (POSE, "", "pose", "3 0.25 0.5 0.1 0.1 0 0 0 0 0 0\n"),
        (POLYGON, "kpt_shape: [2, 3]", "pose", "3 0.25 0.5 0.1 0.1 0 0 0 0 0 0\n"),
        (
            LEVEL + UPRIGHT,
            "kpt_shape:\n- 2\n- 2",
            "pose upright",
            "3 0.25 0.5 0.1 0.1" + " -0.001" * 4 + "\n",
        ),
        (LEVEL, "kpt_shape: [[2], 2]\ntask: [obb]", "oriented", CORNERS),
        (UPRIGHT, "task: obb", "upright", "3 0.25 0.5 0.1 0.1\n"),
        ("", "task: obb", "", CORNERS),
        ("", "kpt_shape: [1, 3]", "", "3 0.25 0.5 0.1 0.1 0 0 0\n"),
    ],
)
def test_rows_are_told_apart_and_new_ones_follow_them(tmp_path, rows, yaml, expected, new):
    files = {"images/a.png": None, "images/b.png": None, "labels/a.txt": rows}
    dataset = open_dataset(write_files(tmp_path, files | {"data.yaml": f"names: [a]\n{yaml}\n"}))
    labels = dataset.read_labels("images/a.png")
    assert (forms(labels), labels.problems, labels.unread_shapes) == (expected, [], None)
    for each in (labels, dataset.read_labels("images/b.png")):
        line = each.new_line(NEW, SIZE)
        assert list(map(float, line.split())) == list(map(float, new.split()))
        assert each.box_of(line, SIZE).form is each.form


def test_four_points_are_a_polygon_where_the_other_files_hold_polygons(tmp_path):
    rows = {"a": LEVEL, "b": LEVEL, "c": "0" + " 0.123456 0.5 0.4 0.654321" * 400 + "\n"}
    files = {f"images/{name}.png": None for name in rows} | {f"labels/{n}.txt": r for n, r in rows.items()}
    assert forms(open_dataset(write_files(tmp_path, files)).read_labels("images/a.png")) == "polygon"


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("1 2 30 2 30 40 1 40 plane 0", "DOTA"),
        ("Car 0.00 0 -1.58 587.0 173.3 614.1 200.1 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59", "KITTI"),
        ("684,8,273,116,1,4,0,0", "VisDrone"),
        ("0 0.5 0.5 0.1 0.1 0.9 3", "unknown"),
        ("0 0.5 0.5 0.1 0.1 0.9 0", "unknown"),
        ("0 100 100 40 20 7 0.9", "unknown"),
    ],
)
def test_rows_that_are_not_read_are_named(line, named):
    labels = parse(UPRIGHT + line)
    assert named in labels.unread_shapes
    assert [problem.where.line for problem in labels.problems] == [2]


def test_hbb2obbs_pixels_and_score():
    labels = parse("0 10 20 50 20 50 40 10 40 0.75\r\n")
    (line,), box = labels.lines, labels.boxes(SIZE).at(0)
    assert (labels.units, box.score, box.bounds.tolist()) == (Units.PIXELS, 0.75, [30, 30, 40, 20])
    assert labels.new_line(NEW._replace(score=0.5), SIZE) == "3 80 90 120 90 120 110 80 110 0.50\r\n"
    assert labels.changed_line(line, SIZE, bounds=[31, 30, 40, 20]) == "0 11 20 51 20 51 40 11 40 0.75\r\n"
    turned = labels.changed_line(line, SIZE, outline=box.frame.turned(0.01).outline)
    assert turned == "0 10.1 19.8 50.1 20.2 49.9 40.2 9.9 39.8 0.75\r\n"
    assert labels.changed_line(
        turned, SIZE, bounds=np.add(labels.box_of(turned, SIZE).bounds, [1, 0, 0, 0])
    ) == ("0 11.1 19.8 51.1 20.2 50.9 40.2 10.9 39.8 0.75\r\n")


def test_scores_follow_oriented_boxes_alone():
    labels = parse(TURNED + POLYGON + POSE)
    assert [labels.scored_line(line, 0.5) for line in labels.lines] == [
        TURNED[:-1] + " 0.5000\n",
        POLYGON,
        POSE,
    ]


def test_keypoints_move_with_their_box_and_stay_when_it_is_resized():
    labels = parse(POSE)
    assert (
        labels.changed_line(POSE, SIZE, bounds=[160, 110, 80, 80]) == "0 0.4 0.55 0.2 0.4 0.35 0.4 2 0 0 0\n"
    )
    assert (
        labels.changed_line(POSE, SIZE, bounds=[120, 110, 40, 80]) == "0 0.3 0.55 0.1 0.4 0.25 0.4 2 0 0 0\n"
    )


def test_a_detectors_outline_or_keypoints_are_kept():
    triangle = NEW._replace(outline=Outline.of([80, 90, 120, 90, 100, 110], oriented=False))
    assert parse(POLYGON).new_line(triangle, SIZE) == "3 0.2000 0.4500 0.3000 0.4500 0.2500 0.5500\n"
    posed = NEW._replace(outline=Outline(((100, 100), (90, 95)), False, (2, 0)))
    assert parse(POSE).new_line(posed, SIZE) == "3 0.25 0.5 0.1 0.1 0.25 0.5 2 0 0 0\n"


def test_what_a_line_cannot_take_is_refused():
    labels = parse(POLYGON + UPRIGHT)
    with pytest.raises(InputError, match="not reshaped"):
        labels.changed_line(POLYGON, SIZE, bounds=NEW.bounds)
    with pytest.raises(InputError, match="Only an oriented box"):
        labels.changed_line(UPRIGHT, SIZE, outline=Frame(50, 50, 20, 10, 1).outline)


@pytest.mark.parametrize("row", [TURNED, POLYGON, POSE])
@pytest.mark.parametrize("between", ["\t", ",", ", ", ";", "decimal commas"])
def test_other_punctuation_reads_and_moves_alike(row, between):
    text = row.replace(".", ",") if between == "decimal commas" else row.replace(" ", between)
    labels, clean = parse(text), parse(row).boxes(SIZE)
    assert labels.boxes(SIZE).equals(clean)
    moved = labels.box_of(labels.changed_line(text, SIZE, bounds=clean.bounds[0] + (8, -4, 0, 0)), SIZE)
    assert moved.outline.points[0] == pytest.approx(np.add(clean.at(0).outline.points[0], (8, -4)))


FIELDS = st.sampled_from(["0", "1", "2", "0.5", "0.25", "0.75", "-0.1", "30", "1e-3"])


@given(st.lists(st.lists(FIELDS, min_size=4, max_size=14), min_size=1, max_size=3))
def test_any_rows_are_read_alike_alone_and_can_be_added_to(rows):
    labels = parse("".join(f"1 {' '.join(fields)}\n" for fields in rows))
    assert len(labels.box_lines) + sum("kept as it is" in each.text for each in labels.problems) == len(rows)
    for at, box in zip(labels.box_lines, labels.boxes(SIZE), strict=True):
        assert labels.box_of(labels.lines[at], SIZE).outline == box.outline
        assert labels.changed_line(labels.lines[at], SIZE, bounds=box.bounds) == labels.lines[at]
    added = labels.with_lines([labels.new_line(NEW, SIZE), *labels.lines]).boxes(SIZE)
    assert added.bounds[0] == pytest.approx(NEW.bounds) and added[1:].equals(labels.boxes(SIZE))


@given(st.builds(Frame, *[st.floats(0, 200)] * 2, *[st.floats(4, 140)] * 2, st.floats(-3, 3)))
def test_an_oriented_box_is_written_as_it_is_even_at_the_border(frame):
    labels = parse(TURNED)
    written = labels.box_of(labels.new_line(NEW.with_outline(frame.outline), SIZE), SIZE)
    assert written.form is Form.ORIENTED
    assert np.array(written.outline.points) == pytest.approx(np.array(frame.outline.points), abs=0.05)


@pytest.mark.parametrize(("task", "notices"), [("obb.", 1), ("OBB", 0), ("detect", 0)])
def test_an_unknown_task_gets_a_notice(tmp_path, task, notices):
    files = {"images/a.png": None, "labels/a.txt": "", "data.yaml": f"names: [a]\ntask: {task}\n"}
    assert sum(task in notice for notice in open_dataset(write_files(tmp_path, files)).notices) == notices


@pytest.mark.parametrize("row", [POSE, "0 0.3 0.55 0.2 0.4 0 0 0 0 0 0\n"])
def test_a_pose_that_ends_in_a_score_needs_no_kpt_shape(row):
    (box,) = parse(row.replace("\n", " 0.75\n")).boxes(SIZE)
    assert (box.form, box.score, box.bounds.round().tolist()) == (Form.POSE, 0.75, [120, 110, 80, 80])


def test_a_new_oriented_box_in_whole_pixels_stays_readable_among_commas():
    labels = parse("1,164.9,95,204.9,105.25,196.9,125.2,156.9,115.2\n")
    assert labels.new_line(NEW, SIZE) == "3 80 90 120 90 120 110 80 110\n"
