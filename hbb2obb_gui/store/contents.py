"""File contents, kept once each under their hash. None stands for a file that doesn't exist.

A large one is kept as a list of pieces, most of which its next version will have too.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from functools import partial

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.files import bytes_hash
from hbb2obb_gui.store.database import Database, insert

_PIECES = b"pieces:"
_SHORTEST_PIECE, _LONGEST_PIECE = 1 << 16, 1 << 18
_CUTS = (b"7777", b"777", b"77")  # Pieces start at rare digits, so an insertion moves no later cut.


def key_of(content: bytes | None) -> str | None:
    return None if content is None else bytes_hash(content)


def is_kept(database: Database, key: str) -> bool:
    return bool(database.read("SELECT 1 FROM contents WHERE hash = ?", key))


def keep(connection: sqlite3.Connection, content: bytes | None) -> str | None:
    key = key_of(content)
    if content is not None:
        _insert(key, zlib.compress(content, 1), connection)
    return key


def prepared(database: Database, content: bytes | None) -> Callable[[sqlite3.Connection], str | None]:
    """A function that keeps the content within a later transaction, and gives its key.

    A large content's new pieces are stored now, one by one, so that other threads' writes never wait long.
    """
    if content is None or len(content) <= _LONGEST_PIECE:
        return partial(keep, content=content)
    keys = []
    for piece in _pieces(content):
        keys.append(key := bytes_hash(piece))
        if not is_kept(database, key):
            database.write_eventually(partial(_insert, key, zlib.compress(piece, 1)))
    return partial(_insert, key_of(content), _PIECES + bytes.fromhex("".join(keys)))


def fetch(database: Database, key: str | None) -> bytes | None:
    if key is None:
        return None
    try:
        stored = [_stored(database, key)]
        if stored[0].startswith(_PIECES):
            stored = [_stored(database, each) for each in stored[0][len(_PIECES) :].hex(" ", 16).split()]
        content = b"".join(map(zlib.decompress, stored))
    except (IndexError, TypeError, AttributeError, zlib.error):
        content = None
    if key_of(content) != key:
        raise ReviewError("The store's copy of an earlier file is damaged, so it can't be used.")
    return content


def _stored(database: Database, key: str) -> bytes:
    stored: bytes = database.read("SELECT zlib FROM contents WHERE hash = ?", key)[0][0]
    return stored


def _insert(key: str | None, stored: bytes, connection: sqlite3.Connection) -> str | None:
    insert(connection, "contents", "IGNORE", hash=key, zlib=stored)
    return key


def _pieces(content: bytes) -> Iterator[bytes]:
    start = 0
    while len(content) - start > _LONGEST_PIECE:
        cuts = (content.find(cut, start + _SHORTEST_PIECE, start + _LONGEST_PIECE) for cut in _CUTS)
        end = next((at for at in cuts if at > 0), start + _LONGEST_PIECE)
        yield content[start:end]
        start = end
    yield content[start:]
