"""Track ids: which numbers in a label file are such, and where a new one comes from."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Boxes

_SIMILAR_SIZE = 1.6
_FLAGS = {0, 1, 100}  # One of these on every box is a flag or a full score.


class Numbering(NamedTuple):
    """What one image's labels need to know of the other images' ids. The answers may be slow at first."""

    # Whether a number that could mean anything, such as a sixth field or a group_id, follows objects.
    follows_objects: Callable[[], bool] = lambda: False
    unused: Callable[[int], int] = lambda least: least  # From `least` on. It never gives one id twice.


ALONE = Numbering()  # For a file that is read without its dataset.
ASSUMED = Numbering(lambda: True)


def track_id(value: float) -> int:
    """Files have -1, or nothing, for a box without one."""
    return int(value) if 0 <= value < 2**31 and value % 1 == 0 else NO_TRACK


def follow_objects(frames: Sequence[Boxes]) -> bool:
    """Whether these neighbours' `tracks` are ids: unique in a frame, and on a similar box in the next.

    Scores in percent, angles and the numbers of rows or groups are not.
    """
    numbered = [frame[frame.track_ids > NO_TRACK] for frame in frames]
    count = sum(map(len, numbered))
    is_unique = sum(len(set(frame.track_ids.tolist())) for frame in numbered) >= 0.95 * count
    numbers = {number for frame in numbered for number in frame.track_ids.tolist()}
    if not is_unique or (len(numbers) <= 1 and numbers <= _FLAGS):
        return False
    chances = recurring = similar = 0
    for a, b in pairwise(numbered):
        _, ours, theirs = np.intersect1d(a.track_ids, b.track_ids, return_indices=True)
        smaller, larger = np.sort([a.sides[ours].max(axis=1), b.sides[theirs].max(axis=1)], axis=0)
        is_near = np.abs(a.centres[ours] - b.centres[theirs]).max(axis=1) <= 1.5 * larger
        chances, recurring = chances + min(len(a), len(b)), recurring + len(ours)
        similar += int((is_near & (larger <= _SIMILAR_SIZE * smaller)).sum())
    return 3 * recurring >= chances > 0 and similar >= 0.7 * recurring
