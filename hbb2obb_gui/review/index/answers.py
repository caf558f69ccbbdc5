"""The annotator's answers: put them on record, and gather those that teach the ranking."""

import math
from collections.abc import Container, Iterable
from dataclasses import replace

import numpy as np

from hbb2obb_gui.core.boxes import rounded
from hbb2obb_gui.core.geometry import Mask
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.findings.ranking.evidence import NO_EVIDENCE, Evidence, Facts
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.review.stored_answers import evidence_of
from hbb2obb_gui.store.changes import ANSWER, Answer, Change, Decision, Verdict

MOST_TEACHING = 3_000  # Only the latest teach, since the ranking is fitted again after every answer.
RECENT_ANSWERS = 30
_UNRANKED = Kind.FIT.key, Kind.DISPUTED.key  # Their answers say nothing of the detector.
_DISMISSAL = Kind.EXTRA.key, Verdict.DELETE


def answered_change(draft: Draft, evidence: Evidence, listed: Mask, detector: str) -> Change:
    """The draft's change, with its answers on record. They take the place of a finding's earlier ones."""
    review, change = draft.review, draft.change()
    added, removed = [], dict[Decision, None]()
    for finding, (verdict, was_error) in draft.answers.items():
        if not listed[finding]:  # Nobody asked: the annotator has edited a box that was never in doubt.
            continue
        subject, proposal = review.comparison.subjects.at(finding), review.comparison.proposals.at(finding)
        proposed = proposal.class_id != NONE
        answer = Answer(
            review.kind_of(finding).key,
            was_error,
            detector,
            proposal.class_id if proposed else None,
            rounded(proposal.bounds) if proposed else None,
            round(proposal.score, 4) if proposed else None,
            Facts._fields,
            tuple(round(each, 5) if math.isfinite(each) else 0.0 for each in evidence[finding].tolist()),
        )
        added.append(Decision(ANSWER, verdict, rounded(subject.bounds), subject.class_id, answer=answer))
        removed |= dict.fromkeys(review.answers_to(finding))
    dismissed = {each.box for each in change.added if (each.subject, each.verdict) == _DISMISSAL}
    for earlier in review.fixed if dismissed else ():  # Deleting an accepted extra's box takes that back.
        if earlier.answer and earlier.answer.kind == Kind.EXTRA.key and earlier.box in dismissed:
            removed[earlier] = None
            added.append(
                earlier._replace(verdict=Verdict.DELETE, answer=earlier.answer._replace(was_error=False))
            )
    return replace(change, added=(*change.added, *added), removed=(*change.removed, *removed))


def in_order(answers: Iterable[tuple[str, Decision]]) -> list[tuple[str, Decision]]:
    """Oldest first. Those of one step have one time, and get an order that every launch agrees on."""
    return sorted(answers, key=lambda pair: (pair[1].time or 0, pair[1].box, pair[0]))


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
            if answer and answer.detector == self.detector and answer.kind not in _UNRANKED:
                self._by_image.setdefault(image, set()).add(decision)
                self._rows[image, decision] = evidence_of(answer), answer.was_error
                self.changed, self._ordered = True, None

    def update(self, image: str, decisions: Iterable[Decision]) -> None:
        now = dict.fromkeys(each for each in decisions if each.answer)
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
