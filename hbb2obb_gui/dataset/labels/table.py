"""A label file's lines as a table: class, xc, yc, w, h and the sixth field, with NaN where absent."""

import math
from collections.abc import Sequence

import numpy as np

from hbb2obb_gui.dataset.labels.grammar import LARGEST, LineKind, read_line
from hbb2obb_gui.geometry import Floats, Indices

_NO_BOX = (math.nan,) * 6


def plain_table(text: str) -> Floats | None:
    """The quick way, for text that is nothing but boxes with one space between their fields."""
    if not text.isascii():
        return None
    skeleton = text.encode().replace(b"\r\n", b"\n").translate(None, b"0123456789.-+e")
    width = skeleton.find(b"\n") + 1
    if width not in (5, 6) or skeleton != (b" " * (width - 1) + b"\n") * (len(skeleton) // width):
        return None
    try:
        numbers = np.fromiter(map(float, text.split()), np.float64, len(skeleton)).reshape(-1, width)
    except ValueError:
        return None
    if "-" in text and (numbers[:, (0, 3, 4)].min() < 0 or numbers.min() <= -LARGEST):
        return None
    if numbers.max() >= LARGEST or np.count_nonzero(numbers[:, 0] % 1):
        return None
    table = np.empty((len(numbers), 6))
    table[:, 5] = np.nan
    table[:, :width] = numbers
    return table


def table_of(lines: Sequence[str]) -> Floats:
    rows = [
        (read.numbers + _NO_BOX)[:6] if read.shape is LineKind.BOX else _NO_BOX
        for read in map(read_line, lines)
    ]
    return np.array(rows, dtype=np.float64).reshape(-1, 6)


def box_lines_of(table: Floats) -> Indices:
    return (table[:, 0] >= 0).nonzero()[0]
