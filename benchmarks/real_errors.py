"""The queue on errors that people really made, through `open_review`, beside confidence order."""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
from ranking_data import (
    average_precision,
    bccd_voc,
    errors_shown,
    first_hits,
    kitti_rechecked,
    print_table,
    write_dataset,
)

from hbb2obb_gui import open_review
from hbb2obb_gui.detector import merge_detections

SETS = {"kitti-rechecked": kitti_rechecked, "bccd-voc": bccd_voc}
RANGE_AFTER = (0, 10, 20, 40, 80, 160, 320, 640)  # Answers.


def confidence_order(photos):
    """Extras and conflicts from confidence 0.25, by falling confidence, and then the missed boxes."""
    found = []
    for number, photo in enumerate(photos):
        shown = photo.detections[photo.detections[:, 5] >= 0.25]
        merged = merge_detections(photo.boxes, shown)
        subjects = [(shown[each, 5], -1, shown[each]) for each in merged.extra]
        subjects += [(shown[each, 5], box, photo.boxes[box]) for box, each in merged.conflicts]
        subjects += [(0, box, photo.boxes[box]) for box in merged.missed]
        found += [(score, number, photo.error_shown(box, row)) for score, box, row in subjects]
    return first_hits(
        [error >= 0 and (number, error) for _, number, error in sorted(found, key=lambda each: -each[0])]
    )


def answer_rightly(review, by_name):
    """Gives the hits and the chances claimed, in the order asked, and the ranges of the errors left."""
    reached, hits, claimed, ranges = set(), [], [], {}
    while finding := review.next():
        if len(hits) in RANGE_AFTER:
            progress = review.report()["progress"]
            ranges[len(hits)] = progress["errors_left_low"], progress["errors_left_high"]
        (error,) = errors_shown(by_name, [finding])
        hits.append(error is not None and error not in reached)
        claimed.append(finding.priority)
        reached.add(error)
        if not hits[-1]:
            review.reject(finding)
        elif finding.detected_box:
            review.accept(finding)
        else:
            review.delete(finding)
    return np.array(hits), np.array(claimed), ranges


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    data = parser.parse_args().shared / "data"
    logging.disable()
    orders, lefts = [], []
    for name, load in SETS.items():
        photos = load(data)
        with tempfile.TemporaryDirectory() as scratch:
            by_name = write_dataset(photos, Path(scratch))
            with open_review(scratch, predictions=Path(scratch, "predictions")) as review:
                queue = review.findings()
                before = first_hits(errors_shown(by_name, queue)), np.array([each.priority for each in queue])
                *answered, ranges = answer_rightly(review, by_name)
        errors = sum(photo.errors for photo in photos)
        for order, (hits, claimed) in (
            ("confidence", (confidence_order(photos), None)),
            ("before any answer", before),
            ("with right answers", answered),
        ):
            claim = "" if claimed is None else f"{claimed[:100].mean():.2f}"
            counts = (f"{each:,}" for each in (hits[:100].sum(), hits[:400].sum(), len(hits)))
            orders.append([name, order, average_precision(hits, errors), *counts, claim])
        lefts += [
            [name, str(at), f"{low} to {high}", str(answered[0][at:].sum())]
            for at, (low, high) in ranges.items()
        ]
    head = [
        "set",
        "order",
        "average precision",
        "errors in 100",
        "in 400",
        "findings",
        "claimed for the first 100",
    ]
    print_table("The order of review.", head, orders)
    print_table("The errors left in the queue.", ["set", "answers", "range", "found later"], lefts)


if __name__ == "__main__":
    main()
