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
# Content-defined chunking: cut at a rare byte pattern, so that an insertion changes only one piece.
_CUTS = (b"7777", b"777", b"77")


def key_of(content: bytes | None) -> str | None:
    return None if content is None else bytes_hash(content)


def keep(database: Database, content: bytes) -> str:
    """Store the content, unless it is there already. Gives its key."""
    key = bytes_hash(content)
    if not database.read("SELECT 1 FROM contents WHERE hash = ?", key):
        database.write_eventually(prepared(database, content))
    return key


def prepared(database: Database, content: bytes | None) -> Callable[[sqlite3.Connection], str | None]:
    """A function that stores the content within a later transaction, and gives its key.

    A large content's new pieces are stored now, one by one, so that other threads' writes never wait long.
    """
    if content is None:
        return lambda connection: None
    if len(content) <= _LONGEST_PIECE:
        stored = zlib.compress(content, 1)
    else:
        stored = _PIECES + bytes.fromhex("".join(keep(database, piece) for piece in _pieces(content)))
    return partial(_insert, bytes_hash(content), stored)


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


def _insert(key: str, stored: bytes, connection: sqlite3.Connection) -> str:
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
