"""How pairs of images are alike. Each pair is decoded once, and then remembered by its files."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.progress import Progress

_PAIRS_AT_ONCE, _MOST_THREADS = 12, 8


class Likeness(IntEnum):
    """From SAME on, two pictures show one scene. ALIKE ones do if things keep their course over several."""

    UNREADABLE = 0
    RESIZED = 1
    UNRELATED = 2  # Or blank.
    ALIKE = 3  # Things lie in similar places, on a ground that is too plain to be recognised.
    SAME = 4  # Nothing has changed, so they may be copies.
    FIXED = 5
    SWAYED = 6  # By less than about 0.5% of the width.
    MOVED = 7
    LEAPT = 8  # Very far, or far with nothing else changed, as between two crops of one picture.


class Link(NamedTuple):
    likeness: Likeness
    motion: tuple[float, float, float, float] = 1, 0, 0, 0  # A row of `Motions`, as real numbers.
    change: float = 1  # On a plain ground, it grows with the square of how far things have moved, up to 1.


UNMOVED = Likeness.SAME, Likeness.FIXED
NO_MOTION = Likeness.ALIKE, *UNMOVED
Memory = dict[bytes, Link]
Pair = tuple[str, str]


class Links:
    """Compares images, whose files `path_of` finds."""

    def __init__(
        self, path_of: Callable[[str], str], progress: Progress, memory: Memory | None = None
    ) -> None:
        self._path_of, self._progress = path_of, progress
        self.memory = memory or {}
        self.used: Memory = {}  # What has been asked for.

    def file_size(self, image: str) -> int:
        return self._stamp(image)[0]

    def between(self, pairs: Iterable[Pair], only_fixed: bool = False) -> list[Link]:
        keyed = [(self._key(pair, only_fixed), pair) for pair in pairs]
        if new := [each for each in keyed if each[0] not in self.memory]:
            self._compare(new, only_fixed)
        self.used |= {key: self.memory[key] for key, _ in keyed}
        return [self.memory[key] for key, _ in keyed]

    def _compare(self, keyed: Sequence[tuple[bytes, Pair]], only_fixed: bool) -> None:
        from hbb2obb_gui.dataset.frames.likeness import compare, view_of  # OpenCV is slow to import.

        def compare_some(start: int) -> None:
            view = lru_cache(2)(lambda image: view_of(Path(self._path_of(image))))
            for key, (first, second) in keyed[start : start + _PAIRS_AT_ONCE]:
                self.memory[key] = compare(view(first), view(second), only_fixed)

        starts = range(0, len(keyed), _PAIRS_AT_ONCE)
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        try:
            for start, _ in zip(starts, pool.map(compare_some, starts), strict=True):
                self._progress("Looking for sequences", start, len(keyed))
        finally:
            pool.shutdown(cancel_futures=True)

    def _key(self, pair: Pair, only_fixed: bool) -> bytes:
        text = ascii([pair, *map(self._stamp, pair), only_fixed])
        return hashlib.blake2b(text.encode(), digest_size=8).digest()

    def _stamp(self, image: str) -> tuple[int, int]:
        try:
            status = os.stat(self._path_of(image))  # noqa: PTH116
        except OSError:
            return 0, 0
        return status.st_size, status.st_mtime_ns
