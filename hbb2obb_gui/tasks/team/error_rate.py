"""A dataset's share of wrong objects, from a sample of whole images. See docs/measurements.md."""

from bisect import bisect_left

import numpy as np

from hbb2obb_gui.core.geometry import Indices

_DRAWS, _TAIL = 4_000, 0.025


def rate_interval(
    errors: Indices, objects: Indices, population: int, sampled: int | None = None
) -> tuple[float, float]:
    """The rate's 95% interval, from each sampled image's counts of errors and of objects.

    With `sampled`, the interval that a sample of that many such images would give.
    """
    kinds, counts = np.unique(np.column_stack([errors, objects]), axis=0, return_counts=True)
    weights = counts * (sampled or len(errors)) / len(errors)
    unseen, random, ends = max(population - round(weights.sum()), 0), np.random.default_rng(0), []
    # Each end adds one imagined image, wholly right or wholly wrong. It has as many objects as the image of
    # a random object has on average, which is more than a random image has.
    size = max(float((objects**2).sum() / max(objects.sum(), 1)), 1)
    for extreme, tail in (((0, size), _TAIL), ((size, size), 1 - _TAIL)):
        shares = random.dirichlet(np.append(weights, 1), _DRAWS)
        wrong, total = (weights @ kinds + random.multinomial(unseen, shares) @ np.vstack([kinds, extreme])).T
        ends.append(float(np.quantile(wrong / np.maximum(total, 1), tail)))
    return ends[0], ends[1]


def images_needed(errors: Indices, objects: Indices, population: int, bound: float) -> int | None:
    """How many more images like these would bring the interval under `bound`. None where none would."""
    if errors.sum() > bound * objects.sum():
        return None
    sizes = range(len(errors), max(population, len(errors)))
    return bisect_left(
        sizes, True, key=lambda size: rate_interval(errors, objects, population, size)[1] <= bound
    )
