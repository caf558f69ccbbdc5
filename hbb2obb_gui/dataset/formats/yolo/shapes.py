"""Telling a row's shape: a box, an oriented box, a polygon or a pose. A file's rows as a table."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.boxes import Box, Form, Outline
from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.numbers import LARGEST
from hbb2obb_gui.dataset.formats.yolo.grammar import Row, RowKind

RowNumbers = tuple[float, ...]  # A line's numbers, the class first.
_SKEW = 0.05  # How far rounding may move a rectangle's corners, as a share of its size.
_NO_BOX = (math.nan,) * 6
_FLAGS = {0, 1, 2}  # A keypoint's flags: unlabelled, hidden and visible.


class Task(NamedTuple):
    """What a dataset's rows hold, which a row alone can't always show."""

    form: Form = Form.UPRIGHT
    keypoints: tuple[int, int] | None = None  # How many a pose has, and the fields of each.
    stated: bool = False  # The form is data.yaml's, and no guess.
    flagged: bool = False  # The keypoints are a guess, so only a row with valid flags is a pose.
    columns: Columns | None = None  # Every row is a plain box, with these fields.

    def seen_in(self, rows: Sequence[RowNumbers]) -> "Task":
        """This task, refined by what one file's rows show."""
        seen = None if self.keypoints else next(filter(None, map(keypoints_by_flags, rows)), None)
        task = self._replace(keypoints=seen, flagged=True) if seen else self
        if not self.stated and any(
            len(row) not in (9, 10) and task._form(row) is Form.POLYGON for row in rows
        ):
            return task._replace(form=Form.POLYGON)
        return task

    def box(self, row: RowNumbers) -> Box | None:
        """In the row's units. Its score is whatever field follows the shape."""
        form = self._form(row)
        if form is None:
            return None
        if keypoints := self._keypoints(row):
            end, step = 5 + math.prod(keypoints), keypoints[1]
            points = tuple(zip(row[5:end:step], row[6:end:step], strict=True))
            seen = (
                tuple(max(flag, 0.0) for flag in row[7:end:3])
                if step == 3
                else tuple(2.0 if min(at) >= 0 and any(at) else 0.0 for at in points)
            )
            return Box(
                int(row[0]), np.array(row[1:5]), (*row[end:], math.nan)[0], Outline(points, False, seen)
            )
        end = (len(row) - 1) | 1  # After the last whole pair of coordinates.
        outline = Outline(tuple(zip(row[1:end:2], row[2:end:2], strict=True)), form is Form.ORIENTED)
        return Box(int(row[0]), outline.bounds, (*row[end:], math.nan)[0], outline)

    def _keypoints(self, row: RowNumbers) -> tuple[int, int] | None:
        spare = len(row) - 5 - math.prod(self.keypoints or (-1,))
        fits = spare == 0 and set(row[7::3]) <= _FLAGS if self.flagged else spare in (0, 1)
        if fits:
            return self.keypoints
        return None if self.stated else keypoints_by_flags(row)

    def _form(self, row: RowNumbers) -> Form | None:
        if self._keypoints(row):
            return Form.POSE if min(row[3:5]) >= 0 else None
        among_polygons = self.form is Form.POLYGON
        if len(row) in (9, 10):
            is_polygon = among_polygons and (self.stated or not _is_turned_rectangle(row))
            return Form.POLYGON if is_polygon else Form.ORIENTED
        if (
            len(row) == 7
            and not among_polygons
            and any(0 < a <= 1 and b.is_integer() for a, b in (row[5:], row[:4:-1]))
        ):
            return None  # A tracker's box, with its confidence and id.
        return Form.POLYGON if len(row) % 2 or 0 <= row[-1] <= 1 else None


UNSTATED = Task()


def keypoints_by_flags(row: RowNumbers) -> tuple[int, int] | None:
    """The kpt_shape, if every third field is a flag. No normalised polygon has a 2, or many 0s and 1s."""
    # With a score, a pose of one keypoint would have as many fields as an oriented box.
    has_score = len(row) % 3 == 0 and len(row) > 9 and 0 <= row[-1] <= 1
    keypoints = row[5:-1] if has_score else row[5:]
    flags = set(keypoints[2::3])
    is_telling = 2 in flags or not any(keypoints) or (len(row) > 11 and not has_score)
    return (len(keypoints) // 3, 3) if len(keypoints) % 3 == 0 and flags <= _FLAGS and is_telling else None


def _is_turned_rectangle(row: RowNumbers) -> bool:
    return is_rectangle(row) and row[1] != row[3] and row[2] != row[4]


def is_rectangle(row: RowNumbers) -> bool:
    """Normalising skews a rectangle, but leaves its opposite sides equal."""
    corners = np.reshape(row[1:9], (4, 2))
    a, b, c, d = corners
    return bool((np.abs(a - b + c - d) <= _SKEW * np.ptp(corners, axis=0)).all())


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


def plain_table(content: bytes) -> Table | None:
    """The quick way, for a file that is nothing but boxes with one space between their fields."""
    content = content if content.endswith(b"\n") else content + b"\n"
    skeleton = content.replace(b"\r\n", b"\n").translate(None, b"0123456789.-+e")
    width = skeleton.find(b"\n") + 1
    if width not in (5, 6) or skeleton != (b" " * (width - 1) + b"\n") * (len(skeleton) // width):
        return None
    try:
        numbers = np.fromiter(map(float, content.split()), np.float64, len(skeleton)).reshape(-1, width)
    except ValueError:
        return None
    if b"-" in content and (numbers[:, (0, 3, 4)].min() < 0 or numbers.min() <= -LARGEST):
        return None
    if numbers.max() >= LARGEST or np.count_nonzero(numbers[:, 0] % 1):
        return None
    table = np.empty((len(numbers), 6))
    table[:, 5] = np.nan
    table[:, :width] = numbers
    return Table(table)


def table_of(lines: Sequence[Row], task: Task) -> Table:
    rows, outlines = [], np.full(len(lines), None)
    for index, line in enumerate(lines):
        if line.kind is RowKind.POINTS and (box := task.box(line.numbers)):
            rows.append((box.class_id, *box.bounds.tolist(), box.score))
            outlines[index] = box.outline
        else:
            rows.append((line.numbers + _NO_BOX)[:6] if line.kind is RowKind.BOX else _NO_BOX)
    return Table(np.array(rows, dtype=np.float64).reshape(-1, 6), outlines if any(outlines) else None)
