"""The ways in which tools lay a prediction's numbers out, and which of them fits the labels."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size, match_greedily, to_centres
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.dataset.labels.grammar import LARGEST
from hbb2obb_gui.dataset.labels.yolo import LARGEST_NORMALIZED
from hbb2obb_gui.dataset.predictions.rows import RowForm, is_pose

CENTRE, CORNERS, LEFT_TOP = "xc yc w h", "x1 y1 x2 y2", "left top w h"
_TRIED_IMAGES, _SAMPLED_IMAGES = 2_000, 30
_PLAIN_ROWS = RowForm()
_Reading = TypeVar("_Reading")


@dataclass(frozen=True)
class Layout:
    shape: str = CENTRE
    confidence: int | None = 5  # Its place in the row: second, after the box, last (-1), or None.
    class_last: bool = False
    surest: int = 1  # The confidence of a certain detection.
    rows: RowForm = _PLAIN_ROWS  # What the usual layout holds after a box, or in its place.

    def __str__(self) -> str:
        forms = {1: "conf {}", 5: "{} conf", -1: "{} … conf", None: "{}"}
        fields = forms[self.confidence].format(self.shape) + "%" * (self.surest == 100)
        return f"{fields} class" if self.class_last else f"class {fields}"

    @property
    def is_usual(self) -> bool:
        return self == Layout(rows=self.rows)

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
            is_pose(row, step) or (self.confidence == 5 and is_pose(row[:-1], step)) for step in (2, 3)
        )

    def in_pixels(self, boxes: Sequence[Box], size: Size) -> Boxes:
        found = Boxes.of(boxes)
        is_normalised = found.bounds.max(initial=0) <= LARGEST_NORMALIZED
        return replace(found, bounds=found.bounds * (*size, *size)) if is_normalised else found


USUAL = Layout()
OTHER_LAYOUTS = (
    *(Layout(shape, place) for place in (5, 1) for shape in (CENTRE, CORNERS, LEFT_TOP)),
    *(Layout(CENTRE, -1), Layout(CENTRE, None)),
    *(Layout(shape, class_last=True) for shape in (CORNERS, CENTRE)),
)


class Labelled(NamedTuple):
    image: str
    size: Size
    boxes: Boxes


class Closeness(NamedTuple):
    overlap: float  # The sum of the matches' IoU.
    classes: list[tuple[int, int]]  # Each match's labelled and predicted class.


def labelled_sample(dataset: Dataset, is_predicted: Callable[[str], object]) -> list[Labelled]:
    """Images with labels and predictions. They are spread out, as the first are often of one class."""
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
    """The best of `others`, if it fits well over twice as closely as `usual`, and by more than chance."""
    if usual >= boxes / 2:
        return None
    best, fit = max(others, key=lambda pair: round(pair[1], 6), default=(None, 0.0))
    return best if fit >= 2 * usual + min(3, 0.6 * boxes) and fit >= 0.1 * boxes else None
