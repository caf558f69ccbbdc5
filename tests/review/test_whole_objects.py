"""An object is more than its box: an edit touches its own fields, and leaves a file that its tool reads."""

import json
import re

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.review.document import BothChanged, StaleChange
from tests.review.reviewing import A, B, race, start_child
from tests.support import write_files

TRIANGLE = [[30, 40, 70, 40, 50, 60]]
BNDBOX = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format


class CocoSet:
    """Annotations of image A, each a Car at 30, 40 to 70, 60 unless it says otherwise."""

    def __init__(self, root, *annotations, categories=({}, {})):
        self.root, self.path = root, root / "annotations.json"
        usual = {"image_id": 1, "category_id": 1, "bbox": [30, 40, 40, 20], "area": 800}
        document = {
            "images": [{"id": 1, "file_name": "a.png"}],
            "annotations": [{"id": at} | usual | each for at, each in enumerate(annotations, 1)],
            "categories": [
                {"id": at, "name": name} | each
                for at, (name, each) in enumerate(zip(("Car", "Bus"), categories, strict=True), 1)
            ],
        }
        write_files(root, {A: None, B: None, self.path.name: json.dumps(document)})

    def review(self):
        return open_review(self.root, model="none")

    def __getitem__(self, at):
        return json.loads(self.path.read_text())["annotations"][at]

    def edit(self, at=0, key="annotations", **fields):
        """As another program does."""
        document = json.loads(self.path.read_text())
        document[key][at] |= fields
        self.path.write_text(json.dumps(document, indent=2, sort_keys=True))


def test_a_reclass_and_its_undo_keep_the_mask_that_another_program_has_given(tmp_path):
    coco, theirs = CocoSet(tmp_path, {}), {"segmentation": TRIANGLE, "attributes": {"colour": "blue"}}
    with coco.review() as review:
        review.set_class(review.boxes(A)[0], 1)
        coco.edit(**theirs)
        review.save()
        assert (theirs | {"category_id": 2}).items() <= coco[0].items()
        coco.edit(note="later")
        review.undo()
    assert (theirs | {"category_id": 1, "note": "later"}).items() <= coco[0].items()


@pytest.mark.parametrize("keep_ours", [True, False])
def test_a_resize_and_a_new_mask_are_a_question_and_the_other_fields_are_joined(tmp_path, keep_ours):
    coco = CocoSet(tmp_path, {"segmentation": []})
    with coco.review() as review:
        review.move(review.boxes(A)[0], (53, 50, 46, 20))
        coco.edit(segmentation=TRIANGLE, area=400, attributes={"colour": "blue"})
        with pytest.raises(BothChanged, match="annotation 1") as raised:
            review.save()
        review._review.documents.sync(A, dict.fromkeys(raised.value.clashes, keep_ours))
    shape = ([30, 40, 46, 20], [], 920) if keep_ours else ([30, 40, 40, 20], TRIANGLE, 400)
    assert (coco[0]["bbox"], coco[0]["segmentation"], coco[0]["area"]) == shape
    assert coco[0]["attributes"] == {"colour": "blue"}


@pytest.mark.parametrize("keep_ours", [True, False])
def test_the_side_that_loses_a_question_can_be_restored(tmp_path, cli, keep_ours):
    coco = CocoSet(tmp_path, {})
    with coco.review() as review:
        review.set_class(review.boxes(A)[0], 1)
        review.save()
        review.move(review.boxes(A)[0], (53, 50, 46, 20))
        coco.edit(segmentation=TRIANGLE)
        with pytest.raises(BothChanged) as raised:
            review.save()
        review._review.documents.sync(A, dict.fromkeys(raised.value.clashes, keep_ours))
    words = "over another program's annotations.json" if keep_ours else "over your own"
    (point,) = (row.split()[0] for row in cli("restore", tmp_path, "--list")[1].splitlines() if words in row)
    assert cli("restore", tmp_path, "--to", point, "--yes")[0] == 0
    assert (coco[0]["bbox"][2], coco[0].get("segmentation")) == ((40, TRIANGLE) if keep_ours else (46, None))


def test_a_mask_of_the_corners_that_another_program_has_added_follows_our_box(tmp_path):
    coco = CocoSet(tmp_path, {})
    with coco.review() as review:
        review.move(review.boxes(A)[0], (53, 50, 46, 20))
        coco.edit(segmentation=[[30, 40, 70, 40, 70, 60, 30, 60]])
    assert coco[0]["segmentation"] == [[30, 40, 76, 40, 76, 60, 30, 60]]


@pytest.mark.parametrize("verb", [("delete",), ("set_class", 1)])
def test_a_box_that_went_far_under_its_id_may_be_another_object(tmp_path, verb):
    coco = CocoSet(tmp_path, {})
    review = coco.review()
    getattr(review, verb[0])(review.boxes(A)[0], *verb[1:])
    coco.edit(bbox=[200, 200, 40, 20])
    with pytest.raises(BothChanged):
        review.close()


def test_an_undo_does_not_take_a_neighbour_for_a_box_that_has_gone(tmp_path):
    root = write_files(tmp_path, {A: None, "labels_hbb/a.txt": "0 50 50 40 20\n1 58 50 40 20\n"})
    with open_review(root, model="none") as review:
        review.set_class(review.boxes(A)[0], 1)
        review.save()
        write_files(root, {"labels_hbb/a.txt": "1 58 50 40 20\n"})
        with pytest.raises(StaleChange):
            review.undo()
    assert (root / "labels_hbb/a.txt").read_text() == "1 58 50 40 20\n"


def test_undoing_a_first_box_keeps_what_another_program_has_said_of_the_image(tmp_path):
    coco = CocoSet(tmp_path / "coco", {})
    with coco.review() as review:
        review.add(B, 0, (50, 50, 20, 20))
        review.save()
        coco.edit(1, "images", weather="rain")
        review.undo()
    entry = {"file_name": "b.png", "weather": "rain", "unlabelled": True}
    assert entry.items() <= json.loads(coco.path.read_text())["images"][1].items()

    shape = {"label": "Car", "points": [[1, 1], [9, 9]], "shape_type": "rectangle"}
    root = write_files(
        tmp_path / "labelme", {A: None, B: None, "images/a.json": json.dumps({"shapes": [shape]})}
    )
    for flags in ({}, {"rain": True}):
        with open_review(root, model="none") as review:
            review.add(B, 0, (50, 50, 20, 20))
            review.save()
            file = root / "images/b.json"
            file.write_text(json.dumps(json.loads(file.read_text()) | {"flags": flags}))
            review.undo()
        assert file.exists() == bool(flags)
    assert {"flags": flags, "shapes": []}.items() <= json.loads(file.read_text()).items()


def test_a_box_gets_the_keypoints_of_its_own_category(tmp_path):
    skeletons = {"keypoints": ["a", "b"]}, {"keypoints": ["a", "b", "c"]}
    bus = {"category_id": 2, "bbox": [200, 40, 40, 20], "keypoints": [210, 45, 2] * 3, "num_keypoints": 3}
    coco = CocoSet(tmp_path, bus, categories=skeletons)
    with coco.review() as review:
        review.add(A, 0, (50, 200, 20, 20))
        review.add(A, 0, (150, 200, 20, 20))
        review.set_class(review.boxes(A)[2], 1)
        with pytest.raises(InputError, match="has 3 keypoints, and the class Car has 2"):
            review.set_class(review.boxes(A)[0], 0)
    assert [coco[at]["keypoints"] for at in range(3)] == [bus["keypoints"], [0] * 6, [0] * 9]


def test_a_box_that_is_moved_in_a_cvat_track_becomes_a_keyframe(tmp_path):
    coco = CocoSet(tmp_path / "coco", {"attributes": {"track_id": 0, "keyframe": False}})
    attribute = "<attribute><name>keyframe</name><value>False</value></attribute>"
    fields = f"<name>Car</name>{BNDBOX(30, 40, 70, 60)}<attributes>{attribute}</attributes>"
    voc = f"<annotation><object>{fields}</object></annotation>"
    for root in (coco.root, write_files(tmp_path / "voc", {A: None, "images/a.xml": voc})):
        with open_review(root, model="none") as review:
            review.move(review.boxes(A)[0], (60, 50, 40, 20))
    assert coco[0]["attributes"] == {"track_id": 0, "keyframe": True}
    assert (root / "images/a.xml").read_text() == voc.replace("False", "True").replace(
        ">30<", ">40<"
    ).replace(">70<", ">80<")


def test_parts_and_polygons_move_by_whole_pixels_in_a_whole_pixel_file(tmp_path):
    part = f"<part><name>head</name>{BNDBOX(35, 40, 45, 50)}</part>"
    shape = {"label": "Car", "points": [[30, 40], [70, 40], [50, 60]], "shape_type": "polygon"}
    files = {
        "a.xml": f"<annotation><object><name>Car</name>{BNDBOX(30, 40, 70, 60)}{part}</object></annotation>",
        "a.json": json.dumps({"shapes": [shape]}),
    }
    numbers = []
    for name, text in files.items():
        root = write_files(tmp_path / name[2:], {"a.png": None, name: text})
        with open_review(root, model="none") as review:
            review.move(review.boxes("a.png")[0], (60.37, 53.6, 40, 20))
        numbers.append(" ".join(re.findall(r"[\d.]+", (root / name).read_text())))
    assert numbers == ["40 44 80 64 45 44 55 54", "40 44 80 44 60 64"]


@pytest.mark.parametrize("nesting", [('{"a":', "}"), ("[", "]")])
@pytest.mark.parametrize("depth", [101, 600, 5_000])
def test_a_field_that_is_nested_too_deeply_is_refused(tmp_path, cli, nesting, depth):
    coco = CocoSet(tmp_path, {"x": "@"})
    coco.path.write_text(coco.path.read_text().replace('"@"', nesting[0] * depth + "1" + nesting[1] * depth))
    _, out, err = cli("report", tmp_path, "--model", "none")
    assert "annotations.json is nested too deeply" in out + err


def test_scripts_that_save_into_one_coco_file_take_turns(tmp_path):
    coco = CocoSet(tmp_path, {})
    script = """
    from hbb2obb_gui import open_review
    from hbb2obb_gui.review import open_documents
    open_documents.SAVE_ATTEMPTS = 1  # Among launches that take turns, the first succeeds.
    with open_review(root, model="none") as review:
        print(flush=True), input()
        for step in range(15):
            review.add(A, 0, (20 + 20 * step, 100 + 20 * int(sys.argv[2]), 8, 8))
            review.save()
    """
    race([start_child(script, coco.root, number) for number in range(3)])
    annotations = coco[:]
    assert (
        len({tuple(each["bbox"]) for each in annotations}) == len({each["id"] for each in annotations}) == 46
    )


def test_a_reclass_finds_its_box_where_a_program_has_shifted_it_onto_a_neighbours_place(tmp_path):
    coco = CocoSet(tmp_path, {"plate": "A"}, {"plate": "B", "bbox": [45, 40, 40, 20]})
    with coco.review() as review:
        review.set_class(review.boxes(A)[1], 1)
        coco.edit(0, bbox=[40, 40, 40, 20]), coco.edit(1, bbox=[55, 40, 40, 20])
    assert [(each["plate"], each["category_id"]) for each in coco[:]] == [("A", 1), ("B", 2)]


def test_neighbours_that_cannot_be_told_apart_after_a_shift_are_a_question(tmp_path):
    root = write_files(tmp_path, {A: None, "labels/a.txt": "0 50 50 40 20\n0 65 50 40 20\n"})
    with pytest.raises(BothChanged), open_review(root, model="none") as review:
        review.set_class(review.boxes(A)[1], 1)
        write_files(root, {"labels/a.txt": "0 60 50 40 20\n0 75 50 40 20\n"})


def test_an_unsaved_box_follows_a_category_that_another_program_renames(tmp_path):
    coco = CocoSet(tmp_path, {})
    with coco.review() as review:
        review.add(A, 0, (200, 200, 20, 20))
        coco.edit(0, "categories", name="Auto")
    assert [each["category_id"] for each in coco[:]] == [1, 1]
    assert [each["name"] for each in json.loads(coco.path.read_text())["categories"]] == ["Auto", "Bus"]


def test_boxes_that_another_program_removed_with_their_images_entry_stay_away(tmp_path):
    coco = CocoSet(tmp_path, {})
    with coco.review() as review:
        review.add(A, 1, (200, 200, 20, 20))
        document = json.loads(coco.path.read_text())
        coco.path.write_text(json.dumps(document | {"images": [], "annotations": []}))
    assert [each["category_id"] for each in coco[:]] == [2]


def test_a_reclass_to_a_class_with_other_keypoints_than_the_box_has_gained_is_a_question(tmp_path):
    coco = CocoSet(tmp_path, {}, categories=({}, {"keypoints": ["a", "b"]}))
    with pytest.raises(BothChanged), coco.review() as review:
        review.set_class(review.boxes(A)[0], 1)
        coco.edit(0, "categories", keypoints=["a"]), coco.edit(keypoints=[40, 50, 2])


def test_a_new_box_takes_the_form_that_another_program_has_given_the_others(tmp_path):
    root = write_files(tmp_path, {A: None, "labels/a.txt": "0 .5 .5 .2 .2\n"})
    with open_review(root, model="none") as review:
        review.add(A, 0, (40, 30, 40, 30))
        write_files(root, {"labels/a.txt": "0 .5 .5 .2 .2 .5 .5 2 .5 .55 1\n"})
    rows = [list(map(float, line.split())) for line in (root / "labels/a.txt").read_text().splitlines()]
    assert rows[1] == [0, 0.1, 0.1, 0.1, 0.1, *[0] * 6]
