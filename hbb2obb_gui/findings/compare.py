"""Compare one image's hand-drawn boxes with its detections.

Boxes are rows of `class xc yc w h`, and detections rows of `class xc yc w h conf`, in pixels.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from hbb2obb_gui.geometry import Floats, Indices, Mask, Size, match_greedily, overlapping_pairs, to_corners

MISPLACED_IOU = 0.2
DUPLICATE_IOU = 0.8
LOOSE_IOU = 0.8  # A match under this may be a badly placed box.
NONE = -1


class Kind(IntEnum):
    """The findings, in the order in which an image shows them, then the states that need no decision."""

    EXTRA = 0
    CONFLICT = 1
    MISPLACED = 2
    DUPLICATE = 3
    MISSED = 4
    EMPTY = 5
    OUTSIDE = 6
    UNKNOWN_CLASS = 7
    MATCHED = 8
    UNCHECKED = 9

    @property
    def key(self) -> str:
        """The name in the store and in reports."""
        return self.name.lower()

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()


@dataclass(frozen=True)
class Rules:
    conf: float = 0.25
    match_iou: float = 0.5
    detectable: frozenset[int] | None = None  # The classes that the detector can give; None is all.
    known: frozenset[int] | None = None  # The classes that have names; None where there are no names.


@dataclass(frozen=True)
class Counts:
    """`merge_detections`' own counts: conflicts are matched too, and second detections are extra."""

    matched: int = 0
    missed: int = 0
    extra: int = 0
    conflicts: int = 0


@dataclass(frozen=True)
class Comparison:
    size: Size
    boxes: Floats
    detections: Floats  # Those under the confidence threshold too.
    detected: bool  # False while the image has no predictions.
    counts: Counts
    box_kind: Indices  # Per box: how it is drawn.
    box_match: Indices  # Per box: its detection, or NONE.
    box_iou: Floats  # Per box: the IoU with that detection.
    # One entry per finding, in the order of review:
    kind: Indices
    box: Indices  # NONE for an extra. For a duplicate, the later box.
    detection: Indices  # NONE unless the detector proposes something.
    twin: Indices  # A duplicate's earlier box, else NONE.
    iou: Floats  # With the detection or the twin.
    weak: Mask  # A loose match or a detection under the threshold: shown only where the ranking asks.

    def __len__(self) -> int:
        return len(self.kind)

    def is_of(self, boxes: Floats, detections: Floats | None, size: Size) -> bool:
        if (size, detections is not None) != (self.size, self.detected):
            return False
        return np.array_equal(boxes, self.boxes) and (
            detections is None or np.array_equal(detections, self.detections)
        )

    @cached_property
    def rows(self) -> Floats:
        """Per finding, `class xc yc w h` of what it is about: the box, or an extra's detection."""
        rows = np.empty((len(self), 5))
        has_box = self.box != NONE
        rows[has_box] = self.boxes[self.box[has_box]]
        rows[~has_box] = self.detections[self.detection[~has_box], :5]
        return rows

    @cached_property
    def confidence(self) -> Floats:
        """Per finding, its detection's confidence, or NaN."""
        return np.append(self.detections[:, 5], np.nan)[self.detection]

    @property
    def scores(self) -> Floats:
        """Per box, as `MergeReport.scores`."""
        return np.append(self.detections[:, 5], 1.0)[self.box_match]


def compare(boxes: Floats, detections: Floats | None, size: Size, rules: Rules) -> Comparison:
    """`detections` are in the dataset's classes; None means that there are none yet."""
    found = _Finder(boxes, np.empty((0, 6)) if detections is None else detections, rules)
    found.check_boxes(size)
    counts = Counts() if detections is None else found.compare_with_detections()
    return found.finish(size, counts, detected=detections is not None)


class _Finder:
    def __init__(self, boxes: Floats, detections: Floats, rules: Rules) -> None:
        self.boxes, self.detections, self.rules = boxes, detections, rules
        self.box_corners = to_corners(boxes[:, 1:5])
        self.detection_corners = to_corners(detections[:, 1:5])
        self.box_kind = np.full(len(boxes), Kind.UNCHECKED, dtype=np.intp)
        self.box_match = np.full(len(boxes), NONE, dtype=np.intp)
        self.box_iou = np.zeros(len(boxes))
        self.explained = np.zeros(len(boxes), dtype=bool)  # A check has already said what is wrong.
        self.duplicates = self.twins = np.empty(0, dtype=np.intp)
        self.tables: list[Floats] = [np.empty((0, 6))]

    def add(
        self,
        kind: Kind,
        box: Indices | None = None,
        detection: Indices | None = None,
        twin: Indices | None = None,
        iou: Floats | None = None,
        weak: bool = False,
    ) -> None:
        subject = detection if box is None else box
        if subject is None or not len(subject):
            return
        table = np.empty((len(subject), 6))
        table[:] = kind.value, NONE, NONE, NONE, 0, weak
        for column, values in enumerate((box, detection, twin, iou), start=1):
            if values is not None:
                table[:, column] = values
        self.tables.append(table)

    def check_boxes(self, size: Size) -> None:
        """The findings that need no detector."""
        corners = self.box_corners
        empty = self.boxes[:, 3:5].min(axis=1) <= 0
        # Rounding to three decimals, or to whole pixels, puts an edge just outside.
        slack = np.maximum(1.0, 0.001 * np.array(size))
        outside = ((corners[:, :2] < -slack) | (corners[:, 2:] > size + slack)).any(axis=1) & ~empty
        unknown = ~_among(self.boxes[:, 0], self.rules.known)
        for kind, mask in ((Kind.EMPTY, empty), (Kind.OUTSIDE, outside), (Kind.UNKNOWN_CLASS, unknown)):
            self.add(kind, _where(mask))
        earlier, later, overlap = overlapping_pairs(corners, corners, DUPLICATE_IOU)
        pairs = _where(earlier < later)
        if len(pairs):
            pairs = pairs[_best_per(later[pairs], overlap[pairs])]
            self.duplicates, self.twins = later[pairs], earlier[pairs]
            self.add(Kind.DUPLICATE, self.duplicates, twin=self.twins, iou=overlap[pairs])
        self.explained = empty | unknown
        self.explained[self.duplicates] = True

    def compare_with_detections(self) -> Counts:
        checked = _where(_among(self.boxes[:, 0], self.rules.detectable))
        confident = self.detections[:, 5] >= self.rules.conf
        shown = _where(confident)
        box, detection, overlap = match_greedily(
            self.box_corners[checked], self.detection_corners[shown], self.rules.match_iou
        )
        box, detection = checked[box], shown[detection]
        self.box_match[box], self.box_iou[box] = detection, overlap
        self.box_kind[checked] = Kind.MISSED
        self.box_kind[box] = Kind.MATCHED
        differs = self.boxes[box, 0] != self.detections[detection, 0]
        self.add(Kind.CONFLICT, box[differs], detection[differs], iou=overlap[differs])
        loose = ~differs & (overlap < LOOSE_IOU) & ~self.explained[box]
        self.add(Kind.MISPLACED, box[loose], detection[loose], iou=overlap[loose], weak=True)
        # One detection can match only one of two duplicates; the other isn't missed.
        self.explained[self.twins[self.box_match[self.duplicates] != NONE]] = True
        self._sort_leftovers(confident, detection)
        return Counts(len(box), len(checked) - len(box), len(shown) - len(box), int(differs.sum()))

    def _sort_leftovers(self, confident: Mask, matched: Indices) -> None:
        free = np.ones(len(self.detections), dtype=bool)
        free[matched] = False
        left = _where(free)
        box, detection, overlap = overlapping_pairs(
            self.box_corners, self.detection_corners[left], min(MISPLACED_IOU, self.rules.match_iou)
        )
        detection = left[detection]
        free[detection[overlap >= self.rules.match_iou]] = False
        missed = (self.box_kind == Kind.MISSED) & ~self.explained
        near = missed[box] & free[detection] & confident[detection] & (overlap >= MISPLACED_IOU)
        if near.any():
            box, detection, overlap = box[near], detection[near], overlap[near]
            mutual = np.intersect1d(_best_per(box, overlap), _best_per(detection, overlap))
            self.add(Kind.MISPLACED, box[mutual], detection[mutual], iou=overlap[mutual])
            missed[box[mutual]] = free[detection[mutual]] = False
        self.add(Kind.MISSED, _where(missed))
        self.add(Kind.EXTRA, detection=_where(free & confident))
        self.add(Kind.EXTRA, detection=_where(free & ~confident), weak=True)

    def finish(self, size: Size, counts: Counts, detected: bool) -> Comparison:
        table = np.concatenate(self.tables)
        confidence = np.append(self.detections[:, 5], 0.0)[table[:, 2].astype(np.intp)]
        table = table[np.lexsort((table[:, 1], -confidence, table[:, 0]))]
        kind, box, detection, twin = table[:, :4].T.astype(np.intp)
        weak = table[:, 5] > 0
        self.box_kind[self.twins] = Kind.DUPLICATE
        drawn = _where((box != NONE) & ~weak)[::-1]  # A box's first finding gives its colour.
        self.box_kind[box[drawn]] = kind[drawn]
        return Comparison(
            size=size,
            boxes=self.boxes,
            detections=self.detections,
            detected=detected,
            counts=counts,
            box_kind=self.box_kind,
            box_match=self.box_match,
            box_iou=self.box_iou,
            kind=kind,
            box=box,
            detection=detection,
            twin=twin,
            iou=table[:, 4],
            weak=weak,
        )


def _where(mask: Mask) -> Indices:
    """`np.flatnonzero` without its overhead, which a scan pays ten times an image."""
    return mask.nonzero()[0]


def _among(classes: Floats, allowed: frozenset[int] | None) -> Mask:
    if allowed is None:
        return np.ones(len(classes), dtype=bool)
    return np.fromiter(map(allowed.__contains__, classes.tolist()), dtype=bool, count=len(classes))


def _best_per(owner: Indices, overlap: Floats) -> Indices:
    """For each distinct owner, the position of its pair with the highest overlap."""
    order = np.argsort(-overlap, kind="stable")
    return order[np.unique(owner[order], return_index=True)[1]]
