"""Another program renumbers the classes, in the names and the labels together or in the names alone."""

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.review.opening import Request, begin_review
from hbb2obb_gui.review.recovery import recover
from tests.review.other_tool import TOOLS, A
from tests.review.reviewing import act
from tests.support import write_files
from tests.team.street import report

STATE = {0: {"box": (10, 10, 60, 60), "class": "Car"}, 1: {"box": (110, 10, 60, 60), "class": "Bus"}}


@pytest.fixture
def tool(tmp_path, request):
    tool = TOOLS[getattr(request, "param", "yolo")](tmp_path / "data")
    tool.make(STATE)
    return tool


def renumber(tool, *, labels=True, between=lambda: None):
    tool.load()
    (tool.root / "classes.txt").write_text("Bus\nCar\nVan\n")
    between()
    if labels:
        tool.save(0)


def classes(tool):
    return [own["class"] for own in tool.read().values() if own]


def audited(found):
    return found["audit"]["errors"], found["progress"]["images_checked"]


@pytest.mark.parametrize("tool", TOOLS, indirect=True)
@pytest.mark.parametrize("labels", [True, False])
def test_an_audit_and_its_check_marks_stay(tool, labels):
    with open_review(tool.root, model="none") as review:
        review.mark_checked(*review.audit(1))
    renumber(tool, labels=labels)
    assert audited(report(tool.root)) == audited(report(tool.root)) == (0, 1)


def test_an_open_review_follows_labels_that_are_renumbered_after_the_names(tool):
    with open_review(tool.root, model="none") as review:
        review.mark_checked(*review.audit(1))
        renumber(tool, between=review.report)
        assert audited(review.report()) == (0, 1)


@pytest.mark.parametrize("killed", [False, True])
def test_an_unsaved_reclass_to_the_id_that_its_box_is_then_given_is_kept(tool, killed):
    options = {"detector": {"model": "none"}}
    session = begin_review(Request(tool.root, **options), print)
    act(session, A, "reclass", 0, 1)
    act(session, A, "delete", 1)
    if killed:
        session.close()
    renumber(tool)
    with begin_review(Request(tool.root, **options), print) if killed else session as session:
        recover(session)
        session.save()
    assert classes(tool) == ["Bus"]


def test_the_work_and_a_restore_go_by_the_names(tool, cli):
    with open_review(tool.root, model="none") as review:
        review.set_class(review.boxes(A)[0], 2)
    renumber(tool)
    (fix,) = report(tool.root)["fixes"]
    assert (fix["action"], fix["old_class"]) == ("reclassed", 1)
    assert cli("restore", tool.root, "--yes")[0] == 0 and tool.read() == STATE | {"image": {}}


def test_an_unsaved_reclass_follows_labels_that_are_renumbered_after_the_names(tool):
    with open_review(tool.root, model="none") as review:
        review.set_class(review.boxes(A)[0], 1)
        renumber(tool, between=review.report)
    assert classes(tool) == ["Bus", "Bus"]


def test_a_restore_goes_by_the_names_after_the_folder_is_renamed_too(tmp_path, cli):
    root = write_files(tmp_path, {A: None, "classes.txt": "Car\nBus\n", "mine/a.txt": "0 50 50 40 20\n"})
    with open_review(root, model="none", hbb_dir="mine") as review:
        review.add(A, 1, (200, 200, 20, 20))
    write_files(root, {"classes.txt": "Bus\nCar\n", "mine/a.txt": "1 50 50 40 20\n0 200 200 20 20\n"})
    open_review(root, model="none", hbb_dir="mine").close()
    (root / "mine").rename(root / "final")
    assert cli("restore", root, "--hbb_dir", "final", "--yes")[0] == 0
    assert (root / "final/a.txt").read_text() == "1 50 50 40 20\n"


@pytest.mark.parametrize("tool", TOOLS, indirect=True)
def test_an_audit_stays_when_a_class_is_renamed_everywhere(tool):
    with open_review(tool.root, model="none") as review:
        review.mark_checked(*review.audit(1))
    for file in (each for suffix in ("txt", "xml", "json") for each in tool.root.rglob(f"*.{suffix}")):
        file.write_text(file.read_text().replace("Bus", "Van2"))
    assert audited(report(tool.root)) == (0, 1)


@pytest.mark.parametrize("tool", ["labelme"], indirect=True)
def test_decisions_follow_labels_that_hold_names_though_a_reclass_makes_them_look_unmoved(tool):
    with open_review(tool.root, model="none") as review:
        review.move(review.boxes(A)[0], (45, 40, 60, 60))
    tool.load()
    tool.set(0, "class", "Bus")
    tool.save(0)
    renumber(tool, labels=False)
    with begin_review(Request(tool.root, detector={"model": "none"}), print) as session:
        (decision,) = session.documents.read(A).decisions
        assert session.dataset.names.by_id[decision.class_id] == "Car"


def test_an_unsaved_reclass_is_kept_where_the_file_cannot_show_that_it_was_renumbered(tool):
    with open_review(tool.root, model="none") as review:
        review.set_class(review.boxes(A)[0], 1)
        tool.load()
        tool.set(1, "class", "Car")  # So this box keeps its id.
        (tool.root / "classes.txt").write_text("Bus\nCar\nVan\n")
        tool.save(0)
    assert classes(tool) == ["Bus", "Car"]
