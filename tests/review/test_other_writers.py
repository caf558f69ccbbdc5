import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, parse_labels
from hbb2obb_gui.dataset.labels.diff import LineEdit, replayed
from hbb2obb_gui.dataset.labels.interface import Units
from hbb2obb_gui.dataset.labels.merge import merge_edits
from hbb2obb_gui.findings.kinds import CONFLICT, EXTRA, MISSED
from hbb2obb_gui.review.document import BothChanged, Document, StaleChange
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.store import locks
from hbb2obb_gui.store.changes import Change, Operation, OperationKind
from tests.review.reviewing import (
    BEST_EXTRA,
    LABELS,
    SIZE,
    A,
    B,
    act,
    label_file,
    launch,
    make_dataset,
    race,
    saved_text,
    start_child,
    waiting,
)

THEIRS = "2 350 20 10 10\n"


def test_a_changed_file_is_reloaded_where_we_have_no_changes(session, notices):
    act(session, A, "reject", EXTRA)
    label_file(session).write_text(THEIRS, newline="")
    assert session.documents.sync(A).boxes.rows().tolist() == [[2, 350, 20, 10, 10]]
    assert (session.save(), notices) == (0, [])


def test_both_sets_of_changes_are_kept_and_undo_takes_back_only_ours(session, notices):
    act(session, A, "accept", EXTRA)
    act(session, A, "accept", CONFLICT)
    theirs = LABELS.partition("\n")[2] + THEIRS
    label_file(session).write_text(theirs, newline="")
    assert saved_text(session) == theirs.replace("0 150 50", "1 150 50") + BEST_EXTRA
    assert notices == ["Another program changed labels_hbb/a.txt. Its changes and yours are both kept."]
    session.undo()
    session.undo()
    assert saved_text(session) == theirs


@pytest.mark.parametrize("keep_ours", [True, False])
def test_the_annotator_chooses_where_both_changed_one_line(root, keep_ours):
    theirs = LABELS.replace("0 150 50", "2 150 50")
    with launch(root) as session:
        act(session, A, "accept", CONFLICT)
        act(session, A, "accept", EXTRA)
    label_file(session).write_text(theirs, newline="")
    with launch(root) as session:
        assert recover(session) == [A]
        with pytest.raises(BothChanged, match=r"a\.txt, line 2") as raised:
            session.save()
        (clash,) = raised.value.clashes
        assert [each.line for each in clash[1:4]] == [f"{class_id} 150 50 40 20\n" for class_id in (0, 1, 2)]
        assert label_file(session).read_text() == theirs
        session.documents.sync(A, {clash: keep_ours})
        assert saved_text(session) == theirs.replace("2 150", "1 150" if keep_ours else "2 150") + BEST_EXTRA


@pytest.mark.parametrize("box", [0, 1])
def test_where_both_deleted_one_of_two_equal_lines_the_other_stays(tmp_path, box):
    with launch(make_dataset(tmp_path, THEIRS * 2)) as session:
        act(session, A, "delete", box)
        label_file(session).write_text(THEIRS + BEST_EXTRA, newline="")
        assert saved_text(session) == THEIRS + BEST_EXTRA


def test_a_write_during_our_save_is_not_overwritten(session, monkeypatch):
    def flush_slowly(descriptor):
        monkeypatch.undo()
        label_file(session).write_text(LABELS + THEIRS, newline="")

    act(session, A, "accept", EXTRA)
    monkeypatch.setattr(os, "fsync", flush_slowly)
    assert saved_text(session) == LABELS + THEIRS + BEST_EXTRA


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_file_that_vanished_takes_none_of_our_work_along(session, notices, comes_back):
    act(session, A, "delete", 0)
    label_file(session).unlink()
    session.documents.sync(A)
    if comes_back:
        label_file(session).write_text(LABELS, newline="")
    assert (saved_text(session), len(notices)) == (LABELS.partition("\n")[2], 0 if comes_back else 1)


def test_a_stale_step_is_dropped_and_no_step_is_undone_twice_after_a_crash(root):
    with launch(root) as session:
        act(session, A, "delete", 0)
        act(session, A, "accept", EXTRA)
        theirs = BEST_EXTRA.replace("0 200", "2 200")
        label_file(session).write_text(saved_text(session).replace(BEST_EXTRA, theirs), newline="")
        session.documents.sync(A)
        with pytest.raises(StaleChange, match="Can't undo"):
            session.undo()
        session.undo()
    with launch(root) as session:
        assert (recover(session), session.undo(), saved_text(session)) == ([A], None, LABELS + theirs)


SPELLINGS = [
    lambda row: " ".join(map(str, row)) + "\n",
    lambda row: " ".join(map(str, row)) + "\r\n",
    lambda row: f"{row[0]}\t" + "\t".join(f"{value:.3f}" for value in row[1:]) + "\n",
    lambda row: f"{row[0]} " + " ".join(f"{value:.6f}" for value in np.divide(row[1:], SIZE * 2)) + " 0.5\n",
]
FATES = {
    "keep": lambda row: row,
    "delete": lambda row: None,
    "reclass": lambda row: (row[0] + 1, *row[1:]),
    "move": lambda row: (row[0], row[1] + 3, *row[2:]),
}
fates, additions = st.sampled_from(["keep", *FATES]), st.lists(st.integers(0, 4), unique=True)


@settings(max_examples=150)
@given(
    plan=st.lists(st.tuples(fates, fates), max_size=6),
    added=st.tuples(additions, additions),
    spellings=st.tuples(*[st.sampled_from(SPELLINGS)] * 2),
    keep_ours=st.booleans(),
    shuffling=st.randoms(),
)
def test_the_three_way_join(plan, added, spellings, keep_ours, shuffling):
    def file_of(lines):
        return parse_labels("".join(lines).encode(), "a.txt", NewFileStyle(Units.PIXELS))

    spell, respell = spellings
    rows = [(0, 30 + 50 * number, 50, 20, 10) for number in range(len(plan))]
    mine, other = ([FATES[each[side]](row) for each, row in zip(plan, rows, strict=True)] for side in (0, 1))
    my_new, their_new = ([(1, 30 + 50 * number, 200, 20, 10) for number in side] for side in added)
    base = file_of(map(spell, rows))
    edits = [LineEdit(n, base.lines[n], row and spell(row)) for n, row in enumerate(mine) if row != rows[n]]
    edits = [*edits[::-1], *(LineEdit(99, None, base.new_line(Box(row[0], row[1:]), SIZE)) for row in my_new)]
    ours, _ = Document(A, SIZE, base, b"", True).changed_by(Change(A, tuple(edits), units=base.units))
    their_lines = [respell(row) for row in other + their_new if row]
    shuffling.shuffle(their_lines)
    theirs = file_of(their_lines)

    _, clashes = merge_edits(base, ours.pending, theirs, SIZE, {})
    disputed = [n for n, pair in enumerate(plan) if pair.count("delete") == 1 and "keep" not in pair]
    assert [clash.before.line for clash in clashes] == [base.lines[n] for n in disputed]
    edits, clashes = merge_edits(base, ours.pending, theirs, SIZE, dict.fromkeys(clashes, keep_ours))
    joined = file_of(replayed(theirs.lines, edits))
    ours_wins = [a != "keep" and (b == "keep" or keep_ours) for a, b in plan]
    expected = [a if wins else b for wins, a, b in zip(ours_wins, mine, other, strict=True)]
    for n in (n for n, pair in enumerate(plan) if set(pair) == {"reclass", "move"}):
        expected[n] = FATES["move"](FATES["reclass"](rows[n]))
    expected = sorted({*filter(None, expected), *my_new, *their_new})
    assert (sorted(map(tuple, joined.boxes(SIZE).rows().round().tolist())), clashes) == (expected, [])
    assert {respell(row) for row in other + their_new if row in expected} <= set(joined.lines)


def test_two_processes_lose_none_of_each_others_work(root):
    script = """
    print(flush=True), input()
    with launch(root) as session:
        for step in range(25):
            act(session, A, "draw", (int(sys.argv[2]), 10 + 15 * step, 200 + 20 * int(sys.argv[2]), 10, 10))
            session.save()
        assert session.store.folder.parent == root and not session.store.database.is_behind
    """
    race([start_child(script, root, number) for number in (1, 2)])
    with launch(root) as session:
        lines = label_file(session).read_text().removeprefix(LABELS).splitlines()
        drawn = [f"{c} {10 + 15 * step} {200 + 20 * c} 10 10" for c in (1, 2) for step in range(25)]
        assert sorted(lines) == sorted(drawn)
        assert (len(session.comparer.compare(A).document.decisions), recover(session)) == (50, [])


def test_a_living_windows_work_is_left_alone_and_its_locks_die_with_it(root, session, monkeypatch):
    monkeypatch.setattr(locks, "WAIT_SECONDS", 0.1)
    script = """
    session = launch(root)
    act(session, A, "accept", EXTRA)
    with session.store.locks.writing():
        print(flush=True), input()
    """
    with start_child(script, root) as child:
        child.stdout.readline()
        assert (recover(session), session.store.locks.others_alive()) == ([], True)
        act(session, B, "accept", EXTRA)
        with pytest.raises(ReviewError, match="Another window or command is writing"):
            session.save()
        child.kill()
    assert (recover(session), session.store.locks.others_alive()) == ([A], False)
    assert (saved_text(session), saved_text(session, B)) == (LABELS + BEST_EXTRA, BEST_EXTRA)


def test_two_windows_that_died_on_one_image_are_both_recovered(root):
    with launch(root) as one, launch(root) as other:
        act(one, A, "accept", EXTRA)
        act(other, A, "accept", CONFLICT)
        act(other, A, "reject", MISSED)
        one.documents.sync(A)
        assert "missed" not in waiting(one)
    with launch(root) as session:
        assert recover(session) == [A]
        assert saved_text(session) == LABELS.replace("0 150 50", "1 150 50") + BEST_EXTRA


def test_undo_after_a_crash_does_not_reach_back_past_a_batch(root):
    with launch(root) as session:
        act(session, A, "delete", 0)
        session.save()
        session.store.journal.append(Operation("remap", (), OperationKind.BATCH), {})
        act(session, A, "accept", EXTRA)
    with launch(root) as session:
        recover(session)
        assert [step.description for step in session.steps.done] == ["accept"]


def test_unsaved_work_waits_while_its_image_cant_be_read(root, tmp_path, notices):
    with launch(root) as session:
        act(session, A, "accept", EXTRA)
    (root / A).rename(tmp_path / "away")
    with launch(root, notices) as session:
        assert (recover(session), session.save()) == ([], 0)
    assert "wait in the store" in notices[0]
    (tmp_path / "away").rename(root / A)
    with launch(root) as session:
        assert (recover(session), saved_text(session)) == ([A], LABELS + BEST_EXTRA)
