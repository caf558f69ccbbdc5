"""Work goes on, in the dataset and in the packages, between one `collect` and the next."""

import pytest

from hbb2obb_gui import open_review
from tests.review.test_whole_objects import BNDBOX, TRIANGLE, CocoSet
from tests.store.releases import python_of
from tests.support import write_files
from tests.team.street import A, act, disputes, labels
from tests.team.test_collect_by_field import change, in_package

COMMAND = "import sys; from hbb2obb_gui.cli.main import main; sys.exit(main(sys.argv[1:]))"


def add(root, class_id, box):
    with open_review(root, model="none") as review:
        review.add(A, class_id, box)


@pytest.fixture
def coco(tmp_path):
    return CocoSet(tmp_path / "data", {"colour": "red"})


def test_a_field_that_the_dataset_took_back_does_not_return_with_a_move(coco, split, run):
    (ann,) = split(coco.root, "ann")
    in_package(ann).edit(colour="blue")
    run("collect", coco.root, ann)
    coco.edit(colour="red"), change(ann, "move", (60, 50, 40, 20))
    run("collect", coco.root, ann)
    assert (coco[0]["colour"], coco[0]["bbox"][0], disputes(coco.root)) == ("red", 40, [])


def test_a_settled_field_stays_settled_when_another_changes(coco, split, run):
    ann, bo = split(coco.root, "ann", "bo")
    in_package(ann).edit(colour="blue"), in_package(bo).edit(colour="green")
    run("collect", coco.root, ann, bo)
    act(coco.root, ("reject", "disputed"))
    in_package(ann).edit(parked=True)
    run("collect", coco.root, ann, bo)
    assert (coco[0]["colour"], coco[0]["parked"], disputes(coco.root)) == ("red", True, [])


def test_a_programs_edit_settles_no_dispute(coco, split, run):
    ann, bo = split(coco.root, "ann", "bo")
    change(ann, "move", (60, 50, 40, 20)), change(bo, "move", (40, 50, 40, 20))
    in_package(ann).edit(colour="blue")
    run("collect", coco.root, ann, bo)
    coco.edit(colour="navy"), add(bo, 1, (200, 200, 20, 20))
    run("collect", coco.root, ann, bo)
    assert (coco[0]["colour"], len(coco[:]), len(disputes(coco.root))) == ("navy", 2, 1)


def test_a_new_box_that_was_reclassed_here_takes_its_annotators_resize(coco, split, run):
    (ann,) = split(coco.root, "ann")
    add(ann, 1, (200, 200, 50, 20))
    run("collect", coco.root, ann)
    change(coco.root, "set_class", 0, at=1), change(ann, "move", (200, 200, 100, 60), at=1)
    assert "a.png: 1 changed by ann\n" in run("collect", coco.root, ann)
    assert [(each["category_id"], each["bbox"][2], each["area"]) for each in coco[1:]] == [(1, 100, 6000)]


@pytest.mark.parametrize("edit", [("set_class", 0), ("delete",), ("move", (214, 200, 50, 20))])
def test_an_edit_of_a_new_box_is_not_taken_for_one_of_its_neighbour(street, split, run, edit):
    (ann,) = split(street, "ann")
    add(ann, 1, (200, 200, 50, 20)), add(ann, 2, (212, 200, 50, 20))
    run("collect", street, ann)
    change(street, *edit, at=5), change(ann, "set_class", 2)
    expected = "2" + labels(street)[1:]
    run("collect", street, ann)
    assert (labels(street), disputes(street)) == (expected, [])


@pytest.fixture
def earlier(tmp_path):
    """Runs a command of release 1.1.0."""
    (folder := tmp_path / "release").mkdir()
    python = python_of("02695b6", folder)
    return lambda *line: python("-c", COMMAND, *line)


def test_the_fixes_that_release_1_1_passed_over_are_collected_now(earlier, run, tmp_path):
    text = f"<annotation>\n <object>\n  <name>Car</name>{BNDBOX(30, 40, 70, 60)}</object></annotation>"
    root, file = write_files(tmp_path / "data", {A: None, "Annotations/a.xml": text}), "Annotations/a.xml"
    earlier("split", root, "--model", "none", "--among", "ann", "--out", tmp_path / "out")
    change(ann := tmp_path / "out/ann", "move", (60, 50, 40, 20))
    write_files(root, {file: (reformatted := text.replace("\n  ", ""))})
    earlier("collect", root, ann)
    assert (root / file).read_text() == reformatted
    run("collect", root, ann)
    assert (root / file).read_text() == reformatted.replace(">30<", ">40<").replace(">70<", ">80<")


def test_a_dispute_of_release_1_1_is_settled_without_losing_later_fields(coco, earlier, run, tmp_path):
    coco.edit(0, "images", licence=1)
    earlier("split", coco.root, "--model=none", "--among=ann,bo", "--overlap=1", "--out", tmp_path / "out")
    ann, bo = tmp_path / "out/ann", tmp_path / "out/bo"
    change(ann, "set_class", 1), change(bo, "delete")
    earlier("collect", coco.root, ann, bo)
    coco.edit(segmentation=TRIANGLE), add(bo, 1, (200, 200, 20, 20))
    run("collect", coco.root, ann, bo)
    act(coco.root, ("pick", "disputed", "ann"))
    assert (coco[0]["category_id"], coco[0]["segmentation"], len(coco[:])) == (2, TRIANGLE, 2)
    assert disputes(coco.root) == [] and '"licence": 1' in coco.path.read_text()
