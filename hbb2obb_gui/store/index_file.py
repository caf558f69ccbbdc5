"""The file that keeps each image's compared result. It is only ever a cache: whatever fails is made again."""

import contextlib
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from hbb2obb_gui.store import location
from hbb2obb_gui.store.database import OPENING_FAILURES, Database, placeholders, storable, text_of
from hbb2obb_gui.store.schema import INDEX_FILE, INDEX_MIGRATIONS


class IndexFile:
    """One record for each image and `part`. Its stamp stands for everything that it was made from."""

    def __init__(self, folder: Path | None) -> None:
        self._database: Database | None = None
        with contextlib.suppress(*OPENING_FAILURES):
            if folder:
                self._database = Database(
                    folder / INDEX_FILE,
                    INDEX_MIGRATIONS,
                    wal=location.is_local(folder),
                    notify=lambda text: None,
                )
                for damaged in folder.glob(f"{INDEX_FILE}.damaged-*"):
                    damaged.unlink()

    def get(self, part: str, images: Sequence[str]) -> dict[str, tuple[bytes, bytes]]:
        """Stamp and data, by image. Give a few hundred images at most."""
        marks = placeholders(images)
        query = f"SELECT image, stamp, data, checksum FROM records WHERE part = ? AND image IN ({marks})"
        rows = self._database.read(query, part, *map(storable, images)) if self._database else []
        return {
            text_of(image): (stamp, data)
            for image, stamp, data, checksum in rows
            if isinstance(data, bytes) and zlib.crc32(data) == checksum
        }

    def put(self, part: str, records: Iterable[tuple[str, bytes, bytes]]) -> None:
        statement = (
            "INSERT OR REPLACE INTO records (part, image, stamp, data, checksum) VALUES (?, ?, ?, ?, ?)"
        )
        rows = [(part, storable(image), stamp, data, zlib.crc32(data)) for image, stamp, data in records]
        if self._database and rows:
            self._database.write(lambda connection: connection.executemany(statement, rows))

    def close(self) -> None:
        if self._database:
            self._database.close()
