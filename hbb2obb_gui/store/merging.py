"""Take over another store's records: what can be read of a damaged one, or all of a stand-in.

Rows are matched by their ids, which also order them by time. So merging twice changes nothing.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hbb2obb_gui.store.columns import BadRecord, change_from, json_from, kind_from
from hbb2obb_gui.store.damage import FAILURES
from hbb2obb_gui.store.database import Migration, insert, migrate, peek_version

Row = dict[str, Any]


class OtherStore:
    """A copy of one file, in today's format. `torn` names the tables that couldn't be read to their end."""

    def __init__(self, path: Path, migrations: Sequence[Migration]) -> None:
        self.torn: set[str] = set()
        self._copy = sqlite3.connect("", isolation_level=None)  # A temporary file.
        migrate(self._copy, migrations[: peek_version(path) or None])
        tables = self._copy.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        with self._copy:
            self._copy.execute("BEGIN")
            for (table,) in tables:
                self._copy_table(path, table)
        migrate(self._copy, migrations)

    def close(self) -> None:
        self._copy.close()

    def rows(self, table: str, check: Callable[[Row], object] = id) -> Iterator[Row]:
        """Leaves out the rows for which `check` raises BadRecord."""
        for row in _rows(self._copy, table, _columns(self._copy, table)):
            with contextlib.suppress(BadRecord):
                check(row)
                yield row

    def _copy_table(self, path: Path, table: str) -> None:
        try:
            with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as source:
                source.execute("PRAGMA writable_schema = ON")  # Lets SQLite read a file that was cut short.
                for row in _rows(source, table, _columns(self._copy, table)):
                    insert(self._copy, table, "IGNORE", **row)
        except FAILURES:
            self.torn.add(table)


def absorb_review(other: OtherStore, into: sqlite3.Connection) -> None:
    def add(table: str, rows: Iterable[Row]) -> None:
        for row in rows:
            insert(into, table, "IGNORE", **row)

    ours = {its_id for (its_id,) in into.execute("SELECT id FROM operations")}
    operations = list(other.rows("operations", lambda row: kind_from(row["kind"])))
    theirs = {row["id"] for row in operations}
    add("operations", operations)
    add("changes", (row for row in other.rows("changes", _check_change) if row["operation"] in theirs))
    add("contents", other.rows("contents"))
    # Unsaved work that both sides once knew has been dealt with if either no longer lists it.
    unsaved = list(other.rows("unsaved"))
    waiting = {(row["launch"], row["image"], row["since"]) for row in unsaved}
    for row in into.execute("SELECT launch, image, since FROM unsaved").fetchall():
        if row[2] in theirs and row not in waiting and "unsaved" not in other.torn:
            into.execute("DELETE FROM unsaved WHERE launch = ? AND image = ? AND since = ?", row)
    new = theirs - ours
    add("unsaved", (row for row in unsaved if row["since"] in new))
    # With a part of the history, a restore would go only part of the way.
    if not other.torn - {"unsaved", "settings", "open_batch"}:
        add("writes", other.rows("writes"))
        add("restore_points", (row | {"number": None} for row in other.rows("restore_points")))
    add("open_batch", other.rows("open_batch"))
    into.executemany(
        "INSERT INTO settings (name, value, time) VALUES (:name, :value, :time) "
        "ON CONFLICT (name) DO UPDATE SET value = :value, time = :time WHERE :time >= time",
        other.rows("settings", lambda row: json_from(row["value"])),
    )


def absorb_cache(other: OtherStore, into: sqlite3.Connection) -> None:
    for table in ("detectors", "detections"):
        for row in other.rows(table):
            insert(into, table, "IGNORE", **row)


def _check_change(row: Row) -> None:
    change_from(*(row[name] for name in ("image", "edits", "added", "removed", "file_exists", "units")))


def _columns(connection: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def _rows(connection: sqlite3.Connection, table: str, columns: list[str]) -> Iterator[Row]:
    for values in connection.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY rowid"):
        yield dict(zip(columns, values, strict=True))
