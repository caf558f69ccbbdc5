"""Reviewing oriented boxes, polygons and poses, and what trainers make of the result."""

import math
from importlib.metadata import entry_points
from importlib.util import find_spec

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Frame
from hbb2obb_gui.core.errors import ReviewError
from tests.support import NEEDS_TORCH, write_files

IMAGE = "images/a.png"
PENTAGON = "0 40 30 80 30 80 70 60 70 40 50\n"


def corners(xc, yc, degrees, width=100, height=20):
    return np.array(Frame(xc, yc, width, height, math.radians(degrees)).outline.points)


def row(points, score=""):
    return " ".join(["0", *(f"{value:.2f}" for value in points.ravel()), score]).rstrip() + "\n"


def opened(root, labels, found, **files):
    write_files(
        root, {IMAGE: None, "labels/a.txt": labels, "found/a.txt": found, "names.txt": "a\nb\n"} | files
    )
    return open_review(root, predictions=root / "found")


def points_of(review):
    return np.array([box.points for box in review.boxes(IMAGE)])


def test_an_oriented_detection_gives_its_corners(tmp_path):
    turned, extra = corners(100, 100, 55), corners(300, 200, -20)
    with opened(tmp_path, row(corners(100, 100, 30)), row(turned, "0.9") + row(extra, "0.8")) as review:
        found = {each.kind: each for each in review.findings()}
        assert np.array(found["extra"].points) == pytest.approx(extra, abs=0.01)
        assert np.array(found["misplaced"].points) == pytest.approx(corners(100, 100, 30), abs=0.01)
        for finding in found.values():
            review.accept(finding)
        assert sorted(points_of(review).tolist()) == pytest.approx(np.array([turned, extra]), abs=0.01)


def test_slim_neighbours_at_a_slant_are_decided_one_by_one(tmp_path):
    ships = [corners(150 + 8 * n, 150 - 8 * n, 45, 200, 10) for n in range(3)]
    with opened(tmp_path, row(corners(340, 40, 0)), "".join(row(each, "0.9") for each in ships)) as review:
        extras = [each for each in review.findings() if each.kind == "extra"]
        for decide, extra in zip((review.reject, review.accept, review.accept), extras, strict=True):
            decide(extra)
        assert len(review.boxes(IMAGE)) == 3


@pytest.mark.parametrize("found", [row(corners(300, 200, 10), "0.9"), "0 300 200 100 20 0.9\n"])
def test_an_extra_keeps_a_turn_until_it_is_accepted(tmp_path, found):
    with opened(tmp_path, row(corners(100, 100, 30)), found) as review:
        review.move(next(each for each in review.findings() if each.kind == "extra"), corners(290, 200, 70))
    with open_review(tmp_path) as review:
        review.accept(next(each for each in review.findings() if each.kind == "extra"))
        assert points_of(review)[1] == pytest.approx(corners(290, 200, 70), abs=0.01)


def test_a_moved_extra_keeps_its_polygon(tmp_path):
    with opened(tmp_path, PENTAGON, PENTAGON + "1 200 200 240 200 240 240 220 250 200 240\n") as review:
        review.move(extra := review.next(), (230, 225, 40, 50))
        with pytest.raises(ValueError, match="not reshaped"):
            review.move(extra, (230, 225, 80, 50))
        review.accept(extra)
    assert (tmp_path / "labels/a.txt").read_text() == PENTAGON + "1 210 200 250 200 250 240 230 250 210 240\n"


def test_a_misplaced_polygon_is_moved_only_where_that_mends_it(tmp_path):
    with opened(tmp_path / "beside", PENTAGON, "0 80 50 42 38 0.9\n") as review:
        review.accept(review.next())
        assert review.boxes(IMAGE)[0].box == (80, 50, 40, 40)
    with opened(tmp_path / "larger", PENTAGON, "0 60 50 80 60 0.9\n") as review:
        with pytest.raises(ValueError, match="not reshaped"):
            review.accept(review.next())
        assert review.next().kind == "misplaced"


def test_a_turn_within_the_same_bounds_is_a_change(tmp_path):
    with opened(tmp_path, row(corners(100, 100, 30)), "") as review:
        review.mark_checked(IMAGE)
        review.move(review.boxes(IMAGE)[0], corners(100, 100, -30))
        assert review.report()["progress"]["images_checked"] == 0
        review.save()
        review.set_class(review.boxes(IMAGE)[0], 1)
        (tmp_path / "labels/a.txt").write_text(row(corners(100, 100, 30)))
        with pytest.raises(ReviewError, match="changed both"):
            review.save()
        (tmp_path / "labels/a.txt").write_text(row(corners(100, 100, -30)).replace(" ", "\t"))
    assert (tmp_path / "labels/a.txt").read_text() == "1" + row(corners(100, 100, -30)).replace(" ", "\t")[1:]


@NEEDS_TORCH
@pytest.mark.parametrize(
    ("task", "line", "shape"),
    [
        ("obb", "0 0.2 0.1 0.3 0.3 0.25 0.4 0.15 0.2", None),
        ("segment", "0 0.2 0.3 0.4 0.3 0.4 0.7 0.3 0.7 0.2 0.5", None),
        ("pose", "0 0.3 0.5 0.2 0.4 0.25 0.4 2 0.35 0.6 1", [2, 3]),
        ("pose", "0 0.3 0.5 0.2 0.4 0.25 0.4 0.35 0.6", [2, 2]),
    ],
)
def test_ultralytics_drops_nothing(tmp_path, task, line, shape):
    from ultralytics.data.dataset import YOLODataset

    # Four corners have as many fields as a box with two keypoints, and are read as that there.
    jutting = "0 200 5 40 30 0.9\n" if shape == [2, 2] else row(corners(200, 5, 30), "0.9")
    found = "0 300 100 40 40 0.9\n1 395 295 30 30 0.9\n" + jutting
    more = {"images/b.png": None, "found/b.txt": found, "data.yaml": f"names: [a, b]\nkpt_shape: {shape}\n"}
    with opened(tmp_path, line, found, **more) as review:
        while finding := review.next():
            review.accept(finding)
        first = review.boxes(IMAGE)[0]
        review.move(first, (399 - first.box[2] / 2, 200, *first.box[2:]))
        review.set_class(review.boxes(IMAGE)[0], 1)
        review.add(IMAGE, 0, (5, 250, 30, 30))
        review.delete(review.boxes("images/b.png")[0])
    data = {"names": {0: "a", 1: "b"}, "channels": 3} | ({"kpt_shape": shape} if shape else {})
    loaded = YOLODataset(img_path=str(tmp_path / "images"), data=data, task=task, augment=False).labels
    assert [len(each["cls"]) for each in loaded] == [5, 2]
    if shape:
        assert (loaded[0]["keypoints"][..., 2] > 0).sum(axis=1).tolist() == [2, 0, 0, 0, 0]
    else:
        assert [len(each["segments"]) for each in loaded] == [5, 2]


@pytest.mark.skipif(not find_spec("hbb2obb"), reason="hbb2obb is not installed")
def test_hbb2obb_evaluates_its_own_output_after_a_review(shared_copy, monkeypatch, capsys):
    root, made = shared_copy("songdo"), shared_copy("songdo-hbb2obb-output") / "labels_obb"
    with open_review(root, hbb_dir=made, predictions=root / "labels_obb_gt") as review:
        image = "images/04433.jpg"
        review.move(box := review.boxes(image)[0], np.add(box.points, 0.5))
        review.add(image, 0, corners(100, 100, 30))
        review.move(review.boxes(image)[-1], corners(100, 100, 31))
    monkeypatch.setattr("sys.argv", ["hbb2obb-eval", str(root / "labels_obb_gt"), str(made)])
    entry_points(group="console_scripts")["hbb2obb-eval"].load()()
    said = capsys.readouterr().out
    assert "Converted Boxes: 202" in said and "Matched Boxes: 201" in said
