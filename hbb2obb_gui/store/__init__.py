"""Everything that a dataset remembers. docs/store.md describes the files and tables.

Where the dataset's own store can't be used, a side store in the user's data folder takes its place, and a
later launch merges it back.
"""

import os
import shutil
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from hbb2obb_gui.core.errors import ReviewError, reason_of
from hbb2obb_gui.core.paths import STORE_FOLDER, side_folder, stores_of
from hbb2obb_gui.store import location
from hbb2obb_gui.store.cache import Cache
from hbb2obb_gui.store.changes import Operation
from hbb2obb_gui.store.database import OPENING_FAILURES, Database, NewerStore, marker_of, peek_version
from hbb2obb_gui.store.history import History
from hbb2obb_gui.store.journal import Journal
from hbb2obb_gui.store.locks import Locks
from hbb2obb_gui.store.merging import losses, merge
from hbb2obb_gui.store.opening import move_copies, open_files
from hbb2obb_gui.store.renumberings import Renumbering, RenumberingLog, log_renumbering
from hbb2obb_gui.store.schema import DETECTIONS, REVIEW
from hbb2obb_gui.store.settings import write_settings

_FILES = REVIEW, DETECTIONS


class Store:
    """The files in `folder`, or in memory where that is None. The functions below open one."""

    def __init__(
        self,
        root: Path,
        folder: Path | None,
        notify: Callable[[str], None],
        purpose: str = "review",
        author: str = "",
        *,
        guest: bool = False,
    ) -> None:
        self.launch = uuid.uuid4().hex
        self.folder, self.notify, self._root, self._purpose = folder, notify, root, purpose
        self.is_newer = False  # The dataset's own store is from a later version.
        self.is_stand_in = False  # The dataset has a store that can't be read, so its settings are unknown.
        self.before_closing: Callable[[], None] = lambda: None
        if folder and not guest:
            _refuse_beside_older_launch(folder)
            self._databases = open_files(folder, _FILES, notify)
        else:
            self._databases = [Database(folder, schema, notify, guest=True) for schema in _FILES]
        self.database, detections = self._databases
        self.journal = Journal(self.database, self.launch, author)
        self.renumberings = RenumberingLog(self.database)
        self.history = History(self.database, self.launch, purpose)
        self.cache = Cache(detections, folder, root)
        self.locks = Locks(folder, self.launch)

    def record(
        self,
        connection: sqlite3.Connection,
        operations: Sequence[Operation],
        settings: Mapping[str, object],
        renumbering: Renumbering | None,
    ) -> None:
        """Within a transaction. The `renumbering` is logged under the first operation."""
        ids = [self.journal.insert(connection, each, time.time()) for each in operations]
        write_settings(connection, settings)
        if renumbering:
            log_renumbering(connection, ids[0], renumbering)

    def keep_original(self, file: str, content: bytes | None) -> bool:
        """Keep a label file's content before it is overwritten, in the side store if this one fails.

        Gives whether the content is now safe on a disk.
        """
        self.history.before_write(file, content)
        if content is None or (self.folder and not self.database.is_behind):
            return True
        with suppress(*OPENING_FAILURES), closing(self._open_side_database()) as side:
            History(side, self.launch, self._purpose).before_write(file, content)
            return not side.is_behind
        return False

    def rejoin(self) -> bool:
        """Where another program has removed or replaced the store, merge ours into what is there now."""
        folder, detached = self.folder, [each for each in self._databases if each.is_detached]
        if not (detached and folder and folder.parent.is_dir() and any(folder.parent.iterdir())):
            return False  # An empty folder is the mount point of a share that has gone.
        outcomes = {}
        try:
            for database in detached:
                with tempfile.TemporaryDirectory() as scratch:
                    copy = Path(scratch, database.schema.file)
                    database.move_to_new_file(copy, partial(self._open_file, folder, database))
                    outcomes[database] = self._merge_back(copy, database)
        except OPENING_FAILURES as error:
            self.notify(f"The store in {folder} has gone, and can't be made again: {reason_of(error)}.")
            return False
        self.locks.close()
        self.locks.announce()
        self.notify(
            f"Another program removed or replaced the store in {folder}. The decisions and originals that "
            f"this review knew of {outcomes.get(self.database, 'are back in it')}."
        )
        return True

    def merge_side_store(self) -> None:
        """Move the work that was done while the dataset couldn't hold its store into this one."""
        side = side_folder(self._root)
        try:
            if not side.is_dir() or Locks(side, self.launch).others_alive():
                return
            for database in open_files(side, _FILES, self.notify):  # Mends it, and refuses a newer one.
                database.close()
            for database in self._databases:
                if merge(side / database.schema.file, database):
                    marker_of(side / database.schema.file).touch()  # The next launch mends it, and goes on.
                    raise OSError("it is damaged")
            move_copies(side, self._root / STORE_FOLDER, self.notify)
            shutil.rmtree(side)
        except OPENING_FAILURES as error:
            self.notify(f"The decisions kept in {side} can't be moved to the dataset: {reason_of(error)}.")

    def close(self) -> None:
        self.rejoin()
        last_task, self.before_closing = self.before_closing, lambda: None
        last_task()
        if not self.database.catch_up():
            self.notify(f"The latest decisions could not be stored ({self.database.failure}).")
        self.cache.close()
        self.database.close()
        self.locks.close()

    def _merge_back(self, copy: Path, database: Database) -> str:
        """Gives words for what has become of the copy's records."""
        with suppress(OSError):
            merge(copy, database)
            return "are back in it"
        if database is self.database:
            with suppress(*OPENING_FAILURES), closing(self._open_side_database()) as side:
                merge(copy, side)
                return "come back at the next launch"
        return f"are lost ({database.failure})"

    def _open_side_database(self) -> Database:
        side = side_folder(self._root)
        if side == self.folder:
            raise OSError("this is the side store")
        return self._open_file(side, self.database)

    def _open_file(self, folder: Path, like: Database) -> Database:
        return open_files(folder, [like.schema], self.notify)[0]


def open_store(root: Path, notify: Callable[[str], None], purpose: str = "review", author: str = "") -> Store:
    """Beside the dataset, else in the user's data folder, else in memory."""
    own, side = root / STORE_FOLDER, side_folder(root)
    try:
        store = Store(root, own, notify, purpose, author)
    except NewerStore:
        is_newer = is_stand_in = True
        why = f"{own} is from a newer version of this program, and is left alone. Upgrade to use it."
    except (OSError, sqlite3.Error) as error:
        is_newer, is_stand_in = False, not location.copy_store(own, side)
        why = f"{own} can't be written ({reason_of(error)})."
    else:
        store.merge_side_store()
        if service := location.sync_service(root):
            article = "an" if service.startswith("iCloud") else "a"
            notify(
                f"This dataset is in {article} {service} folder. Syncing can damage its store, or swap "
                "it for an older one. Pause it while you review, and review on one computer at a time."
            )
        return store
    try:
        store = Store(root, side, notify, purpose, author)
        store.locks.announce()  # Without this lock, another launch could merge the side store and delete it.
        notify(f"{why} Decisions are kept in {side}.")
    except OPENING_FAILURES as error:
        store = Store(root, None, notify, purpose, author)
        is_stand_in = os.path.lexists(own / REVIEW.file) or os.path.lexists(side / REVIEW.file)
        notify(f"{why} Nor can {side} be used ({reason_of(error)}): decisions last until you quit.")
    store.is_newer, store.is_stand_in = is_newer, is_stand_in
    return store


def guest_store(root: Path, folder: Path | None) -> Store:
    """For a child process: the store that its parent has open in `folder`."""
    return Store(root, folder, lambda text: None, guest=True)


def store_in_memory(root: Path, notify: Callable[[str], None]) -> Store:
    """A copy of another folder's decisions, such as a package's. Its own store stays as it is."""
    store = Store(root, None, notify)
    for folder in stores_of(root):
        with tempfile.TemporaryDirectory() as scratch:  # Even reading a file in place may write its log.
            copy = Path(scratch, "store", REVIEW.file)
            if not location.copy_store(folder, copy.parent):
                raise ReviewError(f"The store in {folder} can't be read.")
            if peek_version(copy) > REVIEW.format:
                raise ReviewError(f"{folder} is from a newer version of this program. Upgrade to read it.")
            if copy.exists() and (lost := merge(copy, store.database)):
                notify(f"Its store is damaged. What can be read of it is used{losses(lost)}.")
    return store


def _refuse_beside_older_launch(folder: Path) -> None:
    """An older version that is still running could store no further decision after the upgrade."""

    def is_older() -> bool:
        return 0 < peek_version(folder / REVIEW.file) < REVIEW.format

    # Asked twice, since the other launch may be of this version, and have upgraded it meanwhile.
    if is_older() and Locks(folder, "").others_alive() and is_older():
        raise ReviewError(
            "An earlier version of this program has the dataset open. Close it, and try again: "
            f"the store in {folder} then gets upgraded."
        )
