"""Box arithmetic on arrays. "Corners" are x1 y1 x2 y2 and "centres" are xc yc w h, on the last axis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Size = tuple[int, int]  # width, height

Pairs = tuple[Indices, Indices, Floats]  # Two indices, and the IoU.

# Comparing an image takes about 450 bytes for each pair of overlapping boxes.
MOST_PAIRS = 1_000_000
ALWAYS_COMPARABLE = 1_400  # So many boxes can't make more pairs than that.
TOO_MANY_OVERLAPS = (
    f"has over {MOST_PAIRS:,} pairs of overlapping boxes, too many to compare. Look for repeated lines."
)
SAME_OBJECT_IOU = 0.5  # From here on, two boxes from different sources show one object.
SAME_BOX_IOU = 0.7  # From here on, a decision on one box, or its appearance, holds for the other.
_FEW_PAIRS = 4096  # Up to here, comparing every pair is quicker than searching.
_GRID = 64  # Cells along each side.
_MOST_BY_GRID = 60_000  # Up to this many candidates, a grid is quicker than sweeping strips.
_NO_PAIRS: Pairs = np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
_PAIRS_AT_ONCE = 1 << 15  # Bounds the search's memory, and keeps its arrays in the CPU's cache.
_POLYGON_PAIRS_AT_ONCE = 1 << 9  # The same, with 16 pairs of edges for each.


def to_corners(centres: ArrayLike) -> Floats:
    boxes = np.asarray(centres, dtype=np.float64)
    corners = np.empty_like(boxes[..., :4])
    for axis in (0, 1):  # NumPy is several times slower where its innermost loop has only two steps.
        centre, half = boxes[..., axis], boxes[..., axis + 2] / 2
        corners[..., axis], corners[..., axis + 2] = centre - half, centre + half
    return corners


def to_centres(corners: ArrayLike) -> Floats:
    boxes = np.asarray(corners, dtype=np.float64)
    low, high = boxes[..., :2], boxes[..., 2:4]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def at_least_a_pixel(centres: Floats) -> Floats:
    """Corners at least a pixel apart, so that a box of no area still overlaps itself."""
    return to_corners(np.concatenate([centres[..., :2], np.maximum(centres[..., 2:4], 1)], axis=-1))


def clip(corners: ArrayLike, size: Size) -> Floats:
    return np.clip(np.asarray(corners, dtype=np.float64), 0, (*size, *size))


def area(corners: Floats) -> Floats:
    return _positive_area(corners[..., 2] - corners[..., 0], corners[..., 3] - corners[..., 1])


def intersection(a: Floats, b: Floats) -> Floats:
    """The shared area of corner boxes. Like every measure below, it broadcasts."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return _positive_area(width, height)


def _positive_area(width: Floats, height: Floats) -> Floats:
    return np.maximum(width, 0) * np.maximum(height, 0)


def hull(a: Floats, b: Floats) -> Floats:
    return np.concatenate([np.minimum(a[..., :2], b[..., :2]), np.maximum(a[..., 2:], b[..., 2:])], axis=-1)


def iou(a: Floats, b: Floats) -> Floats:
    shared = intersection(a, b)
    return _ratio(shared, area(a) + area(b) - shared)


def polygon_iou(a: Floats, b: Floats, pairs: tuple[Indices, Indices] | None = None) -> Floats:
    """For (N, 4, 2) quadrilaterals: each with its counterpart, or the `pairs` of indices into `a` and `b`.

    Shapely gives the same, but a pile of boxes has a million pairs, which would take it a minute.
    """
    first, second = (np.arange(len(a)),) * 2 if pairs is None else pairs
    a, b = _untangled(a), _untangled(b)
    ours, theirs, shared = _edges(a), _edges(b), np.empty(len(first))
    for start in range(0, len(first), _POLYGON_PAIRS_AT_ONCE):
        batch = slice(start, start + _POLYGON_PAIRS_AT_ONCE)
        shared[batch] = _shared_area(ours.take(first[batch], axis=2), theirs.take(second[batch], axis=2))
    # Rounded, so that equal boxes get exactly 1, and boxes that only touch get 0.
    return _ratio(shared, polygon_area(a)[first] + polygon_area(b)[second] - shared).round(10)


def polygon_area(points: Floats) -> Floats:
    """The area of each polygon in (…, points, 2)."""
    points = points - points[..., :1, :]  # Large coordinates would cost precision.
    return np.asarray(np.abs(_cross(points, np.roll(points, -1, axis=-2)).sum(axis=-1)) / 2)


def _cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _untangled(quads: Floats) -> Floats:
    """A quadrilateral that crosses itself becomes its two triangles, wound alike. Then all have 6 points."""
    hexagons, is_tangled = quads[:, [0, 1, 2, 3, 3, 3]], False
    for order in ((0, 1, 2, 3), (1, 2, 3, 0)):
        a, b, c, d = (quads[:, each] for each in order)
        side_of_a, side_of_b = _cross(d - c, a - c), _cross(d - c, b - c)
        crosses = (side_of_a * side_of_b < 0) & (_cross(b - a, c - a) * _cross(b - a, d - a) < 0)
        if crosses.any():
            crossing = a + (b - a) * _ratio(np.abs(side_of_a), np.abs(side_of_a - side_of_b))[:, None]
            hexagons[crosses], is_tangled = np.stack([crossing, b, c, crossing, a, d], axis=1)[crosses], True
    return hexagons if is_tangled else quads


def _edges(points: Floats) -> Floats:
    """As (5, edges, polygons): each edge's left x, right x, y at the left, slope, and direction along x."""
    x, y = points.T
    next_x, next_y = np.roll(points, -1, axis=1).T
    run = np.where(np.abs(next_x - x) < 1e-12, np.inf, next_x - x)  # A vertical edge has nothing under it.
    left_y = np.where(x < next_x, y, next_y)
    return np.array([np.minimum(x, next_x), np.maximum(x, next_x), left_y, (next_y - y) / run, np.sign(run)])


def _shared_area(a: Floats, b: Floats) -> Floats:
    """Pair by pair, from the polygons' `_edges`.

    As in the shoelace formula, a polygon is the signed sum of the trapezoids under its edges. So two
    polygons share the signed sum of what each two trapezoids share, and all of that cancels out but for
    half of the area between the two edges.
    """
    left_a, right_a, y_a, slope_a, direction_a = a[:, :, None]
    left_b, right_b, y_b, slope_b, direction_b = b[:, None]
    left = np.maximum(left_a, left_b)
    width = np.maximum(np.minimum(right_a, right_b) - left, 0)
    left_gap = (y_a - y_b) + slope_a * (left - left_a) - slope_b * (left - left_b)
    right_gap = left_gap + (slope_a - slope_b) * width
    gaps = np.abs(left_gap) + np.abs(right_gap)
    # Between edges that cross there are two triangles, which are smaller than the trapezoid.
    gaps += 2 * np.minimum(left_gap * right_gap, 0) / (gaps + 1e-300)
    return np.asarray(np.abs((gaps * width * (direction_a * direction_b)).sum(axis=(0, 1))) / 4)


def polygons(points: ArrayLike) -> Any:
    """Shapely polygons from (…, points, 2). One that crosses itself becomes its parts."""
    import shapely

    return shapely.make_valid(shapely.polygons(points))


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.inf)


def overlapping_pairs(
    a: Floats, b: Floats, min_iou: float = 0.0, images: tuple[Indices, Indices] | None = None
) -> Pairs:
    """Indices into `a` and `b`, and the IoU, of the corner boxes that overlap by `min_iou` or more.

    Disjoint boxes are never a pair. The order of the pairs is unspecified. For the boxes of several
    images, `images` has each box's image, as rising numbers, and pairs stay within an image.
    """
    if images is not None:
        return _pairs_by_image(a, b, min_iou, *images)
    if len(a) * len(b) <= _FEW_PAIRS:
        overlap = iou(a[:, None], b[None])
        first, second = np.nonzero((overlap > 0) & (overlap >= min_iou))
        return first, second, overlap[first, second]
    if (pairs := _pairs_by_grid(a, b, min_iou)) is not None:
        return pairs
    boxes = np.concatenate([a[:, :4], b[:, :4]], dtype=np.float64)
    columns = np.ascontiguousarray(boxes.T)
    found = [_NO_PAIRS]
    for first, second in _nearby_pairs(boxes, len(a), min_iou):
        overlap = iou(columns.take(first, axis=1).T, columns.take(second, axis=1).T)
        kept = (overlap > 0) & (overlap >= min_iou)
        found.append((first[kept], second[kept] - len(a), overlap[kept]))
    return _joined(found)


def has_too_many_overlaps(corners: Floats) -> bool:
    """Whether more than MOST_PAIRS pairs overlap. It takes little time and memory either way."""
    low, high = corners.min(axis=0)[:2], corners.max(axis=0)[2:]
    x1, y1, x2, y2 = (
        ((corners - np.tile(low, 2)) * np.tile(127 / np.maximum(high - low, 1), 2)).astype(np.intp).T
    )
    steps = np.zeros((129, 129), np.intp)
    for rows, columns, sign in ((y1, x1, 1), (y1, x2 + 1, -1), (y2 + 1, x1, -1), (y2 + 1, x2 + 1, 1)):
        np.add.at(steps, (rows, columns), sign)
    # A quick estimate first: how many boxes cover each box's centre, on a coarse grid.
    if steps.cumsum(0).cumsum(1)[(y1 + y2) // 2, (x1 + x2) // 2].sum() < MOST_PAIRS / 8:
        return False
    both, count = np.concatenate([corners, corners]), -len(corners)
    for first, second in _nearby_pairs(both, len(corners), 0):
        count += int(np.count_nonzero(intersection(both[first], both[second])))
        if count > 2 * MOST_PAIRS:  # Each pair comes twice, and each box once with itself.
            return True
    return False


def _pairs_by_image(a: Floats, b: Floats, min_iou: float, of_a: Indices, of_b: Indices) -> Pairs:
    """NumPy's cost for each call outweighs a small image's work, so those are compared all at once."""
    numbers = np.arange(max(of_a.max(initial=0), of_b.max(initial=0)) + 2)
    starts_a, starts_b = of_a.searchsorted(numbers), of_b.searchsorted(numbers)
    crowded = np.diff(starts_a) * np.diff(starts_b) > _FEW_PAIRS
    first, second = ranges(starts_b[of_a], np.where(crowded, 0, np.diff(starts_b))[of_a])
    for low, high in ((0, 2), (1, 3)):
        near = (a[:, low][first] < b[:, high][second]) & (b[:, low][second] < a[:, high][first])
        first, second = first[near], second[near]
    overlap = iou(a[first], b[second])
    kept = (overlap > 0) & (overlap >= min_iou)
    found = [(first[kept], second[kept], overlap[kept])]
    for image in np.flatnonzero(crowded).tolist():
        (start_a, end_a), (start_b, end_b) = starts_a[image : image + 2], starts_b[image : image + 2]
        first, second, overlap = overlapping_pairs(a[start_a:end_a], b[start_b:end_b], min_iou)
        found.append((first + start_a, second + start_b, overlap))
    return _joined(found)


def among(pairs: Pairs, kept: Mask) -> Pairs:
    first, second, overlap = pairs
    return first[kept], second[kept], overlap[kept]


def _joined(found: list[Pairs]) -> Pairs:
    firsts, seconds, overlaps = zip(*found, strict=True)
    return np.concatenate(firsts), np.concatenate(seconds), np.concatenate(overlaps)


def _pairs_by_grid(a: Floats, b: Floats, min_iou: float) -> Pairs | None:
    """A grid join, which is quickest for scattered boxes of similar sizes. None if it would try too many."""
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        return None
    (left, first_column, last_column), (top, first_row, last_row) = (
        _cells(a.T[[axis, axis + 2]], b.T[[axis, axis + 2]], min_iou) for axis in (0, 1)
    )
    cell = top * _GRID + left
    order = np.argsort(cell.astype(np.uint16), kind="stable")  # For 16 bits, that is a radix sort.
    before = np.append(0, np.bincount(cell, minlength=_GRID**2).cumsum())  # By cell: its place in `order`.
    rows = np.maximum(last_row - first_row + 1, 0)
    if rows.sum() > _MOST_BY_GRID:
        return None
    box, row = ranges(first_row, rows)
    starts = before[row * _GRID + first_column[box]]
    counts = np.maximum(before[row * _GRID + last_column[box] + 1] - starts, 0)
    if counts.sum() > _MOST_BY_GRID:
        return None
    strip, place = ranges(starts, counts)
    first, second = box[strip], order[place]
    overlap = iou(a.T.take(first, axis=1).T, b.T.take(second, axis=1).T)
    return among((first, second, overlap), (overlap > 0) & (overlap >= min_iou))


def _cells(a: Floats, b: Floats, min_iou: float) -> list[Indices]:
    """Along one axis: the cell where each `b` starts, and the first and last where an `a` may meet one."""
    (low_a, high_a), (low_b, high_b), share = a, b, _least_share(min_iou)
    origin, longest = low_b.min(), (high_b - low_b).max()
    width = max((low_b.max() - origin) / _GRID, 1e-9)
    places = low_b, low_a - longest * (1 - share), high_a - (high_a - low_a) * share
    return [((each - origin) / width).clip(0, _GRID - 1).astype(np.intp) for each in places]


def _nearby_pairs(boxes: Floats, split: int, min_iou: float) -> Iterator[tuple[Indices, Indices]]:
    """Batches of pairs, one box from before `split` and one from after, that might reach `min_iou`.

    The plane is cut into horizontal strips, and each strip is swept from left to right. Positions
    are ranks, not pixels, so that neither a huge box nor a far one makes the strips coarse. Shapely's
    STRtree can't use `min_iou` to search less, and takes 1.4 to 3 times as long for 2,000 boxes.
    """
    valid = np.flatnonzero(np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    if not len(valid):
        return
    left, right = _ranked_reach(boxes[valid, 0], boxes[valid, 2], min_iou)
    top, bottom = _ranked_reach(boxes[valid, 1], boxes[valid, 3], min_iou)
    strip_height = int(np.mean(bottom - top)) + 1
    first_strip = top // strip_height
    box, strip = ranges(first_strip, bottom // strip_height - first_strip + 1)
    start, end = strip * len(valid) + left[box], strip * len(valid) + right[box]
    index, begins_here = valid[box], strip == first_strip[box]
    order = np.argsort(start)
    sides = order[index[order] < split], order[index[order] >= split]
    for swapped, (earlier, later) in enumerate((sides, sides[::-1])):
        low = np.searchsorted(start[later], start[earlier])
        counts = np.searchsorted(start[later], end[earlier], side="right") - low
        cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
        for batch in np.split(np.arange(len(earlier)), cuts):
            owner, partner = ranges(low[batch], counts[batch])
            one, other = earlier[batch][owner], later[partner]
            once = begins_here[one] | begins_here[other]  # A pair may share several strips.
            one, other = index[one[once]], index[other[once]]
            yield (other, one) if swapped else (one, other)


def _ranked_reach(low: Floats, high: Floats, min_iou: float) -> tuple[Indices, Indices]:
    """Each interval's rank by its start, and the last rank that starts early enough to reach `min_iou`."""
    order = np.argsort(low)
    reach = high - (high - low) * _least_share(min_iou)
    rank, last = np.empty_like(order), np.empty_like(order)
    rank[order] = np.arange(len(order))
    last[order] = np.searchsorted(low[order], reach[order], side="right") - 1
    return rank, last


def _least_share(min_iou: float) -> float:
    """How much of either's side two boxes with this IoU must share. The slack is for rounding."""
    return min(max(min_iou - 1e-6, 0), 1 - 1e-6)


def ranges(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """For all the numbers in the ranges `start, …, start + count - 1`: their range's index, and them."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(counts) + counts)[owner]


def match_greedily(a: Floats, b: Floats, min_iou: float) -> Pairs:
    return one_to_one(*overlapping_pairs(a, b, min_iou))


def one_to_one(first: Indices, second: Indices, overlap: Floats) -> Pairs:
    """The pairs that are left when each box is used once, by falling IoU. Sorted by the first index.

    Exact ties go to the lower first index, then to the lower second.
    """
    # Most pairs share no box with another, and need no loop.
    is_chosen = (np.bincount(first)[first] == 1) & (np.bincount(second)[second] == 1)
    rivals = np.flatnonzero(~is_chosen)
    order = rivals[np.lexsort((second[rivals], first[rivals], -overlap[rivals]))]
    choice, taken = [-1] * (first[rivals].max(initial=0) + 1), [False] * (second[rivals].max(initial=0) + 1)
    for start in range(0, len(order), _PAIRS_AT_ONCE):
        pairs = order[start : start + _PAIRS_AT_ONCE]
        if start:  # In a pile, nearly all later pairs have a box that is used up.
            pairs = pairs[(np.array(choice)[first[pairs]] < 0) & ~np.array(taken)[second[pairs]]]
        for pair, i, j in zip(pairs.tolist(), first[pairs].tolist(), second[pairs].tolist(), strict=True):
            if choice[i] < 0 and not taken[j]:
                choice[i], taken[j] = pair, True
    is_chosen[[pair for pair in choice if pair >= 0]] = True
    chosen = np.flatnonzero(is_chosen)
    chosen = chosen[np.argsort(first[chosen], kind="stable")]
    return first[chosen], second[chosen], overlap[chosen]
