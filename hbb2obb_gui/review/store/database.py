"""One SQLite file that survives a full disk, damage and other processes."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hbb2obb_gui.errors import ReviewError

Transaction = Callable[[sqlite3.Connection], object]
BUSY_SECONDS = 15
CHECKED_UP_TO_BYTES = 16 * 2**20  # Checking more would delay the launch; such damage is found in use.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class NewerStore(ReviewError):
    pass


class Database:
    """`migrations[n]` takes the file from version n to n + 1. Any thread may call any method."""

    def __init__(
        self, path: Path | None, migrations: Sequence[str], *, wal: bool, notify: Callable[[str], None]
    ) -> None:
        self._path, self._migrations, self._wal, self._notify = path, migrations, wal, notify
        self._lock = threading.RLock()
        self._closed = False
        self._backlog: list[Transaction] = []
        self.failure: str | None = None  # Why the last write could not be made.
        if path and self._damage_marker(path).exists():
            self._set_aside(path)
        try:
            self._connection = self._connect()
        except sqlite3.DatabaseError as error:
            if not path or not _is_damage(error):
                raise
            self._set_aside(path)
            self._connection = self._connect()

    def read(self, query: str, *parameters: object) -> list[Any]:
        """The rows, or none where the file can't be read: the labels must open whatever the store does."""
        with self._lock:
            if self._closed:
                return []
            try:
                return self._connection.execute(query, parameters).fetchall()
            except sqlite3.DatabaseError as error:
                self._failed(error)
                return []

    def write(self, transaction: Transaction) -> bool:
        """Commit, after any writes that are still waiting. Gives False where that failed."""
        with self._lock:
            if self._closed:
                return False
            try:
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    for each in (*self._backlog, transaction):
                        each(self._connection)
            except sqlite3.DatabaseError as error:
                self._failed(error)
                return False
            self._backlog.clear()
            self.failure = None
            return True

    def write_eventually(self, transaction: Transaction) -> None:
        """Commit now or, where the disk refuses, along with the next write that succeeds."""
        with self._lock:
            if not self.write(transaction):
                self._backlog.append(transaction)

    def catch_up(self) -> bool:
        return not self._backlog or self.write(lambda connection: None)

    @property
    def is_behind(self) -> bool:
        return bool(self._backlog)

    def close(self) -> None:
        with self._lock:
            self.catch_up()
            self._closed = True
            self._connection.close()

    def _connect(self) -> sqlite3.Connection:
        path = self._path
        connection = sqlite3.connect(
            path or ":memory:", timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            if _version(connection) > len(self._migrations):
                raise NewerStore(str(path))
            small = path and path.stat().st_size < CHECKED_UP_TO_BYTES
            if small and connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("failed its integrity check")
            self._choose_journal_mode(connection)
            if _version(connection) < len(self._migrations):
                self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _choose_journal_mode(self, connection: sqlite3.Connection) -> None:
        # Changing the mode doesn't wait for other processes, and either mode is safe.
        with contextlib.suppress(sqlite3.OperationalError):
            mode = connection.execute(f"PRAGMA journal_mode = {'WAL' if self._wal else 'DELETE'}").fetchone()
            if mode[0] == "wal":
                connection.execute("PRAGMA synchronous = NORMAL")

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for script in self._migrations[_version(connection) :]:
                for statement in script.split(";"):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(self._migrations)}")

    def _failed(self, error: sqlite3.DatabaseError) -> None:
        self.failure = str(error)
        if self._path and _is_damage(error) and not self._damage_marker(self._path).exists():
            with contextlib.suppress(OSError):
                self._damage_marker(self._path).touch()
            self._notify(f"{self._path} is damaged ({error}). It will be set aside at the next launch.")

    def _set_aside(self, path: Path) -> None:
        aside = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
        for suffix in ("-wal", "-shm", "-journal", ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{path}{suffix}").replace(f"{aside}{suffix}")
        self._damage_marker(path).unlink(missing_ok=True)
        self._notify(
            f"The store was damaged, and has been set aside as {aside}. The labels are not affected."
        )

    @staticmethod
    def _damage_marker(path: Path) -> Path:
        return path.with_name(f"{path.name}.is-damaged")


def peek_version(path: Path) -> int:
    """The file's version, read without creating or locking anything; 0 where it can't be told."""
    try:
        with contextlib.closing(
            sqlite3.connect(f"{path.as_uri()}?immutable=1&mode=ro", uri=True)
        ) as connection:
            return _version(connection)
    except sqlite3.Error:
        return 0


def storable(text: str) -> str | bytes:
    """A file name need not be valid Unicode, which SQLite's text must be."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
    return text


def text_of(stored: str | bytes) -> str:
    return stored if isinstance(stored, str) else stored.decode(errors="surrogatepass")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    if isinstance(error, sqlite3.ProgrammingError):
        return False
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE
