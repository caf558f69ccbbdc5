"""Box arithmetic on arrays. "Corners" are x1 y1 x2 y2 and "centres" are xc yc w h, on the last axis."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Size = tuple[int, int]  # width, height


def to_corners(centres: ArrayLike) -> Floats:
    boxes = np.asarray(centres, dtype=np.float64)
    half = boxes[..., 2:4] / 2
    return np.concatenate([boxes[..., :2] - half, boxes[..., :2] + half], axis=-1)


def to_centres(corners: ArrayLike) -> Floats:
    boxes = np.asarray(corners, dtype=np.float64)
    low, high = boxes[..., :2], boxes[..., 2:4]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def clip(corners: ArrayLike, size: Size) -> Floats:
    return np.clip(np.asarray(corners, dtype=np.float64), 0, (*size, *size))


def area(corners: Floats) -> Floats:
    sides = np.maximum(corners[..., 2:4] - corners[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def intersection(a: Floats, b: Floats) -> Floats:
    """The shared area of corner boxes. Like every measure below, it broadcasts."""
    sides = np.maximum(np.minimum(a[..., 2:4], b[..., 2:4]) - np.maximum(a[..., :2], b[..., :2]), 0)
    return sides[..., 0] * sides[..., 1]


def union(a: Floats, b: Floats) -> Floats:
    return area(a) + area(b) - intersection(a, b)


def hull(a: Floats, b: Floats) -> Floats:
    return np.concatenate([np.minimum(a[..., :2], b[..., :2]), np.maximum(a[..., 2:], b[..., 2:])], axis=-1)


def iou(a: Floats, b: Floats) -> Floats:
    shared = intersection(a, b)
    return _ratio(shared, area(a) + area(b) - shared)


def giou(a: Floats, b: Floats) -> Floats:
    enclosing = area(hull(a, b))
    return iou(a, b) - _ratio(enclosing - union(a, b), enclosing)


def dice(a: Floats, b: Floats) -> Floats:
    return _ratio(2 * intersection(a, b), area(a) + area(b))


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.inf)


def overlapping_pairs(a: Floats, b: Floats, min_iou: float = 0.0) -> tuple[Indices, Indices, Floats]:
    """Indices into `a` and `b`, and the IoU, of the corner boxes that overlap by `min_iou` or more.

    Disjoint boxes are never a pair. The order of the pairs is unspecified.
    """
    overlap = iou(a[:, None], b[None])
    first, second = np.nonzero((overlap > 0) & (overlap >= min_iou))
    return first, second, overlap[first, second]


def match_greedily(a: Floats, b: Floats, min_iou: float) -> tuple[Indices, Indices, Floats]:
    """One-to-one pairs by falling IoU, sorted by index into `a`.

    Exact ties go to the lower index into `a`, then to the lower index into `b`.
    """
    first, second, overlap = overlapping_pairs(a, b, min_iou)
    order = np.lexsort((second, first, -overlap))
    taken_a, taken_b, kept = set(), set(), []
    for pair, i, j in zip(order.tolist(), first[order].tolist(), second[order].tolist(), strict=True):
        if i not in taken_a and j not in taken_b:
            taken_a.add(i)
            taken_b.add(j)
            kept.append(pair)
    chosen = np.array(kept, dtype=np.intp)
    chosen = chosen[np.argsort(first[chosen])]
    return first[chosen], second[chosen], overlap[chosen]
