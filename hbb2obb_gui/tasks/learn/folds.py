"""Split images into folds, so that no model is tested on a picture whose near copy it was trained on."""

from dataclasses import dataclass

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.folds import UNASSIGNED, group_totals, largest_first, share_out_groups, stretches

_LARGEST_GROUP_SHARE = 0.85  # With more of the images in one fold, its model has too few to learn from.


@dataclass(frozen=True)
class Split:
    folds: Indices  # Each image's fold.
    warnings: list[str]


def require_two_images(with_boxes: int) -> None:
    if with_boxes < 2:
        raise InputError(
            f"The labels are too few to learn from: {counted(with_boxes, 'usable image')} with boxes. "
            "It takes two at least, and a few dozen to learn well. Label some more, then run this again."
        )


def split_into_folds(groups: Indices, class_counts: Floats, folds: int) -> Split:
    """Keep groups whole, and share out each class evenly. `class_counts` has a row per image, in name order.

    There may be fewer folds than asked for, and each of them has boxes.
    """
    boxes = class_counts.sum(axis=1)
    require_two_images(int(np.count_nonzero(boxes)))
    warnings = []
    largest = np.flatnonzero(groups == np.bincount(groups, boxes > 0).argmax())
    labelled = boxes[largest] > 0
    if labelled.sum() > _LARGEST_GROUP_SHARE * np.count_nonzero(boxes):
        groups = groups.copy()
        groups[largest] = groups.max() + 1 + stretches(labelled, folds)
        warnings.append(
            f"{counted(len(largest), 'image')} of {len(groups):,} are near-identical, as from one video, "
            "so they can't stay in one fold. They are cut into stretches, in name order. A mistake that "
            "runs through all of them won't be found, and the precision and recall are too kind."
        )
    totals = group_totals(groups, class_counts)
    with_boxes = totals[:, :-1].sum(axis=1) > 0
    if with_boxes.sum() < folds:
        warnings.append(f"There are only enough distinct labelled images for {with_boxes.sum()} folds.")
        folds = int(with_boxes.sum())
    shares, started = totals / np.maximum(totals.sum(axis=0), 1), np.full(len(totals), UNASSIGNED)
    started[largest_first(shares)[:folds]] = range(folds)  # So that every fold has boxes.
    return Split(share_out_groups(shares, started, np.ones(folds))[groups], warnings)
