from dataclasses import astuple

import numpy as np
import pytest

from hbb2obb_gui.detector import merge_detections
from hbb2obb_gui.findings.class_match import match_classes
from hbb2obb_gui.findings.compare import Kind, Rules, compare
from hbb2obb_gui.geometry import iou, to_corners


def found_in(boxes, detections, **rules):
    detections = None if detections is None else np.reshape(detections, (-1, 6)).astype(float)
    return compare(np.reshape(boxes, (-1, 5)).astype(float), detections, (400, 300), Rules(**rules))


def kinds(found):
    return [Kind(kind).key for kind in found.kind[~found.weak]]


BOX = [0, 100, 100, 40, 20]


@pytest.mark.parametrize(
    ("boxes", "detections", "expected", "counts"),
    [
        ([BOX], [[*BOX, 0.9]], [], (1, 0, 0, 0)),
        ([BOX], [[*BOX, 0.25]], [], (1, 0, 0, 0)),
        ([BOX], [[*BOX, 0.24]], ["missed"], (0, 1, 0, 0)),
        ([], [[*BOX, 0.9]], ["extra"], (0, 0, 1, 0)),
        ([BOX], [[1, *BOX[1:], 0.9]], ["conflict"], (1, 0, 0, 1)),
        ([BOX], [[0, 126, 100, 40, 20, 0.9]], ["misplaced"], (0, 1, 1, 0)),  # IoU 0.21
        ([BOX], [[0, 127, 100, 40, 20, 0.9]], ["extra", "missed"], (0, 1, 1, 0)),  # IoU 0.19
        (
            [BOX],
            [[0, 118, 100, 40, 20, 0.5], [0, 78, 100, 40, 20, 0.9]],
            ["extra", "misplaced"],
            (0, 1, 2, 0),
        ),
        ([BOX, [0, 104, 100, 40, 20]], [[*BOX, 0.9]], ["duplicate"], (1, 1, 0, 0)),  # IoU 0.82
        ([BOX, [0, 105, 100, 40, 20]], [[*BOX, 0.9]], ["missed"], (1, 1, 0, 0)),  # IoU 0.78
        ([[0, 104, 100, 40, 20], BOX], [[*BOX, 0.9]], ["duplicate"], (1, 1, 0, 0)),
        ([BOX], [[*BOX, 0.9], [1, 104, 100, 40, 20, 0.8]], [], (1, 0, 1, 0)),  # A second detection.
        ([[0, 100, 100, 0, 20]], [], ["empty"], (0, 1, 0, 0)),
        ([[0, 390, 100, 40, 20]], None, ["outside"], (0, 0, 0, 0)),
        ([[0, 380.4, 100, 40, 20]], None, [], (0, 0, 0, 0)),
    ],
)
def test_kinds_and_counts(boxes, detections, expected, counts):
    found = found_in(boxes, detections)
    assert (kinds(found), astuple(found.counts)) == (expected, counts)


def test_boxes_are_unchecked_until_there_are_detections():
    assert found_in([BOX], None).box_kind.tolist() == [Kind.UNCHECKED]
    assert found_in([BOX], []).box_kind.tolist() == [Kind.MISSED]


def test_a_class_that_the_detector_lacks_is_no_finding_and_gets_no_second_box():
    found = found_in([[2, *BOX[1:]], [2, 200, 200, 9, 9]], [[*BOX, 0.9]], detectable=frozenset({0}))
    assert (len(found), found.box_kind.tolist()) == (0, [Kind.UNCHECKED] * 2)


def test_an_id_without_a_name_is_flagged():
    assert kinds(found_in([[7, *BOX[1:]]], [], known=frozenset({0}))) == ["unknown_class"]


@pytest.mark.parametrize("seed", range(30))
def test_counts_and_scores_are_those_of_merge_detections(seed):
    rng = np.random.default_rng(seed)
    count, threshold = rng.integers(0, 120), rng.choice([0.0, 0.1, 0.5, 0.9])
    boxes = np.c_[rng.integers(0, 3, count), rng.uniform(0, 300, (count, 2)), rng.uniform(10, 60, (count, 2))]
    detections = np.c_[np.r_[boxes, boxes] + rng.normal(0, 3, (2 * count, 5)), rng.random(2 * count)]
    detections[:, 0] = rng.integers(0, 3, 2 * count)
    detections = np.abs(detections[rng.random(2 * count) < 0.6])
    found = found_in(boxes, detections, conf=0.3, match_iou=threshold)
    report = merge_detections(boxes, detections[detections[:, 5] >= 0.3], threshold)
    assert astuple(found.counts) == tuple(map(len, astuple(report)[1:]))
    assert np.array_equal(found.scores, report.scores)
    proposing = np.isin(found.kind, (Kind.EXTRA, Kind.MISPLACED)) & ~found.weak
    extras = to_corners(detections[detections[:, 5] >= 0.3][report.extra, 1:5])
    best = iou(extras[:, None], to_corners(boxes[:, 1:5])[None]).max(axis=1, initial=0)
    second_detections = (best > 0) & (best >= threshold)
    assert proposing.sum() + second_detections.sum() == found.counts.extra
    assert (np.diff(found.kind) >= 0).all()
    assert (np.diff(found.confidence[found.kind == Kind.EXTRA]) <= 0).all()


COCO, OURS = {0: "person", 2: "car", 5: "bus"}, {0: "Car", 1: "Bus", 2: "Van"}


def test_classes_meet_by_name():
    match = match_classes(COCO, OURS)
    assert (match.mapping, match.detectable, match.left_out) == ({2: 0, 5: 1}, {0, 1}, ("person",))
    assert match.apply(np.array([[0, 1, 1, 1, 1, 1.0], [5, 2, 2, 2, 2, 1]])).tolist() == [[1, 2, 2, 2, 2, 1]]


@pytest.mark.parametrize(
    ("arguments", "mapping", "unrelated"),
    [
        (({}, OURS), None, False),
        ((COCO, {}), {0: 0, 2: 2, 5: 5}, False),
        (({0: "0", 1: "class1"}, OURS), {0: 0, 1: 1}, False),
        (({0: "cat"}, OURS), {0: 0}, True),
        ((COCO, OURS, {5: 2}), {5: 2}, False),
        ((COCO, OURS, None, [5]), {5: 1}, False),
        (({}, OURS, {5: 2, 6: 0}, [5]), {5: 2}, False),
        (({0: "car"}, {0: "Car", 1: "car"}), {0: 1}, False),
    ],
)
def test_other_ways_for_classes_to_meet(arguments, mapping, unrelated):
    match = match_classes(*arguments)
    assert (match.mapping, match.unrelated) == (mapping, unrelated)
