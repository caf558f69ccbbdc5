import numpy as np
import pytest

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.findings.kinds import CONFLICT, DUPLICATE, EXTRA, MISPLACED, MISSED
from hbb2obb_gui.review.draft import Draft
from tests.review.reviewing import (
    BEST_EXTRA,
    LABELS,
    A,
    B,
    act,
    label_file,
    launch,
    make_dataset,
    saved_text,
    waiting,
)
from tests.support import snapshot, write_files

ALL = ["extra", "extra", "conflict", "misplaced", "duplicate", "missed"]
ACCEPTED = {
    EXTRA: LABELS + BEST_EXTRA,
    CONFLICT: LABELS.replace("0 150 50 ", "1 150 50 "),
    MISPLACED: LABELS.replace("0 50 150 ", "0 68 150 "),
    DUPLICATE: LABELS,
    MISSED: LABELS,
}


@pytest.mark.parametrize("verb", ["accept", "reject"])
@pytest.mark.parametrize("kind", ACCEPTED, ids=lambda kind: kind.key)
def test_each_decision_its_undo_and_its_redo(root, kind, verb):
    expected, left = ACCEPTED[kind] if verb == "accept" else LABELS, ALL.copy()
    left.remove(kind.key)
    with launch(root) as session:
        act(session, A, verb, kind)
        assert (saved_text(session), waiting(session)) == (expected, left)
        session.undo()
        assert (saved_text(session), waiting(session)) == (LABELS, ALL)
        session.redo()
        assert saved_text(session) == expected
    with launch(root) as session:
        assert waiting(session) == left


def test_a_decision_outlives_a_change_of_model_and_threshold(root):
    with launch(root) as session:
        act(session, A, "reject", EXTRA)
    for shift, extras in ((5, 0), (6, 1)):  # IoU 0.71 and 0.67
        write_files(root, {"other/a.txt": f"2 {200 + shift} 250 30 30 0.2\n"})
        with launch(root, predictions=root / "other", conf=0.1, merge_iou=0.6) as session:
            assert waiting(session).count("extra") == extras


def test_an_accept_that_the_file_no_longer_shows_is_asked_again(session):
    for kind in (EXTRA, CONFLICT, MISPLACED):
        act(session, A, "accept", kind)
    session.save()
    label_file(session).write_text(LABELS, newline="")
    session.documents.sync(A)
    assert waiting(session) == ALL


def test_drawn_moved_and_reclassed_boxes_count_as_decided(session):
    act(session, A, "draw", (2, 350, 100, 20, 20))
    act(session, A, "move", 2, (260, 60, 40, 20))
    act(session, A, "reclass", 0, 2)
    assert waiting(session) == ALL[:-1]
    moved = LABELS.replace("0 250 50", "0 260 60").replace("0 50 50", "2 50 50")
    assert saved_text(session) == moved + "2 350 100 20 20\n"


def test_a_box_outside_the_image_is_neither_drawn_nor_moved_there(session):
    assert act(session, A, "draw", (0, 500, 100, 20, 20)) is None
    assert act(session, A, "move", 0, (500, 100, 20, 20)) is None


def test_a_deleted_box_does_not_come_back_as_an_extra(session):
    act(session, A, "delete", 0)
    assert (saved_text(session), waiting(session)) == (LABELS.partition("\n")[2], ALL)


def test_an_extra_is_accepted_as_adjusted_and_with_the_chosen_class(session):
    act(session, A, "adjust", EXTRA, (230, 200, 20, 24))
    assert (waiting(session), session.documents.dirty) == (ALL, False)
    act(session, A, "accept", EXTRA, 2)
    assert (saved_text(session), waiting(session)) == (LABELS + "2 230 200 20 24\n", ALL[1:])


def test_accepting_all_extras_adds_one_box_an_object_in_one_step(tmp_path):
    predictions = "0 100 100 40 20 0.9\n1 110 100 40 20 0.8\n0 200 100 40 20 0.7\n"
    with launch(make_dataset(tmp_path, predictions=predictions)) as session:
        draft = Draft(session.comparer.compare(B), 0.5)
        for finding in range(len(draft.compared.comparison)):
            draft.accept(finding)
        session.commit("accept all", [draft.change()])
        assert (saved_text(session, B), waiting(session, B)) == ("0 100 100 40 20\n0 200 100 40 20\n", [])
        session.undo()
        session.save()
        assert not label_file(session, B).exists()


def test_undo_takes_back_the_latest_of_two_equal_decisions(session):
    for verb in ("reject", "flag", "reject"):
        act(session, A, verb, 0)
    session.undo()
    assert session.comparer.compare(A).flagged[0]


def test_nudges_are_one_undo_step(session):
    for step in range(3):
        draft = Draft(session.comparer.compare(A), 0.5)
        draft.move(2, np.array([251.0 + step, 50, 40, 20]))
        session.commit("nudge", [draft.change()], continues=step > 0)
    assert "0 253 50 40 20\n" in saved_text(session)
    session.undo()
    assert (saved_text(session), waiting(session), session.undo()) == (LABELS, ALL, None)


def test_browsing_and_a_partial_answer_create_no_file(root, session):
    before = snapshot(root)
    assert waiting(session, B) == ["extra"] * 6
    act(session, B, "reject", EXTRA)
    act(session, B, "flag", EXTRA, note="ask")
    while waiting(session, B):
        act(session, B, "reject", EXTRA)
    assert (session.save(), snapshot(root)) == (0, before)


@pytest.mark.parametrize("predictions", ["0 99 99 40 20 0.9\n", "0 99 99 40 20 0.9\n1 99 99 40 20 0.8\n"])
def test_rejecting_every_proposal_leaves_an_empty_file(tmp_path, predictions):
    with launch(make_dataset(tmp_path, predictions=predictions + "0 9 9 9 9 0.1\n")) as session:
        act(session, B, "reject", EXTRA)
        assert (waiting(session, B), saved_text(session, B)) == ([], "")


def test_deleting_the_last_box_or_marking_an_image_leaves_an_empty_file(tmp_path):
    with launch(make_dataset(tmp_path, "0 50 50 40 20\n")) as session:
        act(session, A, "delete", 0)
        act(session, B, "mark_checked", True, range(len(session.comparer.compare(B).comparison)))
        assert (saved_text(session), saved_text(session, B), waiting(session, B)) == ("", "", [])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"images/a.jpg": None}, "shares the label file"),
        ({"labels_hbb/a.txt": b"\x89PNG\0\0\0\1\xff\0"}, "is not text"),
        ({A: b"no image"}, "a.png"),
    ],
)
def test_a_clash_or_an_unreadable_file_is_never_overwritten(root, files, cause):
    before = snapshot(write_files(root, files))
    with launch(root) as session:
        assert cause in session.comparer.compare(A).problems[0].text
        with pytest.raises(ReviewError, match=cause):
            act(session, A, "draw", (0, 20, 20, 10, 10))
        session.save()
    assert snapshot(root) == before
