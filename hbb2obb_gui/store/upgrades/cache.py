"""The cache's files of versions 1.0 and 1.1, which had a table for each kind of result."""

import sqlite3
import struct
import zlib

import msgspec

from hbb2obb_gui.store.database import Migration

_TABLE = """
    CREATE TABLE cache (
        kind TEXT NOT NULL, key TEXT NOT NULL, version INTEGER NOT NULL,
        stamp BLOB NOT NULL, data BLOB NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (kind, key))
    """


def _to_one_table(connection: sqlite3.Connection) -> None:
    """Every sound row is carried over. `learn`'s detections can't be made again without training."""

    def add(kind: str, key: str | bytes, data: bytes, stamp: bytes = b"") -> None:
        row = kind, key, stamp, data, zlib.crc32(data)
        connection.execute("INSERT OR REPLACE INTO cache VALUES (?, ?, 1, ?, ?, ?)", row)

    connection.execute(_TABLE)
    for image, *numbers, digest in connection.execute(
        "SELECT image, bytes, changed_ns, width, height, CAST(hash AS BLOB) FROM images"
    ):
        if all(isinstance(each, int) for each in numbers) and min(numbers[2:]) > 0:
            stamp = struct.pack("<2q", *numbers[:2])
            add("size", image, struct.pack("<2q", *numbers[2:]), stamp)
            if digest and digest.isalnum():
                add("hash", image, digest, stamp)
    for model, names in connection.execute("SELECT fingerprint, CAST(names AS BLOB) FROM detectors"):
        add("names", model, names)
    for model, digest, rows, outlines in connection.execute(
        "SELECT fingerprint, hash, CAST(rows AS BLOB), CAST(outlines AS BLOB) FROM detections"
    ):
        if rows is not None:
            add(f"detections/{model}", digest, msgspec.msgpack.encode((zlib.compress(rows, 1), outlines)))
    for table in ("images", "detectors", "detections"):
        connection.execute(f"DROP TABLE {table}")


CACHE_MIGRATIONS: tuple[Migration, ...] = (
    """
    CREATE TABLE images (
        image TEXT PRIMARY KEY, bytes INTEGER NOT NULL, changed_ns INTEGER NOT NULL,
        width INTEGER NOT NULL, height INTEGER NOT NULL, hash TEXT);
    CREATE TABLE detectors (fingerprint TEXT PRIMARY KEY, names TEXT NOT NULL);
    CREATE TABLE detections (
        fingerprint TEXT NOT NULL, hash TEXT NOT NULL, rows BLOB NOT NULL, PRIMARY KEY (fingerprint, hash))
    """,
    "ALTER TABLE detections ADD COLUMN outlines TEXT",
    _to_one_table,
)
INDEX_MIGRATIONS: tuple[Migration, ...] = (
    """
    CREATE TABLE records (
        part TEXT NOT NULL, image TEXT NOT NULL, stamp BLOB NOT NULL, data BLOB NOT NULL,
        checksum INTEGER NOT NULL, PRIMARY KEY (part, image))
    """,
    f"""{_TABLE};
    INSERT INTO cache SELECT part, image, 1, stamp, data, checksum FROM records
        WHERE part IN ('crops', 'fingerprints');
    DROP TABLE records
    """,
)
