"""Rows that belong to images, in one array: millions of them cost no Python objects."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[Any]  # A structured array.
DEAD = -1


class ImageRows:
    """Each image's rows are contiguous, and their `image` field holds its number."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._rows: Rows = np.zeros(0, dtype)
        self._length = self._dead = 0
        self._spans = np.zeros((0, 2), dtype=np.int64)  # Per image: start and stop.

    @property
    def all(self) -> Rows:
        """A view, in which replaced rows linger with `image` set to DEAD."""
        return self._rows[: self._length]

    def of(self, image: int) -> Rows:
        return self._rows[slice(*self._spans[image])] if image < len(self._spans) else self._rows[:0]

    def put(self, image: int, rows: Rows) -> None:
        self._spans = grown(self._spans, image + 1)
        old = self.of(image)
        start = int(self._spans[image, 0])
        old["image"] = DEAD
        if len(rows) > len(old):
            self._dead += len(old)
            start, self._length = self._length, self._length + len(rows)
            self._rows = grown(self._rows, self._length)
        else:
            self._dead += len(old) - len(rows)
        self._rows[start : start + len(rows)] = rows
        self._rows["image"][start : start + len(rows)] = image
        self._spans[image] = start, start + len(rows)
        if self._dead > max(1_000, self._length // 2):
            self._compact()

    def _compact(self) -> None:
        alive = self.all["image"] != DEAD
        self._spans = np.concatenate([[0], np.cumsum(alive)])[self._spans]
        self._rows = select(self.all, alive)
        self._length, self._dead = len(self._rows), 0


def select(rows: Rows, which: NDArray[Any]) -> Rows:
    """`rows[which]`. As plain bytes, NumPy copies structured rows several times faster."""
    return np.asarray(_as_bytes(rows)[which]).view(rows.dtype)


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    _as_bytes(larger)[: len(array)] = _as_bytes(array)
    return larger


def _as_bytes(rows: Rows) -> Rows:
    return rows.view(f"V{rows.itemsize}")
