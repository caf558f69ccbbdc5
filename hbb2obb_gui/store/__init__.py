"""Everything that a dataset remembers. docs/store.md describes the files and tables.

Where the dataset's own store can't be used, a side store in the user's data folder takes its place, and a
later launch merges it back.
"""

import json
import os
import shutil
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hbb2obb_gui.core.errors import ReviewError, reason_of
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.store import location
from hbb2obb_gui.store.backup import backed_up, move_backups
from hbb2obb_gui.store.cache import DatasetCache
from hbb2obb_gui.store.database import (
    OPENING_FAILURES,
    BadRecord,
    Database,
    NewerStore,
    Schema,
    from_json,
    peek_version,
)
from hbb2obb_gui.store.history import History
from hbb2obb_gui.store.journal import Journal
from hbb2obb_gui.store.locks import Locks
from hbb2obb_gui.store.merging import OtherStore, absorb_cache, absorb_review, losses
from hbb2obb_gui.store.renumberings import RenumberingLog
from hbb2obb_gui.store.schema import CACHE_FILE, CACHE_SCHEMA, REVIEW_FILE, REVIEW_SCHEMA


class _File(NamedTuple):
    name: str
    schema: Schema
    absorb: Callable[[OtherStore, sqlite3.Connection], None]


_FILES = (
    _File(REVIEW_FILE, REVIEW_SCHEMA, absorb_review),
    _File(CACHE_FILE, CACHE_SCHEMA, absorb_cache),
)
_FORMATS = {file.name: file.schema.format for file in _FILES}


def set_setting(connection: sqlite3.Connection, name: str, value: object) -> None:
    connection.execute(
        "INSERT INTO settings (name, value, time) VALUES (?1, ?2, ?3) "
        "ON CONFLICT (name) DO UPDATE SET value = ?2, time = ?3 WHERE value != ?2",
        (name, json.dumps(value), time.time()),
    )


class Store:
    """It lies beside the dataset, else in the user's data folder, else in memory."""

    def __init__(
        self, root: Path, notify: Callable[[str], None], purpose: str = "review", author: str = ""
    ) -> None:
        self.launch = uuid.uuid4().hex
        self.is_newer = False  # The dataset's own store is from a later version.
        self.is_stand_in = False  # The dataset has a store that can't be read, so its settings are unknown.
        self.before_closing: Callable[[], None] = lambda: None
        self.notify, self._root, self._purpose = notify, root, purpose
        self.folder, databases = self._open(root)
        self.database, detections = databases
        self._databases = list(zip(_FILES, databases, strict=True))
        self.journal = Journal(self.database, self.launch, author)
        self.renumberings = RenumberingLog(self.database)
        self.history = History(self.database, self.launch, purpose)
        self.cache = DatasetCache(detections, self.folder, root)
        self.locks = Locks(self.folder, self.launch)
        self._after_opening(root)

    def setting(self, name: str, default: Any = None) -> Any:
        rows = self.database.read("SELECT value FROM settings WHERE name = ?", name)
        try:
            value = from_json(rows[0][0], object) if rows else default
        except BadRecord as error:
            self.database.report_damage(error)
            return default
        return value if default is None or isinstance(value, type(default)) else default

    def remember(self, name: str, value: object) -> None:
        self.database.write(lambda connection: set_setting(connection, name, value))

    def keep_original(self, file: str, content: bytes | None) -> bool:
        """Keep a label file's content before it is overwritten, in the side store if this one fails.

        Gives whether the content is now safe on a disk.
        """
        self.history.before_write(file, content)
        if content is None or (self.folder and not self.database.is_behind):
            return True
        with self._side_database() as spare:
            if spare:
                History(spare, self.launch, self._purpose).before_write(file, content)
            return bool(spare and not spare.is_behind)

    @contextmanager
    def _side_database(self) -> Iterator[Database | None]:
        """The side store's review database, or None where it can't be opened or is this store's own."""
        side, spare = location.side_folder(self._root), None
        with suppress(*OPENING_FAILURES):
            if self.folder != side:
                location.claim(side)
                with backed_up(side, _FORMATS, self.notify):
                    spare = Database(side / REVIEW_FILE, REVIEW_SCHEMA, wal=False, notify=self.notify)
        try:
            yield spare
        finally:
            if spare:
                spare.close()

    def rejoin(self) -> bool:
        """Where another program has removed or replaced the store, join ours to what is there now."""
        detached = [(file, database) for file, database in self._databases if database.is_detached]
        if not (
            detached and self.folder and self.folder.parent.is_dir() and any(self.folder.parent.iterdir())
        ):
            return False  # An empty folder is the mount point of a share that has gone.
        fate = "are back in it"
        try:
            location.claim(self.folder)
            for file, database in detached:
                with tempfile.TemporaryDirectory() as scratch:
                    copy = Path(scratch, file.name)
                    opening = backed_up(self.folder, {file.name: _FORMATS[file.name]}, self.notify)
                    database.move_to_new_file(copy, opening)
                    self._salvage(file, database)
                    with closing(OtherStore(copy, file.schema)) as other, database.durably():
                        if not database.write(partial(file.absorb, other)) and database is self.database:
                            with self._side_database() as spare:
                                kept = spare and spare.write(partial(file.absorb, other))
                            fate = (
                                "come back at the next launch" if kept else f"are lost ({database.failure})"
                            )
        except OPENING_FAILURES as error:
            self.notify(f"The store in {self.folder} has gone, and can't be made again: {reason_of(error)}.")
            return False
        self.locks.close()
        self.locks.announce()
        self.notify(
            f"Another program removed or replaced the store in {self.folder}. "
            f"The decisions and originals that this review knew of {fate}."
        )
        return True

    def close(self) -> None:
        self.rejoin()
        last_task, self.before_closing = self.before_closing, lambda: None
        last_task()
        if not self.database.catch_up():
            self.notify(f"The latest decisions could not be stored ({self.database.failure}).")
        self.cache.close()
        self.database.close()
        self.locks.close()

    def _after_opening(self, root: Path) -> None:
        if self.folder == root / STORE_FOLDER:
            self._merge_side_store(location.side_folder(root))
            if service := location.sync_service(root):
                article = "an" if service.startswith("iCloud") else "a"
                self.notify(
                    f"This dataset is in {article} {service} folder. Syncing can damage its store, or swap "
                    "it for an older one. Pause it while you review, and review on one computer at a time."
                )
        else:
            # Hold the lock: without it, another launch could merge this side store and delete it.
            self.locks.announce()

    def _open(self, root: Path) -> tuple[Path | None, list[Database]]:
        own, side = root / STORE_FOLDER, location.side_folder(root)
        try:
            return own, self._open_in(own)
        except NewerStore:
            self.is_newer = self.is_stand_in = True
            why = f"{own} is from a newer version of this program, and is left alone. Upgrade to use it."
        except (OSError, sqlite3.Error) as error:
            why = f"{own} can't be written ({reason_of(error)})."
            self.is_stand_in = not location.seed_side_folder(side, own)
        try:
            databases = self._open_in(side)
        except OPENING_FAILURES as error:
            self.is_stand_in = os.path.lexists(own / REVIEW_FILE) or os.path.lexists(side / REVIEW_FILE)
            self.notify(f"{why} Nor can {side} be used ({reason_of(error)}): decisions last until you quit.")
            return None, [Database(None, file.schema, wal=False, notify=self.notify) for file in _FILES]
        self.notify(f"{why} Decisions are kept in {side}.")
        return side, databases

    def _open_in(self, folder: Path) -> list[Database]:
        if any(peek_version(folder / file.name) > file.schema.format for file in _FILES):
            raise NewerStore("it is from a newer version")
        location.claim(folder)
        self._refuse_beside_older_launch(folder)
        wal = location.is_local(folder)
        databases = []
        with backed_up(folder, _FORMATS, self.notify), ExitStack() as opened:
            for file in _FILES:
                databases.append(Database(folder / file.name, file.schema, wal=wal, notify=self.notify))
                opened.callback(databases[-1].close)
            opened.pop_all()
        for file, database in zip(_FILES, databases, strict=True):
            self._salvage(file, database)
        return databases

    def _salvage(self, file: _File, database: Database) -> None:
        """Where opening has set a damaged file aside, copy what can be read of it into the new one."""
        aside, database.damaged_copy = database.damaged_copy, None
        if aside:
            with closing(OtherStore(aside, file.schema)) as other:
                database.write(partial(file.absorb, other))
            self.notify(
                f"The store was damaged, and has been set aside as {aside}. "
                f"What could be read of it is kept{losses(other.torn)}. The labels are not affected."
            )

    def _refuse_beside_older_launch(self, folder: Path) -> None:
        """An older version that is still running could store no further decision after the upgrade."""

        def is_older() -> bool:
            return 0 < peek_version(folder / REVIEW_FILE) < REVIEW_SCHEMA.format

        # Asked twice, since the other launch may be of this version, and have upgraded it meanwhile.
        if is_older() and Locks(folder, self.launch).others_alive() and is_older():
            raise ReviewError(
                "An earlier version of this program has the dataset open. Close it, and try again: "
                f"the store in {folder} then gets upgraded."
            )

    def _merge_side_store(self, side: Path) -> None:
        """Move the work that was done while the dataset couldn't hold its store into this one."""
        try:
            if not side.is_dir() or Locks(side, self.launch).others_alive():
                return
            for database in self._open_in(side):  # Mends it, and refuses a newer one.
                database.close()
            for file, database in self._databases:
                with closing(OtherStore(side / file.name, file.schema)) as other, database.durably():
                    if not database.write(partial(file.absorb, other)) or other.torn:
                        raise OSError(database.failure or "it is damaged")
            move_backups(side, self._root / STORE_FOLDER, self.notify)
            shutil.rmtree(side)
        except OPENING_FAILURES as error:
            self.notify(f"The decisions kept in {side} can't be moved to the dataset: {reason_of(error)}.")


class StoreCopy(Store):
    """For reading another folder's decisions, such as a package's, without changing its store."""

    def close(self) -> None:
        super().close()
        self._scratch.cleanup()

    def _open(self, root: Path) -> tuple[Path | None, list[Database]]:
        self.originals = [each for each in (root / STORE_FOLDER, location.side_folder(root)) if each.is_dir()]
        self._scratch = tempfile.TemporaryDirectory()
        copies = [Path(self._scratch.name, str(number)) for number in range(len(self.originals))]
        with ExitStack() as undo:
            undo.callback(self._scratch.cleanup)
            for copy, original in zip(copies, self.originals, strict=True):
                if not location.seed_side_folder(copy, original):
                    raise ReviewError(f"The store in {original} can't be read.")
                if peek_version(copy / REVIEW_FILE) > REVIEW_SCHEMA.format:
                    raise ReviewError(
                        f"{original} is from a newer version of this program. Upgrade to read it."
                    )
            review = Database(copies[0] / REVIEW_FILE, REVIEW_SCHEMA, wal=True, notify=self.notify)
            for path in filter(None, (review.damaged_copy, *(copy / REVIEW_FILE for copy in copies[1:]))):
                with closing(OtherStore(path, REVIEW_SCHEMA)) as other:
                    review.write(partial(absorb_review, other))
                if other.torn or path == review.damaged_copy:
                    self.notify(f"Its store is damaged. What can be read of it is used{losses(other.torn)}.")
            undo.pop_all()
        return copies[0], [review, Database(None, CACHE_SCHEMA, wal=False, notify=self.notify)]

    def _after_opening(self, root: Path) -> None:
        pass


class GuestStore(Store):
    """For a child process: the store that its parent has open in `folder`."""

    def __init__(self, root: Path, folder: Path | None) -> None:
        self.folder = folder
        super().__init__(root, lambda text: None)

    def _after_opening(self, root: Path) -> None:
        pass

    def rejoin(self) -> bool:
        return False

    def _open(self, root: Path) -> tuple[Path | None, list[Database]]:
        folder = self.folder
        wal = folder is not None and location.is_local(folder)
        return folder, [
            Database(folder and folder / file.name, file.schema, wal=wal, notify=self.notify, guest=True)
            for file in _FILES
        ]
