from collections import Counter

import pytest

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.findings.class_suggestions import ClassOverlaps, spelt_alike, suggest_classes


@pytest.mark.parametrize(
    ("detector", "dataset", "pairs"),
    [
        (["person", "airplane"], ["aeroplane"], [(1, 0)]),
        (["Traffic Light"], ["bus", "traffic_lights"], [(0, 1)]),
        (["boat", "cat"], ["goat", "car"], []),
        (["speed limit 30"], ["speed limit 50"], []),
        (["bicycle"], ["bicycle", "tricycle"], []),
        (["hot dog"], ["hotdog", "hot_dog"], []),
        (["class0"], ["class_0s"], []),
    ],
)
def test_similar_spellings(detector, dataset, pairs):
    assert spelt_alike(dict(enumerate(detector)), dict(enumerate(dataset))) == pairs


def test_with_no_boxes_the_spelling_is_the_only_evidence():
    (found,) = suggest_classes({}, [(4, 0)], ClassOverlaps())
    assert found.evidence({4: "airplane"}, {0: "aeroplane"}) == "airplane is spelt like aeroplane"


def test_a_box_counts_once_for_each_class_of_detection_on_it():
    overlaps, here, there = ClassOverlaps(), [50, 50, 20, 20], [150, 50, 20, 20]
    detections = Boxes.from_rows([[4, *here], [4, *here], [5, *here], [6, 165, 50, 20, 20]])
    overlaps.add(Boxes.from_rows([[0, *here], [0, *there]]), detections, 0.5)
    assert (overlaps.boxes, overlaps.hits) == ({0: 2}, {(4, 0): 1, (5, 0): 1})


@pytest.mark.parametrize(
    ("alike", "boxes", "hits", "pairs"),
    [
        ([], {0: 33}, {(4, 0): 31, (5, 0): 2}, [(4, 0)]),
        ([], {0: 33}, {(4, 0): 5}, []),
        ([], {0: 1}, {(4, 0): 1}, []),
        ([], {0: 6}, {(4, 0): 3, (5, 0): 3}, []),
        ([], {0: 30, 1: 4}, {(4, 0): 28, (4, 1): 4}, [(4, 0)]),
        ([(5, 0)], {0: 9}, {(4, 0): 8, (5, 0): 1}, [(4, 0)]),
        ([(5, 0)], {0: 9}, {}, []),
        ([], {0: 21}, {(9, 0): 16, (4, 0): 7}, [(4, 0)]),
        ([], {1: 21}, {(9, 1): 16, (4, 1): 7}, [(9, 1)]),
        ([(5, 0)], {}, {}, [(5, 0)]),
    ],
)
def test_the_boxes_must_speak_clearly_and_outrank_the_spelling(alike, boxes, hits, pairs):
    found = suggest_classes({9: 1}, alike, ClassOverlaps(Counter(boxes), Counter(hits)))
    assert [(each.source, each.target) for each in found] == pairs
