"""`collect` and disputes join objects field by field."""

import json
from xml.etree import ElementTree

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import InputError
from tests.review.test_whole_objects import BNDBOX, TRIANGLE, CocoSet
from tests.support import write_files
from tests.team.street import LABELS, A, act, disputes, labels, report


def change(root, method, *arguments, at=0):
    with open_review(root, model="none") as review:
        getattr(review, method)(review.boxes(A)[at], *arguments)


def in_package(folder):
    package = CocoSet.__new__(CocoSet)
    package.root, package.path = folder, folder / "annotations.json"
    return package


def test_real_fixes_are_collected_into_files_that_were_only_reformatted(shared_copy, split, run):
    root = shared_copy("bccd-voc")
    (ann,) = split(root, "ann")
    with open_review(ann) as review:
        for image in review.report()["images"][:20]:
            box = review.boxes(image["image"])[0]
            review.move(box, (*box.box[:2], box.box[2] - 8, box.box[3] - 6))
    for file in root.glob("Annotations/*"):
        file.write_text(ElementTree.canonicalize(from_file=file, strip_text=True))
    run("collect", root, ann)
    for file in root.glob("Annotations/*"):
        assert file.read_text() == ElementTree.canonicalize(
            from_file=ann / "Annotations" / file.name, strip_text=True
        )
    assert report(root)["work"]["moved"] == 20


def test_ones_class_and_anothers_box_are_both_taken_each_under_its_own_name(street, pair, run):
    change(pair[0], "set_class", 2), change(pair[1], "move", (58, 50, 40, 20))
    run("collect", street, *pair)
    assert (labels(street), disputes(street)) == (LABELS.replace("0 50 50", "2 58 50"), [])
    found = report(street)
    assert [(each["action"], each["annotators"]) for each in found["fixes"]] == [
        ("reclassed", ["ann"]),
        ("moved", ["bo"]),
    ]
    edits = [(each["action"], each["annotator"]) for each in found["changes"] if each["image"]]
    assert edits == [("moved", "bo"), ("reclassed", "ann")]


def test_a_check_mark_vouches_for_the_class_of_a_box_that_was_moved(street, pair, run):
    change(pair[0], "set_class", 2), change(pair[1], "move", (58, 50, 40, 20))
    with open_review(pair[1]) as review:
        review.mark_checked(A)
    run("collect", street, *pair)
    assert (labels(street), disputes(street)) == (LABELS.replace("0 50 50", "0 58 50"), ["ann: Bus; bo: Car"])


def test_a_dispute_names_the_field_and_a_pick_keeps_what_was_added_since(tmp_path, split, run):
    coco = CocoSet(tmp_path / "data", {"colour": "red"})
    ann, bo = split(coco.root, "ann", "bo")
    in_package(ann).edit(colour="blue", parked=True), in_package(bo).edit(colour="green")
    run("collect", coco.root, ann, bo)
    assert disputes(coco.root) == ["ann: Car (colour blue); bo: Car (colour green)"]
    coco.edit(segmentation=TRIANGLE)
    act(coco.root, ("pick", "disputed", "bo"))
    assert {"colour": "green", "parked": True, "segmentation": TRIANGLE}.items() <= coco[0].items()


def test_a_pick_does_not_replace_a_mask_that_nobody_has_seen(tmp_path, split, run):
    coco = CocoSet(tmp_path / "data", {})
    ann, bo = split(coco.root, "ann", "bo")
    change(ann, "move", (50, 50, 60, 20)), change(bo, "move", (50, 50, 40, 40))
    run("collect", coco.root, ann, bo)
    coco.edit(segmentation=TRIANGLE)
    with pytest.raises(InputError, match="has given this box its own segmentation"):
        act(coco.root, ("pick", "disputed", "ann"))
    assert coco[0]["segmentation"] == TRIANGLE


def test_fields_that_the_dataset_gains_outlast_further_work_on_collected_boxes(tmp_path, split, run):
    coco = CocoSet(tmp_path / "data", {})
    (ann,) = split(coco.root, "ann")
    for width in (50, 60):
        with open_review(ann) as review:
            boxes = review.boxes(A)
            review.move(boxes[0], (50, 50, width, 20))
            review.move(boxes[1], (200, 200, width, 20)) if boxes[1:] else review.add(
                A, 1, (200, 200, width, 20)
            )
        run("collect", coco.root, ann)
        coco.edit(0, **{f"seen_{width}": False}), coco.edit(1, **{f"seen_{width}": False})
    assert [(each["bbox"][2], each["seen_50"]) for each in coco[:]] == [(60, False)] * 2
    assert disputes(coco.root) == [] and report(coco.root)["work"]["added"] == 1


def test_two_values_for_a_field_of_the_image_leave_a_flag(tmp_path, split, run):
    coco = CocoSet(tmp_path / "data", {})
    (ann,) = split(coco.root, "ann")
    coco.edit(0, "images", weather="sun", wind=1)
    in_package(ann).edit(0, "images", weather="rain", wind=2, night=True)
    assert "ann has weather 'rain', but 'sun' stays" in run("collect", coco.root, ann)
    assert {"weather": "sun", "night": True}.items() <= json.loads(coco.path.read_text())["images"][0].items()
    assert [each["note"].split()[2] for each in report(coco.root)["flags"]] == ["weather", "wind"]
    assert {(each["box"], each["class"]) for each in report(coco.root)["flags"]} == {(None, None)}
    assert "Also flagged: the whole image" in run("report", coco.root, "--model", "none")


def test_a_box_moved_away_and_one_drawn_in_its_place_are_a_move_and_an_addition(street, split, run):
    (ann,) = split(street, "ann")
    with open_review(ann) as review:
        review.move(review.boxes(A)[0], (300, 200, 40, 20))
        review.add(A, 0, (50, 50, 40, 20))
    run("collect", street, ann)
    for root in (ann, street):
        assert report(root)["work"] == {"decisions": 0, "added": 1, "deleted": 0, "reclassed": 0, "moved": 1}
    assert labels(street) == labels(ann)


@pytest.mark.parametrize(
    ("line", "first", "second"),
    [
        ("0 .5 .5 .4 .4 .6 .4 2 .4 .6 2", (".6 .4 2", ".65 .4 2"), (".4 .6 2", ".35 .6 2")),
        ("0 .3 .3 .7 .3 .7 .7", (".3 .3 .7", ".305 .3 .7"), (".7 .7", ".7 .7 .3 .7")),
    ],
    ids=["keypoints", "polygon"],
)
def test_two_peoples_points_in_one_box_are_disputed(tmp_path, split, run, line, first, second):
    root = write_files(tmp_path / "data", {A: None, "labels_hbb/a.txt": line + "\n", "classes.txt": "Car"})
    packages = split(root, "ann", "bo")
    for package, edit in zip(packages, (first, second), strict=True):
        write_files(package, {"labels_hbb/a.txt": line.replace(*edit) + "\n"})
    run("collect", root, *packages)
    assert (labels(root), len(disputes(root))) == (line + "\n", 1)


def test_keypoints_bring_their_categorys_skeleton(tmp_path, split, run):
    coco, skeleton = CocoSet(tmp_path / "data", {}), {"keypoints": ["a", "b"], "skeleton": [[1, 2]]}
    (ann,) = split(coco.root, "ann")
    in_package(ann).edit(0, "categories", **skeleton), in_package(ann).edit(keypoints=[40, 50, 2, 60, 50, 2])
    run("collect", coco.root, ann)
    assert skeleton.items() <= json.loads(coco.path.read_text())["categories"][0].items()
    assert coco[0]["keypoints"] == [40, 50, 2, 60, 50, 2]


def test_a_field_is_not_joined_to_another_object_that_has_taken_its_id(tmp_path, split, run):
    coco = CocoSet(tmp_path / "data", {})
    ann, bo = split(coco.root, "ann", "bo")
    in_package(ann).edit(bbox=[300, 200, 40, 20]), in_package(bo).edit(plate="AAA")
    run("collect", coco.root, ann, bo)
    assert disputes(coco.root) == ["ann: Car (no plate); bo: Car (plate AAA)"]


def test_a_field_in_a_voc_box_outlasts_a_move(tmp_path, split, run):
    text = f"<annotation><object><name>Car</name>{BNDBOX(30, 40, 70, 60)}</object></annotation>"
    root = write_files(tmp_path / "data", {A: None, "Annotations/a.xml": text})
    (ann,) = split(root, "ann")
    change(ann, "move", (60, 50, 40, 20))
    text = text.replace("</bndbox>", "<by>tool</by></bndbox>")
    run("collect", write_files(root, {"Annotations/a.xml": text}), ann)
    assert (root / "Annotations/a.xml").read_text() == text.replace(">30<", ">40<").replace(">70<", ">80<")
