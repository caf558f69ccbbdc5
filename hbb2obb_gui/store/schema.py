"""The store's tables. A released script is never edited: a new version appends one. See docs/store.md."""

from hbb2obb_gui.store.database import Migration
from hbb2obb_gui.store.format_2 import migrate_review
from hbb2obb_gui.store.format_3 import to_format_3

REVIEW_FILE = "review.sqlite"
REVIEW_MIGRATIONS: tuple[Migration, ...] = (
    """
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
    """,
    migrate_review,
    to_format_3,
)
