import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.scenes import fingerprint, group_near_identical
from hbb2obb_gui.detector.learn.plan import split_into_folds


def landscape(seed):
    pattern = np.random.default_rng(seed).integers(0, 255, (12, 40, 3), dtype=np.uint8)
    return cv2.resize(pattern, (1000, 300), interpolation=cv2.INTER_CUBIC)


def groups_of(images):
    return group_near_identical(np.array([fingerprint(image) for image in images])).tolist()


def test_a_panning_video_is_one_group_though_its_ends_share_nothing():
    frames = [landscape(0)[:, left : left + 400] for left in range(0, 600, 2)]
    order = np.random.default_rng(0).permutation(len(frames))
    assert groups_of([frames[0], frames[-1]]) == [0, 1]
    assert groups_of([*(frames[each] for each in order), landscape(1)]) == [0] * len(frames) + [1]


def test_exposure_compression_and_size_dont_hide_a_twin():
    image = landscape(0)
    twin = cv2.imencode(".jpg", cv2.resize(image // 2, (500, 150)), [cv2.IMWRITE_JPEG_QUALITY, 20])[1]
    assert groups_of([image, landscape(1), cv2.imdecode(twin, cv2.IMREAD_COLOR)]) == [0, 1, 0]


def test_a_common_sky_makes_no_twins():
    sky = np.linspace(200, 0, 300).astype(np.uint8)[:, None, None]
    assert groups_of([sky + landscape(seed) // 5 for seed in range(4)]) == [0, 1, 2, 3]


def test_distinct_real_photographs_stay_apart(shared_copy):
    images = sorted(shared_copy("txl-pbc").glob("images/val/*.jpg"))
    assert groups_of(cv2.imread(str(path)) for path in images) == list(range(50))


@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3), st.integers(0, 1)), max_size=30),
    st.integers(2, 5),
)
def test_every_fold_has_boxes_and_groups_stay_whole_or_it_says_so(images, folds):
    table = np.array([*images, (0, 1, 0), (0, 0, 1)])
    groups = np.unique(table[:, 0], return_inverse=True)[1]
    split = split_into_folds(groups, table[:, 1:].astype(float), folds)
    boxes_per_fold = np.bincount(split.folds, table[:, 1:].sum(axis=1))
    assert 2 <= len(boxes_per_fold) <= folds
    assert boxes_per_fold.all()
    warnings = " ".join(split.warnings)
    assert (len(boxes_per_fold) < folds) == ("only enough" in warnings)
    is_cut = any(len(set(split.folds[groups == group])) > 1 for group in groups)
    assert is_cut == ("near-identical" in warnings)


def test_a_rare_class_is_shared_out():
    counts = np.array([(10, number % 10 == 0) for number in range(40)], dtype=float)
    folds = split_into_folds(np.arange(40), counts, 4).folds
    assert np.bincount(folds, counts[:, 1]).tolist() == [1, 1, 1, 1]
    assert np.bincount(folds).tolist() == [10, 10, 10, 10]


def test_one_video_is_cut_into_stretches():
    split = split_into_folds(np.zeros(6, dtype=int), np.ones((6, 1)), 2)
    assert split.folds.tolist() == [0, 0, 0, 1, 1, 1]


def test_one_labelled_image_is_too_few():
    with pytest.raises(InputError, match="too few to learn from: 1 usable image with boxes"):
        split_into_folds(np.arange(3), np.array([[5.0], [0.0], [0.0]]), 2)
