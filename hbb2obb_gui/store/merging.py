"""Take over another store's records: what can be read of a damaged one, or all of a stand-in."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hbb2obb_gui.store.columns import BadRecord, change_from, json_from, kind_from
from hbb2obb_gui.store.damage import FAILURES


class OtherStore:
    """Read-only. A table is read as far as it can be; `torn` names those that ended early."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.torn: set[str] = set()

    def rows(self, table: str, check: Callable[[Any], object] = id) -> Iterator[Any]:
        """Leaves out the rows for which `check` raises BadRecord."""
        try:
            with contextlib.closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as source:
                source.execute("PRAGMA writable_schema = ON")  # Lets SQLite read a file that was cut short.
                for row in source.execute(f"SELECT * FROM {table} ORDER BY rowid"):
                    with contextlib.suppress(BadRecord):
                        check(row)
                        yield row
        except FAILURES:
            self.torn.add(table)


def absorb_review(other: OtherStore, into: sqlite3.Connection) -> None:
    """Append what `into` lacks. The two may share a past, and doing it twice adds nothing."""
    ((last_operation, last_write),) = into.execute(
        "SELECT (SELECT coalesce(max(id), 0) FROM operations), (SELECT coalesce(max(id), 0) FROM writes)"
    )
    known = {launch for (launch,) in into.execute("SELECT DISTINCT launch FROM operations")}
    operations = list(other.rows("operations", lambda row: kind_from(row[3])))
    new = {number for number, _, launch, *_ in operations if launch not in known}
    into.executemany(
        "INSERT OR IGNORE INTO operations VALUES (? + ?, ?, ?, ?, ?)",
        ((last_operation, *row) for row in operations if row[0] in new),
    )
    changes = other.rows("changes", lambda row: change_from(*row[2:]))
    into.executemany(
        "INSERT OR IGNORE INTO changes VALUES (NULL, ? + ?, ?, ?, ?, ?, ?, ?)",
        ((last_operation, *row[1:]) for row in changes if row[1] in new),
    )
    into.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", other.rows("contents"))

    unsaved, shared = list(other.rows("unsaved")), known.intersection(row[2] for row in operations)
    waiting = {row[:2] for row in unsaved}
    taken_up = [row for row in into.execute("SELECT launch, image FROM unsaved") if row not in waiting]
    if "unsaved" not in other.torn:
        into.executemany(
            "DELETE FROM unsaved WHERE launch = ? AND image = ?",
            (row for row in taken_up if row[0] in shared),
        )
    into.executemany(
        "INSERT OR IGNORE INTO unsaved VALUES (?, ?, ?, ?, ? + ?)",
        ((*row, last_operation) for row in unsaved if row[4] in new),
    )

    writes, points = list(other.rows("writes")), list(other.rows("restore_points"))
    if not other.torn - {"unsaved"}:  # With a part of the history, a restore would go only part of the way.
        written = set(into.execute("SELECT time, file FROM writes"))
        into.executemany(
            "INSERT OR IGNORE INTO writes VALUES (? + ?, ?, ?, ?)",
            ((last_write, *row) for row in writes if row[1:3] not in written),
        )
        into.executemany(
            "INSERT OR IGNORE INTO restore_points VALUES (NULL, ?, ?, ?, ? + ?, ? + ?)",
            ((*row[1:5], last_operation, row[5], last_write) for row in points),
        )
    into.executemany("INSERT OR IGNORE INTO open_batch VALUES (?, ?, ?)", other.rows("open_batch"))
    settings = other.rows("settings", lambda row: json_from(row[1]))
    into.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", settings)


def absorb_cache(other: OtherStore, into: sqlite3.Connection) -> None:
    into.executemany("INSERT OR IGNORE INTO detectors VALUES (?, ?)", other.rows("detectors"))
    into.executemany("INSERT OR IGNORE INTO detections VALUES (?, ?, ?)", other.rows("detections"))
