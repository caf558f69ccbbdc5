"""Rows that belong to images, in one array: millions of them cost no Python objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.geometry import Indices, ranges
from hbb2obb_gui.findings.finding import Rows

DEAD = -1


class ImageRows:
    """Each image's rows are contiguous, and their `image` field holds its number. Rows never move."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._rows: Rows = np.zeros(0, dtype)
        self._length = 0
        self._places = np.zeros((0, 2), dtype=np.int32)  # Per image: where its rows start, and its room.

    @property
    def all(self) -> Rows:
        """A view, in which unused rows have `image` set to DEAD."""
        return self._rows[: self._length]

    @property
    def capacity(self) -> int:
        return len(self._rows)

    def of(self, image: int) -> Rows:
        start, room = self._places[image] if image < len(self._places) else (0, 0)
        rows = self._rows[start : start + room]
        return select(rows, rows["image"] != DEAD)

    def places_of(self, images: Sequence[int]) -> tuple[Indices, Indices]:
        """For each row of these images: its image's position among them, and its place in `all`."""
        self._places = grown(self._places, max(images) + 1)
        image, places = ranges(*self._places[images].T.astype(np.intp))
        is_used = self._rows["image"][places] != DEAD
        return image[is_used], places[is_used]

    def reserve(self, count: int) -> None:
        """Make room ahead. It costs no memory until it is used, and growing later would stall the window."""
        self._rows = grown(self._rows, count, self._length)

    def put(self, images: Indices, rows: Rows) -> tuple[Indices, Indices]:
        """Replace the images' rows. In `rows`, `image` rises, and indexes `images`.

        Gives the places that were freed, and those that were filled.
        """
        self._places = grown(self._places, int(images.max(initial=0)) + 1)
        counts = np.bincount(rows["image"], minlength=len(images))
        starts, room = self._places[images].T.astype(np.intp)
        freed = ranges(starts, room)[1]
        self._rows["image"][freed] = DEAD
        moving = counts > room
        room[moving] = np.maximum(counts, room * 3 // 2)[moving]
        starts[moving] = self._length + np.cumsum(room[moving]) - room[moving]
        end = self._length + int(room[moving].sum())
        self.reserve(end)
        self._rows["image"][self._length : end] = DEAD
        filled = ranges(starts, counts)[1]
        _as_bytes(self._rows)[filled] = _as_bytes(rows)
        self._rows["image"][filled] = images[rows["image"]]
        self._places[images], self._length = np.column_stack([starts, room]), end
        return freed, filled


def select(rows: Rows, which: NDArray[Any]) -> Rows:
    """`rows[which]`. As plain bytes, NumPy copies structured rows several times faster."""
    return np.asarray(_as_bytes(rows)[which]).view(rows.dtype)


def grown(array: NDArray[Any], length: int, used: int | None = None) -> NDArray[Any]:
    """The array or, if it is shorter than `length`, a longer copy of its first `used` rows."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    _as_bytes(larger)[: len(array)][:used] = _as_bytes(array)[:used]
    return larger


def _as_bytes(rows: Rows) -> Rows:
    return rows.view(f"V{rows.itemsize}")
