"""Copy a store's files before they are upgraded, so that the version that wrote them can have them back."""

import filecmp
import itertools
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from hbb2obb_gui.core.errors import reason_of
from hbb2obb_gui.core.files import PARTIAL_SUFFIX
from hbb2obb_gui.store.database import BUSY_SECONDS, FAILURES, is_damage, marker_of, peek_version
from hbb2obb_gui.store.locks import held

_PREFIX = "backup-"


@contextmanager
def backed_up(folder: Path, formats: Mapping[str, int], notify: Callable[[str], None]) -> Iterator[None]:
    """Open the store's files inside this. `formats` has each file's current format, by its name.

    Raises OSError, before anything is upgraded, where a file of an older format can't be copied.
    """
    paths = [folder / name for name in formats]
    if all(not path.exists() or peek_version(path) == formats[path.name] for path in paths):
        yield
        return
    # Held until the upgrade has ended, so that a second launch doesn't copy a half-upgraded store.
    with held(folder / "upgrade.lock"):
        partial = folder / f".backup{PARTIAL_SUFFIX}"
        shutil.rmtree(partial, ignore_errors=True)  # A killed launch may have left it.
        try:
            partial.mkdir()
            for path in filter(Path.exists, paths):
                _copy_if_older(path, formats[path.name], partial / path.name)
            if any(partial.iterdir()):
                backup = _keep(partial, folder)
                notify(
                    f"The store is from an earlier version. Before its upgrade, it was copied to {backup}."
                )
        except (OSError, sqlite3.Error) as error:
            raise OSError(f"it is not upgraded, as no backup can be made: {reason_of(error)}") from error
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        yield


def move_backups(source: Path, target: Path, notify: Callable[[str], None]) -> None:
    """For a store that is about to be deleted."""
    for backup in sorted(source.glob(f"{_PREFIX}*")):
        notify(f"The copy in {backup} is now in {_keep(backup, target)}.")


def _copy_if_older(path: Path, current_format: int, copy: Path) -> None:
    """SQLite makes the copy, since the latest commits may be in the write-ahead log alone."""
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as source:
            source.execute("BEGIN")  # With the file locked for reading, the copy never has to wait.
            if not 0 < source.execute("PRAGMA user_version").fetchone()[0] < current_format:
                return
            with closing(sqlite3.connect(copy)) as target:
                source.backup(target)
                target.execute("PRAGMA journal_mode = DELETE")
        with copy.open("r+b") as stream:
            os.fsync(stream.fileno())
    except FAILURES as error:
        if not is_damage(error):
            raise
        copy.unlink(missing_ok=True)
        marker_of(path).touch()  # Opening then sets the file aside as it is, which keeps it too.


def _keep(copies: Path, folder: Path) -> Path:
    """Move the copies to the first free name. An upgrade that is tried again reuses its equal backup."""
    names = [path.name for path in copies.iterdir()]
    for number in itertools.count(1):
        backup = folder / f"{_PREFIX}{number}"
        if not backup.exists():
            shutil.move(copies, backup)
            break
        if filecmp.cmpfiles(copies, backup, names, shallow=False)[0] == names:
            break
    return backup
