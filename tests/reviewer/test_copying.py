"""Copies, the previous image's boxes, a matched box's detection, and looking at a fix again."""

import numpy as np
import pytest

from hbb2obb_gui.findings.kinds import CONFLICT, DUPLICATE, EXTRA, MATCHED, MISPLACED, MISSED
from hbb2obb_gui.review import wording
from tests.every_kind import A_LINES, B


def test_a_copy_goes_to_the_same_place_in_another_image_as_one_step(me):
    me.do(("select", [0, 5]), "copy", ("step_image", 1), "paste")
    assert me.lines == [B, A_LINES[0], A_LINES[5]] and me.view.selection == (1, 2)
    me.do("undo")
    assert me.lines == [B]


def test_copies_within_an_image_never_hide_each_other(me):
    me.do(("select", [0]), "copy", "paste", "paste", "duplicate")
    assert me.lines[6:] == ["0 58 58 40 40\n", "0 66 66 40 40\n", "0 74 74 40 40\n"]


def test_a_copy_in_the_corner_goes_the_other_way_and_one_of_the_whole_image_is_refused(me):
    width, height = me.cursor.compared.document.size
    me.do(("draw", np.array([width - 40, height - 40, width, height], float)), "duplicate")
    assert me.lines[7] == f"0 {width - 28} {height - 28} 40 40\n"
    me.do(("draw", np.array([0, 0, width, height], float)), "duplicate")
    assert len(me.lines) == 9 and "no room" in me.said


def test_pasting_leaves_out_the_boxes_that_are_there_already(me):
    me.do(("select", [0]), "copy", ("step_image", 1), "paste", ("step_image", -1))
    me.do(("select", [0, 5]), "copy", ("step_image", 1), "paste")
    assert me.lines == [B, A_LINES[0], A_LINES[5]] and me.said == "Pasted truck; 1 here already"


@pytest.mark.parametrize("key", ["copy", "duplicate", "take_detections"])
def test_an_extra_is_no_box_for_these_keys(me, key):
    assert me.kind is EXTRA
    me.do(key)
    assert me.lines == A_LINES and "first" in me.said


def test_the_previous_images_boxes_wait_for_enter(me):
    me.do("propose_previous")
    assert "no previous image" in me.said
    me.do(("step_image", 1), ("draw", np.array([35.0, 35, 75, 75])), "propose_previous")
    before = me.lines
    assert len(me.view.proposal.boxes) == 5  # The drawn box is the first one's object.
    me.do("reject")
    assert me.lines == before and not me.view.proposal
    me.do("propose_previous", ("drop_proposed_box", 3), "accept")
    assert me.lines == [*before, *A_LINES[1:4], A_LINES[5]]
    me.do("undo")
    assert me.lines == before


def test_the_previous_image_goes_by_name_whatever_the_lists_order(me):
    me.cursor.order.set(np.array([2, 0, 1]))
    me.do(("open", "images/c.png"), "propose_previous", "accept")
    assert me.lines == [B]


def test_a_matched_box_that_is_too_large_takes_its_detection(start, data):
    (data / "labels_hbb/a.txt").write_text("0 50 50 70 40\n0 150 50 50 40\n2 150 150 40 40\n", newline="")
    me = start()
    me.do(("select", [0]))
    assert me.view.shapes.kinds[0] == MATCHED and me.view.matches[0].bounds.tolist() == [
        50,
        50,
        40,
        40,
    ]
    me.do(("select", [0, 1, 2]), "take_detections")
    assert me.lines == ["0 50 50 40 40\n", "0 150 50 40 40\n", "2 150 150 40 40\n"]
    assert me.said == "Moved 2 boxes to the detection"


def test_taking_a_detection_answers_no_conflict_and_claims_no_move_that_is_none(start, data):
    (data / "labels_hbb/a.txt").write_text("0 150 50 50 40\n", newline="")
    me = start()
    for said in ("Moved car to the detection", "Select a box that differs from its detection first"):
        me.do(("select", [0]), "take_detections")
        assert (me.said, me.lines, me.kind) == (said, [A_LINES[1]], CONFLICT)
        assert me.cursor.compared.undecided[me.view.current]


def test_copies_are_still_compared_and_a_second_enter_decides_none_of_them(start, data):
    (data / "labels_hbb/b.txt").write_text("")
    (data / "predictions/b.txt").write_text("1 50 50 40 40 0.9\n0 168 50 40 40 0.9\n")
    me = start()
    me.do(("step_image", 1), "propose_previous", "accept", "accept")
    waiting = {me.cursor.compared.kind_of(each) for each in me.view.waiting}
    assert me.lines == A_LINES and waiting == {CONFLICT, MISPLACED, MISSED, DUPLICATE}
    assert me.kind is CONFLICT and not me.view.selection


def test_a_paste_never_doubles_a_box_that_is_nearly_the_same(start, data):
    (data / "labels_hbb/b.txt").write_text("0 51 50 40 40\n")
    me = start()
    me.do(("select", [0]), "copy", ("step_image", 1), "paste")
    assert len(me.lines) == 1 and me.said == "That box is here already"


def test_detections_that_arrive_leave_the_offered_boxes_alone(me, monkeypatch):
    with monkeypatch.context() as undetected:
        undetected.setattr(me.review.comparer, "detected", lambda image, **_: None)
        me.do(("open", "images/c.png"), "propose_previous")
    me.do(("detections_arrived", "images/c.png"), "accept")
    assert me.lines == [B]


def test_a_finding_that_an_edit_has_fixed_has_one_row(me):
    me.do(("select", [1]), ("set_class", 2), ("select", []))
    entries = me.view.findings_and_fixes()
    assert len(entries) == 6
    assert wording.about_fix(me.view, entries[2], me.cursor.review.class_name)[1] == "Conflict: car → truck"


def test_fixed_findings_keep_their_rows_and_lead_to_their_boxes(me):
    kinds = [me.cursor.compared.kind_of(each) for each in me.view.findings_and_fixes()]
    me.do("accept", "accept", "accept", "accept", "delete", "delete")
    fixes = me.view.findings_and_fixes()
    told = [wording.about_fix(me.view, each, me.cursor.review.class_name) for each in fixes]
    assert [kind for kind, _, _ in told] == kinds
    assert [done for _, _, done in told] == ["added", "added", "changed", "moved", "deleted", "deleted"]
    selected = []
    for fix in fixes:
        me.do(("focus", me.view.recalling(fix)))
        selected.append(me.view.selection)
        assert me.view.focus() is not None
    assert selected == [(4,), (5,), (1,), (2,), (), ()]
    me.do("undo")
    assert me.kind is MISSED and not me.view.recalled and len(me.view.findings_and_fixes()) == 6


def test_a_faint_detection_is_not_called_nothing(start, data):
    (data / "predictions/b.txt").write_text("0 100 100 60 60 0.1\n")
    me = start()
    me.do(("step_image", 1))
    assert wording.meaning(me.cursor.compared, me.view.current, str).endswith("nothing in your box for sure")
