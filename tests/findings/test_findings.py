from dataclasses import astuple

import numpy as np
import pytest

from hbb2obb_gui.core.boxes import Box, Boxes, Outline
from hbb2obb_gui.core.geometry import iou, to_corners
from hbb2obb_gui.detector import merge_detections
from hbb2obb_gui.findings.checks import compare
from hbb2obb_gui.findings.class_match import match_classes
from hbb2obb_gui.findings.context import NONE, ImageBoxes, Rules
from hbb2obb_gui.findings.kinds import EXTRA, MISPLACED, MISSED, UNCHECKED, Kind
from hbb2obb_gui.findings.ranking.evidence import describe_findings
from tests.support import image_of


def found_in(boxes, detections, **rules):
    return compare([image_of(boxes, detections)], Rules(**rules))


def kinds(found):
    return [Kind.of(kind).key for kind in found.kind[~found.weak]]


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
    assert (kinds(found), tuple(found.counts[0])) == (expected, counts)


def test_boxes_are_unchecked_until_there_are_detections():
    assert found_in([BOX], None).box_kind.tolist() == [UNCHECKED]
    assert found_in([BOX], []).box_kind.tolist() == [MISSED]


def test_a_class_that_the_detector_lacks_is_no_finding_and_gets_no_second_box():
    found = found_in([[2, *BOX[1:]], [2, 200, 200, 9, 9]], [[*BOX, 0.9]], detectable=frozenset({0}))
    assert (len(found), found.box_kind.tolist()) == (0, [UNCHECKED] * 2)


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
    assert tuple(found.counts[0]) == tuple(map(len, astuple(report)[1:]))
    assert np.array_equal(found.scores, report.scores)
    proposing = np.isin(found.kind, (EXTRA, MISPLACED)) & ~found.weak
    extras = to_corners(detections[detections[:, 5] >= 0.3][report.extra, 1:5])
    best = iou(extras[:, None], to_corners(boxes[:, 1:5])[None]).max(axis=1, initial=0)
    second_detections = (best > 0) & (best >= threshold)
    joined = (found.asked_with != NONE) & (found.detections.scores >= 0.3)
    assert proposing.sum() + second_detections.sum() + joined.sum() == len(report.extra)
    assert (np.diff(found.kind) >= 0).all()
    assert (np.diff(found.suggestions.scores[found.kind == EXTRA]) <= 0).all()


@pytest.mark.parametrize("seed", range(20))
def test_images_compared_at_once_give_what_each_gives_alone(seed):
    rng, images = np.random.default_rng(seed), []
    for count in rng.choice([0, 1, 5, 20, 90], 8):
        places = np.c_[rng.integers(0, 300, (count, 2)), rng.integers(0, 60, (count, 2))]
        boxes = np.c_[rng.integers(0, 4, count), places][rng.integers(0, max(count, 1), count)]
        found = np.c_[
            rng.integers(0, 3, count), np.abs(places + rng.normal(0, 4, (count, 4))), rng.random(count)
        ]
        images.append(
            image_of(boxes, found if rng.random() < 0.8 else None, tuple(rng.integers(200, 400, 2)))
        )
    rules = Rules(detectable=frozenset({0, 1, 2}), known=frozenset({0, 1, 3}))
    whole, alone = compare(images, rules), [compare([image], rules) for image in images]
    assert whole.image.tolist() == [number for number, each in enumerate(alone) for _ in range(len(each))]
    for part in (
        *(lambda c: c.counts, lambda c: c.kind, lambda c: c.box_kind, lambda c: c.weak, lambda c: c.iou),
        *(lambda c: c.subjects.rows(), lambda c: c.suggestions.rows(scores=True), describe_findings),
    ):
        np.testing.assert_allclose(part(whole), np.concatenate(list(map(part, alone))), rtol=1e-6)


def slanted(rising, oriented=True, score=0.9):
    points = [(0, 10), (10, 0), (100, 90), (90, 100)]
    outline = Outline(tuple((x, 100 - y if rising else y) for x, y in points), oriented)
    return Boxes.of([Box(0, outline.bounds, score, outline)])


@pytest.mark.parametrize(
    ("box", "detection", "expected"),
    [
        (slanted(True), slanted(True), []),
        (slanted(True), slanted(False), ["extra", "missed"]),
        (slanted(True, oriented=False), slanted(False), []),
        (slanted(True), Boxes.from_rows([[0, 50, 50, 100, 100, 0.9]]), []),
    ],
)
def test_oriented_boxes_meet_by_their_outlines_and_all_others_by_their_bounds(box, detection, expected):
    assert kinds(compare([ImageBoxes(box, detection, (400, 300))], Rules())) == expected


def test_boxes_keep_their_outlines_among_upright_ones():
    mixed = Boxes.joined([Boxes.from_rows([BOX]), slanted(True), slanted(False)])[[2, 0, 1]]
    assert [mixed.at(each).outline for each in range(3)] == [
        slanted(False).at(0).outline,
        None,
        slanted(True).at(0).outline,
    ]
    assert mixed.iou(mixed[[2, 1, 2]]) == pytest.approx([200 / 3400, 1, 1])
    assert not slanted(True).equals(slanted(False)) and slanted(True).equals(slanted(True))


COCO, OURS = {0: "person", 2: "car", 5: "bus"}, {0: "Car", 1: "Bus", 2: "Van"}


def test_classes_meet_by_name():
    match = match_classes(COCO, OURS)
    assert (match.mapping, match.detectable) == ({2: 0, 5: 1}, {0, 1})
    assert match.apply(Boxes.from_rows([[0, 1, 1, 1, 1], [5, 2, 2, 2, 2]])).rows().tolist() == [
        [1, 2, 2, 2, 2]
    ]


def test_the_notice_names_the_datasets_unmatched_classes():
    notice = "Unchecked, as no class of the detector matches by name: Van."
    assert match_classes(COCO, OURS).unmatched_notice == notice
    assert match_classes(COCO, OURS, kept=[5]).unmatched_notice == notice
    assert match_classes(COCO, OURS, ignored={2}).unmatched_notice == ""
    assert match_classes(COCO, OURS, annotator="bo").unmatched_notice == (
        "Unchecked, as no class of bo matches by name: Van. "
        "Left out of bo, as no class of the dataset matches by name: person."
    )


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
        (({0: "potted plant", 1: "T-Shirt"}, {0: "t_shirt", 1: "pottedplant"}), {0: 1, 1: 0}, False),
        (({0: "hot dog"}, {0: "hotdog", 1: "Hot Dog"}), {0: 1}, False),
        (({0: "hot dog", 1: "bus"}, {0: "hotdog", 1: "hot_dog", 2: "bus"}), {1: 2}, False),
        (({0: "car", 1: "CAR"}, {0: "Car", 1: "car"}), {0: 1, 1: 0}, False),
        (({0: "a", 1: "A"}, {0: "A"}), {0: 0, 1: 0}, False),
        (({0: "t-shirt", 1: "t_shirt", 2: "bus"}, {0: "tshirt", 1: "bus"}), {2: 1}, False),
        (({0: "crane", 1: "crane"}, {0: "crane", 1: "crane"}), {0: 0, 1: 1}, False),
        (({0: "bus", 5: "crane"}, {0: "bus", 1: "crane", 2: "crane"}), {0: 0, 5: 1}, False),
        (({4: "crane", 5: "crane"}, {0: "crane"}), {4: 0, 5: 0}, False),
        (({0: "airplane", 1: "bus"}, {0: "aeroplane", 1: "bus"}), {1: 1}, False),
    ],
)
def test_other_ways_for_classes_to_meet(arguments, mapping, unrelated):
    match = match_classes(*arguments)
    assert (match.mapping, match.unrelated) == (mapping, unrelated)
