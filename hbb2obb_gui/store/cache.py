"""Detections by image content and detector, and each image's size and hash while the file is unchanged."""

import json
import os
import sqlite3
import threading
import zlib
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.boxes import Boxes, Outline
from hbb2obb_gui.core.errors import InputError, ReviewError, reason_of
from hbb2obb_gui.core.files import content_hash, file_stamp
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.folders import inside
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.store.database import Database, insert, placeholders, storable, text_of

FACTS_PER_COMMIT = 200
RECENT_DETECTIONS = 64


class _Facts(NamedTuple):
    """A row of the table `images`. The rest holds only while the file still has the first two fields."""

    bytes: int
    changed_ns: int
    width: int
    height: int
    hash: str | None

    @property
    def has_a_size(self) -> bool:
        """A damaged row may hold anything."""
        return type(self.width) is type(self.height) is int and min(self.width, self.height) > 0


_FACTS = ", ".join(_Facts._fields)


class DetectionCache:
    def __init__(self, database: Database, root: Path) -> None:
        self._database, self._root = database, root
        self._lock = threading.Lock()
        self._new_facts: dict[str, _Facts] = {}
        self._read_ahead: dict[str, _Facts] = {}
        self._recent: OrderedDict[tuple[str, str], Boxes] = OrderedDict()  # For when the disk is full.

    @property
    def failure(self) -> str | None:
        return self._database.failure

    def size_of(self, image: str) -> Size:
        facts = self._facts(image, self._read_ahead.get(image))
        return facts.width, facts.height

    def has_seen(self, image: str) -> bool:
        """Whether this very file is on record. No copy can be given its time of change."""
        stored, stamp = self._stored(image), file_stamp(self._root / image)
        return bool(stored and stamp and stored.changed_ns == stamp[2])

    def read_ahead(self, images: Sequence[str]) -> None:
        """One query for a few hundred images, whose sizes are about to be asked for."""
        query = f"SELECT image, {_FACTS} FROM images WHERE image IN ({placeholders(images)})"
        rows = self._database.read(query, *map(storable, images))
        self._read_ahead = {text_of(image): _Facts(*facts) for image, *facts in rows}

    def known_hash(self, image: str) -> str | None:
        """The hash where it is on record; never reads the whole file."""
        facts = self._facts(image)
        stored = self._stored(image) if not facts.hash and image in self._new_facts else None
        return stored.hash if stored and stored[:2] == facts[:2] else facts.hash

    def hash_of(self, image: str) -> str:
        facts = self._facts(image)
        if facts.hash:
            return facts.hash
        try:
            digest = content_hash(self._root / image)
        except OSError as error:
            raise InputError(f"{image} can't be read: {reason_of(error)}") from error
        self._note(image, facts._replace(hash=digest))
        return digest

    def names(self, fingerprint: str) -> dict[int, str] | None:
        rows = self._database.read("SELECT names FROM detectors WHERE fingerprint = ?", fingerprint)
        try:
            return {int(number): str(name) for number, name in json.loads(rows[0][0]).items()}
        except (IndexError, ValueError, TypeError, AttributeError):  # Absent or damaged: made anew.
            return None

    def put_names(self, fingerprint: str, names: dict[int, str]) -> None:
        row = {"fingerprint": fingerprint, "names": json.dumps(names)}
        self._database.write(lambda db: insert(db, "detectors", "REPLACE", **row))

    def detections(self, fingerprint: str, digest: str) -> Boxes | None:
        if (recent := self._recent.get((fingerprint, digest))) is not None:
            return recent
        query = "SELECT rows, outlines FROM detections WHERE fingerprint = ? AND hash = ?"
        rows = self._database.read(query, fingerprint, digest)
        try:
            found = np.frombuffer(rows[0][0], "<f8").reshape(-1, 6)
            outlines = _outlines_from(rows[0][1], len(found))
        except (IndexError, ValueError, TypeError, KeyError, zlib.error):  # Absent or damaged: detected anew.
            return None
        return replace(Boxes.from_rows(found), outlines=outlines) if np.isfinite(found).all() else None

    def put_detections(self, fingerprint: str, digest: str, found: Boxes) -> bool:
        with self._lock:
            self._recent[fingerprint, digest] = found
            if len(self._recent) > RECENT_DETECTIONS:
                self._recent.popitem(last=False)
        self.flush()
        row = {
            "rows": found.rows(scores=True).astype("<f8").tobytes(),
            "outlines": None if found.outlines is None else _packed(found.outlines),
        }
        return self._database.write(
            lambda db: insert(db, "detections", "REPLACE", fingerprint=fingerprint, hash=digest, **row)
        )

    def unused(self, in_use: str) -> tuple[int, int]:
        """The number of other detectors that have detections here, and the bytes that those take."""
        query = (
            "SELECT count(DISTINCT fingerprint), total(length(rows)) + total(length(outlines)) "
            "FROM detections WHERE fingerprint != ?"
        )
        count, size = next(iter(self._database.read(query, in_use)), (0, 0))
        return count, int(size)

    def remove_unused(self, in_use: str) -> None:
        def transaction(connection: sqlite3.Connection) -> None:
            for table in ("detections", "detectors"):
                connection.execute(f"DELETE FROM {table} WHERE fingerprint != ?", (in_use,))

        if not self._database.write(transaction):
            raise ReviewError(f"The detections can't be removed: {self.failure}.")
        self._recent.clear()
        self._database.read("VACUUM")
        self._database.read("PRAGMA wal_checkpoint(TRUNCATE)")

    def flush(self) -> None:
        def transaction(connection: sqlite3.Connection) -> None:
            # Another process may have hashed the same file meanwhile.
            statement = (
                f"INSERT INTO images (image, {_FACTS}) VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (image) "
                f"DO UPDATE SET ({_FACTS}) = (?2, ?3, ?4, ?5, ?6) "
                "WHERE ?6 NOT NULL OR hash IS NULL "
                "OR (bytes, changed_ns, width, height) IS NOT (?2, ?3, ?4, ?5)"
            )
            connection.executemany(statement, rows)

        with self._lock:
            rows = [(storable(image), *facts) for image, facts in self._new_facts.items()]
            if rows and (self._database.write(transaction) or len(rows) >= FACTS_PER_COMMIT):
                self._new_facts.clear()

    def _facts(self, image: str, likely: _Facts | None = None) -> _Facts:
        try:
            status = os.stat(inside(self._root, image))  # noqa: PTH116
        except OSError as error:
            raise InputError(f"{image} can't be read: {reason_of(error)}") from error
        # A program that replaces a file can keep its time of writing, but on POSIX not its time of change.
        stamp = (status.st_size, max(status.st_mtime_ns, status.st_ctime_ns))
        facts = likely if likely and likely[:2] == stamp else self._new_facts.get(image)
        facts = facts or self._stored(image)
        if facts is None or facts[:2] != stamp or not facts.has_a_size:
            facts = _Facts(*stamp, *image_size(self._root / image), None)
            self._note(image, facts)
        return facts

    def _stored(self, image: str) -> _Facts | None:
        rows = self._database.read(f"SELECT {_FACTS} FROM images WHERE image = ?", storable(image))
        return _Facts(*rows[0]) if rows else None

    def _note(self, image: str, facts: _Facts) -> None:
        with self._lock:
            known = self._new_facts.get(image)
            if not (known and known.hash and known[:2] == facts[:2]):  # Keep another thread's hash.
                self._new_facts[image] = facts
        if len(self._new_facts) >= FACTS_PER_COMMIT:
            self.flush()


def _packed(outlines: NDArray[Any]) -> bytes:
    """Compressed, since a mask's polygon has hundreds of points."""
    return zlib.compress(json.dumps([each and vars(each) for each in outlines]).encode())


def _outlines_from(stored: bytes | None, count: int) -> NDArray[Any] | None:
    if not stored:
        return None
    outlines = [
        each
        and Outline(
            tuple((float(x), float(y)) for x, y in each["points"]),
            bool(each["oriented"]),
            each["visibility"] and tuple(map(float, each["visibility"])),
        )
        for each in json.loads(zlib.decompress(stored))
    ]
    return np.array(outlines, object).reshape(count)
