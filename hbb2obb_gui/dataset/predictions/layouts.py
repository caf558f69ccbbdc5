"""The ways in which tools lay a prediction's numbers out, and which of them fits the labels."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from hbb2obb_gui.boxes import Box, Boxes
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.dataset.labels.grammar import LARGEST
from hbb2obb_gui.dataset.labels.yolo import LARGEST_NORMALIZED
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.geometry import Size, match_greedily, to_centres

CENTRE, CORNERS, LEFT_TOP, POINTS = "xc yc w h", "x1 y1 x2 y2", "left top w h", "x1 y1 x2 y2 x3 y3 …"
_TRIED_IMAGES, _SAMPLED_IMAGES = 2_000, 30
_Reading = TypeVar("_Reading")


@dataclass(frozen=True)
class Layout:
    shape: str = CENTRE
    confidence: int | None = 5  # Its place in the row: second, after the box, last (-1), or None.
    class_last: bool = False
    surest: int = 1  # The confidence of a certain detection.

    def __str__(self) -> str:
        forms = {1: "conf {}", 5: "{} conf", -1: "{} … conf", None: "{}"}
        fields = forms[self.confidence].format(self.shape).replace("… …", "…") + "%" * (self.surest == 100)
        return f"{fields} class" if self.class_last else f"class {fields}"

    def box(self, row: Sequence[float]) -> Box | None:
        """None where the row can't be of this layout."""
        row = [*row[-1:], *row[:-1]] if self.class_last else row
        if len(row) < 5 or not (0 <= row[0] < LARGEST and row[0] % 1 == 0) or self._reads_a_keypoint(row):
            return None
        place = self.confidence
        numbers = list(row[2:] if place == 1 else row[1:-1] if place == -1 else row[1:])
        score = row[place] / self.surest if place is not None and place < len(row) else 1.0
        if (
            len(numbers) < 4
            or not 0 <= score <= 1
            or (self.shape == POINTS and (len(numbers) % 2 or len(numbers) < 6))
        ):
            return None
        a, b, c, d = numbers[:4]
        if self.shape == POINTS:
            a, b, c, d = min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])
        elif self.shape == LEFT_TOP:
            c, d = a + c, b + d
        bounds = np.array([a, b, c, d]) if self.shape == CENTRE else to_centres([a, b, c, d])
        return Box(int(row[0]), bounds, score) if min(bounds[2:]) >= 0 else None

    def _reads_a_keypoint(self, row: Sequence[float]) -> bool:
        """In place of the confidence, which Ultralytics writes after a pose's keypoints, if at all."""
        if self.shape != CENTRE or self.confidence not in (5, -1) or len(row) < 8:
            return False
        return _is_pose(row) or (self.confidence == 5 and _is_pose(row[:-1]))

    def in_pixels(self, boxes: Sequence[Box], size: Size) -> Boxes:
        found = Boxes.of(boxes)
        is_normalised = found.bounds.max(initial=0) <= LARGEST_NORMALIZED
        return replace(found, bounds=found.bounds * (*size, *size)) if is_normalised else found


def _is_pose(row: Sequence[float]) -> bool:
    """A box, and points near it, with or without their visibility. An unseen point is 0 0."""
    _, xc, yc, width, height, *rest = row
    return any(
        len(rest) % step == 0
        and all(
            x == y == 0 or (abs(x - xc) <= width and abs(y - yc) <= height)
            for x, y in zip(rest[::step], rest[1::step], strict=True)
        )
        for step in (2, 3)
    )


USUAL = Layout()
OTHER_LAYOUTS = (
    *(Layout(shape, place) for place in (5, 1) for shape in (CENTRE, CORNERS, LEFT_TOP)),
    *(Layout(POINTS, -1), Layout(POINTS, None), Layout(CENTRE, -1), Layout(CENTRE, None)),
    *(Layout(shape, class_last=True) for shape in (CORNERS, CENTRE)),
)


class Labelled(NamedTuple):
    image: str
    size: Size
    boxes: Boxes


class Closeness(NamedTuple):
    overlap: float  # The sum of the matches' IoU.
    classes: list[tuple[int, int]]  # Of each match: labelled, and predicted.


def labelled_sample(dataset: Dataset, is_predicted: Callable[[str], object]) -> list[Labelled]:
    """Spread out, since the first images of a sorted dataset are often of one class."""
    sample, images = [], list(islice(dataset.iter_images(), _TRIED_IMAGES))
    step = len(images) // _SAMPLED_IMAGES + 1
    for image in filter(is_predicted, (each for start in range(step) for each in images[start::step])):
        with contextlib.suppress(InputError):
            size = image_size(dataset.image_path(image))
            if 0 < len(boxes := dataset.read_labels(image).boxes(size)) < 1_000:
                sample.append(Labelled(image, size, boxes))
        if len(sample) == _SAMPLED_IMAGES:
            break
    return sample


def closeness(
    sample: Iterable[Labelled], read: Callable[[str, Size], tuple[Boxes | None, object]]
) -> Closeness:
    overlap, classes = 0.0, list[tuple[int, int]]()
    for image, size, boxes in sample:
        if found := read(image, size)[0]:
            ours, theirs, ious = match_greedily(boxes.corners, found[:1_000].corners, 0.5)
            overlap += float(ious.sum())
            classes += zip(boxes.classes[ours].tolist(), found.classes[theirs].tolist(), strict=True)
    return Closeness(overlap, classes)


def far_better(usual: float, others: Iterable[tuple[_Reading, float]], boxes: int) -> _Reading | None:
    """The first of the best, if it fits well over twice as closely, and by more than chance."""
    if usual >= boxes / 2:
        return None
    best, fit = max(others, key=lambda pair: round(pair[1], 6), default=(None, 0.0))
    return best if fit >= 2 * usual + min(3, 0.6 * boxes) and fit >= 0.1 * boxes else None
