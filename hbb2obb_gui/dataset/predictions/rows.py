"""What a tracker or a pose model adds to YOLO's rows, which a label file's reader can't tell by itself."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.dataset.labels.grammar import LineKind, field_spans, read_line
from hbb2obb_gui.dataset.labels.shapes import UNSTATED, RowNumbers, Task
from hbb2obb_gui.dataset.labels.yolo import NewFileStyle, Units, YoloLabels, parse_labels

_STYLE = NewFileStyle(Units.PIXELS)
_SAMPLED_LINES = 10  # Of each file.


class RowForm(NamedTuple):
    task: Task = UNSTATED
    tracked: bool = False  # The rows end in a track id.

    @classmethod
    def seen_in(
        cls, files: Sequence[YoloLabels], stated: Task, labelled: Task, *, of_a_tracker: bool
    ) -> "RowForm":
        """`stated` is what the predictions' own data.yaml says, and `labelled` what the dataset holds."""
        lines = (read_line(line) for file in files for line in file.lines[:_SAMPLED_LINES])
        rows = [line.numbers for line in lines if line.shape is LineKind.POINTS]
        ids = [row[-1] for row in rows if _ends_in_an_id(row)]
        tracked = 2 * len(ids) > len(rows) and (of_a_tracker or max(ids) > 1)
        rows = [row[:-1] if tracked and _ends_in_an_id(row) else row for row in rows]
        keypoints = _keypoints_in(rows, labelled.keypoints) if stated == UNSTATED else None
        return cls(Task(Form.POSE, keypoints) if keypoints else stated, tracked)

    def parse(self, content: bytes | None, name: str) -> YoloLabels:
        style = replace(_STYLE, task=self.task)
        labels = parse_labels(content, name, style)
        if self.tracked:
            return parse_labels("".join(map(_without_id, labels.lines)).encode(), name, style)
        if labels.form is not Form.UPRIGHT and labels.lines and not self.task.keypoints:
            # `detect --out` writes a confidence after a pose. Without it, the flags show the row is a pose.
            row = read_line(labels.lines[0]).numbers[:-1]
            if len(row) > 7 and (keypoints := UNSTATED.seen_in([row]).keypoints):
                return parse_labels(content, name, replace(style, task=Task(Form.POSE, keypoints)))
        return labels


def _ends_in_an_id(row: RowNumbers) -> bool:
    """A whole number after a confidence or a normalised coordinate, which is no keypoint's flag."""
    is_id = len(row) > 6 and 0 < row[-2] <= 1 <= row[-1] and row[-1].is_integer()
    return is_id and not UNSTATED.seen_in([row]).keypoints


def _without_id(line: str) -> str:
    return line[: field_spans(line)[-1][0]] + "\n" if _ends_in_an_id(read_line(line).numbers) else line


def _keypoints_in(rows: Sequence[RowNumbers], labelled: tuple[int, int] | None) -> tuple[int, int] | None:
    """Poses are all of one length, keep near their boxes, and cross themselves if read as polygons."""
    if not rows or len(set(map(len, rows))) > 1 or len(rows[0]) < 7:
        return None
    spare = len(rows[0]) - 5
    if labelled and spare - math.prod(labelled) in (0, 1):
        return labelled
    for step in (3, 2):
        end = 5 + spare // step * step
        if spare % step <= 1 and 2 * sum(is_pose(row[:end], step) for row in rows) > len(rows):
            import shapely

            rings = np.array(rows)[:, 1 : (len(rows[0]) - 1) | 1].reshape(len(rows), -1, 2)
            return (
                (spare // step, step) if shapely.is_simple(shapely.linearrings(rings)).mean() < 0.5 else None
            )
    return None


def is_pose(row: Sequence[float], step: int) -> bool:
    """A box, and points near it, each of `step` fields. An unseen point is 0 0."""
    _, xc, yc, width, height, *rest = row
    return len(rest) % step == 0 and all(
        x == y == 0 or (abs(x - xc) <= width and abs(y - yc) <= height)
        for x, y in zip(rest[::step], rest[1::step], strict=True)
    )
