"""Take review.sqlite from format 2 to format 3.

Two steps need the dataset, which the store doesn't know. A setting asks for each, and `review/upgrade` then
calls `name_label_set` and `stamp_check_marks`.
"""

import json
import sqlite3
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import groupby, pairwise
from typing import Any

from hbb2obb_gui.core.files import bytes_hash
from hbb2obb_gui.store.database import Database, insert, storable, text_of
from hbb2obb_gui.store.ids import just_before
from hbb2obb_gui.store.renaming import rename_label_sets
from hbb2obb_gui.store.upgrades.records import Fields, ImageRecords, as_text, topics_of, upgrade_collected

UNNAMED_LABEL_SET, UNSTAMPED_MARKS = "upgrade_label_set", "upgrade_check_marks"  # The two settings.
_UNSTAMPED = '"boxes_hash":"","covers_all":true'
_MALFORMED = ValueError, TypeError, KeyError, IndexError, AttributeError, zlib.error
_STATEMENTS = """
    ALTER TABLE operations ADD COLUMN taken_from TEXT;
    ALTER TABLE changes ADD COLUMN topics INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE restore_points ADD COLUMN settings TEXT;
    ALTER TABLE restore_points ADD COLUMN is_batch INTEGER NOT NULL DEFAULT 0;
    UPDATE restore_points SET is_batch = launch GLOB 'batch-*';
    CREATE TABLE renumberings (id TEXT PRIMARY KEY NOT NULL, details TEXT NOT NULL);
    DROP INDEX changes_by_image;
    CREATE INDEX changes_by_image ON changes (image, label_set, operation, position);
    UPDATE operations SET taken_from = nullif(description, ''), description = '' WHERE kind = 'rebase';
    UPDATE operations SET kind = 'collect'
        WHERE kind = 'batch' AND CAST(description AS TEXT) GLOB 'Collect the work of *'
"""


def to_format_3(connection: sqlite3.Connection) -> None:
    for statement in _STATEMENTS.split(";"):
        connection.execute(statement)
    _fill_empty_marks(connection)
    _convert_changes(connection)
    _take_back_settings_of_open_batch(connection)
    _move_settings_to_points(connection)
    _log_remaps(connection)
    _log_outside_renumberings(connection)
    if first := _setting(connection, "first_label_set"):
        name_label_set(connection, first)
    elif connection.execute("SELECT 1 FROM operations").fetchone():
        _set(connection, UNNAMED_LABEL_SET, True)
    connection.execute("DELETE FROM writes WHERE file GLOB ':*'")
    connection.execute("DELETE FROM settings WHERE name IN ('numbering', 'renumberings', 'first_label_set')")


def is_due(database: Database, step: str) -> bool:
    return bool(database.read("SELECT 1 FROM settings WHERE name = ?", step))


def name_label_set(connection: sqlite3.Connection, name: str) -> None:
    """The first label set had no name in formats 1 and 2."""
    connection.execute("UPDATE changes SET label_set = ? WHERE label_set = ''", (storable(name),))
    rename_label_sets(connection, {"": name})
    if isinstance(names := _setting(connection, "names_of_decisions"), dict):
        _set(connection, "names_of_decisions", {key or name: each for key, each in names.items()})
    connection.execute("DELETE FROM settings WHERE name = ?", (UNNAMED_LABEL_SET,))


def images_with_unstamped_marks(database: Database, label_set: str) -> list[str]:
    query = "SELECT DISTINCT image FROM changes WHERE label_set = ? AND instr(added, ?)"
    return [text_of(image) for (image,) in database.read(query, label_set, _UNSTAMPED)]


def stamp_check_marks(connection: sqlite3.Connection, label_set: str, hashes: Mapping[str, str]) -> None:
    """Format 1's check marks didn't say which boxes they were for. `hashes` has today's, by image."""
    connection.executemany(
        "UPDATE changes SET added = replace(added, ?1, ?2), removed = replace(removed, ?1, ?2) "
        "WHERE label_set = ?3 AND image = ?4",
        (
            (_UNSTAMPED, _UNSTAMPED.replace('""', f'"{each}"'), storable(label_set), storable(image))
            for image, each in hashes.items()
        ),
    )
    if not connection.execute("SELECT 1 FROM changes WHERE instr(added, ?)", (_UNSTAMPED,)).fetchone():
        connection.execute("DELETE FROM settings WHERE name = ?", (UNSTAMPED_MARKS,))


def _fill_empty_marks(connection: sqlite3.Connection) -> None:
    """An empty mark meant "before this store's first row". After a merge it would reach the other's too."""
    for mark, table in (("last_operation", "operations"), ("last_write", "writes")):
        (first,) = connection.execute(f"SELECT coalesce(min(id), '') FROM {table}").fetchone()
        connection.execute(f"UPDATE restore_points SET {mark} = ? WHERE {mark} = ''", (just_before(first),))


def _convert_changes(connection: sqlite3.Connection) -> None:
    query = "SELECT rowid, label_set, image FROM changes ORDER BY image, label_set, operation, position"
    for _, rows in groupby(connection.execute(query).fetchall(), lambda row: row[1:]):
        image = ImageRecords()
        for rowid, _, _ in rows:
            with suppress(*_MALFORMED):  # A damaged row stays as it is, and is reported when it is read.
                _convert_change(connection, rowid, image)


def _convert_change(connection: sqlite3.Connection, rowid: int, image: ImageRecords) -> None:
    old = connection.execute("SELECT added, removed FROM changes WHERE rowid = ?", (rowid,)).fetchone()
    added, removed = (
        [_with_new_content(connection, each) for each in side] for side in image.change(*map(json.loads, old))
    )
    connection.execute(
        "UPDATE changes SET added = ?, removed = ?, topics = ? WHERE rowid = ?",
        (as_text(added), as_text(removed), topics_of(added), rowid),
    )
    if any(each.get("covers_all") for each in added):
        _set(connection, UNSTAMPED_MARKS, True)


def _with_new_content(connection: sqlite3.Connection, record: Fields) -> Fields:
    """What `collect` has kept of an image holds decisions too."""
    if record["type"] == "collected":
        with suppress(*_MALFORMED):
            content = as_text(upgrade_collected(json.loads(_content(connection, record["content"])))).encode()
            insert(connection, "contents", "IGNORE", hash=bytes_hash(content), zlib=zlib.compress(content, 1))
            return record | {"content": bytes_hash(content)}
    return record


def _take_back_settings_of_open_batch(connection: sqlite3.Connection) -> None:
    """A batch wrote settings as it did files, under names that start with a colon."""
    for file, key in connection.execute(
        "SELECT file, before FROM open_batch WHERE file GLOB ':*'"
    ).fetchall():
        with suppress(*_MALFORMED):
            _set(connection, file[1:], json.loads(_content(connection, key)))
    connection.execute("DELETE FROM open_batch WHERE file GLOB ':*'")


def _move_settings_to_points(connection: sqlite3.Connection) -> None:
    query = "SELECT last_write, number FROM restore_points ORDER BY last_write, number"
    points, earlier = connection.execute(query).fetchall(), defaultdict[int, Fields](dict)
    for name in ("class_maps", "class_look"):
        for write, value in _earlier_values(connection, name):
            if place := bisect_left(points, (write,)):
                earlier[points[place - 1][1]].setdefault(name, value)
    for number, values in earlier.items():
        connection.execute(
            "UPDATE restore_points SET settings = ? WHERE number = ?", (as_text(values), number)
        )


def _log_remaps(connection: sqlite3.Connection) -> None:
    """Each remap gave the setting `numbering` a new key, and each restore across one an earlier key."""
    now = _setting(connection, "numbering") or {}
    states = [("0", {}), *_earlier_values(connection, "numbering"), ("", now)]
    ends: dict[str | None, str] = {}  # By key: the first write that replaced it.
    for (write, before), (_, after) in pairwise(states):
        with suppress(*_MALFORMED):
            if before.get("remap") == after.get("remap"):
                continue
            ends.setdefault(before.get("remap"), write)
            if after.get("remap") in ends:
                details = {"cause": "restore", "returns_to": just_before(ends[after.get("remap")])}
            else:
                details = _remap(before, after)
            _log(connection, write, details | {"label_set": after.get("label_set", "")})


def _remap(before: Fields, after: Fields) -> Fields:
    steps, shared = (after.get(name, [])[len(before.get(name, [])) :] for name in ("remaps", "shared_remaps"))
    details = {"cause": "remap", "key": after["remap"], "new_ids": {name: dict(ids) for name, ids in steps}}
    return details | {"names_file": shared[-1][0], "names_ids": dict(shared[-1][1])} if shared else details


def _log_outside_renumberings(connection: sqlite3.Connection) -> None:
    with suppress(*_MALFORMED):
        for label_set, steps in (_setting(connection, "renumberings") or {}).items():
            for operation, _, pairs in steps:
                details = {"cause": "outside", "label_set": label_set, "new_ids": {label_set: dict(pairs)}}
                _log(connection, operation, details)


def _log(connection: sqlite3.Connection, its_id: str, details: Fields) -> None:
    insert(connection, "renumberings", "IGNORE", id=its_id, details=as_text(details))


def _earlier_values(connection: sqlite3.Connection, setting: str) -> list[tuple[str, Any]]:
    """The id of each write of the setting, with the value that it replaced."""
    values, query = [], "SELECT id, before FROM writes WHERE file = ? ORDER BY id"
    for write, key in connection.execute(query, (f":{setting}",)).fetchall():
        with suppress(*_MALFORMED):
            values.append((write, json.loads(_content(connection, key))))
    return values


def _content(connection: sqlite3.Connection, key: str) -> bytes:
    (stored,) = connection.execute("SELECT zlib FROM contents WHERE hash = ?", (key,)).fetchone()
    if not stored.startswith(b"pieces:"):
        return zlib.decompress(stored)
    return b"".join(_content(connection, each) for each in stored[7:].hex(" ", 16).split())


def _setting(connection: sqlite3.Connection, name: str) -> Any:
    with suppress(*_MALFORMED):
        return json.loads(
            connection.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()[0]
        )
    return None


def _set(connection: sqlite3.Connection, name: str, value: object) -> None:
    connection.execute(
        "INSERT INTO settings (name, value, time) VALUES (?1, ?2, 0) "
        "ON CONFLICT (name) DO UPDATE SET value = ?2",
        (name, json.dumps(value)),
    )
