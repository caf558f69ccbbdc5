"""Take review.sqlite from format 1 to format 2. This is released: never edit what it writes."""

import contextlib
import hashlib
import json
import sqlite3
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from hbb2obb_gui.store.ids import RANDOM_DIGITS, id_at

FORMAT_1 = """
    CREATE TABLE operations (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, launch TEXT NOT NULL,
        kind TEXT NOT NULL, description TEXT NOT NULL);
    CREATE INDEX operations_by_launch ON operations (launch);
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY, operation INTEGER NOT NULL REFERENCES operations, image TEXT NOT NULL,
        edits TEXT NOT NULL, added TEXT NOT NULL, removed TEXT NOT NULL,
        file_exists INTEGER, units TEXT NOT NULL);
    CREATE INDEX changes_by_image ON changes (image);
    CREATE INDEX changes_by_operation ON changes (operation);
    CREATE TABLE contents (hash TEXT PRIMARY KEY, zlib BLOB NOT NULL);
    CREATE TABLE unsaved (
        launch TEXT NOT NULL, image TEXT NOT NULL, file TEXT NOT NULL,
        base TEXT REFERENCES contents, since INTEGER NOT NULL REFERENCES operations,
        PRIMARY KEY (launch, image));
    CREATE TABLE writes (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, file TEXT NOT NULL, before TEXT REFERENCES contents);
    CREATE TABLE restore_points (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, launch TEXT NOT NULL UNIQUE, description TEXT NOT NULL,
        last_operation INTEGER NOT NULL, last_write INTEGER NOT NULL);
    CREATE TABLE open_batch (
        file TEXT PRIMARY KEY, before TEXT REFERENCES contents, after TEXT);
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)
    """
_TABLES = {
    "operations": """id TEXT PRIMARY KEY NOT NULL, time REAL NOT NULL, author TEXT NOT NULL,
        launch TEXT NOT NULL, kind TEXT NOT NULL, description TEXT NOT NULL""",
    "changes": """operation TEXT NOT NULL, position INTEGER NOT NULL, image TEXT NOT NULL,
        label_set TEXT NOT NULL DEFAULT '', edits TEXT NOT NULL, added TEXT NOT NULL, removed TEXT NOT NULL,
        file_exists INTEGER, units TEXT NOT NULL, PRIMARY KEY (operation, position)""",
    "unsaved": """launch TEXT NOT NULL, image TEXT NOT NULL, file TEXT NOT NULL, base TEXT,
        since TEXT NOT NULL, PRIMARY KEY (launch, image)""",
    "writes": "id TEXT PRIMARY KEY NOT NULL, time REAL NOT NULL, file TEXT NOT NULL, before TEXT",
    "restore_points": """number INTEGER PRIMARY KEY, time REAL NOT NULL, launch TEXT NOT NULL UNIQUE,
        description TEXT NOT NULL, last_operation TEXT NOT NULL, last_write TEXT NOT NULL""",
}
_COPIES = (
    """operations (id, time, author, launch, kind, description)
        SELECT operation_id(id), time, '', launch, kind, description FROM old_operations""",
    """changes (operation, position, image, edits, added, removed, file_exists, units)
        SELECT operation_id(operation), row_number() OVER (PARTITION BY operation ORDER BY id) - 1, image,
        edits, with_names(added), with_names(removed), file_exists, units
        FROM old_changes WHERE operation IN (SELECT id FROM old_operations)""",
    """unsaved (launch, image, file, base, since) SELECT launch, image, file, base, operation_id(since)
        FROM old_unsaved WHERE since IN (SELECT id FROM old_operations)""",
    "writes (id, time, file, before) SELECT write_id(id), time, file, before FROM old_writes",
    """restore_points (number, time, launch, description, last_operation, last_write)
        SELECT id, time, launch, description, operation_id(last_operation), write_id(last_write)
        FROM old_restore_points""",
)
_DECISION = ("subject", "verdict", "box", "class", "note", "moved_to")


def migrate_review(connection: sqlite3.Connection) -> None:
    connection.create_function("operation_id", 1, _ids(connection, "id, time, launch FROM operations"))
    connection.create_function("write_id", 1, _ids(connection, "id, time, file FROM writes"))
    connection.create_function("with_names", 1, _with_names)
    for table, columns in _TABLES.items():
        connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        connection.execute(f"CREATE TABLE {table} ({columns})")
    for copy in _COPIES:
        connection.execute(f"INSERT INTO {copy}")
    for table in _TABLES:
        connection.execute(f"DROP TABLE old_{table}")
    connection.execute("CREATE INDEX operations_by_launch ON operations (launch)")
    connection.execute("CREATE INDEX changes_by_image ON changes (image, operation, position)")
    connection.execute("CREATE INDEX writes_by_file ON writes (file, id)")
    connection.execute("ALTER TABLE settings ADD COLUMN time REAL NOT NULL DEFAULT 0")


def _ids(connection: sqlite3.Connection, selection: str) -> Callable[[Any], str]:
    """From a row's number to its id. The order stays, and two copies of a store give a row one id."""
    numbers, ids, clock = list[int](), [""], 0
    for number, time, origin in connection.execute(f"SELECT {selection} ORDER BY id").fetchall():
        clock = max(clock + 1, int(time * 1e6) if isinstance(time, float) and 0 < time < 1e10 else 0)
        numbers.append(number)
        ids.append(id_at(clock, hashlib.sha256(ascii((time, origin)).encode()).hexdigest()[:RANDOM_DIGITS]))
    return lambda number: ids[bisect_right(numbers, number)] if isinstance(number, int) else ""


def _with_names(stored: Any) -> Any:
    with contextlib.suppress(ValueError, TypeError):  # A damaged record is reported when it is read.
        return json.dumps([dict(zip(_DECISION, fields, strict=True)) for fields in json.loads(stored)])
    return stored
