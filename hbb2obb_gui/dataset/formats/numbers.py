"""Numbers as label files state them, and new ones in the form of the old."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.geometry import Floats, Size

LARGEST = 1e9  # No class id or coordinate is this large, and areas of such numbers stay finite.
_HALF_UP = 0.5005  # So that a half rounds up, also after float arithmetic has made it 0.4999.
_MOST_DECIMALS = 6
_ARE_SHARES = ContextVar("are_shares", default=False)


@contextmanager
def spelling(*, shares: bool) -> Iterator[None]:
    """Within it, new numbers that are `shares` of an image's sides get six decimals, whatever the old had."""
    token = _ARE_SHARES.set(shares)
    try:
        yield
    finally:
        _ARE_SHARES.reset(token)


def enough_decimals(for_pixels: int) -> int:
    return _MOST_DECIMALS if _ARE_SHARES.get() else for_pixels


def number(value: object) -> float:
    """NaN for anything but a plausible number. Some tools write numbers as text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return math.nan
    try:
        parsed = float(value)
    except (ValueError, OverflowError):
        return math.nan
    return parsed if abs(parsed) < LARGEST else math.nan


def stated_size(width: object, height: object) -> Size | None:
    x, y = number(width), number(height)
    return (round(x), round(y)) if x >= 1 and y >= 1 else None


def edges_of(box: Box, whole: bool) -> list[float]:
    """x1 y1 x2 y2 before any rotation. In `whole` pixels, a thinner box gets the pixel at its middle."""
    is_oriented = box.outline and box.outline.oriented
    xc, yc, width, height = box.frame[:4] if is_oriented else box.bounds.tolist()
    (x1, x2), (y1, y2) = _span(xc, width, whole), _span(yc, height, whole)
    return [x1, y1, x2, y2]


def _span(centre: float, length: float, whole: bool) -> tuple[float, float]:
    low, high = centre - length / 2, centre + length / 2
    if not whole:
        return low, high
    low, high = math.floor(low + _HALF_UP), math.floor(high + _HALF_UP)
    return (low, high) if high > low else (math.floor(centre), math.floor(centre) + 1)


def whole_offset(offset: Floats, whole: bool) -> Floats:
    """Rounded as `edges_of` rounds."""
    return np.floor(offset + _HALF_UP) if whole else offset


def are_whole(numbers: Iterable[object]) -> bool:
    """Whether they are written without a decimal point, and new ones may be rounded to match."""
    return not _ARE_SHARES.get() and not re.search("[.eE]", "".join(map(str, numbers)))


def spelt(value: float, like: str, decimals: int = 2) -> str:
    """A number in the form of the one that it replaces, which stays if it is the same."""
    if abs(value - number(like)) < 1e-6:
        return like
    decimals = max(len(like.partition(".")[2]), enough_decimals(decimals))
    value = round(float(value), min(decimals, _MOST_DECIMALS)) + 0.0
    return str(int(value)) if value.is_integer() and are_whole([like]) else repr(value)
