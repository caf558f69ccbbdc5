"""Take over another store's records: what can be read of a damaged one, or all of a side store.

Rows are matched by their ids, which also order them by time. So merging twice changes nothing.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from hbb2obb_gui.core.words import listed
from hbb2obb_gui.store.database import (
    FAILURES,
    BadRecord,
    Database,
    Schema,
    connect_read_only,
    from_json,
    insert,
    migrate,
    peek_version,
)
from hbb2obb_gui.store.journal import change_from, kind_from
from hbb2obb_gui.store.renumberings import Renumbering
from hbb2obb_gui.store.schema import REVIEW
from hbb2obb_gui.store.settings import HISTORY_IS_TORN, HOME, write_settings

Row = dict[str, Any]
_FARTHEST_JUMP = 10**8
_WHAT_TABLES_HOLD = {
    **dict.fromkeys(("operations", "changes"), "decisions"),
    "unsaved": "unsaved edits",
    **dict.fromkeys(("contents", "writes"), "earlier versions of files"),
    "restore_points": "restore points",
    "renumberings": "record of remaps",
    "settings": "settings",
    **dict.fromkeys(("detections", "cache"), "cached detections"),
}


def merge(path: Path, into: Database) -> set[str]:
    """Gives the tables that couldn't be read in full. Raises OSError where `into` can't be written."""
    absorb = _absorb_review if into.schema is REVIEW else _absorb_cache
    with contextlib.closing(_OtherStore(path, into.schema)) as other:
        if not into.write(partial(absorb, other), durable=True):
            raise OSError(into.failure)
        return other.torn


class _OtherStore:
    """A copy of one file, in the current format. `torn` names the tables that couldn't be read in full."""

    def __init__(self, path: Path, schema: Schema) -> None:
        self.torn: set[str] = set()
        self._copy = sqlite3.connect("", isolation_level=None)  # A temporary file.
        migrate(self._copy, schema, peek_version(path))  # A damaged file could not be upgraded in place.
        tables = self._copy.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        with self._copy:
            self._copy.execute("BEGIN")
            for (table,) in tables:
                self._copy_table(path, table)
        migrate(self._copy, schema)

    def close(self) -> None:
        self._copy.close()

    def rows(self, table: str, check: Callable[[Row], object] = lambda row: None) -> Iterator[Row]:
        """Leaves out the rows for which `check` raises BadRecord."""
        columns = _columns(self._copy, table)
        for values in self._copy.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY rowid"):
            row = dict(zip(columns, values, strict=True))
            try:
                check(row)
                yield row
            except BadRecord:
                self.torn.add(table)

    def _copy_table(self, path: Path, table: str) -> None:
        """Skip a damaged page by ever longer jumps in rowid, then read backwards for the rows jumped over."""
        columns, last, jump = _columns(self._copy, table), 0, 1
        query = f"SELECT rowid, {', '.join(columns)} FROM {table} NOT INDEXED WHERE rowid {{}}"

        def copy(condition: str) -> Iterator[int]:
            with contextlib.closing(connect_read_only(path)) as source:
                source.execute("PRAGMA writable_schema = ON")  # Lets SQLite read a file that was cut short.
                for rowid, *values in source.execute(query.format(condition)):
                    with contextlib.suppress(sqlite3.IntegrityError):
                        insert(self._copy, table, "IGNORE", **dict(zip(columns, values, strict=True)))
                    yield rowid

        while jump < _FARTHEST_JUMP:
            start = last + jump
            try:
                for rowid in copy(f">= {start} ORDER BY rowid"):
                    last = max(last, rowid)
                finished = True
            except FAILURES:
                self.torn.add(table)
                finished = False
            if not finished and last < start:
                with contextlib.suppress(*FAILURES):  # A cursor reads ahead, so this row may be sound.
                    last = max([last, *copy(f"= {start} LIMIT 1")])
            if jump > 1 and (finished or last >= start):
                with contextlib.suppress(*FAILURES):
                    list(copy(f"BETWEEN {start - jump} AND {start} ORDER BY rowid DESC"))
            if finished:
                return
            jump = 1 if last >= start else jump + 1 + jump // 8


def losses(torn: set[str]) -> str:
    """A clause that names what a damaged store's torn tables held."""
    lost = list(dict.fromkeys(words for table, words in _WHAT_TABLES_HOLD.items() if table in torn))
    return f", but some or all of its {listed(lost)} are lost" if lost else ""


def _absorb_review(other: _OtherStore, into: sqlite3.Connection) -> None:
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
    add("writes", other.rows("writes"))
    add("restore_points", (point | {"number": None} for point in other.rows("restore_points")))
    add("renumberings", other.rows("renumberings", lambda row: from_json(row["details"], Renumbering)))
    if "writes" in other.torn:
        write_settings(into, {HISTORY_IS_TORN.name: True})
    add("open_batch", other.rows("open_batch"))
    into.executemany(
        "INSERT INTO settings (name, value, time) VALUES (:name, :value, :time) "
        "ON CONFLICT (name) DO UPDATE SET value = :value, time = :time WHERE :time >= time",
        (
            row
            for row in other.rows("settings", lambda row: from_json(row["value"], object))
            if row["name"] != HOME.name
        ),
    )


def _absorb_cache(other: _OtherStore, into: sqlite3.Connection) -> None:
    """Not the images' sizes: they would vouch for a store that has come from elsewhere."""
    for row in other.rows("cache"):
        if row["kind"] not in ("size", "hash"):
            insert(into, "cache", "IGNORE", **row)


def _check_change(row: Row) -> None:
    change_from(*(row[name] for name in ("image", "edits", "added", "removed", "file_exists", "units")))


def _columns(connection: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]
