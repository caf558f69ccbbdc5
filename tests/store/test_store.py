import contextlib
import getpass
import random
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from hbb2obb_gui.core.boxes import Box, Boxes, Outline
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.paths import STORE_FOLDER, side_folder
from hbb2obb_gui.findings.kinds import CONFLICT, EXTRA, MISPLACED, MISSED
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.store import database
from hbb2obb_gui.store.changes import Change
from hbb2obb_gui.store.history import ORIGINALS
from hbb2obb_gui.store.records import Decision, Verdict
from tests.review.reviewing import BEST_EXTRA, LABELS, A, B, act, launch, saved_text, waiting
from tests.support import snapshot


def connected(root, name="review.sqlite"):
    return contextlib.closing(sqlite3.connect(root / STORE_FOLDER / name, isolation_level=None))


def store_bytes(root):
    return {path.name: path.read_bytes() for path in (root / STORE_FOLDER).iterdir()}


@pytest.fixture
def used(root):
    """A's best extra is saved, its other is rejected, and B has one unsaved."""
    with launch(root) as session:
        act(session, A, "accept", EXTRA)
        act(session, A, "reject", EXTRA)
        session.save()
        act(session, B, "accept", EXTRA)
    return root


def work_goes_on(root):
    """Two launches, since damage that is met in use is mended by the next. Gives what they said."""
    notices = []
    for _ in range(2):
        with launch(root, notices) as session:
            recover(session)
            assert len(session.comparer.compare(A).document.boxes) == 7
            with contextlib.suppress(ReviewError):
                list(map(session.store.history.content, session.store.history.keys_at(ORIGINALS).values()))
    with launch(root) as session:
        act(session, A, "reject", CONFLICT)
    later = []
    with launch(root, later) as session:
        recover(session)
        assert "conflict" not in waiting(session) and not later
        assert saved_text(session) == LABELS + BEST_EXTRA
    return " ".join(notices)


@pytest.mark.parametrize("name", ["review.sqlite", "detections.sqlite"])
@pytest.mark.parametrize(
    "spoil", [lambda good: b"garbage " * 999, lambda good: good[:-5000], lambda g: g[:50]]
)
def test_a_damaged_store_is_set_aside_with_a_message(used, name, spoil):
    path = used / STORE_FOLDER / name
    path.write_bytes(damaged := spoil(path.read_bytes()))
    assert "has been set aside as" in work_goes_on(used)
    assert [path.read_bytes() for path in path.parent.glob(f"{name}.damaged-*-1")] == [damaged]


@pytest.mark.parametrize("text", [b"CREATE TABLE", b"images/b.png", b"data BLOB", b"launch TEXT"])
def test_one_wrong_byte_in_the_schema_or_an_index_is_noticed(used, text):
    for path in (used / STORE_FOLDER).glob("*.sqlite"):
        path.write_bytes(path.read_bytes().replace(text, b"\xc3" + text[1:], 1))
    assert "has been set aside as" in work_goes_on(used)


def test_launches_that_meet_one_damaged_store_at_once_set_it_aside_once(used):
    def reject(kind):
        with launch(used) as session:
            act(session, A, "reject", kind)

    (used / STORE_FOLDER / "review.sqlite").write_bytes(b"garbage " * 999)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(reject, (EXTRA, CONFLICT, MISPLACED, MISSED)))
    with launch(used) as session:
        assert waiting(session) == ["duplicate"]
        assert len(list(session.store.folder.glob("*.damaged-*[0-9]"))) == 1


@pytest.mark.parametrize("large", [False, True], ids=["checked at launch", "met in use"])
@pytest.mark.parametrize("table", ["changes_by_image", "settings", "changes", "contents"])
def test_damage_in_the_middle_costs_only_what_it_hit(used, monkeypatch, table, large):
    monkeypatch.setattr(database, "CHECKED_UP_TO_BYTES", 0 if large else 2**30)
    with connected(used) as store:
        ((page,),) = store.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,))
    with (used / STORE_FOLDER / "review.sqlite").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(random.Random(0).randbytes(4096))
    assert "has been set aside as" in work_goes_on(used)
    with launch(used) as session:
        assert ("extra" in waiting(session)) == (table == "changes")
        assert (used / "labels_hbb/b.txt").exists() == (table != "changes")
        history = session.store.history
        with pytest.raises(ReviewError, match="damaged") if table == "contents" else contextlib.nullcontext():
            assert history.content(history.keys_at(ORIGINALS)["labels_hbb/a.txt"]) == LABELS.encode()


@pytest.mark.parametrize(
    "spoil",
    [
        "UPDATE changes SET added = '[[' WHERE rowid = 1",
        """UPDATE changes SET added = replace(added, '200.0', '"x"') WHERE rowid = 1""",
        "UPDATE changes SET added = replace(added, 'verdict', 'verdikt') WHERE rowid = 1",
        "UPDATE changes SET edits = '[[0, 5]]' WHERE rowid = 3",
        "UPDATE operations SET kind = 'what' WHERE rowid = 1",
        "UPDATE settings SET value = '{' WHERE name = 'thresholds'",
        "DROP TABLE open_batch",
    ],
)
def test_a_bad_record_costs_no_other_decision(used, spoil):
    with connected(used) as store:
        store.execute(spoil)
    assert "damaged" in work_goes_on(used)
    with launch(used) as session:
        assert "extra" not in waiting(session)


def test_a_bad_record_is_named_among_the_losses(used):
    with connected(used) as store:
        store.execute("UPDATE changes SET added = '[[' WHERE rowid = 1")
    assert "some or all of its decisions are lost" in work_goes_on(used)


def test_a_damaged_file_in_the_data_folder_is_kept_when_its_store_moves_into_the_dataset(used, notices):
    side = side_folder(used)
    shutil.copytree(used / STORE_FOLDER, side)
    (side / "review.sqlite").write_bytes(damaged := b"garbage " * 999)
    launch(used, notices).close()
    (kept,) = (used / STORE_FOLDER).glob("review.sqlite.damaged-*")
    assert (kept.read_bytes(), side.exists()) == (damaged, False) and str(kept) in notices[-1]


@pytest.mark.parametrize("in_the_log", [False, True])
def test_a_newer_store_is_left_byte_for_byte(used, tmp_path, notices, in_the_log):
    with connected(used) as store:
        store.execute("PRAGMA user_version = 99")
        root = shutil.copytree(used, tmp_path / "killed") if in_the_log else used
    before = store_bytes(root)
    with launch(root, notices) as session:
        act(session, A, "delete", 6)
        assert (session.store.is_newer, saved_text(session)) == (True, LABELS)
    assert store_bytes(root) == before and "newer version" in notices[0]


@pytest.mark.parametrize(("system", "mode"), [("ext4", "wal"), ("nfs4", "delete"), ("fuse.sshfs", "delete")])
def test_no_write_ahead_log_on_a_share(used, monkeypatch, system, mode):
    mounts = [SimpleNamespace(mountpoint=used.anchor, fstype="ext4", opts="rw")]
    mounts.append(SimpleNamespace(mountpoint=str(used.resolve()), fstype=system, opts="rw"))
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with launch(used) as session:
        act(session, A, "reject", CONFLICT)
        assert session.store.database.read("PRAGMA journal_mode") == [(mode,)]
        assert len(list(session.store.folder.glob("*-wal"))) == (2 if mode == "wal" else 0)


def test_deleting_the_store_loses_no_saved_label(used):
    before = snapshot(used)
    shutil.rmtree(used / STORE_FOLDER)
    with launch(used) as session:
        assert (len(session.comparer.compare(A).document.boxes), session.save(), snapshot(used)) == (
            7,
            0,
            before,
        )


def test_every_operation_and_decision_has_its_author_and_time(root):
    began = time.time()
    for name, kind in (("ann", EXTRA), ("bö'; --", CONFLICT)):
        with launch(root, annotator=name) as session:
            act(session, A, "reject", kind)
    with launch(root) as session:
        entries, decisions = (
            list(session.store.journal.entries()),
            session.comparer.compare(A).document.decisions,
        )
        assert session.store.journal.author == getpass.getuser()
    for records in (entries, decisions):
        assert [each.author for each in records] == ["ann", "bö'; --"]
        assert began <= records[0].time <= records[1].time <= time.time()


def test_a_clock_that_goes_back_keeps_the_order(root, monkeypatch):
    with launch(root) as session:
        act(session, A, "flag", 0)
        monkeypatch.setattr(time, "time", lambda: 1000.0)
        act(session, A, "reject", 0)
    with launch(root) as session:
        assert session.comparer.compare(A).decisions[0].verdict == "reject"


def test_cached_detections_keep_their_outlines(root):
    outline = Outline(((0.0, 1.0), (1.0, 0.0), (9.0, 8.0), (8.0, 9.5)), oriented=True)
    found = Boxes.of([Box(1, outline.bounds, 0.5, outline), Box(0, outline.bounds, 0.25)])
    pose = Outline(((3.0, 4.5), (0.0, 0.0)), oriented=False, visibility=(2.0, 0.0))
    found = Boxes.joined([found, Boxes.of([Box(0, outline.bounds, 0.125, pose)])])
    with launch(root) as session:
        session.store.cache.put_detections("model", "image", found)
    with launch(root) as session:
        assert session.store.cache.detections("model", "image").equals(found)


def test_a_hash_that_another_process_has_stored_is_seen_and_kept(root):
    with launch(root) as ours, launch(root) as theirs:
        ours.store.cache.size_of(A)
        digest = theirs.store.cache.hash_of(A)
        theirs.store.cache.flush()
        assert ours.store.cache.known_hash(A) == digest
        ours.store.cache.flush()
        assert theirs.store.cache.known_hash(A) == digest


def test_a_note_that_is_not_valid_unicode_and_numpy_numbers_are_stored(root):
    flag = Decision("extra", Verdict.FLAG, (np.float64(1.5), 2.0, 3.0, 4.0), np.int64(1), "caf\udce9")
    with launch(root) as session:
        session.commit("Flag", [Change(A, added=(flag,))])
    with launch(root) as session:
        assert [each.signed("", 0) for each in session.store.journal.records(A)] == [flag]
