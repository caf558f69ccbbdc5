"""The files and their tables, which docs/store.md describes. A change needs a step in `upgrades` too."""

from hbb2obb_gui.store.database import Schema
from hbb2obb_gui.store.upgrades import cache, format_2, format_3

_TABLES = """
    CREATE TABLE operations (
        id TEXT PRIMARY KEY NOT NULL, time REAL NOT NULL, author TEXT NOT NULL, launch TEXT NOT NULL,
        kind TEXT NOT NULL, description TEXT NOT NULL, taken_from TEXT);
    CREATE INDEX operations_by_launch ON operations (launch);
    CREATE TABLE changes (
        operation TEXT NOT NULL, position INTEGER NOT NULL, image TEXT NOT NULL, label_set TEXT NOT NULL,
        edits TEXT NOT NULL, added TEXT NOT NULL, removed TEXT NOT NULL, file_exists INTEGER,
        units TEXT NOT NULL, topics INTEGER NOT NULL, PRIMARY KEY (operation, position));
    CREATE INDEX changes_by_image ON changes (image, label_set, operation, position);
    CREATE TABLE unsaved (
        launch TEXT NOT NULL, image TEXT NOT NULL, file TEXT NOT NULL, base TEXT, since TEXT NOT NULL,
        PRIMARY KEY (launch, image));
    CREATE TABLE contents (hash TEXT PRIMARY KEY, zlib BLOB NOT NULL);
    CREATE TABLE writes (id TEXT PRIMARY KEY NOT NULL, time REAL NOT NULL, file TEXT NOT NULL, before TEXT);
    CREATE INDEX writes_by_file ON writes (file, id);
    CREATE TABLE restore_points (
        number INTEGER PRIMARY KEY, time REAL NOT NULL, launch TEXT NOT NULL UNIQUE,
        description TEXT NOT NULL, last_operation TEXT NOT NULL, last_write TEXT NOT NULL, settings TEXT,
        is_batch INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE open_batch (file TEXT PRIMARY KEY, before TEXT, after TEXT);
    CREATE TABLE renumberings (id TEXT PRIMARY KEY NOT NULL, details TEXT NOT NULL);
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL, time REAL NOT NULL)
"""

_CACHE_TABLE = """
    CREATE TABLE cache (
        kind TEXT NOT NULL, key TEXT NOT NULL, version INTEGER NOT NULL,
        stamp BLOB NOT NULL, data BLOB NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (kind, key))
    """

REVIEW = Schema("review.sqlite", _TABLES, (format_2.FORMAT_1, format_2.migrate_review, format_3.to_format_3))
DETECTIONS = Schema("detections.sqlite", _CACHE_TABLE, cache.CACHE_MIGRATIONS)
INDEX = Schema("index.sqlite", _CACHE_TABLE, cache.INDEX_MIGRATIONS)
