import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core import geometry


def scattered(rng, count, extent, largest):
    low = rng.uniform(0, extent, (count, 2))
    return np.hstack([low, low + rng.uniform(1, largest, (count, 2))])


def test_measures_of_a_worked_example():
    a, b = np.array([0.0, 0, 4, 4]), np.array([2.0, 2, 6, 6])
    assert geometry.intersection(a, b) == 4
    assert geometry.iou(a, b) == pytest.approx(4 / 28)
    assert geometry.to_centres(b).tolist() == [4, 4, 4, 4]
    assert geometry.to_corners([4, 4, 4, 4]).tolist() == b.tolist()
    assert geometry.clip(b, (5, 3)).tolist() == [2, 2, 5, 3]


def test_empty_boxes_measure_zero():
    point = np.array([1.0, 1, 1, 1])
    assert geometry.iou(point, point) == 0


@pytest.mark.filterwarnings("ignore:invalid value")
@given(
    seed=st.integers(0, 1 << 30),
    extent=st.sampled_from([3, 40, 2000]),
    min_iou=st.sampled_from([0, 0.2, 0.5, 1]),
    whole_pixels=st.booleans(),
    all_finite=st.booleans(),  # Only then is the grid used.
)
def test_the_search_finds_exactly_the_pairs_of_the_full_matrix(
    seed, extent, min_iou, whole_pixels, all_finite
):
    rng = np.random.default_rng(seed)
    a, b = scattered(rng, 150, extent, 12), scattered(rng, 90, extent, 12)
    if whole_pixels:  # Ties, touching edges, and IoUs right on the threshold.
        a, b = a.round(), b.round()
    b[:20] = a[:20]
    a[30] = [-1e9, -1e9, 1e9, 1e9]
    b[30] = [0, 0, extent, extent] if seed % 2 else b[30]
    a[31], b[31] = [5, 5, 5, 9], [9, 9, 2, 2]
    if not all_finite:
        a[32], b[32] = [np.nan, 0, 5, 5], [0, 0, np.inf, 5]
    matrix = geometry.iou(a[:, None], b[None])
    first, second, overlap = geometry.overlapping_pairs(a, b, min_iou)
    expected = np.argwhere((matrix > 0) & (matrix >= min_iou)).tolist()
    assert sorted(np.column_stack([first, second]).tolist()) == expected
    assert np.array_equal(overlap, matrix[first, second])


def test_many_boxes_with_no_area_have_no_pairs():
    assert not len(geometry.match_greedily(np.zeros((100, 4)), np.zeros((100, 4)), 0)[0])


@pytest.mark.parametrize("count", [3, 300])
def test_exact_ties_go_to_the_lower_indices(count):
    same = np.tile([0.0, 0, 5, 5], (count, 1))
    first, second, _ = geometry.match_greedily(same, same[1:], 0.5)
    assert first.tolist() == second.tolist() == list(range(count - 1))


def test_a_few_huge_boxes_among_fifty_thousand_need_little_memory():
    boxes = scattered(np.random.default_rng(0), 50_000, 20_000, 60)
    boxes[:5] = [[0, 0, 20_000 + step, 20_000] for step in range(5)]
    tracemalloc.start()
    first, second, _ = geometry.match_greedily(boxes, boxes[::-1], 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(first + second, np.full(50_000, 49_999))
    assert peak < 60e6
