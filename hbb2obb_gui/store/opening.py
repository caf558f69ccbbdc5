"""Open a store's files: back up and upgrade those of an earlier version, and salvage damaged ones."""

import filecmp
import itertools
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from hbb2obb_gui.core.errors import reason_of
from hbb2obb_gui.core.files import PARTIAL_SUFFIX
from hbb2obb_gui.store import location
from hbb2obb_gui.store.database import (
    BUSY_SECONDS,
    FAILURES,
    Database,
    NewerStore,
    Schema,
    is_damage,
    marker_of,
    peek_version,
)
from hbb2obb_gui.store.locks import held
from hbb2obb_gui.store.merging import losses, merge

_PREFIX = "backup-"


def open_files(folder: Path, schemas: Sequence[Schema], notify: Callable[[str], None]) -> list[Database]:
    """Raises one of OPENING_FAILURES where the folder can't be used."""
    if any(peek_version(folder / each.file) > each.format for each in schemas):
        raise NewerStore("it is from a newer version")
    location.claim(folder)
    with _backed_up(folder, schemas, notify), ExitStack() as opened:
        databases = [opened.enter_context(closing(Database(folder, each, notify))) for each in schemas]
        opened.pop_all()
    for database in databases:
        if aside := database.damaged_copy:
            try:
                kept = f"What could be read of it is kept{losses(merge(aside, database))}"
            except OSError as error:
                kept = f"Nothing of it could be copied into the new one ({error})"
            notify(
                f"The store was damaged, and has been set aside as {aside}. {kept}. "
                "The labels are not affected."
            )
    return databases


def move_copies(source: Path, target: Path, notify: Callable[[str], None]) -> None:
    """Move the backups and damaged files out of a store that is about to be deleted."""
    for backup in sorted(source.glob(f"{_PREFIX}*")):
        notify(f"The copy in {backup} is now in {_keep(backup, target)}.")
    for damaged in sorted(source.glob("*.damaged-*")):
        notify(f"{damaged} is now {shutil.move(damaged, target / damaged.name)}.")


@contextmanager
def _backed_up(folder: Path, schemas: Sequence[Schema], notify: Callable[[str], None]) -> Iterator[None]:
    """Raises OSError, before anything is upgraded, where a file of an older format can't be copied."""
    formats = {path: each.format for each in schemas if (path := folder / each.file).exists()}
    if all(peek_version(path) == current for path, current in formats.items()):
        yield
        return
    # Held until the upgrade has ended, so that a second launch doesn't copy a half-upgraded store.
    with held(folder / "upgrade.lock"):
        partial = folder / f".backup{PARTIAL_SUFFIX}"
        shutil.rmtree(partial, ignore_errors=True)  # A killed launch may have left it.
        try:
            partial.mkdir()
            for path, current in formats.items():
                if path.exists():  # Another launch may have set it aside.
                    _copy_if_older(path, current, partial / path.name)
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
