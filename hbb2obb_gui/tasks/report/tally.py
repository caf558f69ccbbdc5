"""Counts over a whole dataset that the index doesn't keep: classes, confusions and histograms."""

from collections import Counter, defaultdict

import numpy as np

from hbb2obb_gui.findings.context import NONE
from hbb2obb_gui.findings.finding import Rows
from hbb2obb_gui.review.index.entries import BINS, NOT_COMPARED


class Tally:
    def __init__(self) -> None:
        self.class_boxes: Counter[int] = Counter()
        self.agreeing: Counter[int] = Counter()  # By class: the boxes that the window draws as matched.
        self.confusion: Counter[tuple[int, int]] = Counter()  # By labelled and detected class, or NONE.
        self.iou = np.zeros(BINS, np.intp)
        self.matched_confidence = np.zeros(BINS, np.intp)
        self.extra_confidence = np.zeros(BINS, np.intp)

    def add(self, pairs: Rows) -> None:
        labelled, detected = pairs["labelled"].astype(np.int64), pairs["detected"]
        # Each pair of classes is packed into one number, so that one call counts them all.
        keys, counts = np.unique((labelled << 32) + detected - NOT_COMPARED, return_counts=True)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            sides = key >> 32, (key & 0xFFFFFFFF) + NOT_COMPARED
            if sides[0] != NONE:
                self.class_boxes[sides[0]] += count
            if sides[1] != NOT_COMPARED:
                self.confusion[sides] += count
        self.agreeing.update(labelled[pairs["agrees"]].tolist())
        extra = labelled == NONE
        matched = ~extra & (detected >= 0)
        self.iou += np.bincount(pairs["iou_bin"][matched], minlength=BINS)
        self.matched_confidence += np.bincount(pairs["confidence_bin"][matched], minlength=BINS)
        self.extra_confidence += np.bincount(pairs["confidence_bin"][extra], minlength=BINS)

    def class_counts(self) -> defaultdict[int, Counter[str]]:
        """`merge_detections`' counts. An extra counts for the detected class, the rest for the labelled."""
        counts = defaultdict(
            Counter, {each: Counter(boxes=boxes) for each, boxes in self.class_boxes.items()}
        )
        for (labelled, detected), count in self.confusion.items():
            if labelled == NONE:
                counts[detected]["extra"] += count
            elif detected == NONE:
                counts[labelled]["missed"] += count
            else:
                counts[labelled].update(matched=count, conflicts=0 if labelled == detected else count)
        return counts
