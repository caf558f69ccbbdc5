"""The rarer shapes and faults of VOC, labelme and COCO."""

import json
import math

import numpy as np
import pytest

from hbb2obb_gui import ReviewError, open_review
from hbb2obb_gui.core.boxes import Box, Form, Frame
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from tests.exchange.helpers import coco_text, voc_text
from tests.support import write_files

A, SIZE = "images/a.png", (400, 300)
FRAME = Frame(100, 80, 60, 20, math.radians(30))
VOC_ROTATED = (
    "<annotation><object><name>car</name>"
    "<bndbox><xmin>70.0</xmin><ymin>70.0</ymin><xmax>130.0</xmax><ymax>90.0</ymax></bndbox><attributes>"
    "<attribute><name>colour</name><value>red</value></attribute>"
    "<attribute><name>rotation</name><value>30.0</value></attribute></attributes></object></annotation>"
)
VOC_FRAME = (
    "<annotation><object><type>robndbox</type><name>car</name><robndbox><cx>100.0</cx><cy>80.0</cy>"
    f"<w>60.0</w><h>20.0</h><angle>{FRAME.angle:.6f}</angle></robndbox></object></annotation>"
)


def labelme_text(kind, points, **more):
    return json.dumps({"shapes": [{"label": "car", "points": points, "shape_type": kind, **more}]})


def labels_of(root, name, text):
    return open_dataset(write_files(root, {A: None, name: text})).read_labels(A)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("images/a.xml", VOC_ROTATED),
        ("images/a.xml", VOC_FRAME),
        ("images/a.json", labelme_text("rotation", FRAME.outline.points, direction=FRAME.angle)),
        (
            "x.json",
            coco_text(["a.png"], [{"bbox": [70.0, 70.0, 60.0, 20.0], "attributes": {"rotation": 30}}]),
        ),
    ],
    ids=["cvat's voc", "rolabelimg", "x-anylabeling", "cvat's coco"],
)
def test_an_oriented_box_is_turned_resized_and_added_in_its_files_form(tmp_path, name, text):
    labels = labels_of(tmp_path, name, text)
    (box,), (line,) = labels.boxes(SIZE), labels.lines
    assert box.frame == pytest.approx(FRAME, abs=1e-4)
    turned, new = Frame(110, 85, 70, 24, math.radians(50)), Frame(200, 150, 40, 10, math.radians(10))
    lines = [
        labels.changed_line(line, SIZE, outline=turned.outline),
        labels.new_line(Box(box.class_id, np.zeros(4)).with_outline(new.outline), SIZE),
    ]
    saved = labels.with_lines(lines).boxes(SIZE)
    assert [each.form for each in saved] == [Form.ORIENTED] * 2
    assert np.array([each.frame for each in saved]) == pytest.approx(np.array([turned, new]), abs=0.01)
    assert "red" not in lines[1]


def test_a_circle_is_moved_but_not_reshaped(tmp_path):
    labels = labels_of(tmp_path, "images/a.json", labelme_text("circle", [[100, 80], [106, 88]]))
    assert labels.boxes(SIZE).bounds.tolist() == [[100, 80, 20, 20]]
    moved = labels.changed_line(labels.lines[0], SIZE, bounds=np.array([105, 80, 20, 20]))
    assert json.loads(moved)["points"] == [[105, 80], [111, 88]]
    with pytest.raises(InputError, match="not reshaped"):
        labels.changed_line(labels.lines[0], SIZE, bounds=np.array([100, 80, 30, 20]))


def test_a_voc_file_with_no_children_takes_a_box(tmp_path):
    labels = labels_of(tmp_path, "images/a.xml", "<annotation/>\n")
    saved = labels.with_lines([labels.new_line(Box(0, np.array([50, 50, 20, 10])), SIZE)]).to_bytes()
    assert labels_of(tmp_path, "images/a.xml", saved).boxes(SIZE).bounds.tolist() == [[50, 50, 20, 10]]


def test_another_stated_size_is_a_problem(tmp_path):
    text = "<annotation><size><width>800</width><height>600</height></size></annotation>"
    assert "800×600 for an image of 400×300" in labels_of(tmp_path, "images/a.xml", text).problems[0]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x.json", coco_text(["a.png", "a.png"], [{}]), "listed twice"),
        ("images/a.json", '{"shapes": [], "shapes": []}', "twice"),
        ("images/a.json", '{"shapes": [' + "[" * 101 + "]" * 101 + "]}", "nested too deeply"),
        ("images/a.xml", "<annotation>" + "<a>" * 101 + "</a>" * 101 + "</annotation>", "nested too deeply"),
        (
            "images/a.xml",
            b'<?xml version="1.0" encoding="nonsense"?><annotation>\xe9</annotation>',
            "encoding",
        ),
    ],
    ids=range(5),
)
def test_labels_in_doubt_lock_their_image(tmp_path, name, text, cause):
    data = write_files(tmp_path, {A: None, name: text})
    with open_review(data, model="none") as review, pytest.raises(ReviewError, match=cause):
        review.add(A, 0, (50, 50, 20, 20))


def test_a_second_coco_file_for_the_same_images_is_named_and_not_used(tmp_path):
    files = {A: None, "a1.json": coco_text(["a.png"], [{}]), "a2.json": coco_text(["a.png"], [{}, {}])}
    dataset = open_dataset(write_files(tmp_path, files))
    assert len(dataset.read_labels(A).box_lines) == 1
    assert "a2.json labels the same images, and is not used" in dataset.notices[0]


def test_a_stated_encoding_outranks_a_wrong_declaration(tmp_path):
    text = '<?xml version="1.0" encoding="gb2312"?>' + voc_text("a.png", ("車輛", 1, 1, 9, 9))
    with pytest.raises(InputError, match="not all gb2312"):
        labels_of(tmp_path, "images/a.xml", text.encode("gbk"))
    labels = open_dataset(tmp_path, encoding="gbk").read_labels(A)
    assert (labels.names, labels.to_bytes()) == (["車輛"], text.encode("gbk"))


def test_a_default_namespace_is_ignored_and_prefixed_tags_are_no_box(tmp_path):
    """Edits find elements by their plain tags, so a box in prefixed ones would not move."""
    plain = voc_text("a.png", ("car", 10, 20, 40, 60))
    labels = labels_of(tmp_path, "images/a.xml", plain.replace("<annotation>", '<annotation xmlns="urn:a">'))
    moved = labels.changed_line(labels.lines[-1], SIZE, bounds=np.array([30, 40, 30, 40]))
    assert labels.box_of(moved, SIZE).corners.tolist() == [15, 20, 45, 60]
    prefixed = plain.replace("<annotation>", '<annotation xmlns:v="urn:a">').replace("bndbox>", "v:bndbox>")
    assert "has no box" in labels_of(tmp_path, "images/a.xml", prefixed).problems[0]
