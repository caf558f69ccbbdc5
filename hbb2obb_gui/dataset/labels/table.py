"""A label file's lines as a table, in the file's own units."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.dataset.labels.grammar import LARGEST, Line, LineKind
from hbb2obb_gui.dataset.labels.shapes import Task

_NO_BOX = (math.nan,) * 6


class Table(NamedTuple):
    numbers: Floats  # Per line: class, xc, yc, w, h and the field after the shape, with NaN where absent.
    outlines: NDArray[Any] | None = None  # Per line; None where no line has one.

    @property
    def box_lines(self) -> Indices:
        return (self.numbers[:, 0] >= 0).nonzero()[0]

    def rearranged(self, sources: Indices, fresh: "Table") -> "Table":
        """Its own rows by their indices, and those of `fresh` in turn where the index is negative."""
        order = np.where(sources < 0, len(self.numbers) - 1 + np.cumsum(sources < 0), sources)
        numbers = np.concatenate([self.numbers, fresh.numbers]).take(order, axis=0)
        if self.outlines is None and fresh.outlines is None:
            return Table(numbers)
        parts = [np.full(len(rows), None) if each is None else each for rows, each in (self, fresh)]
        return Table(numbers, np.concatenate(parts)[order])


def plain_table(text: str) -> Table | None:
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
    return Table(table)


def table_of(lines: Sequence[Line], task: Task) -> Table:
    rows, outlines = [], np.full(len(lines), None)
    for index, line in enumerate(lines):
        if line.shape is LineKind.POINTS and (box := task.box(line.numbers)):
            rows.append((box.class_id, *box.bounds.tolist(), box.score))
            outlines[index] = box.outline
        else:
            rows.append((line.numbers + _NO_BOX)[:6] if line.shape is LineKind.BOX else _NO_BOX)
    return Table(np.array(rows, dtype=np.float64).reshape(-1, 6), outlines if any(outlines) else None)
