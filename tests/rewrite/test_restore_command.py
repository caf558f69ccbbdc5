import contextlib
import io
import shlex
import sqlite3
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, parse_labels
from hbb2obb_gui.dataset.labels.diff import edits_between, replayed
from hbb2obb_gui.dataset.labels.interface import Units
from hbb2obb_gui.review import batch
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.store.changes import OperationKind
from hbb2obb_gui.store.history import ORIGINALS, Rewrite
from hbb2obb_gui.tasks.rewrite.restore import apply_restore, plan_restore
from tests.rewrite.rig import NEW, A, B, answer_extra, dataset_in, delete, draw, opened, remembered
from tests.support import WINDOWS, snapshot, write_files


@pytest.fixture
def days(tmp_path):
    """The dataset after two launches, and its files and decisions before each and at the end."""
    root = dataset_in(tmp_path)
    states = [(snapshot(root), {})]
    for work in (
        lambda session: (answer_extra(session, A, "accept"), answer_extra(session, NEW, "reject")),
        lambda session: (delete(session, A), draw(session, B)),
    ):
        with opened(root) as session:
            work(session)
            session.save()
        states.append(state(root))
    return root, states


def state(root):
    return snapshot(root), remembered(root)[0]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_every_point_comes_back_byte_for_byte(cli, days):
    root, (originals, second, last) = days
    status, out, _ = cli("restore", root, "--yes")
    assert "will undo 4 changes in 3 files, and 3 decisions. It removes 1 file created since." in out
    assert (status, state(root)) == (0, originals)
    assert cli(*shlex.split(out.split("To undo it: ")[1], posix=not WINDOWS)[1:], "--yes")[0] == 0
    assert state(root) == last
    for point, expected in ((2, second), (1, originals), (3, last)):
        assert cli("restore", root, "--to", point, "--yes")[0] == 0
        assert state(root) == expected
    assert "Nothing to undo" in cli("restore", root, "--to", 3)[1]


def test_listing_and_a_dry_run_change_nothing(cli, days):
    root, states = days
    listing = cli("restore", root, "--list")[1]
    assert [line.split()[::3] for line in listing.splitlines()[2:]] == [["1", "2"], ["2", "2"]]
    assert len(cli("restore", root, "b", "--list")[1].splitlines()) == 3
    assert "labels_hbb/new.txt: to be removed" in cli("restore", root, "--dry_run", "--yes")[1]
    assert (state(root), cli("restore", root, "--list")[1]) == (states[-1], listing)


def test_looking_makes_no_store(cli, tmp_path):
    root = dataset_in(tmp_path)
    assert "no restore points" in cli("restore", root, "--list")[1]
    assert "Nothing to undo" in cli("restore", root, "--dry_run")[1]
    assert not (root / ".hbb2obb-review").exists()


@pytest.mark.parametrize(
    ("stdin", "expected"),
    [(io.StringIO("y\n"), 2), (Terminal("\n"), 1), (Terminal(""), 1), (Terminal("Y\n"), 0)],
)
def test_it_asks_first(cli, days, monkeypatch, stdin, expected):
    root, states = days
    monkeypatch.setattr(sys, "stdin", stdin)
    status, out, err = cli("restore", root)
    assert (status, "will undo 4 changes" in out, "--yes" in err) == (expected, True, expected == 2)
    assert state(root) == states[0 if expected == 0 else -1]


@pytest.mark.parametrize("name", ["{root}/images/a.jpg", "data/images/a.jpg", A, "a.jpg", "a", "A.JPG", None])
def test_one_image_goes_back_alone(cli, days, monkeypatch, name):
    root, (originals, _, last) = days
    monkeypatch.chdir(root.parent)
    target = [root, name.format(root=root)] if name else [root / A]
    assert cli("restore", *target, "--yes")[0] == 0
    files, decisions = state(root)
    assert files == last[0] | {"labels_hbb/a.txt": originals[0]["labels_hbb/a.txt"]}
    assert decisions == {image: each for image, each in last[1].items() if image != A}


def test_what_it_cannot_find_is_named(cli, tmp_path):
    root = dataset_in(tmp_path, {"images/x/0.jpg": None, "images/y/0.jpg": None, "images/t.001.jpg": None})
    for arguments, words in (
        (["0"], "could be images/x/0.jpg, images/y/0.jpg"),
        (["t"], "no image t."),
        (["--to", 4], "no restore point 4"),
    ):
        status, _, err = cli("restore", root, *arguments, "--yes")
        assert status == 2 and words in err
    assert cli("restore", root, "y/0", "t.001", "--yes")[0] == 0


def test_a_crashed_windows_edits_lie_inside_the_new_point(cli, tmp_path):
    root = dataset_in(tmp_path)
    originals = snapshot(root)
    with opened(root) as session:
        draw(session, B)
    assert "unsaved changes to 1 image" in cli("restore", root, "--dry_run")[2]
    assert snapshot(root) == originals
    assert cli("restore", root, "--yes")[0] == 0
    with opened(root) as session:
        assert (recover(session), snapshot(root)) == ([], originals)
    assert cli("restore", root, "--to", 2, "--yes")[0] == 0
    assert (root / "labels_hbb/b.txt").read_text() == "2 100 100 30 30\n0 200 250 20 20\n"


def test_a_damaged_label_file_can_be_restored_and_is_kept(cli, days):
    root, states = days
    (root / "labels_hbb/a.txt").write_bytes(b"\0\0\0\0\0\0\x01")
    damaged = snapshot(root)
    assert (cli("restore", root, "--yes")[0], state(root)) == (0, states[0])
    assert (cli("restore", root, "--to", 3, "--yes")[0], snapshot(root)) == (0, damaged)


def test_across_a_remap(cli, days):
    root, states = days
    cli("remap", root, "--class_map", "0=1,1=0,2=2")
    assert "renumbered after the originals" in cli("restore", root, "a", "--dry_run")[2]
    with opened(root) as window:
        window.store.locks.announce()
        status, _, err = cli("restore", root, "--yes")
        assert status == 1 and "another window" in err
    assert (cli("restore", root, "--to", 3, "--yes")[0], state(root)) == (0, states[-1])
    assert "renumbered" not in cli("restore", root, "a", "--dry_run")[2]


def test_taking_back_a_remap_undoes_no_decision(cli, tmp_path):
    files = {"images/a.png": None, "classes.txt": "car\nbus\ntruck\n"}
    files["labels_hbb/a.txt"] = "2 50 50 40 40\n0 150 150 40 40\n1 250 50 40 40\n"
    files["predictions/a.txt"] = "0 50 50 40 40 0.9\n0 150 150 40 40 0.9\n"
    write_files(tmp_path, files)
    with open_review(tmp_path, predictions=tmp_path / "predictions") as review:
        for finding in review.findings():
            review.reject(finding)
        review.mark_checked("images/a.png")
    cli("remap", tmp_path, "--class_map", "0=1,1=0,2=2")
    plan = cli("restore", tmp_path, "--to", 1, "--dry_run")[1]
    assert "will undo 3 changes in 2 files.\n" in plan


def test_the_journal_gets_the_lines_and_the_decisions(days):
    root, states = days
    with opened(root) as session:
        apply_restore(session, plan_restore(session, session.store.history.points()[1]))
        *_, (*_, operation) = session.store.journal.entries()
    change = {change.image: change for change in operation.changes}[B]
    assert operation.kind is OperationKind.BATCH
    assert (change.edits, change.removed) == (((1, "0 200 250 20 20\n", None),), states[-1][1][B])


def test_an_edit_after_the_plan_stops_it(days):
    root, _ = days
    with opened(root) as session:
        plan = plan_restore(session, ORIGINALS)
        draw(session, B, x=20)
        session.save()
        before = snapshot(root)
        with pytest.raises(ReviewError, match=r"Nothing was changed.*b\.txt"):
            apply_restore(session, plan)
    assert snapshot(root) == before


def test_a_full_disk_changes_nothing(cli, days, monkeypatch):
    root, states = days
    write = batch.write_or_remove

    def failing(path, content):
        if path.name == "b.txt":
            raise OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(batch, "write_or_remove", failing)
    status, _, err = cli("restore", root, "--yes")
    assert "Nothing was changed: labels_hbb/b.txt can't be written: No space left" in err
    assert (status, state(root)) == (1, states[-1])


def test_a_record_of_a_file_elsewhere_is_left_alone(cli, days):
    root, states = days
    (outside := root.parent / "notes.txt").write_text("mine", newline="")
    with opened(root) as session:
        session.store.history.before_write("../notes.txt", b"theirs")
    assert "outside the dataset: ../notes.txt" in cli("restore", root, "--yes")[2]
    assert (outside.read_text(), state(root)) == ("mine", states[0])


def test_a_killed_batch_in_a_folder_elsewhere_names_the_flag_that_reaches_it(cli, days):
    root, _ = days
    with opened(root) as session:
        session.store.history.open_batch([Rewrite("../labels/a.txt", b"old", b"new")])
    assert "Use the --hbb_dir and --map_path that were used then." in cli("restore", root, "--yes")[2]


def test_work_after_a_batch_gets_a_point_that_lies_after_it(cli, tmp_path):
    root = dataset_in(tmp_path)
    with opened(root) as session:
        draw(session, A)
        draw(session, B)
        apply_restore(session, plan_restore(session, ORIGINALS, [A]))
        between = state(root)
        draw(session, NEW)
        session.save()
    assert (cli("restore", root, "--to", 3, "--yes")[0], state(root)) == (0, between)


def test_after_any_damaged_page_restore_puts_a_file_back_or_says_that_it_is_lost(tmp_path, cli):
    names = [f"{number:03}" for number in range(90)]
    data = write_files(
        tmp_path / "data", {f"images/{name}.png": None for name in names} | {"found/000.txt": ""}
    )
    write_files(data, {f"labels/{name}.txt": f"0 50 50 40 {name}\n" for name in names})
    originals = snapshot(data)
    with open_review(data, predictions=data / "found") as review:
        for name in names:
            review.add(f"images/{name}.png", 0, (200, 200, 9, 9))
    edited, store = snapshot(data), data / STORE_FOLDER / "review.sqlite"
    with contextlib.closing(sqlite3.connect(store)) as connection:
        query = "SELECT min(pageno), max(pageno) FROM dbstat WHERE pagetype = 'leaf' AND name = ?"
        pages = [
            page
            for table in ("writes", "contents", "changes")
            for page in connection.execute(query, [table]).fetchone()
        ]
    sound = store.read_bytes()
    for page in pages:
        write_files(data, edited)
        store.write_bytes(sound[: 4096 * (page - 1)] + b"\xff" * 4096 + sound[4096 * page :])
        status, out, warnings = cli("restore", data, "--yes")
        stayed = [name for name, content in snapshot(data).items() if content != originals[name]]
        assert status == 0 and "Nothing to undo" not in out and "are lost" in warnings
        assert len(stayed) < len(names)
        assert all(name in warnings for name in stayed) or f"{len(stayed) - 20} more" in warnings


@given(st.lists(st.sampled_from("abcdef"), max_size=12), st.lists(st.sampled_from("abcdef"), max_size=12))
def test_the_edits_between_two_files_lead_from_one_to_the_other(before, after):
    def objects(letters):
        """A capital is the same box in another class."""
        rows = (f"{int(each.isupper())} {ord(each.lower()) * 20} 50 10 10\n" for each in letters)
        return parse_labels("".join(rows).encode(), "", NewFileStyle(Units.PIXELS)).objects((9999, 99))

    old, new = ([each.line for each in objects(side)] for side in (before, after))
    assert replayed(old, edits_between(objects(before), objects(after))) == new
    assert len(edits_between(objects([*"uvw", *before, *"xyz"]), objects([*"uw", *before, *"xYz"]))) == 2
