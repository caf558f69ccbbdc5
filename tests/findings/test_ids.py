"""A finding is found again by its id."""

import pickle
from types import SimpleNamespace

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.findings.checks import compare
from hbb2obb_gui.findings.context import ImageBoxes, Rules
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.findings.kinds import BY_CODE

A, B = [0, 50, 50, 20, 20], [0, 150, 50, 20, 20]


def image(boxes, detections=()):
    return ImageBoxes(Boxes.from_rows(boxes), Boxes.from_rows(detections), (300, 300))


def review(boxes, detections=()):
    return SimpleNamespace(image="a.png", comparison=compare([image(boxes, detections)], Rules()))


def test_an_id_outlives_changes_to_the_rest_of_the_image():
    finding = Finding.of(review([A, B]), 1)
    later = review([B], [[0, 250, 250, 20, 20, 0.9]])
    assert (finding.kind, finding.index_in(later), finding.box_in(later)) == ("missed", 1, 0)
    assert Finding.of(later, 1) == finding


def test_a_near_finding_or_one_of_another_class_is_another_finding():
    finding = Finding.of(review([A]), 0)
    assert finding.index_in(review([[0, 51, 50, 20, 20]])) is None
    assert finding.index_in(review([[1, *A[1:]]])) is None


def test_a_box_outlasts_its_finding():
    finding, matched = Finding.of(review([A]), 0), review([B, A], [[*A, 0.9]])
    assert (finding.index_in(matched), finding.box_in(matched)) == (None, 1)


def test_equal_boxes_have_their_own_ids_and_none_takes_over_a_deleted_one():
    pile = review([A, A, A])
    boxes = [Finding.of_box(pile, box) for box in range(3)]
    assert [each.box_in(pile) for each in boxes] == [0, 1, 2]
    assert [each.box_in(review([A, A])) for each in boxes] == [None] * 3
    assert len(pile.comparison.positions) == len(pile.comparison) == 3


def test_ids_are_the_same_alone_and_in_a_batch():
    alone = review([A, A, B]).comparison.rows["id"].tolist()
    assert compare([image([A, A, B])] * 2, Rules()).rows["id"].tolist() == alone * 2


def test_kinds_reach_another_process_as_themselves():
    assert all(pickle.loads(pickle.dumps(kind)) is kind for kind in BY_CODE.values())
