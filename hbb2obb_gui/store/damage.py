"""Tell a damaged SQLite file from a busy or full one, and put it out of the way."""

import contextlib
import itertools
import sqlite3
import time
from pathlib import Path

# Python fails to decode SQLite's message or column names where the schema's own text is damaged.
FAILURES = (sqlite3.DatabaseError, UnicodeDecodeError)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.ProgrammingError):
        return False
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE


def marker_of(path: Path) -> Path:
    """Left by a launch that met damage while it had the file open."""
    return path.with_name(f"{path.name}.is-damaged")


def set_aside(path: Path) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    names = (path.with_name(f"{path.name}.damaged-{stamp}-{number}") for number in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", "-journal", ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").replace(f"{aside}{suffix}")
    marker_of(path).unlink(missing_ok=True)
    return aside
