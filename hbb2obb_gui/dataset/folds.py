"""Share groups of images out among folds, so that each fold gets its part of every class."""

import numpy as np

from hbb2obb_gui.core.geometry import Floats, Indices, Mask

UNASSIGNED = -1


def group_totals(groups: Indices, class_counts: Floats | Indices) -> Floats:
    """A row for each group: its boxes of each class, and last its number of images."""
    totals = np.zeros((groups.max() + 1, class_counts.shape[1] + 1))
    np.add.at(totals, groups, np.column_stack([class_counts, np.ones(len(groups))]))
    return totals


def stretches(counted: Mask, count: int) -> Indices:
    """Cut a sequence of images into `count` runs, with equally many of the `counted` images in each."""
    return np.asarray(np.maximum(np.cumsum(counted) - 1, 0) * count // max(counted.sum(), 1), np.intp)


def share_out_groups(shares: Floats, folds: Indices, sizes: Floats) -> Indices:
    """Each group's fold. Those UNASSIGNED in `folds` go, largest first, where their classes are scarcest.

    `shares` has a row for each group, with its share of each class. `sizes` are the folds' wanted shares.
    """
    folds, held = folds.copy(), np.zeros((len(sizes), shares.shape[1]))
    np.add.at(held, folds[folds != UNASSIGNED], shares[folds != UNASSIGNED])
    for group in largest_first(shares):
        if folds[group] == UNASSIGNED:
            # How much each choice would add to the squared differences from the wanted shares.
            own = shares[group] @ shares[group] / 2 / sizes
            folds[group] = np.argmin(held @ shares[group] / sizes + (own - own.min()))
            held[folds[group]] += shares[group]
    return folds


def largest_first(shares: Floats) -> Indices:
    """The groups by their greatest share of anything. Those with no boxes come last."""
    return np.lexsort((-shares.max(axis=1), ~shares[:, :-1].any(axis=1)))
