"""Files as they were before each write, restore points, and batches of writes that are all or nothing."""

import sqlite3
import time
from collections.abc import Iterable
from typing import NamedTuple

from hbb2obb_gui.review.store import contents
from hbb2obb_gui.review.store.database import Database, Transaction, storable, text_of


class RestorePoint(NamedTuple):
    """The state just before a launch or a command changed labels."""

    number: int
    time: float
    description: str
    last_operation: int
    last_write: int


ORIGINALS = RestorePoint(0, 0.0, "the originals", 0, 0)


class Rewrite(NamedTuple):
    file: str
    before: bytes | None
    after: bytes | None


class History:
    def __init__(self, database: Database, launch: str, description: str) -> None:
        self._database, self._launch, self._description = database, launch, description

    def before_write(self, file: str, content: bytes | None) -> None:
        """Keep a file's bytes. A launch's first write also makes its restore point."""
        now = time.time()

        def transaction(connection: sqlite3.Connection) -> None:
            self._make_point(connection, self._launch, self._description, now)
            row = (now, storable(file), contents.keep(connection, content))
            connection.execute("INSERT INTO writes VALUES (NULL, ?, ?, ?)", row)

        self._database.write_eventually(transaction)

    def points(self) -> list[RestorePoint]:
        query = "SELECT id, time, description, last_operation, last_write FROM restore_points ORDER BY id"
        return [
            RestorePoint(n, t, text_of(text), *marks) for n, t, text, *marks in self._database.read(query)
        ]

    def keys_at(self, point: RestorePoint) -> dict[str, str | None]:
        """For each file written since the point, the key of its content then."""
        query = "SELECT file, before FROM writes WHERE id > ? ORDER BY id DESC"
        return {text_of(file): key for file, key in self._database.read(query, point.last_write)}

    def content(self, key: str | None) -> bytes | None:
        return contents.fetch(self._database, key)

    def open_batch(self, rewrites: Iterable[Rewrite]) -> bool:
        """Record what a batch is about to write, so that a later launch can take it back."""

        def transaction(connection: sqlite3.Connection) -> None:
            for file, before, after in rewrites:
                row = (storable(file), contents.keep(connection, before), contents.key_of(after))
                connection.execute("INSERT INTO open_batch VALUES (?, ?, ?)", row)

        return self._database.write(transaction)

    def unfinished_batch(self) -> list[tuple[str, str | None, str | None]]:
        """File, key before and key after."""
        rows = self._database.read("SELECT file, before, after FROM open_batch")
        return [(text_of(file), before, after) for file, before, after in rows]

    def commit_batch(self, description: str, along: Transaction) -> bool:
        """The one step at which a batch happens. It is a restore point of its own."""
        now = time.time()

        def transaction(connection: sqlite3.Connection) -> None:
            self._make_point(connection, f"{self._launch}-{time.time_ns()}", description, now)
            connection.execute("INSERT INTO writes SELECT NULL, ?, file, before FROM open_batch", (now,))
            connection.execute("DELETE FROM open_batch")
            along(connection)

        return self._database.write(transaction)

    def drop_batch(self) -> bool:
        return self._database.write(lambda connection: connection.execute("DELETE FROM open_batch"))

    @staticmethod
    def _make_point(connection: sqlite3.Connection, launch: str, description: str, now: float) -> None:
        # The launch's decisions began before its first write, and the point lies before them too.
        connection.execute(
            "INSERT OR IGNORE INTO restore_points VALUES (NULL, ?1, ?2, ?3, coalesce("
            "(SELECT min(id) - 1 FROM operations WHERE launch = ?2), (SELECT max(id) FROM operations), 0), "
            "(SELECT coalesce(max(id), 0) FROM writes))",
            (now, launch, storable(description)),
        )
