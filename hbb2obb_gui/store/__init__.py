"""Everything that a dataset remembers. docs/store.md describes the files and tables."""

import json
import shutil
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from hbb2obb_gui.errors import ReviewError, reason_of
from hbb2obb_gui.paths import STORE_FOLDER
from hbb2obb_gui.store import location
from hbb2obb_gui.store.cache import DetectionCache
from hbb2obb_gui.store.columns import BadRecord, json_from
from hbb2obb_gui.store.database import Database, Migration, NewerStore, peek_version
from hbb2obb_gui.store.history import History
from hbb2obb_gui.store.journal import Journal
from hbb2obb_gui.store.locks import Locks
from hbb2obb_gui.store.merging import OtherStore, absorb_cache, absorb_review, losses
from hbb2obb_gui.store.schema import CACHE_FILE, CACHE_MIGRATIONS, REVIEW_FILE, REVIEW_MIGRATIONS

_FILES = ((REVIEW_FILE, REVIEW_MIGRATIONS), (CACHE_FILE, CACHE_MIGRATIONS))
_ABSORBERS = (absorb_review, absorb_cache)


class Store:
    """It lies beside the dataset, else in the user's data folder, else in memory."""

    def __init__(
        self, root: Path, notify: Callable[[str], None], purpose: str = "review", author: str = ""
    ) -> None:
        self.launch = uuid.uuid4().hex
        self.is_newer = False  # The dataset's own store is from a later version.
        self.notify, self._root, self._purpose = notify, root, purpose
        self.folder, (self.database, self._detections) = self._open(root)
        self.journal = Journal(self.database, self.launch, author)
        self.history = History(self.database, self.launch, purpose)
        self.cache = DetectionCache(self._detections, root)
        self.locks = Locks(self.folder, self.launch)
        self._settle_in(root)

    def setting(self, name: str, default: Any = None) -> Any:
        rows = self.database.read("SELECT value FROM settings WHERE name = ?", name)
        try:
            value = json_from(rows[0][0]) if rows else default
        except BadRecord as error:
            self.database.report_damage(error)
            return default
        return value if default is None or isinstance(value, type(default)) else default

    def remember(self, name: str, value: object) -> None:
        statement = (
            "INSERT INTO settings (name, value, time) VALUES (?1, ?2, ?3) "
            "ON CONFLICT (name) DO UPDATE SET value = ?2, time = ?3 WHERE value != ?2"
        )
        row = (name, json.dumps(value), time.time())
        self.database.write(lambda db: db.execute(statement, row))

    def keep_original(self, file: str, content: bytes | None) -> bool:
        """Before a label file is written. Where this store fails, a stand-in keeps it for the next launch."""
        self.history.before_write(file, content)
        if content is None or (self.folder and not self.database.is_behind):
            return True
        with self._spare() as spare:
            if spare:
                History(spare, self.launch, self._purpose).before_write(file, content)
            return bool(spare and not spare.is_behind)

    @contextmanager
    def _spare(self) -> Iterator[Database | None]:
        """A stand-in in the user's data folder, which the next launch takes in."""
        side, spare = location.side_folder(self._root), None
        with suppress(NewerStore, OSError, sqlite3.Error):
            if self.folder != side:
                location.claim(side)
                spare = Database(side / REVIEW_FILE, REVIEW_MIGRATIONS, wal=False, notify=self.notify)
        try:
            yield spare
        finally:
            if spare:
                spare.close()

    def rejoin(self) -> bool:
        """Where another program has removed or replaced the store, join ours to what is there now."""
        ours = zip(_FILES, (self.database, self._detections), _ABSORBERS, strict=True)
        detached = [each for each in ours if each[1].is_detached]
        if not (
            detached and self.folder and self.folder.parent.is_dir() and any(self.folder.parent.iterdir())
        ):
            return False  # An empty folder is the mount point of a share that has gone.
        fate = "are back in it"
        try:
            location.claim(self.folder)
            for (name, scripts), database, absorb in detached:
                with tempfile.TemporaryDirectory() as scratch:
                    database.move_to_new_file(copy := Path(scratch, name))
                    self._salvage(database, scripts, absorb)
                    with closing(OtherStore(copy, scripts)) as other, database.durably():
                        if not database.write(partial(absorb, other)) and database is self.database:
                            with self._spare() as spare:
                                kept = spare and spare.write(partial(absorb, other))
                            fate = (
                                "come back at the next launch" if kept else f"are lost ({database.failure})"
                            )
        except (NewerStore, OSError, sqlite3.Error) as error:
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
        self.cache.flush()
        if not self.database.catch_up():
            self.notify(f"The latest decisions could not be stored ({self.database.failure}).")
        self._detections.close()
        self.database.close()
        self.locks.close()

    def _settle_in(self, root: Path) -> None:
        if self.folder == root / STORE_FOLDER:
            self._take_in(location.side_folder(root))
            if service := location.sync_service(root):
                self.notify(
                    f"This dataset is in a {service} folder. Syncing can damage its store, or swap it for an "
                    "older one. Pause it while you review, and review on one computer at a time."
                )
        else:
            self.locks.announce()  # Or a launch that can write the dataset would take this store away.

    def _open(self, root: Path) -> tuple[Path | None, list[Database]]:
        own, side = root / STORE_FOLDER, location.side_folder(root)
        try:
            return own, self._open_in(own)
        except NewerStore:
            self.is_newer = True
            why = f"{own} is from a newer version of this program, and is left alone. Upgrade to use it."
        except (OSError, sqlite3.Error) as error:
            why = f"{own} can't be written ({reason_of(error)})."
            location.seed_side_folder(side, own)
        try:
            databases = self._open_in(side)
        except (NewerStore, OSError, sqlite3.Error) as error:
            self.notify(f"{why} Nor can {side} be used ({reason_of(error)}): decisions last until you quit.")
            return None, [Database(None, scripts, wal=False, notify=self.notify) for _, scripts in _FILES]
        self.notify(f"{why} Decisions are kept in {side}.")
        return side, databases

    def _open_in(self, folder: Path) -> list[Database]:
        if any(peek_version(folder / name) > len(scripts) for name, scripts in _FILES):
            raise NewerStore("it is from a newer version")
        location.claim(folder)
        self._refuse_beside_older_launch(folder)
        wal = location.is_local(folder)
        databases = []
        with ExitStack() as opened:
            for name, scripts in _FILES:
                databases.append(Database(folder / name, scripts, wal=wal, notify=self.notify))
                opened.callback(databases[-1].close)
            opened.pop_all()
        for (_, scripts), database, absorb in zip(_FILES, databases, _ABSORBERS, strict=True):
            self._salvage(database, scripts, absorb)
        return databases

    def _salvage(
        self,
        database: Database,
        scripts: Sequence[Migration],
        absorb: Callable[[OtherStore, sqlite3.Connection], None],
    ) -> None:
        aside, database.damaged_copy = database.damaged_copy, None
        if aside:
            with closing(OtherStore(aside, scripts)) as other:
                database.write(partial(absorb, other))
            self.notify(
                f"The store was damaged, and has been set aside as {aside}. "
                f"What could be read of it is kept{losses(other.torn)}. The labels are not affected."
            )

    def _refuse_beside_older_launch(self, folder: Path) -> None:
        """It could store nothing more in an upgraded store."""

        def is_older() -> bool:
            return 0 < peek_version(folder / REVIEW_FILE) < len(REVIEW_MIGRATIONS)

        if is_older() and Locks(folder, self.launch).others_alive() and is_older():  # It may have upgraded.
            raise ReviewError(
                "An earlier version of this program has the dataset open. Close it, and try again: "
                f"the store in {folder} then gets upgraded."
            )

    def _take_in(self, side: Path) -> None:
        """Bring home the work that was done while the dataset couldn't hold its store."""
        try:
            if not side.is_dir() or Locks(side, self.launch).others_alive():
                return
            for database in self._open_in(side):  # Mends it, and refuses a newer one.
                database.close()
            ours = (self.database, self._detections)
            for (name, scripts), database, absorb in zip(_FILES, ours, _ABSORBERS, strict=True):
                with closing(OtherStore(side / name, scripts)) as other, database.durably():
                    if not database.write(partial(absorb, other)) or other.torn:
                        raise OSError(database.failure or "it is damaged")
            shutil.rmtree(side)
        except (NewerStore, OSError, sqlite3.Error) as error:
            self.notify(f"The decisions kept in {side} can't be moved to the dataset: {reason_of(error)}.")


class GuestStore(Store):
    """For a child process: the store that its parent has open in `folder`."""

    def __init__(self, root: Path, folder: Path | None) -> None:
        self.folder = folder
        super().__init__(root, lambda text: None)

    def _settle_in(self, root: Path) -> None:
        pass

    def rejoin(self) -> bool:
        return False

    def _open(self, root: Path) -> tuple[Path | None, list[Database]]:
        folder = self.folder
        wal = folder is not None and location.is_local(folder)
        return folder, [
            Database(folder and folder / name, scripts, wal=wal, notify=self.notify, guest=True)
            for name, scripts in _FILES
        ]
