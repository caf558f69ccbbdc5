import contextlib
import errno
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from hbb2obb_gui import store
from hbb2obb_gui.core.paths import STORE_FOLDER, side_folder
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.store import opening
from hbb2obb_gui.store.database import peek_version
from hbb2obb_gui.store.upgrades import format_2
from tests.review.reviewing import A, B, launch, start_child
from tests.store.test_format_1 import format_1  # noqa: F401

FILES = ("review.sqlite", "detections.sqlite")


@pytest.fixture
def old(format_1):  # noqa: F811
    return format_1 / STORE_FOLDER


def dump(folder, names=FILES):
    dumps = []
    for name in names:
        with contextlib.closing(sqlite3.connect(folder / name)) as connection:
            dumps.append((peek_version(folder / name), list(connection.iterdump())))
    return dumps


def backups(folder):
    return sorted(path.name for path in folder.glob("*backup*"))


def test_both_files_are_copied_once_and_the_user_is_told_where(old, cli):
    before = dump(old)
    assert f"it was copied to {old / 'backup-1'}." in cli("report", old.parent)[2]
    assert "copied" not in cli("report", old.parent)[2]
    assert (backups(old), dump(old / "backup-1")) == (["backup-1"], before)
    assert [version for version, _ in dump(old)] == [3, 3]


def test_a_new_store_has_no_backup(session):
    assert backups(session.store.folder) == []


def test_a_later_migration_gets_a_backup_of_its_own(old, monkeypatch):
    first = dump(old)
    launch(old.parent).close()
    second = dump(old, FILES[1:])
    review, cache = store._FILES
    cache = cache._replace(migrations=(*cache.migrations, "DELETE FROM cache"))
    monkeypatch.setattr(store, "_FILES", (review, cache))
    launch(old.parent).close()
    assert (dump(old / "backup-1"), dump(old / "backup-2", FILES[1:])) == (first, second)
    assert peek_version(old / cache.file) == 4


def test_without_a_backup_nothing_is_upgraded(old, monkeypatch, notices):
    def full_at_the_second_file(path, *arguments):
        if path.name == FILES[1]:
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(path, *arguments)

    before, copy = dump(old), opening._copy_if_older
    monkeypatch.setattr(opening, "_copy_if_older", full_at_the_second_file)
    launch(old.parent, notices).close()
    assert "not upgraded, as no backup can be made: No space left" in notices[0]
    assert (dump(old), backups(old)) == (before, [])


def test_a_kill_during_the_backup_leaves_nothing_that_passes_for_one(old):
    before = dump(old)
    with start_child("os.fsync = lambda file: os._exit(9)\nlaunch(root)", old.parent) as child:
        assert child.wait() == 9
    assert (dump(old), list(old.glob("backup-*"))) == (before, [])
    launch(old.parent).close()
    assert (backups(old), dump(old / "backup-1")) == (["backup-1"], before)


def test_an_upgrade_that_keeps_failing_makes_no_more_backups(old, monkeypatch):
    monkeypatch.setattr(format_2, "_with_names", lambda stored: 1 / 0)
    counts = []
    for _ in range(3):
        launch(old.parent).close()
        counts.append(len(backups(old)))
    assert counts[1] == counts[2]


def test_launches_at_once_make_one_backup(old):
    before = dump(old)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: launch(old.parent).close(), range(3)))
    assert (backups(old), dump(old / "backup-1")) == (["backup-1"], before)


def test_the_backup_of_a_store_in_the_data_folder_moves_into_the_dataset_with_it(old, notices):
    before = dump(old)
    (side := side_folder(old.parent)).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(old, side)
    with launch(old.parent, notices) as session:
        assert recover(session) == [A, B]
    assert f"is now in {old / 'backup-1'}." in notices[-1]
    assert (side.exists(), dump(old / "backup-1")) == (False, before)
