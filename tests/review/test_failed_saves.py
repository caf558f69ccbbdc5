import contextlib
import shutil
import subprocess

import pytest

from hbb2obb_gui.core import paths
from hbb2obb_gui.core.paths import STORE_FOLDER, side_folder
from hbb2obb_gui.findings.kinds import CONFLICT, EXTRA, MISSED
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.review.saving import SaveFailed
from hbb2obb_gui.store import location
from tests.review.reviewing import (
    BEST_EXTRA,
    LABELS,
    A,
    B,
    act,
    finish,
    label_file,
    launch,
    ordinary_rights,
    saved_text,
    start_child,
    waiting,
)
from tests.support import snapshot


@contextlib.contextmanager
def read_only(*paths):
    for path in paths:
        path.chmod(0o555)
    try:
        with ordinary_rights():
            yield
    finally:
        for path in paths:
            path.chmod(0o755)


@pytest.mark.parametrize("protected", ["labels_hbb", "labels_hbb/a.txt"])
def test_a_refused_save_changes_nothing_and_can_be_repeated(root, session, protected):
    before = snapshot(root)
    act(session, A, "accept", EXTRA)
    with read_only(root / protected), pytest.raises(SaveFailed, match=r"labels_hbb/a.txt can't be saved"):
        session.save()
    assert (session.documents.dirty, snapshot(root), session.store.history.points()) == (True, before, [])
    assert (saved_text(session), session.documents.dirty) == (LABELS + BEST_EXTRA, False)


def test_one_failure_does_not_hold_up_other_files_nor_overwrite_an_unreadable_one(session):
    act(session, A, "accept", EXTRA)
    act(session, B, "accept", EXTRA)
    label_file(session).chmod(0o200)
    with ordinary_rights(), pytest.raises(SaveFailed, match="can't be read"):
        session.save()
    label_file(session).chmod(0o644)
    assert (label_file(session).read_text(), label_file(session, B).read_text()) == (LABELS, BEST_EXTRA)


@pytest.mark.parametrize("image", [A, B])
@pytest.mark.parametrize("gone", ["labels_hbb", ""])
def test_a_folder_that_went_away_is_not_made_anew(root, tmp_path, session, gone, image):
    act(session, image, "accept", EXTRA)
    (root / gone).rename(tmp_path / "away")
    with pytest.raises(SaveFailed):
        session.save()
    assert session.documents.dirty and not (root / gone).exists()
    (tmp_path / "away").rename(root / gone)
    assert saved_text(session, image).endswith(BEST_EXTRA)


def test_a_store_on_a_share_that_came_back_catches_up(root, tmp_path, monkeypatch, notices):
    monkeypatch.setattr(location, "LOCAL_FILE_SYSTEMS", frozenset())
    with launch(root, notices) as session:
        (root / STORE_FOLDER).rename(tmp_path / "away")
        act(session, A, "reject", EXTRA)
        act(session, A, "reject", EXTRA)
        assert session.store.database.is_behind
        shutil.copytree(tmp_path / "away", root / STORE_FOLDER)  # The old handle leads nowhere.
    assert len(notices) == 1 and "are back in it" in notices[0]
    with launch(root) as session:
        assert "extra" not in waiting(session)


def test_copies_go_elsewhere_and_overwrite_nobody_else(root, tmp_path, session):
    act(session, A, "accept", EXTRA)
    act(session, B, "mark_checked", True)
    assert session.documents.save_copies(tmp_path / "out") == 2
    act(session, A, "delete", 0)
    assert session.documents.save_copies(tmp_path / "out") == 2
    expected = (LABELS.partition("\n")[2] + BEST_EXTRA).encode()
    assert (snapshot(tmp_path / "out"), session.documents.dirty) == ({"a.txt": expected, "b.txt": b""}, True)
    before = snapshot(root)
    with pytest.raises(SaveFailed, match="would be overwritten"):
        session.documents.save_copies(root / "labels_hbb")
    assert snapshot(root) == before


@pytest.mark.parametrize("had_store", [False, True])
def test_a_read_only_dataset_is_reviewed_and_its_work_comes_home(root, notices, had_store):
    if had_store:
        with launch(root) as session:
            act(session, A, "reject", MISSED)
            act(session, A, "accept", CONFLICT)
    with read_only(root, *root.rglob("*")):
        for verb in ("accept", "reject"):
            with launch(root, notices, conf=0.3) as session:
                recover(session)
                act(session, A, verb, EXTRA)
                left = waiting(session)
        assert f"Decisions are kept in {side_folder(root)}" in notices[0]
    assert ("missed" in left, "extra" in left) == (not had_store, False)
    with launch(root) as session:
        assert (recover(session), waiting(session), session.settings.conf) == ([A], left, 0.3)
        labels = LABELS.replace("0 150 50", "1 150 50") if had_store else LABELS
        assert saved_text(session) == labels + BEST_EXTRA
        assert not session.store.journal.unsaved() and not side_folder(root).exists()


def test_with_nowhere_to_keep_the_original_a_file_is_not_written(root, tmp_path, monkeypatch, notices):
    (root / STORE_FOLDER).write_text("a file in the way", newline="")
    monkeypatch.setattr(paths, "data_dir", lambda: root / STORE_FOLDER)
    with launch(root, notices) as session:
        act(session, A, "accept", EXTRA)
        with pytest.raises(SaveFailed, match="nowhere to keep its present content"):
            session.save()
        assert session.documents.save_copies(tmp_path / "copies") == 1
    assert (root / "labels_hbb/a.txt").read_text() == LABELS
    assert "decisions last until you quit" in notices[0]


def test_an_original_that_the_store_cannot_take_is_kept_elsewhere_for_restore(root, cli):
    with launch(root) as session:
        session.store.database.read("PRAGMA query_only = ON")
        act(session, A, "accept", EXTRA)
        assert saved_text(session) == LABELS + BEST_EXTRA
    assert cli("restore", root, "--yes")[0] == 0
    assert (root / "labels_hbb/a.txt").read_text() == LABELS


def test_a_mere_sql_error_is_no_damage(root, notices):
    with launch(root, notices) as session:
        session.store.database.read("SELECT no_such_function()")
    assert (notices, list((root / STORE_FOLDER).glob("*damaged*"))) == ([], [])


FULL_DISK = """
    from hbb2obb_gui.review.recovery import recover
    from hbb2obb_gui.review.saving import SaveFailed
    from tests.support import snapshot
    root, notices = make_dataset(root), []
    before = snapshot(root)
    with launch(root, notices) as session:
        fill()
        act(session, A, "accept", EXTRA)
        act(session, A, "reject", EXTRA)
        try:
            session.save()
        except SaveFailed as error:
            print(error)
        assert session.documents.dirty and session.store.database.is_behind
        with launch(root, notices) as second:
            assert len(waiting(second)) == 6
        free()
        assert snapshot(root) == before
    with launch(root) as session:
        assert recover(session) == [A] and "extra" not in waiting(session)
        assert saved_text(session) == LABELS + BEST_EXTRA
    assert not list(root.rglob("*damaged*"))
"""


def test_a_file_size_limit_that_stops_labels_and_store_loses_nothing(tmp_path):
    pytest.importorskip("resource")
    limits = """
    from resource import RLIMIT_FSIZE, getrlimit, setrlimit
    usual = getrlimit(RLIMIT_FSIZE)
    fill, free = lambda: setrlimit(RLIMIT_FSIZE, (20, usual[1])), lambda: setrlimit(RLIMIT_FSIZE, usual)
    """
    assert "can't be saved: File too large" in finish(start_child(limits + FULL_DISK, tmp_path))


def test_a_full_disk_with_the_store_on_it_loses_nothing(tmp_path):
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"', str(tmp_path)]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("can't mount a small file system in a namespace of its own")
    ballast = """
    def fill():
        with contextlib.suppress(OSError):
            (root / "ballast").write_bytes(bytes(2**21))
    free = lambda: (root / "ballast").unlink()
    """
    assert "No space left" in finish(start_child(ballast + FULL_DISK, tmp_path, wrapper=mount))
