"""The ways in which tools lay a prediction's numbers out, and which of them fits the labels."""

import contextlib
import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes, Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size, match_greedily, to_centres
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.formats.numbers import LARGEST
from hbb2obb_gui.dataset.formats.yolo.grammar import RowKind, field_spans, read_line
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, YoloLabels, parse_labels
from hbb2obb_gui.dataset.formats.yolo.shapes import UNSTATED, RowNumbers, Task, keypoints_by_flags
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.dataset.labels.interface import Units

CENTRE, CORNERS, LEFT_TOP = "xc yc w h", "x1 y1 x2 y2", "left top w h"
_TRIED_IMAGES, _SAMPLED_IMAGES = 2_000, 30
_SAMPLED_LINES = 10  # Of each file.
Sample = list[tuple[str, Size, Boxes]]  # Images, with their sizes and their labelled boxes.


class Layout(NamedTuple):
    shape: str = CENTRE
    confidence: int | None = 5  # Its place in the row: second, after the box, last (-1), or None.
    class_last: bool = False
    surest: int = 1  # The confidence of a certain detection.
    task: Task = UNSTATED  # What the usual layout holds after a box, or in its place.
    tracked: bool = False  # The usual layout's rows end in a track id.

    @classmethod
    def seen_in(
        cls, files: Sequence[YoloLabels], stated: Task, labelled: Task, *, of_a_tracker: bool
    ) -> "Layout":
        """`stated` is what the predictions' own data.yaml says, and `labelled` what the dataset holds."""
        lines = (read_line(line) for file in files for line in file.lines[:_SAMPLED_LINES])
        rows = [line.numbers for line in lines if line.kind is RowKind.POINTS]
        ids = [row[-1] for row in rows if _ends_in_an_id(row)]
        tracked = 2 * len(ids) > len(rows) and (of_a_tracker or max(ids) > 1)
        rows = [row[:-1] if tracked and _ends_in_an_id(row) else row for row in rows]
        keypoints = _keypoints_in(rows, labelled.keypoints) if stated == UNSTATED else None
        return cls(task=Task(Form.POSE, keypoints) if keypoints else stated, tracked=tracked)

    def parse(self, content: bytes | None, name: str) -> YoloLabels:
        style = NewFileStyle(Units.PIXELS, task=self.task)
        labels = parse_labels(content, name, style)
        if self.tracked:
            return parse_labels("".join(map(_without_id, labels.lines)).encode(), name, style)
        return labels

    def __str__(self) -> str:
        forms = {1: "conf {}", 5: "{} conf", -1: "{} … conf", None: "{}"}
        fields = forms[self.confidence].format(self.shape) + ("%" if self.surest == 100 else "")
        return f"{fields} class" if self.class_last else f"class {fields}"

    @property
    def is_usual(self) -> bool:
        return self == Layout(task=self.task, tracked=self.tracked)

    def box(self, row: Sequence[float]) -> Box | None:
        """None where the row can't be of this layout."""
        row = [*row[-1:], *row[:-1]] if self.class_last else row
        if len(row) < 5 or not (0 <= row[0] < LARGEST and row[0] % 1 == 0) or self._reads_a_keypoint(row):
            return None
        place = self.confidence
        numbers = list(row[2:] if place == 1 else row[1:-1] if place == -1 else row[1:])
        score = row[place] / self.surest if place is not None and place < len(row) else 1.0
        if len(numbers) < 4 or not 0 <= score <= 1:
            return None
        a, b, c, d = numbers[:4]
        if self.shape == LEFT_TOP:
            c, d = a + c, b + d
        bounds = np.array([a, b, c, d]) if self.shape == CENTRE else to_centres([a, b, c, d])
        return Box(int(row[0]), bounds, score) if min(bounds[2:]) >= 0 else None

    def _reads_a_keypoint(self, row: Sequence[float]) -> bool:
        """Whether this layout would take a pose's keypoint for the confidence, which comes last if at all."""
        if self.shape != CENTRE or self.confidence not in (5, -1) or len(row) < 8:
            return False
        return any(
            _is_pose(row, step) or (self.confidence == 5 and _is_pose(row[:-1], step)) for step in (2, 3)
        )


USUAL = Layout()
OTHER_LAYOUTS = (
    *(Layout(shape, place) for place in (5, 1) for shape in (CENTRE, CORNERS, LEFT_TOP)),
    Layout(CENTRE, -1),
    Layout(CENTRE, None),
    *(Layout(shape, class_last=True) for shape in (CORNERS, CENTRE)),
)


class Closeness(NamedTuple):
    overlap: float  # The sum of the matches' IoU.
    classes: list[tuple[int, int]]  # Each match's labelled and predicted class.


def labelled_sample(dataset: Dataset, is_predicted: Callable[[str], object]) -> Sample:
    """Images with labels and predictions. They are spread out, as the first are often of one class."""
    sample, images = [], list(islice(dataset.iter_images(), _TRIED_IMAGES))
    step = len(images) // _SAMPLED_IMAGES + 1
    for image in filter(is_predicted, (each for start in range(step) for each in images[start::step])):
        with contextlib.suppress(InputError):
            size = image_size(dataset.image_path(image))
            if 0 < len(boxes := dataset.read_labels(image).boxes(size)) < 1_000:
                sample.append((image, size, boxes))
        if len(sample) == _SAMPLED_IMAGES:
            break
    return sample


def closeness(sample: Sample, read: Callable[[str, Size], tuple[Boxes | None, object]]) -> Closeness:
    overlap, classes = 0.0, list[tuple[int, int]]()
    for image, size, boxes in sample:
        if found := read(image, size)[0]:
            ours, theirs, ious = match_greedily(boxes.corners, found[:1_000].corners, 0.5)
            overlap += float(ious.sum())
            classes += zip(boxes.classes[ours].tolist(), found.classes[theirs].tolist(), strict=True)
    return Closeness(overlap, classes)


def _ends_in_an_id(row: RowNumbers) -> bool:
    """A whole number after a confidence or a normalised coordinate, which is no keypoint's flag."""
    is_id = len(row) > 6 and 0 < row[-2] <= 1 <= row[-1] and row[-1].is_integer()
    return is_id and not keypoints_by_flags(row)


def _without_id(line: str) -> str:
    return line[: field_spans(line)[-1][0]] + "\n" if _ends_in_an_id(read_line(line).numbers) else line


def _keypoints_in(rows: Sequence[RowNumbers], labelled: tuple[int, int] | None) -> tuple[int, int] | None:
    """Poses are all of one length, keep near their boxes, and cross themselves if read as polygons."""
    if not rows or len(set(map(len, rows))) > 1 or len(rows[0]) < 7:
        return None
    spare = len(rows[0]) - 5
    if labelled and spare - math.prod(labelled) in (0, 1):
        return labelled
    if all(keypoints_by_flags(row[:-1]) for row in rows):  # `detect --out` writes flags, then a confidence.
        return spare // 3, 3
    for step in (3, 2):
        end = 5 + spare // step * step
        if spare % step <= 1 and 2 * sum(_is_pose(row[:end], step) for row in rows) > len(rows):
            import shapely

            rings = np.array(rows)[:, 1 : (len(rows[0]) - 1) | 1].reshape(len(rows), -1, 2)
            return (
                (spare // step, step) if shapely.is_simple(shapely.linearrings(rings)).mean() < 0.5 else None
            )
    return None


def _is_pose(row: Sequence[float], step: int) -> bool:
    """A box, and points near it, each of `step` fields. An unseen point is 0 0."""
    _, xc, yc, width, height, *rest = row
    return len(rest) % step == 0 and all(
        x == y == 0 or (abs(x - xc) <= width and abs(y - yc) <= height)
        for x, y in zip(rest[::step], rest[1::step], strict=True)
    )
