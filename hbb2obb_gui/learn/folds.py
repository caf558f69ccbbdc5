"""Split images into folds, so that no model is tested on a picture whose near copy it was trained on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.errors import InputError
from hbb2obb_gui.geometry import Floats, Indices
from hbb2obb_gui.words import counted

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
        stretch = np.maximum(np.cumsum(labelled) - 1, 0) * folds // labelled.sum()
        groups[largest] = groups.max() + 1 + stretch
        warnings.append(
            f"{counted(len(largest), 'image')} of {len(groups):,} are near-identical, as from one video, "
            "so they can't stay in one fold. They are cut into stretches, in name order. A mistake that "
            "runs through all of them won't be found, and the precision and recall are too kind."
        )
    totals = np.zeros((groups.max() + 1, class_counts.shape[1] + 1))
    np.add.at(totals, groups, np.column_stack([class_counts, np.ones(len(groups))]))
    with_boxes = totals[:, :-1].sum(axis=1) > 0
    if with_boxes.sum() < folds:
        warnings.append(f"There are only enough distinct labelled images for {with_boxes.sum()} folds.")
        folds = int(with_boxes.sum())
    return Split(_share_out(totals / np.maximum(totals.sum(axis=0), 1), with_boxes, folds)[groups], warnings)


def _share_out(shares: Floats, with_boxes: NDArray[np.bool_], folds: int) -> Indices:
    """Each group's fold. Greedily, the largest group first, to the fold that has least of its classes."""
    held = np.zeros((folds, shares.shape[1]))
    chosen = np.zeros(len(shares), dtype=np.intp)
    for turn, group in enumerate(np.lexsort((-shares.max(axis=1), ~with_boxes))):
        chosen[group] = turn if turn < folds else np.argmin(held @ shares[group])
        held[chosen[group]] += shares[group]
    return chosen
