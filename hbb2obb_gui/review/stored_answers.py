"""Decisions and their answers, under the facts and class ids of today."""

from collections.abc import Iterable, Mapping

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.findings.ranking.evidence import Evidence, Facts
from hbb2obb_gui.review.document import boxes_hash
from hbb2obb_gui.store.changes import IMAGE, Answer, Decision


def evidence_of(answer: Answer) -> Evidence:
    """The stored evidence, with 0 for a fact that the release which stored it didn't have."""
    named = dict(zip(answer.evidence_names, answer.evidence, strict=True))
    return np.array([named.get(name, 0) for name in Facts._fields], dtype=np.float32)


def renumbered_decisions(
    decisions: Iterable[Decision], new_ids: Mapping[int, int], marks: Mapping[str, str] = {}
) -> list[Decision]:
    """A check mark holds a hash of the image's boxes. `marks` has the new hash by the old."""
    return [
        each._replace(
            class_id=new_ids.get(each.class_id, each.class_id),
            answer=each.answer and _renumbered_answer(each.answer, new_ids),
            note=marks.get(each.note, each.note) if each.subject == IMAGE else each.note,
        )
        for each in decisions
    ]


def renumbered_boxes(boxes: Boxes, new_ids: Mapping[int, int]) -> Boxes:
    return boxes.with_classes([new_ids.get(each, each) for each in boxes.classes.tolist()])


def renumbered_marks(boxes: Boxes, new_ids: Mapping[int, int]) -> dict[str, str]:
    """For `renumbered_decisions`, whether these boxes have their new ids yet or not."""
    earlier = renumbered_boxes(boxes, {new: old for old, new in new_ids.items()})
    later = renumbered_boxes(boxes, new_ids)
    return {boxes_hash(boxes): boxes_hash(later), boxes_hash(earlier): boxes_hash(boxes)}


def _renumbered_answer(answer: Answer, new_ids: Mapping[int, int]) -> Answer:
    facts, detected = Facts.of(evidence_of(answer)[None]).renumbered(new_ids), answer.detected_class
    return answer._replace(
        detected_class=None if detected is None else new_ids.get(detected, detected),
        evidence_names=Facts._fields,
        evidence=tuple(round(float(column[0]), 5) for column in facts),
    )
