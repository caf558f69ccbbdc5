"""YOLO rows of more than a box: oriented boxes, polygons and poses, told apart and written."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Form, Outline
from hbb2obb_gui.core.geometry import Floats, Size

RowNumbers = tuple[float, ...]  # A line's numbers, the class first.
_SKEW = 0.05  # How far rounding may move a rectangle's corners, as a share of its size.
# Ultralytics takes a keypoint without a flag as unlabelled if it is negative, but refuses any under -0.01.
UNLABELLED_COORDINATE = "-0.001"
_FLAGS = {0, 1, 2}  # A keypoint's flags: unlabelled, hidden and visible.


class Task(NamedTuple):
    """What a dataset's rows hold, which a row alone can't always show."""

    form: Form = Form.UPRIGHT
    keypoints: tuple[int, int] | None = None  # How many a pose has, and the fields of each.
    stated: bool = False  # The form is data.yaml's, and no guess.
    flagged: bool = False  # The keypoints are a guess, so only a row with valid flags is a pose.

    def seen_in(self, rows: Sequence[RowNumbers]) -> "Task":
        """This task, refined by what one file's rows show."""
        seen = None if self.keypoints else next(filter(None, map(_keypoints_by_flags, rows)), None)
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
            seen = row[7:end:3] if step == 3 else tuple(2.0 * (min(at) >= 0 and any(at)) for at in points)
            return Box(
                int(row[0]), np.array(row[1:5]), (*row[end:], math.nan)[0], Outline(points, False, seen)
            )
        end = (len(row) - 1) | 1  # After the last whole pair of coordinates.
        outline = Outline(tuple(zip(row[1:end:2], row[2:end:2], strict=True)), form is Form.ORIENTED)
        return Box(int(row[0]), outline.bounds, (*row[end:], math.nan)[0], outline)

    def _keypoints(self, row: RowNumbers) -> tuple[int, int] | None:
        spare = len(row) - 5 - math.prod(self.keypoints or (-1,))
        fits = spare == 0 and set(row[7::3]) <= _FLAGS if self.flagged else spare in (0, 1)
        return self.keypoints if fits else None if self.stated else _keypoints_by_flags(row)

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


def _keypoints_by_flags(row: RowNumbers) -> tuple[int, int] | None:
    """The kpt_shape, if every third field is a flag. No normalised polygon has a 2, or many 0s and 1s."""
    flags = set(row[7::3])
    is_pose = len(row) % 3 == 2 and flags <= _FLAGS and (2 in flags or len(row) > 11 or not any(row[5:]))
    return ((len(row) - 5) // 3, 3) if is_pose else None


def _is_turned_rectangle(row: RowNumbers) -> bool:
    """Normalising skews a rectangle, but leaves its opposite sides equal."""
    corners = np.reshape(row[1:9], (4, 2))
    a, b, c, d = corners
    return bool((np.abs(a - b + c - d) <= _SKEW * np.ptp(corners, axis=0)).all() and (a != b).all())


def points_to_write(outline: Outline, size: Size) -> Floats:
    """Clipped to the image. That would bend an oriented box, so it may jut out as far as trainers allow."""
    points, bounds = np.array(outline.points), outline.bounds
    may_jut_out = outline.oriented and ((bounds >= 0) & (bounds <= (*size, *size))).all()
    return points if may_jut_out else np.clip(points, 0, size)


def keypoints_to_write(box: Box, count: int, size: Size) -> list[tuple[Floats, int]]:
    """Each with its flag. Where the box has none of this skeleton, they are unlabelled."""
    if not box.outline or not box.outline.visibility or len(box.outline.points) != count:
        return [(np.zeros(2), 0)] * count
    flags = np.array(box.outline.visibility)
    return list(zip(points_to_write(box.outline, size), flags.astype(int).tolist(), strict=True))
