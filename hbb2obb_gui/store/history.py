"""Files as they were before each write, restore points, and batches of writes that are all or nothing."""

import sqlite3
import time
import uuid
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hbb2obb_gui.store import contents
from hbb2obb_gui.store.changes import BATCH_KINDS
from hbb2obb_gui.store.database import Database, Transaction, from_json, insert, text_of, to_json
from hbb2obb_gui.store.ids import just_before, new_id
from hbb2obb_gui.store.settings import read_setting


class RestorePoint(NamedTuple):
    """The state just before a launch or a command changed labels."""

    number: int
    time: float
    description: str
    last_operation: str
    last_write: str


ORIGINALS = RestorePoint(0, 0.0, "the originals", "", "")


class Rewrite(NamedTuple):
    file: str
    before: bytes | None
    after: bytes | None


class Write(NamedTuple):
    id: str
    before: str | None  # The key of the content that it replaced.


class History:
    def __init__(self, database: Database, launch: str, description: str) -> None:
        self._database, self._launch, self._description = database, launch, description
        self.written: dict[str, str | None] = {}  # By file: the key of what this launch last saved in it.

    def before_write(self, file: str, content: bytes | None) -> None:
        """Keep a file's bytes, where a restore point reaches them.

        A launch's first write makes a point, as does its first after a batch, and one over another's change.
        """
        keep, ours = contents.prepared(self._database, content), self.written.get(file)

        def transaction(connection: sqlite3.Connection) -> None:
            batch = _latest_batch(connection)
            self._make_launch_point(connection, batch, self._description, batch)
            key = keep(connection)
            if ours and key and key != ours:
                (latest_write,) = connection.execute("SELECT max(id) FROM writes").fetchone()
                description = f"{self._description}, over another program's {file}"
                self._make_launch_point(connection, key, description, latest_write)
            _note_write(connection, file, key)

        self._database.write_eventually(transaction, durable=True)

    def keep_version(self, file: str, present: bytes | None, version: bytes | None, description: str) -> None:
        """Make a restore point at which the file has a content that was never saved."""
        self.before_write(file, present)
        self.written[file] = contents.key_of(present)
        keep = contents.prepared(self._database, version)

        def transaction(connection: sqlite3.Connection) -> None:
            _make_point(connection, uuid.uuid4().hex, description)
            _note_write(connection, file, keep(connection))

        self._database.write_eventually(transaction, durable=True)

    def points(self) -> list[RestorePoint]:
        query = (
            "SELECT number, time, description, last_operation, last_write FROM restore_points "
            "ORDER BY last_write, number"
        )
        return [
            RestorePoint(n, t, text_of(text), *marks) for n, t, text, *marks in self._database.read(query)
        ]

    def newest_point(self) -> RestorePoint:
        return max(self.points(), default=ORIGINALS)

    def keys_at(self, point: RestorePoint, file: str | None = None) -> dict[str, str | None]:
        """For each file written since the point, or for this one alone, the key of its content then."""
        query = "SELECT file, before FROM writes WHERE id > ?1 AND (?2 IS NULL OR file = ?2) ORDER BY id DESC"
        rows = self._database.read(query, point.last_write, file)
        return {text_of(name): key for name, key in rows}

    def settings_at(self, point: RestorePoint) -> dict[str, object]:
        """For each setting that a batch has changed since the point, its value then."""
        query = "SELECT settings FROM restore_points WHERE last_write >= ? AND settings IS NOT NULL"
        values: dict[str, object] = {}
        for (stored,) in self._database.read(f"{query} ORDER BY last_write DESC", point.last_write):
            values |= from_json(stored, dict[str, object])
        return values

    def unreviewed_keys(self, files: Iterable[str]) -> dict[str, str | None]:
        """For each of the files written since the last batch, the key of its content after that batch."""
        query = "SELECT coalesce(max(id), '') FROM operations WHERE kind IN (?, ?)"
        ((batch,),) = self._database.read(query, *BATCH_KINDS) or [("",)]
        query = "SELECT before FROM writes WHERE file = ? AND id > ? ORDER BY id LIMIT 1"
        return {file: key for file in files for (key,) in self._database.read(query, file, batch)}

    def latest_files(self, writes: int = -1) -> list[str]:
        """The files of the last so many writes, or of all, the latest first."""
        rows = self._database.read("SELECT file FROM writes ORDER BY id DESC LIMIT ?", writes)
        return [text_of(file) for (file,) in rows]

    def writes_of(self, file: str) -> list[Write]:
        query = "SELECT id, before FROM writes WHERE file = ? ORDER BY id"
        return [Write(*row) for row in self._database.read(query, file)]

    def files_by_point(self, file: str | None = None) -> dict[RestorePoint, set[str]]:
        """The files, or this one alone, that were written between each point and the next."""
        points = self.points()
        starts = [point.last_write for point in points]
        written: dict[RestorePoint, set[str]] = {point: set() for point in points}
        query = "SELECT id, file FROM writes WHERE ?1 IS NULL OR file = ?1"
        for write, stored in self._database.read(query, file) if points else ():
            written[points[max(0, bisect_left(starts, write) - 1)]].add(text_of(stored))
        return written

    def content(self, key: str | None) -> bytes | None:
        return contents.fetch(self._database, key)

    def keep(self, content: bytes) -> str:
        """Store the content, and give its key."""
        return contents.keep(self._database, content)

    def open_batch(self, rewrites: Iterable[Rewrite]) -> bool:
        """Record what a batch is about to write, so that a later launch can take it back."""
        rows = [
            (file, contents.prepared(self._database, old), contents.key_of(new))
            for file, old, new in rewrites
        ]

        def transaction(connection: sqlite3.Connection) -> None:
            for file, keep, after in rows:
                insert(connection, "open_batch", file=file, before=keep(connection), after=after)

        return self._database.write(transaction, durable=True)

    def unfinished_batch(self) -> list[tuple[str, str | None, str | None]]:
        """Each file of a batch that wasn't committed, with the keys of its content before and after."""
        rows = self._database.read("SELECT file, before, after FROM open_batch")
        return [(text_of(file), before, after) for file, before, after in rows]

    def commit_batch(self, description: str, settings: Iterable[str], along: Transaction) -> bool:
        """Make the open batch final and a restore point, in one transaction with `along`.

        The point keeps the present values of the `settings`, which `along` changes.
        """
        self.written.clear()
        earlier = {name: read_setting(self._database, name) or {} for name in settings}

        def transaction(connection: sqlite3.Connection) -> None:
            _make_point(connection, uuid.uuid4().hex, description, settings=earlier, is_batch=True)
            for file, before in connection.execute("SELECT file, before FROM open_batch").fetchall():
                _note_write(connection, file, before)
            connection.execute("DELETE FROM open_batch")
            along(connection)

        return self._database.write(transaction, durable=True)

    def drop_batch(self) -> bool:
        return self._database.write(lambda connection: connection.execute("DELETE FROM open_batch"))

    def _make_launch_point(
        self, connection: sqlite3.Connection, key: str, description: str, since: str
    ) -> None:
        """One for each `key`. It lies before the decisions that this launch has made after the id `since`."""
        query = "SELECT min(id) FROM operations WHERE launch = ? AND id > ?"
        (first_operation,) = connection.execute(query, (self._launch, since)).fetchone()
        _make_point(connection, f"{self._launch}-{key}", description, first_operation)


def _latest_batch(connection: sqlite3.Connection) -> str:
    """A later point must not reach back past it, or it would mix decisions and files across a remap."""
    query = (
        "SELECT coalesce(min(id), '') FROM operations WHERE kind IN (?, ?) AND id > "
        "(SELECT max(last_operation) FROM restore_points WHERE is_batch)"
    )
    return str(connection.execute(query, BATCH_KINDS).fetchone()[0])


def _note_write(connection: sqlite3.Connection, file: str, before: str | None) -> None:
    now = time.time()
    insert(connection, "writes", id=new_id(connection, now), time=now, file=file, before=before)


def _make_point(
    connection: sqlite3.Connection,
    key: str,
    description: str,
    first_operation: str | None = None,
    settings: Mapping[str, object] = {},
    is_batch: bool = False,
) -> None:
    now = time.time()
    present = new_id(connection, now)
    marks = {"last_operation": just_before(first_operation or present), "last_write": just_before(present)}
    row = {
        "time": now,
        "launch": key,
        "description": description,
        "settings": to_json(settings) if settings else None,
        "is_batch": is_batch,
    }
    insert(connection, "restore_points", "IGNORE", **row, **marks)
