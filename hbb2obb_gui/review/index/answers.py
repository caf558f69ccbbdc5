"""The annotator's answers: put them on record, and gather those that teach the ranking."""

import math
from collections.abc import Container, Iterable
from dataclasses import replace

import numpy as np
from msgspec import structs

from hbb2obb_gui.core.boxes import Bounds, rounded
from hbb2obb_gui.core.geometry import Mask
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.findings.kinds import BY_KEY, DETECTION, Priority
from hbb2obb_gui.findings.ranking.evidence import NO_EVIDENCE, Evidence
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.review.records import evidence_of
from hbb2obb_gui.store.changes import Change
from hbb2obb_gui.store.records import Answer, Decision, Record, Verdict, of_type, standing_answers

MOST_TEACHING = 3_000  # Only the latest teach, since the ranking is trained again after every answer.
RECENT_ANSWERS = 30
_DISMISSAL = DETECTION.key, Verdict.DELETE


def answered_change(draft: Draft, evidence: Evidence, listed: Mask, detector: str) -> Change:
    """The draft's change, with its answers on record. They take the place of a finding's earlier ones."""
    compared, answers, removed = draft.compared, {}, dict[Decision, None]()
    for finding, (_, was_error) in draft.answers.items():
        if not listed[finding]:  # Nobody asked: the annotator has edited a box that was never in doubt.
            continue
        asked, earlier = Finding.of(compared, finding), compared.answers_to(finding)
        answers[finding] = Answer(
            rounded(compared.comparison.subjects.bounds[finding]),
            asked.class_id,
            was_error,
            detector,
            tuple(round(each, 5) if math.isfinite(each) else 0.0 for each in evidence[finding].tolist()),
            asked.detected_class,
            asked.detected_box,
            asked.confidence,
            _replaced_ids(earlier),
        )
        removed |= dict.fromkeys(each for each in earlier if each.is_answer_by_edit)
    change, taken_back = draft.change(answers), []
    dismissed = {
        each.box for each in of_type(change.added, Decision) if (each.kind, each.verdict) == _DISMISSAL
    }
    for fix in compared.fixed if dismissed else ():  # Deleting an accepted extra's box takes that back.
        if fix.answer and fix.kind == DETECTION.key and fix.box in dismissed:
            answer = structs.replace(fix.answer, was_error=False, replaces=(fix.answer_id,))
            taken_back.append(Decision(fix.kind, Verdict.DELETE, fix.box, fix.class_id, answer=answer))
    return replace(change, added=(*change.added, *taken_back), removed=(*change.removed, *removed))


def _replaced_ids(earlier: Iterable[Decision]) -> tuple[tuple[float, Bounds], ...]:
    """A decision stays when its answer is replaced. An answer by an edit is removed: nudges make many."""
    ids = list[tuple[float, Bounds]]()
    for each in earlier:
        ids += each.answer.replaces if each.answer and each.is_answer_by_edit else [each.answer_id]
    return tuple(ids)


def _teaches(decision: Decision) -> bool:
    kind = BY_KEY.get(decision.kind or "")
    return kind is not None and kind.priority is Priority.CHANCE


def in_order(answers: Iterable[tuple[str, Decision]]) -> list[tuple[str, Decision]]:
    """Oldest first. Those of one step have one time, and get an order that every launch agrees on."""
    return sorted(answers, key=lambda pair: (pair[1].time, pair[1].box, pair[0]))


class Answers:
    """The answers about one detector's findings that haven't been undone or replaced."""

    def __init__(self, detector: str = "") -> None:
        self.detector = detector
        self.changed = False  # Since `teaching` was last asked for.
        self._by_image: dict[str, set[Decision]] = {}
        self._rows: dict[tuple[str, Decision], tuple[Evidence, bool]] = {}
        self._ordered: list[tuple[Evidence, bool]] | None = None

    def add(self, answers: Iterable[tuple[str, Decision]]) -> None:
        for image, decision in answers:
            answer = decision.answer
            if answer and answer.detector == self.detector and _teaches(decision):
                self._by_image.setdefault(image, set()).add(decision)
                self._rows[image, decision] = evidence_of(answer), answer.was_error
                self.changed, self._ordered = True, None

    def update(self, image: str, records: Iterable[Record]) -> None:
        now = dict.fromkeys(standing_answers(records))
        before = self._by_image.get(image, set())
        for withdrawn in before.difference(now):
            before.remove(withdrawn)
            del self._rows[image, withdrawn]
            self.changed, self._ordered = True, None
        self.add([(image, each) for each in now if each not in before])

    def of(self, images: Container[str]) -> list[tuple[str, Decision]]:
        return [key for key in self._rows if key[0] in images]

    def teaching(self) -> tuple[Evidence, Mask]:
        """The latest answers' evidence, and whether each finding proved a real error."""
        self.changed, latest = False, self._latest(MOST_TEACHING)
        evidence = np.array([row for row, _ in latest]) if latest else NO_EVIDENCE
        return evidence, np.array([was_error for _, was_error in latest], dtype=bool)

    def recent(self) -> tuple[int, int]:
        """The real errors among the latest answers, and the number of those answers."""
        latest = self._latest(RECENT_ANSWERS)
        return sum(was_error for _, was_error in latest), len(latest)

    def _latest(self, count: int) -> list[tuple[Evidence, bool]]:
        if self._ordered is None:
            self._ordered = [self._rows[key] for key in in_order(self._rows)]
        return self._ordered[-count:]
