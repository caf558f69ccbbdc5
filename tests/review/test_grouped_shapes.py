"""labelme's groups: one object is one box, and moves, is copied and goes whole."""

import json
import random

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats import labelme
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.labels.classes import ClassIds
from tests.exchange.helpers import boxes_of, export_dataset, import_dataset, rows_of
from tests.support import write_files

SIZE = 400, 300
X_ANYLABELING = {"difficult": False, "attributes": {}}


def shape(kind, label, group, *points, **more):
    return {"label": label, "points": [*map(list, points)], "group_id": group, "shape_type": kind, **more}


def piece(label, group, x, y=10, **more):
    return shape("polygon", label, group, (x, y), (x + 20, y), (x + 20, y + 30), (x + 5, y + 25), **more)


def box(label, group, x, y=100, side=40, **more):
    return shape("rectangle", label, group, (x, y), (x + side, y + side), **more)


def point(label, group, x, y, **more):
    return shape("point", label, group, (x, y), **more)


def moved(each, dx, dy):
    return each | {"points": [[x + dx, y + dy] for x, y in each["points"]]}


def dataset(root, shapes):
    text = json.dumps({"shapes": shapes, "imagePath": "a.jpg"}, indent=2)
    return write_files(
        root / "data", {"a.jpg": None, "a.json": text, "classes.txt": "sofa\nperson\nhelmet\n"}
    )


def saved(root):
    return json.loads((root / "a.json").read_text())["shapes"]


def labels_of(content):
    content = content if isinstance(content, bytes) else json.dumps({"shapes": content}).encode()
    return labelme.LabelmeLabels(content, Context("a.json", classes=ClassIds({0: "sofa", 1: "person"})))


# A sofa in two pieces and a pose, whose shapes are mixed with each other's and with a lone box.
MIXED = [
    piece("sofa", 0, 10),
    point("nose", 1, 110, 110),
    box("helmet", None, 300),
    box("person", 1, 100),
    piece("sofa", 0, 60),
    point("eye", 1, 120, 105),
]


@pytest.mark.parametrize(
    ("shapes", "count"),
    [
        ([piece("sofa", 0, 10), piece("sofa", 0, 60)], 1),
        ([piece("sofa", 1, 10, **X_ANYLABELING), piece("sofa", "1", 60, **X_ANYLABELING)], 1),
        ([box("sofa", 1, 5, 5), piece("sofa", 1, 10)], 1),
        ([piece("sofa", None, 10), piece("sofa", None, 60)], 2),
        ([piece("sofa", 1, 10), piece("sofa", 2, 60)], 2),
        ([piece("person", 1, 10), piece("helmet", 1, 60)], 2),
        ([box("person", 1, 10), box("person", 1, 60)], 2),
        ([piece("sofa", 0, 10, **X_ANYLABELING), piece("sofa", 0, 60, **X_ANYLABELING)], 2),
        ([piece("sofa", 3, 10, score=0.9), piece("sofa", 3, 60, score=0.8)], 2),
        ([piece("__ignore__", 1, 10), piece("_background_", 1, 60), point("nose", 1, 5, 5)], 0),
    ],
)
def test_what_counts_as_one_object(tmp_path, shapes, count):
    root = dataset(tmp_path, shapes)
    assert len(boxes_of(root)["a.jpg"]) == count
    import_dataset(root, tmp_path / "imported")
    assert len(rows_of(tmp_path / "imported")) == count


def test_an_object_moves_changes_its_class_and_goes_whole_and_the_rest_stays_in_place(tmp_path):
    root = dataset(tmp_path, MIXED)
    original, expected = (root / "a.json").read_bytes(), list(MIXED)
    with open_review(root, model="none") as review:
        assert [each.box for each in review.boxes("a.jpg")][:2] == [(45, 25, 70, 30), (120, 120, 40, 40)]
        review.move(review.boxes("a.jpg")[0], (50, 35, 70, 30))
        review.move(review.boxes("a.jpg")[1], (150, 120, 40, 40))
        review.set_class(review.boxes("a.jpg")[0], 1)
        review.set_class(review.boxes("a.jpg")[1], 0)
        review.save()
        for at in (0, 4):
            expected[at] = moved(MIXED[at], 5, 10) | {"label": "person"}
        for at in (1, 3, 5):
            expected[at] = moved(MIXED[at], 30, 0) | ({"label": "sofa"} if at == 3 else {})
        assert saved(root) == expected
        with pytest.raises(InputError, match="not reshaped"):
            review.move(review.boxes("a.jpg")[0], (50, 35, 90, 30))
        review.delete(review.boxes("a.jpg")[1])
        review.save()
        assert saved(root) == [expected[0], expected[2], expected[4]]
        while review.undo():
            pass
    assert (root / "a.json").read_bytes() == original


def test_resizing_a_pose_leaves_its_points(tmp_path):
    root = dataset(tmp_path, MIXED)
    with open_review(root, model="none") as review:
        review.move(review.boxes("a.jpg")[1], (125, 125, 50, 50))
    assert saved(root) == [*MIXED[:3], box("person", 1, 100, side=50), *MIXED[4:]]


@pytest.mark.parametrize(
    ("shapes", "left"),
    [
        (
            [
                box("person", 1, 100),
                box("helmet", 1, 100, side=15),
                point("nose", 1, 110, 110),
                point("hip", 1, 130, 130),
            ],
            [1],
        ),
        (
            [
                box("person", 0, 100),
                box("person", 0, 200),
                point("nose", 0, 110, 110),
                point("nose", 0, 210, 110),
            ],
            [1, 3],
        ),
    ],
)
def test_points_go_with_the_box_that_they_belong_to(tmp_path, shapes, left):
    root = dataset(tmp_path, shapes)
    with open_review(root, model="none") as review:
        review.delete(review.boxes("a.jpg")[0])
    assert saved(root) == [shapes[at] for at in left]


def test_a_new_class_never_joins_two_objects(tmp_path):
    root = dataset(tmp_path, [piece("person", 1, 10), piece("helmet", 1, 60)])
    with open_review(root, model="none") as review:
        review.set_class(review.boxes("a.jpg")[1], 1)
    assert saved(root) == [piece("person", 1, 10), piece("person", 2, 60)]


def test_another_programs_change_to_one_part_is_kept(tmp_path):
    root = dataset(tmp_path, MIXED)
    with open_review(root, model="none") as review:
        review.set_class(review.boxes("a.jpg")[0], 1)
        dataset(tmp_path, [*MIXED[:4], piece("sofa", 0, 62), MIXED[5]])
    assert saved(root) == [piece("person", 0, 10), *MIXED[1:4], piece("person", 0, 62), MIXED[5]]


def test_any_edits_read_back_as_the_same_objects():
    for seed in range(60):
        rng, shapes = random.Random(seed), []
        for group in range(rng.randint(1, 4)):
            shapes += [piece("sofa", group, rng.randint(10, 300)) for _ in range(rng.randint(0, 3))]
            shapes += [box("person", group + 10, 50 * group + 20)]
            shapes += [point(f"p{n}", group + 10, 50 * group + 30, 110) for n in range(rng.randint(0, 2))]
        rng.shuffle(shapes)
        first = labels_of(shapes)
        assert json.loads(first.to_bytes())["shapes"] == shapes
        lines = []
        for line, each in zip(first.lines, first.objects(SIZE), strict=True):
            there = each.box.placed(each.box.bounds + (3, 7, 0, 0))  # noqa: RUF005
            copy = first.copied_line(each, there, SIZE)
            reclassed = first.changed_line(line, SIZE, class_id=1 - each.box.class_id)
            lines += rng.choice([[], [line], [line, copy, copy], [reclassed]])
        edited = first.with_lines(lines)
        again = labels_of(edited.to_bytes())
        assert sorted(again.boxes(SIZE).rows().tolist()) == sorted(edited.boxes(SIZE).rows().tolist()), seed
        assert sorted(map(len, map(again._parts, again.lines))) == sorted(map(len, map(edited._parts, lines)))


def test_unsaved_edits_of_single_shapes_from_release_1_1_are_recovered(tmp_path, monkeypatch):
    root = dataset(tmp_path, MIXED)
    with monkeypatch.context() as patch:  # It had a line for each shape.
        patch.setattr(labelme, "objects_among", lambda shapes: [[at] for at in range(len(shapes))])
        review = open_review(root, model="none")
        review.move(review.boxes("a.jpg")[3], (75, 25, 20, 30))
        review.move(review.boxes("a.jpg")[2], (130, 120, 40, 40))
        review.delete(review.boxes("a.jpg")[0])
        review.undo()
        review.set_class(review.boxes("a.jpg")[1], 0)
        review.add("a.jpg", 0, (200, 200, 20, 20))
        patch.setattr(review._review, "save", lambda *_, **__: 0)
        review.close()
    assert saved(root) == MIXED
    open_review(root, model="none").close()
    *kept, new = saved(root)
    assert kept == [*MIXED[:2], box("sofa", None, 300), box("person", 1, 110), piece("sofa", 0, 65), MIXED[5]]
    assert new["points"][0] == [190, 190]


def test_an_export_has_each_object_once_with_all_its_parts(tmp_path):
    export_dataset(open_dataset(dataset(tmp_path, MIXED)), "coco", tmp_path / "out")
    document = json.loads((tmp_path / "out/annotations.json").read_text())
    sofa, person, _ = document["annotations"]
    assert sofa["bbox"] == [10, 10, 70, 30]
    assert sofa["segmentation"] == [[10, 10, 30, 10, 30, 40, 15, 35], [60, 10, 80, 10, 80, 40, 65, 35]]
    assert person["keypoints"] == [110, 110, 2, 120, 105, 2]
    assert document["categories"][1]["keypoints"] == ["nose", "eye"]


def test_keypoints_are_matched_by_name_in_the_order_of_the_fullest_pose(tmp_path):
    shapes = [box("person", 1, 100), point("eye", 1, 120, 105)]
    shapes += [box("person", 2, 200), point("nose", 2, 220, 120), point("eye", 2, 240, 105, difficult=True)]
    import_dataset(dataset(tmp_path, shapes), tmp_path / "out")
    assert [row[5:] for row in rows_of(tmp_path / "out")] == [
        [0, 0, 0, 0.3, 0.35, 2],
        [0.55, 0.4, 2, 0.6, 0.35, 1],
    ]


def test_ignore_is_a_region_and_no_class(tmp_path):
    shapes = [piece("sofa", None, 10), box("__ignore__", None, 100), box("_background_", None, 200)]
    files = {"a.jpg": None, "a.json": json.dumps({"shapes": shapes}), "labels.txt": "_background_\nsofa\n"}
    root = write_files(tmp_path / "data", files)
    found = write_files(
        tmp_path / "found", {"a.txt": "0 20 25 20 30 .9\n0 120 120 30 30 .9\n0 220 120 30 30 .9\n"}
    )
    with open_review(root, predictions=found) as review:
        assert [(each.kind, each.box) for each in review.findings()] == [("extra", (220, 120, 30, 30))]
    assert open_dataset(root).names.by_id == {0: "sofa"}
    assert "1 box, 1 class" in import_dataset(root, tmp_path / "imported").summary
    assert "1 box, 1 class" in export_dataset(open_dataset(root), "voc", tmp_path / "exported").summary
