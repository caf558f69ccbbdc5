"""Ids that no other store will ever make, and that sort by time: microseconds in hex, then random digits."""

import contextlib
import secrets
import sqlite3

CLOCK_DIGITS, RANDOM_DIGITS = 14, 18
AFTER_ALL = "~"  # Sorts after every id.


def id_at(microseconds: int, tail: str) -> str:
    return f"{microseconds:0{CLOCK_DIGITS}x}{tail}"


def new_id(connection: sqlite3.Connection, now: float) -> str:
    """Later than every id in the store, even where a clock is wrong."""
    microseconds = int(now * 1e6)
    for (latest,) in connection.execute("SELECT max(id) FROM operations UNION SELECT max(id) FROM writes"):
        with contextlib.suppress(TypeError, ValueError):  # An empty table, or damage.
            microseconds = max(microseconds, int(latest[:CLOCK_DIGITS], 16) + 1)
    return id_at(microseconds, secrets.token_hex(RANDOM_DIGITS // 2))


def just_before(an_id: str) -> str:
    """A text that sorts before this id, and after those of every earlier microsecond."""
    return an_id[:CLOCK_DIGITS]
