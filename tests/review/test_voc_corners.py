"""VOC objects that are given by their corners, in each spelling that public datasets have."""

import math
import random
import re

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Box, Form, Frame
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.voc.labels import VocLabels
from hbb2obb_gui.dataset.labels.classes import ClassIds
from tests.exchange.helpers import export_dataset, import_dataset, rows_of
from tests.support import write_files

SIZE = 400, 300
POINTS = np.array([(100, 100), (180, 160), (150, 200), (70, 140)])
SIDES = ("_left_top", "_right_top", "_right_bottom", "_left_bottom")


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def xy(points, suffixes="1234"):
    return "".join(tags(**{f"x{n}": x, f"y{n}": y}) for n, (x, y) in zip(suffixes, points, strict=True))


def upright(points):
    return tags(**dict(zip(("xmin", "ymin", "xmax", "ymax"), [*points.min(0), *points.max(0)], strict=True)))


def ssdd(points):
    frame = dict(zip(("cx", "cy", "w", "h", "theta"), [*points.sum(0) // 4, 100, 50, 36.87], strict=True))
    return tags(**{f"rotated_bbox_{key}": value for key, value in frame.items()}) + xy(points)


SPELLINGS = {
    "DIOR-R": lambda p: tags(type="robndbox", name="ship", robndbox=xy(p, SIDES)),
    "SSDD": lambda p: tags(name="ship", rotated_bndbox=ssdd(p)),
    "DroneVehicle": lambda p: tags(name="ship", polygon=xy(p)),
    "beside its bounds": lambda p: tags(name="ship", bndbox=upright(p), polygon=xy(p)),
    "in a box of its own": lambda p: tags(name="ship", bndbox=upright(p), oriented_bndbox=xy(p)),
    "from 0": lambda p: tags(name="ship", bndbox=xy(p, "0123")),
    "from 1": lambda p: tags(name="ship", bndbox=xy(p)),
    "row by row": lambda p: tags(name="ship", bndbox=xy(p[[0, 1, 3, 2]])),
    "FAIR1M": lambda p: tags(
        coordinate="pixel",
        possibleresult=tags(name="ship"),
        points="".join(tags(point=f"{x}.0, {y}.0") for x, y in (*p, p[0])),
    ),
}


def text_of(spelling, points=POINTS, more=""):
    body = tags(object=SPELLINGS[spelling](points) + more)
    size = tags(size=tags(width=400, height=300))
    return tags(annotation=size + (tags(objects=body) if spelling == "FAIR1M" else body) + tags(segmented=0))


def labels_of(text):
    return VocLabels(text.encode(), Context("a.xml", classes=ClassIds({0: "ship"})))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_review_import_and_export_give_the_corners_and_a_move_changes_only_them(tmp_path, spelling):
    root = write_files(
        tmp_path / "data", {"a.jpg": None, "a.xml": text_of(spelling), "classes.txt": "ship\nboat"}
    )
    assert "left out" not in str(import_dataset(root, tmp_path / "imported").warnings)
    export_dataset(open_dataset(root), "yolo", tmp_path / "exported")
    for out in (tmp_path / "imported", tmp_path / "exported"):
        assert "task: obb" in (out / "data.yaml").read_text()
        np.testing.assert_allclose(rows_of(out), [[0, *(POINTS / SIZE).ravel()]], atol=1e-5)
    with open_review(root, model="none") as review:
        review.move(review.boxes("a.jpg")[0], (135, 145, 110, 100))
        review.set_class(review.boxes("a.jpg")[0], 1)
    assert (root / "a.xml").read_text() == text_of(spelling, np.add(POINTS, (10, -5))).replace("ship", "boat")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_turned_or_new_box_reads_back_where_it_was_put(spelling):
    labels, rng = labels_of(text_of(spelling)), random.Random(0)
    for _ in range(10):
        frame = Frame(
            200,
            150,
            rng.uniform(30, 90),
            rng.uniform(30, 90),
            rng.uniform(0.1, 1.4) + rng.randrange(4) * math.pi / 2,
        )
        turned = labels.changed_line(labels.lines[labels.box_lines[0]], SIZE, outline=frame.outline)
        new = labels.new_line(Box(0, frame.outline.bounds, outline=frame.outline), SIZE)
        text = labels.with_lines([turned, new]).to_bytes().decode()
        boxes = labels_of(text).boxes(SIZE)
        assert len(boxes) == 2
        for box in boxes:
            assert box.form is Form.ORIENTED
            np.testing.assert_allclose(box.outline.points, frame.outline.points, atol=0.51)
        if stated := list(map(float, re.findall(r"<rotated_bbox_\w+>([^<]+)", turned))):
            again = Frame(*stated[:4], math.radians(stated[4]))
            assert 0 <= stated[4] <= 90
            np.testing.assert_allclose(again.outline.bounds, frame.outline.bounds, atol=2)


def test_a_box_with_an_angle_of_unknown_meaning_moves_but_is_not_turned():
    labels = labels_of(text_of("DIOR-R", more=tags(angle=37)))
    line = labels.lines[1]
    assert "<angle>37<" in labels.changed_line(line, SIZE, bounds=np.array([135, 145, 110, 100]))
    with pytest.raises(InputError, match="<angle>"):
        labels.changed_line(line, SIZE, outline=Frame(200, 150, 50, 30, 1).outline)


def test_a_polygon_beside_an_upright_box_stays_its_mask_and_a_missing_corner_is_a_fault():
    kite = np.array([(100, 100), (180, 120), (150, 200), (90, 140)])
    assert labels_of(text_of("beside its bounds", kite)).boxes(SIZE).at(0).form is Form.UPRIGHT
    broken = labels_of(text_of("DIOR-R").replace("<y_left_top>100</y_left_top>", ""))
    assert "missing or faulty number" in str(broken.problems[0])
