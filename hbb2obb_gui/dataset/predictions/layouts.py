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
from hbb2obb_gui.dataset.labels.yolo import LARGEST_NORMALIZED
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.geometry import Size, match_greedily, to_centres

CENTRE, CORNERS, LEFT_TOP, POINTS = "xc yc w h", "x1 y1 x2 y2", "left top w h", "x1 y1 x2 y2 x3 y3 …"
_TRIED_IMAGES, _SAMPLED_IMAGES = 2_000, 30
_Reading = TypeVar("_Reading")


@dataclass(frozen=True)
class Layout:
    """After the class."""

    shape: str = CENTRE
    confidence: int | None = 5  # Its place in the row: second, after the box, last (-1), or None.
    first_class: int = 0

    def __str__(self) -> str:
        forms = {1: "conf {}", 5: "{} conf", -1: "{} … conf", None: "{}"}
        return f"class {forms[self.confidence].format(self.shape)}".replace("… …", "…")

    def box(self, row: Sequence[float]) -> Box | None:
        """None where the row can't be of this layout."""
        place = self.confidence
        numbers = list(row[2:] if place == 1 else row[1:-1] if place == -1 else row[1:])
        score = row[place] if place is not None and place < len(row) else 1.0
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

    def renumbered(self, found: Boxes) -> Boxes:
        kept = found[found.classes >= self.first_class]
        return kept.with_classes(kept.classes - self.first_class)

    def in_pixels(self, boxes: Sequence[Box], size: Size) -> Boxes:
        found = Boxes.of(boxes)
        is_normalised = found.bounds.max(initial=0) <= LARGEST_NORMALIZED
        return replace(found, bounds=found.bounds * (*size, *size)) if is_normalised else found


USUAL = Layout()
OTHER_LAYOUTS = (
    *(Layout(shape, place) for place in (5, 1) for shape in (CENTRE, CORNERS, LEFT_TOP)),
    *(Layout(POINTS, -1), Layout(POINTS, None), Layout(CENTRE, -1), Layout(CENTRE, None)),
)


class Labelled(NamedTuple):
    image: str
    size: Size
    boxes: Boxes


class Closeness(NamedTuple):
    overlap: float  # The sum of the matches' IoU.
    classes: list[tuple[int, int]]  # Of each match: labelled, and predicted.


def labelled_sample(dataset: Dataset, is_predicted: Callable[[str], object]) -> list[Labelled]:
    sample = []
    for image in filter(is_predicted, islice(dataset.iter_images(), _TRIED_IMAGES)):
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
