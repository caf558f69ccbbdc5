"""Sort the hand-drawn boxes into bins. The statistics count a bin's boxes, and the gallery shows them."""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.sampling import spread
from hbb2obb_gui.findings.finding import Rows
from hbb2obb_gui.review.index.entries import BOX
from hbb2obb_gui.review.index.indexer import IMAGES_AT_ONCE, Indexer
from hbb2obb_gui.review.index.table import select
from hbb2obb_gui.review.review import Review

SPLIT_TITLES = ("train", "val", "test", "no split")
CELLS_ACROSS = 10
# A bin includes its lower edge, and the first and last are open-ended. Each edge is about 1.26 times the
# one before. No edge of a shape is 1, so all square boxes share a bin.
SIZE_EDGES = np.outer([1, 10, 100, 1000], [1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8]).ravel().round(4)
SHAPE_EDGES = (
    np.outer([0.01, 0.1, 1, 10], [1.12, 1.4, 1.8, 2.25, 2.8, 3.6, 4.5, 5.6, 7.1, 9]).ravel().round(4)
)
_PERCENT_EDGES = np.arange(1, CELLS_ACROSS) * 100.0 / CELLS_ACROSS
_SAMPLED_IMAGES = 50


class Measure(IntEnum):
    SPLIT = 0
    SIZE = 1
    SHAPE = 2
    POSITION = 3


_TABLE = len(Measure), CELLS_ACROSS**2  # The shape of a table of counts. No measure has more bins.


class BoxBin(NamedTuple):
    measure: Measure
    number: int
    own_sides: bool = False  # Oriented boxes are measured along their own sides, not by their bounds.

    @property
    def text(self) -> str:
        if self.measure is Measure.SPLIT:
            return f"in {SPLIT_TITLES[self.number]}"
        if self.measure is Measure.SIZE:
            return f"size {_span(SIZE_EDGES, self.number)} px"
        if self.measure is Measure.SHAPE:
            return f"{shape_ratio(self.own_sides)} {_span(SHAPE_EDGES, self.number)}"
        down, across = (_span(_PERCENT_EDGES, each, "%") for each in divmod(self.number, CELLS_ACROSS))
        return f"centre {across} across and {down} down"


class BoxCounts:
    """Of the images that the index has read. Making it takes long, so it is for another thread."""

    def __init__(self, review: Review, progress: Progress) -> None:
        index = review.index
        self.is_complete = index.is_listed and index.totals["indexed"] == len(index.images)
        numbers = np.flatnonzero(index.summaries["indexed"])
        self.images, self.own_sides = len(numbers), _has_oriented_boxes(review)
        splits: set[int] = set()
        self._by_class: dict[int, Indices] = defaultdict(lambda: np.zeros(_TABLE, np.intp))
        for boxes, bins, image_splits in binned_boxes(review, numbers, self.own_sides, progress):
            splits.update(image_splits.tolist())
            classes, which = np.unique(boxes["class_id"], return_inverse=True)
            tables = np.zeros((len(classes), *_TABLE), np.intp)
            np.add.at(tables, (which, np.arange(len(Measure))[:, None], bins), 1)
            for class_id, table in zip(classes.tolist(), tables, strict=True):
                self._by_class[class_id] += table
        self.classes, self.splits = sorted(self._by_class), sorted(splits)

    def of(self, class_id: int | None) -> Indices:
        """The counts by measure and bin, of one class or of all."""
        classes = self.classes if class_id is None else [class_id]
        return sum((self._by_class[each] for each in classes), np.zeros(_TABLE, np.intp))


def binned_boxes(
    review: Review, numbers: Indices, own_sides: bool, progress: Progress
) -> Iterator[tuple[Rows, Indices, Indices]]:
    """For each batch: its BOX rows, their bins (a row for each measure), and its images' splits."""
    for batch, boxes, sides in box_batches(review, numbers, own_sides, progress):
        places, summaries = batch.searchsorted(boxes["image"]), select(review.index.summaries, batch)
        sizes = np.column_stack([summaries["width"], summaries["height"]])[places]
        bins = _bins(sides, 100.0 * boxes["box"][:, :2] / sizes, own_sides)
        splits = _splits(review, batch)
        yield boxes, np.array([splits[places], *bins]), splits


def box_batches(
    review: Review, numbers: Indices, own_sides: bool, progress: Progress
) -> Iterator[tuple[Indices, Rows, Floats]]:
    """The images `numbers`, which must rise, in batches, each with its BOX rows and their sides.

    The index holds only counts, since millions of boxes would fill the memory.
    """
    index, indexer = review.index, Indexer(review)
    for start in range(0, len(numbers), IMAGES_AT_ONCE):
        batch = numbers[start : start + IMAGES_AT_ONCE]
        images, summaries = [index.images[each] for each in batch], select(index.summaries, batch)
        # The stored records have only bounds.
        stored = {} if own_sides else indexer.stored_boxes(images, summaries["stamp"].tolist())
        parts = []
        for image in images:
            progress.check()
            rows = stored.get(image)
            parts.append(_read(review, image, own_sides) if rows is None else (rows, rows["box"][:, 2:]))
        boxes = np.frombuffer(bytearray().join(rows.tobytes() for rows, _ in parts), BOX)
        boxes["image"] = np.repeat(batch, [len(rows) for rows, _ in parts])
        yield batch, boxes, np.concatenate([sides for _, sides in parts], dtype=np.float64)


def shape_ratio(own_sides: bool) -> str:
    """Which side of an oriented box is its width depends only on the order of its corners."""
    return "long ÷ short side" if own_sides else "width ÷ height"


def _bins(sides: Floats, percents: Floats, own_sides: bool) -> list[Indices]:
    """Rounding keeps a normalised box of 32 pixels from counting as 31.9999."""
    width, height = np.maximum((np.sort(sides)[:, ::-1] if own_sides else sides).round(2), 1e-3).T
    across, down = _PERCENT_EDGES.searchsorted(percents.round(3), "right").T
    return [
        SIZE_EDGES.searchsorted(np.sqrt(width * height).round(6), "right"),
        SHAPE_EDGES.searchsorted((width / height).round(6), "right"),
        down * CELLS_ACROSS + across,
    ]


def _read(review: Review, image: str, own_sides: bool) -> tuple[Rows, Rows]:
    """An image's BOX rows and their sides, with unsaved edits."""
    document = review.documents.get(image)
    boxes = document.boxes if document.readable else document.boxes[:0]
    rows = np.zeros(len(boxes), BOX)
    rows["class_id"], rows["box"] = boxes.classes, boxes.bounds
    sides = rows["box"][:, 2:].copy()
    for each in np.flatnonzero(boxes.oriented).tolist() if own_sides else ():
        sides[each] = boxes.at(each).frame[2:4]
    return rows, sides


def _has_oriented_boxes(review: Review) -> bool:
    index = review.index
    sample = spread(np.flatnonzero(index.summaries["boxes"]).tolist(), _SAMPLED_IMAGES)
    return any(review.documents.get(index.images[each]).boxes.oriented.any() for each in sample)


def _splits(review: Review, numbers: Indices) -> Indices:
    names = (review.dataset.split_of(review.index.images[each]) for each in numbers.tolist())
    return np.array([SPLIT_TITLES.index(name or SPLIT_TITLES[-1]) for name in names], np.intp)


def _span(edges: Floats, number: int, unit: str = "") -> str:
    if number == 0:
        return f"under {edges[0]:g}{unit}"
    low = f"{edges[number - 1]:g}"
    return f"{low}{unit} or more" if number == len(edges) else f"{low} to {edges[number]:g}{unit}"
