"""One SQLite file that survives a full disk, damage and other processes."""

import contextlib
import functools
import itertools
import json
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence, Sized
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.store.location import is_local
from hbb2obb_gui.store.locks import held

_T = TypeVar("_T")
Transaction = Callable[[sqlite3.Connection], object]
Migration = str | Transaction  # Statements, or a function.

BUSY_SECONDS = 15
CHECKED_UP_TO_BYTES = 4 * 2**20  # Checking more would delay the launch; such damage is found in use.
# Python fails to decode SQLite's message or column names where the schema's own text is damaged.
FAILURES = (sqlite3.DatabaseError, UnicodeDecodeError)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_MODE_ATTEMPTS = 50
_MISSHAPEN = ("unsupported file format", "no such table", "no such column")  # On opening, these are damage.
_SUFFIXES = ("", "-wal", "-shm")
_ALL_COLUMNS = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"


class Schema(NamedTuple):
    file: str
    tables: str  # The statements that make a new file.
    migrations: Sequence[Migration]  # For an older file. Number n takes it from format n to n + 1.

    @property
    def format(self) -> int:
        return len(self.migrations)


class NewerStore(ReviewError):
    pass


class BadRecord(ReviewError):
    """SQLite doesn't notice damage inside a value, so reading validates it."""

    def __init__(self) -> None:
        super().__init__("a record can't be read")


OPENING_FAILURES = (NewerStore, OSError, sqlite3.Error)


class Database:
    """It is in memory where there is no `folder`. Any thread may call any method.

    A `guest` joins a process that has the file open already, and leaves checking and mending to it.
    """

    def __init__(
        self, folder: Path | None, schema: Schema, notify: Callable[[str], None], *, guest: bool = False
    ) -> None:
        self._path, self.schema, self._notify = folder and folder / schema.file, schema, notify
        self._is_local = folder is not None and is_local(folder)
        self._is_wal = False  # Whether it has a write-ahead log.
        self._lock = threading.RLock()
        self._closed = False
        self._backlog: list[Transaction] = []
        self.failure: str | None = None  # Why the last write could not be made.
        self.damaged_copy: Path | None = None  # Where opening has put a damaged file.
        self.met_damage = False
        self._guest = guest
        self._connection = self._connect() if guest else self._connect_if_sound() or self._start_anew()
        self._inodes = self._inodes_now()

    @property
    def is_detached(self) -> bool:
        """Another program has removed or replaced the file, and our handle is to one that nobody will see."""
        return not (self._guest or self._closed) and self._inodes_now()[0] != self._inodes[0]

    def move_to_new_file(self, copy: Path, open_anew: Callable[[], "Database"]) -> None:
        """Go on with the file that `open_anew` finds or makes at the path. `copy` gets the old one."""
        with self._lock:
            self.catch_up()
            with contextlib.closing(sqlite3.connect(copy)) as target:
                self._connection.backup(target)
                target.execute("PRAGMA journal_mode = DELETE")
            # The old file's log would be played into the new file.
            for suffix, ours, now in zip(_SUFFIXES, self._inodes, self._inodes_now(), strict=True):
                if suffix and now and now == ours:
                    Path(f"{self._path}{suffix}").unlink()
            new = open_anew()
            self._connection.close()
            self._connection, self._inodes, self._is_wal = new._connection, new._inodes, new._is_wal

    def _inodes_now(self) -> list[int | None]:
        """One for each of `_SUFFIXES`, or None where there is no such file."""
        stamps = (self._path and file_stamp(Path(f"{self._path}{suffix}")) for suffix in _SUFFIXES)
        return [stamp[-1] if stamp else None for stamp in stamps]

    def read(self, query: str, *parameters: object) -> list[Any]:
        """The rows, or none where the file can't be read: the labels must open whatever the store does."""
        with self._lock:
            if self._closed:
                return []
            try:
                return self._connection.execute(query, list(map(storable, parameters))).fetchall()
            except FAILURES as error:
                self._failed(error)
                return []

    def write(self, transaction: Transaction, *, durable: bool = False) -> bool:
        """Commit, after any writes that are still waiting. Gives False where that failed.

        A `durable` commit outlasts a power cut, and not only the process's death.
        """
        with self._lock:
            if self._closed:
                return False
            try:
                level = "NORMAL" if self._is_wal and not durable else "FULL"
                self._connection.execute(f"PRAGMA synchronous = {level}")
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    for each in (*self._backlog, transaction):
                        each(self._connection)
            except FAILURES as error:
                self._failed(error)
                return False
            self._backlog.clear()
            self.failure = None
            return True

    def write_eventually(self, transaction: Transaction, *, durable: bool = False) -> None:
        """Commit now or, where the disk refuses, along with the next write that succeeds."""
        with self._lock:
            if not self.write(transaction, durable=durable):
                self._backlog.append(transaction)

    def catch_up(self) -> bool:
        """Try the writes that are waiting again. Gives whether none is left."""
        with self._lock:
            if not self._backlog or self.write(lambda connection: None):
                return True
            if self._closed or not self._path or (self.is_detached and self.read("PRAGMA user_version")):
                return False  # What a detached file holds is for `move_to_new_file` to rescue.
            # After a share has been mounted again, the old handle is dead for good.
            with contextlib.suppress(OSError, NewerStore, *FAILURES):
                if self._path.exists():
                    dead, self._connection = self._connection, self._connect()
                    dead.close()
                    self._inodes = self._inodes_now()
            return self.write(lambda connection: None)

    def report_damage(self, reason: object) -> None:
        if self._path and not self.met_damage:
            self.met_damage = True
            with contextlib.suppress(OSError):
                marker_of(self._path).touch()
            self._notify(
                f"{self._path} is damaged ({reason}). The labels are not affected. "
                "Open the dataset again to have it set aside, and keep what can be read of it."
            )

    @property
    def is_behind(self) -> bool:
        return bool(self._backlog)

    def close(self) -> None:
        with self._lock:
            self.catch_up()
            self._closed = True
            self._connection.close()

    def _connect_if_sound(self) -> sqlite3.Connection | None:
        if self._path and marker_of(self._path).exists():
            return None
        try:
            return self._connect()
        except FAILURES as error:
            if not self._path or not (is_damage(error) or str(error).startswith(_MISSHAPEN)):
                raise
            return None

    def _start_anew(self) -> sqlite3.Connection:
        assert self._path
        with held(self._path.with_name("repair.lock")):
            if connection := self._connect_if_sound():  # Another launch was first.
                return connection
            self.damaged_copy = _set_aside(self._path)
            return self._connect()

    def _connect(self) -> sqlite3.Connection:
        path = self._path
        connection = sqlite3.connect(
            path or ":memory:", timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            if _version(connection) > self.schema.format:
                raise NewerStore(str(path))
            small = path and not self._guest and path.stat().st_size < CHECKED_UP_TO_BYTES
            if small and connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("failed its integrity check")
            self._choose_journal_mode(connection)
            if _version(connection) < self.schema.format:
                migrate(connection, self.schema)
            if not self._has_its_tables(connection):
                raise sqlite3.DatabaseError("has other tables")
        except BaseException:
            connection.close()
            raise
        return connection

    def _choose_journal_mode(self, connection: sqlite3.Connection) -> None:
        # Changing the mode doesn't wait for other processes. On a local disk, either mode is safe.
        for _ in range(1 if self._is_local else _MODE_ATTEMPTS):
            with contextlib.suppress(sqlite3.OperationalError):
                connection.execute(f"PRAGMA journal_mode = {'WAL' if self._is_local else 'DELETE'}")
            self._is_wal = connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
            if self._is_local or not self._is_wal:
                return
            time.sleep(0.02)
        raise OSError("it is open on the machine that shares it")

    def _has_its_tables(self, connection: sqlite3.Connection) -> bool:
        # A stranger's trigger could put back the settings that opening removes.
        if connection.execute("SELECT 1 FROM sqlite_master WHERE type IN ('trigger', 'view')").fetchone():
            return False
        return _columns_made_by(self.schema.tables) <= set(connection.execute(_ALL_COLUMNS))

    def _failed(self, error: Exception) -> None:
        self.failure = str(error)
        if is_damage(error):
            self.report_damage(error)


@functools.cache
def _columns_made_by(statements: str) -> set[tuple[str, str]]:
    with contextlib.closing(sqlite3.connect(":memory:")) as model:
        return set(model.executescript(statements).execute(_ALL_COLUMNS))


def migrate(connection: sqlite3.Connection, schema: Schema, to_format: int = 0) -> None:
    """To the current format, unless another is named. A kill leaves the file as it was."""
    to_format = to_format or schema.format
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        is_new = not _version(connection) and to_format == schema.format
        for step in [schema.tables] if is_new else schema.migrations[_version(connection) : to_format]:
            if callable(step):
                step(connection)
            else:
                for statement in step.split(";"):
                    connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {to_format}")


def is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.ProgrammingError):
        return False
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE


def marker_of(path: Path) -> Path:
    """Left by a launch that met damage while it had the file open."""
    return path.with_name(f"{path.name}.is-damaged")


def _set_aside(path: Path) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    names = (path.with_name(f"{path.name}.damaged-{stamp}-{number}") for number in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", "-journal", ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").replace(f"{aside}{suffix}")
    marker_of(path).unlink(missing_ok=True)
    return aside


def insert(
    connection: sqlite3.Connection, table: str, if_present: str = "ABORT", /, **values: object
) -> None:
    """`if_present` is SQLite's ABORT, IGNORE or REPLACE."""
    columns, marks = ", ".join(values), placeholders(values)
    row = list(map(storable, values.values()))
    connection.execute(f"INSERT OR {if_present} INTO {table} ({columns}) VALUES ({marks})", row)


def placeholders(values: Sized) -> str:
    return ", ".join("?" * len(values))


def peek_version(path: Path) -> int:
    """The file's version, read without creating or changing anything; 0 where it can't be told."""
    # The newest version may be in the write-ahead log alone, which an immutable reading ignores.
    ways = ["readonly_shm=1"] if Path(f"{path}-wal").exists() else []
    for way in (*ways, "immutable=1"):
        with (
            contextlib.suppress(*FAILURES),
            contextlib.closing(connect_read_only(path, way)) as connection,
        ):
            return _version(connection)
    return 0


def connect_read_only(path: Path, option: str = "") -> sqlite3.Connection:
    # SQLite refuses a server's name in the URI's authority, and takes it in the path.
    uri = re.sub("^file://(?!/)", "file:////", path.as_uri())
    return sqlite3.connect(f"{uri}?mode=ro&{option}", uri=True)


def to_json(value: object) -> str:
    """Names and label lines may hold lone surrogates, which `json` escapes and `msgspec.json` refuses."""
    return json.dumps(msgspec.to_builtins(value, enc_hook=_plain), separators=(",", ":"))


def _plain(value: object) -> object:
    """A script may give NumPy's numbers and texts."""
    if not isinstance(value, np.generic):
        raise NotImplementedError(type(value))
    return value.item()


def from_json(stored: str | bytes, value_type: type[_T]) -> _T:
    try:
        return msgspec.convert(json.loads(stored), value_type, str_keys=True)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise BadRecord from error


def storable(value: Any) -> Any:
    """A file name need not be valid Unicode, which SQLite's text must be. Such a name becomes a blob."""
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return value.encode(errors="surrogatepass")
    return value


def text_of(stored: str | bytes) -> str:
    return stored if isinstance(stored, str) else stored.decode(errors="surrogatepass")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
