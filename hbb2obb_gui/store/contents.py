"""File contents, kept once each under their hash. None stands for a file that doesn't exist."""

import hashlib
import sqlite3
import zlib

from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.store.database import Database, insert


def key_of(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()[:32]


def keep(connection: sqlite3.Connection, content: bytes | None) -> str | None:
    key = key_of(content)
    if content is not None:
        insert(connection, "contents", "IGNORE", hash=key, zlib=zlib.compress(content, 1))
    return key


def fetch(database: Database, key: str | None) -> bytes | None:
    if key is None:
        return None
    try:
        content = zlib.decompress(database.read("SELECT zlib FROM contents WHERE hash = ?", key)[0][0])
    except (IndexError, TypeError, zlib.error):
        content = None
    if key_of(content) != key:
        raise ReviewError("The store's copy of an earlier file is damaged, so it can't be used.")
    return content
