"""The diff's view of objects, on lines of many forms."""

import json
import random

import pytest

from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.json_text import ABSENT, with_member
from hbb2obb_gui.dataset.formats.voc.labels import VocLabels
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, parse_labels
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.dataset.labels.classes import ClassIds
from hbb2obb_gui.dataset.labels.interface import Units
from hbb2obb_gui.dataset.labels.objects import SHAPE, differences, shape_keys
from tests.support import SHARED

SIZE = (400, 200)
BOX = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>"
VOC_FIELDS = [
    BOX,
    f'{BOX}<pose a="1">Left</pose><actions><run>1</run><jump>0</jump></actions><note/>',
    f"{BOX}<actions><run>0</run></actions><note>é &amp; 汽</note><tag>a</tag><tag>b</tag>",
    f"{BOX}<part><name>head</name>{BOX}</part><part><name>foot</name>{BOX}</part><actions/>",
    f"{BOX}<attributes><attribute><name>rotation</name><value>30</value></attribute></attributes>",
    f"{BOX}<attributes><attribute><name>colour</name><value>red</value></attribute></attributes>",
    "<type>robndbox</type><robndbox><cx>9</cx><cy>9</cy><w>4</w><h>6</h><angle>1</angle></robndbox>",
]


def assert_fields_can_be_taken(labels, size, target, source, rng):
    """Those that are asked for become the source's, and no other changes."""
    differing = differences(target, source)
    keys = {key for key in sorted(differing, key=str) if rng.random() < 0.5}
    if SHAPE in keys or keys & shape_keys(target, source):
        keys = differing
    result = labels.object_of(labels.with_fields(target.line, source, keys, size), size)
    left = differing - keys
    if SHAPE in keys and result.box.outline and not source.box.outline:  # A box among polygons becomes one.
        assert result.box.bounds == pytest.approx(source.box.bounds, abs=0.01)
        left.add(SHAPE)
    assert (differences(result, source), differences(result, target)) == (left, keys)


def test_any_voc_field_can_be_taken_from_another_object():
    objects = "".join(f"\n <object><name>car</name>{each}</object>" for each in VOC_FIELDS)
    labels = VocLabels(
        f"<annotation>{objects}</annotation>".encode(), Context("", classes=ClassIds({0: "car"}))
    )
    rng = random.Random(0)
    for _ in range(200):
        assert_fields_can_be_taken(labels, SIZE, *rng.sample(labels.objects(SIZE), 2), rng)


@pytest.mark.parametrize(
    ("folder", "hbb_dir"),
    [
        ("data/bccd-voc", None),
        ("data/obb-hit-uav", None),
        ("data/other-tools/x-anylabeling", None),
        ("data/padilla-voc", "gts/pascalvoc_format"),
        ("data/padilla-voc", "gts/coco_format_v1/instances_default.json"),
        ("data/roboflow-polygons", None),
        ("data/aerial-cars", None),
    ],
)
def test_any_field_of_a_real_object_can_be_taken_from_another(folder, hbb_dir):
    if not (root := SHARED / folder).is_dir():
        pytest.skip(f"{folder} is not in ../shared")
    dataset, rng, objects = open_dataset(root, hbb_dir=hbb_dir and root / hbb_dir), random.Random(0), []
    size = image_size(dataset.image_path(next(dataset.iter_images())))
    for image in dataset.iter_images():
        labels = dataset.read_labels(image)
        objects += [(labels, each) for each in labels.objects(size) if each.box]
    for _ in range(60):
        (labels, target), (_, source) = rng.sample(objects, 2)
        assert_fields_can_be_taken(labels, size, target, source, rng)


@pytest.mark.parametrize(
    ("normalised", "pixels"),
    [
        ("0 0.01 0.5 0.1 0.2", "0 4 100 40 40"),  # It lies over the edge, and stays there.
        ("0 0.5 0.5 0.1 0.2 7 # seen", "0 200 100 40 40 7 # seen"),
        ("0 0.1 0.1 0.2 0.1 0.15 0.3", "0 40 20 80 20 60 60"),
        ("0 0.5 0.5 0.1 0.2 0.5 0.45 2 0 0 0", "0 200 100 40 40 200 90 2 0 0 0"),
    ],
)
def test_a_yolo_row_is_the_same_object_in_other_units(normalised, pixels):
    ours, theirs = (
        parse_labels(f"{row}\n".encode(), "", NewFileStyle(Units.PIXELS)) for row in (normalised, pixels)
    )
    assert differences(ours.objects(SIZE)[0], theirs.objects(SIZE)[0]) == set()
    assert theirs.adopted(ours.objects(SIZE)[0], SIZE) == f"{pixels}\n"


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}])
@pytest.mark.parametrize("key", ["a", "b", "c", "new"])
@pytest.mark.parametrize("value", [ABSENT, 5, [1, [2]], {"x": "é"}])
def test_a_json_member_is_set_in_the_layout_of_the_others(layout, key, value):
    fields = {"a": [], "b": [1.5, 2], "c": {"d": 1}}
    wanted = {name: each for name, each in (fields | {key: value}).items() if each is not ABSENT}
    assert with_member(json.dumps(fields, **layout), (key,), value) == json.dumps(wanted, **layout)
