"""Counts over a whole dataset that the survey doesn't keep: classes, confusions and histograms."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike

from hbb2obb_gui.findings.compare import NONE, Rules
from hbb2obb_gui.geometry import Floats, Indices
from hbb2obb_gui.review.image_review import ImageReview

BINS = 20
EDGES = np.arange(BINS + 1) / BINS
_ROWS_AT_ONCE = 50_000


class Tally:
    """Images are counted in batches, as NumPy's cost per call would outweigh one image's few boxes."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._waiting: list[tuple[Indices, Indices, Floats, Floats]] = []
        self._waiting_rows = 0
        self.image_boxes: list[int] = []  # Those of an unreadable image too.
        self.class_boxes: Counter[int] = Counter()
        self.confusion: Counter[tuple[int, int]] = Counter()  # By labelled and detected class, or NONE.
        self.iou = np.zeros(BINS, np.intp)
        self.matched_confidence = np.zeros(BINS, np.intp)
        self.extra_confidence = np.zeros(BINS, np.intp)

    def add(self, review: ImageReview) -> None:
        classes, found = review.document.boxes.classes, review.comparison
        self.image_boxes.append(len(classes))
        self.class_boxes.update(classes.astype(np.intp).tolist())
        if found.detected:
            self._waiting.append(
                (classes, found.box_match, found.box_iou, found.detections.rows(scores=True))
            )
            self._waiting_rows += 1 + len(classes) + len(found.detections)
            if self._waiting_rows >= _ROWS_AT_ONCE:
                self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        classes, match, overlap, detections = map(np.concatenate, zip(*self._waiting, strict=True))
        starts = np.cumsum([0, *(len(each[3]) for each in self._waiting[:-1])])
        matched = match != NONE
        partners = (match + np.repeat(starts, [len(each[0]) for each in self._waiting]))[matched]
        self._waiting, self._waiting_rows = [], 0

        missed, extra = ~matched, detections[:, 5] >= self._rules.conf
        if self._rules.detectable is not None:
            missed &= np.isin(classes, list(self._rules.detectable))
        extra[partners] = False
        self._confuse(classes[matched], detections[partners, 0])
        self._confuse(classes[missed], NONE)
        self._confuse(NONE, detections[extra, 0])
        self.iou += _histogram(overlap[matched])
        self.matched_confidence += _histogram(detections[partners, 5])
        self.extra_confidence += _histogram(detections[extra, 5])

    def class_counts(self) -> dict[int, Counter[str]]:
        """`merge_detections`' counts. An extra counts for the detected class, the rest for the labelled."""
        counts = {class_id: Counter(boxes=boxes) for class_id, boxes in self.class_boxes.items()}
        for (labelled, detected), count in self.confusion.items():
            if labelled == NONE:
                counts.setdefault(detected, Counter())["extra"] += count
            elif detected == NONE:
                counts[labelled]["missed"] += count
            else:
                counts[labelled].update(matched=count, conflicts=count * (labelled != detected))
        return counts

    def _confuse(self, labelled: ArrayLike, detected: ArrayLike) -> None:
        sides = (side.astype(np.intp).tolist() for side in np.broadcast_arrays(labelled, detected))
        self.confusion.update(zip(*sides, strict=True))


def _histogram(values: Floats) -> Indices:
    return np.histogram(values.clip(0, 1), EDGES)[0]
