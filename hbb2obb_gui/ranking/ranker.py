"""The chance that each finding is a real error in the labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.findings.compare import Kind, Rules
from hbb2obb_gui.geometry import Floats, Indices, Mask
from hbb2obb_gui.ranking.causes import odds_by_cause
from hbb2obb_gui.ranking.evidence import (
    Evidence,
    Facts,
)
from hbb2obb_gui.ranking.feedback import Feedback
from hbb2obb_gui.ranking.reasons import reason
from hbb2obb_gui.ranking.regression import sigmoid
from hbb2obb_gui.ranking.reliability import Reliability

WORTH_A_LOOK = 0.08  # The chance from which a weak finding is listed.
SAMPLE_IMAGES, SAMPLE_ROWS = 500, 30_000  # What a fit learns from, at most.
_ENOUGH_BOXES, _FLOOD, _NEXT_TO_NOTHING = 30, 100, 0.1
_CHUNK = 10_000  # Rows at once: few enough for the CPU's cache.


class Agreement(NamedTuple):
    """Of the boxes in a fit's sample."""

    boxes: int
    matched: int
    same_class: int
    classes: int  # That have a fair share of the matches.

    @property
    def is_blind(self) -> bool:
        return self.boxes >= _ENOUGH_BOXES and self.matched < _NEXT_TO_NOTHING * self.boxes

    @property
    def would_flood(self) -> bool:
        return self.is_blind and self.boxes >= _FLOOD

    @property
    def mixes_classes(self) -> bool:
        return self.matched >= _ENOUGH_BOXES and self.same_class < _NEXT_TO_NOTHING * self.matched

    @property
    def conflicts_would_flood(self) -> bool:
        """Not for one class alone, which the annotator may well have mistaken throughout."""
        return self.mixes_classes and self.matched >= _FLOOD and self.classes > 1


@dataclass(frozen=True)
class Ranker:
    """Immutable. Evidence is good for every ranker, and log-odds for every one of the same fit."""

    fitted: Reliability
    agreement: Agreement
    _feedback: Feedback | None = None

    @classmethod
    def fit(cls, outcomes: Evidence, rules: Rules) -> "Ranker":
        """Learn from the labels and detections alone: from `describe_outcomes` of some images."""
        facts = Facts.of(outcomes)
        matched = facts.kind == Kind.MATCHED
        boxes, matches, agreeing = (
            int(each.sum()) for each in (facts.kind != Kind.EXTRA, matched, matched & facts.agrees)
        )
        classes, sizes = np.unique(facts.labelled[matched], return_counts=True)
        common = len(classes[sizes >= _NEXT_TO_NOTHING * sizes.sum()])
        return cls(Reliability(facts, rules), Agreement(boxes, matches, agreeing, common))

    def mutes(self, kinds: Indices) -> Mask:
        """The findings that say more of a detector that is set up wrongly than of the labels."""
        unseen = ((kinds == Kind.MISSED) | (kinds == Kind.MISPLACED)) & self.agreement.would_flood
        return np.asarray(unseen | ((kinds == Kind.CONFLICT) & self.agreement.conflicts_would_flood))

    def log_odds(self, evidence: Evidence) -> Floats:
        """Per row, before any answer. One row costs about as much as a few hundred: batch them."""
        odds = np.empty(len(evidence))
        for rows in _chunks(len(evidence)):
            odds[rows] = odds_by_cause(Facts.of(evidence[rows]), self.fitted).sum(axis=0)
        return np.log(np.maximum(odds, np.finfo(odds.dtype).tiny))  # Absurd boxes underflow.

    def priority(self, evidence: Evidence, log_odds: Floats | None = None) -> Floats:
        """Per row, the chance that the label is wrong."""
        corrected = self.log_odds(evidence) if log_odds is None else log_odds.astype(np.float64)
        if self._feedback:
            for rows in _chunks(len(evidence)):
                corrected[rows] = self._feedback.corrected(Facts.of(evidence[rows]), corrected[rows])
        return sigmoid(corrected)

    def reason(self, evidence_row: Evidence, names: Callable[[int], str]) -> str:
        return reason(Facts.of(evidence_row[None]), self.fitted, names)

    def with_feedback(self, evidence: Evidence, was_error: Mask) -> "Ranker":
        """Give all the answers so far: they replace earlier feedback."""
        if not len(evidence):
            return replace(self, _feedback=None)
        facts, typical_size = Facts.of(evidence), self.fitted.habits.typical_size
        answers = np.asarray(was_error, dtype=bool)
        return replace(self, _feedback=Feedback(facts, self.log_odds(evidence), answers, typical_size))


def is_listed(weak: Mask, log_odds: Floats) -> Mask:
    """Ordinary findings, and the weak ones worth a look. Answers don't change what is listed."""
    return np.asarray(~weak | (sigmoid(log_odds) >= WORTH_A_LOOK))


def image_priorities(image: Indices, priority: Floats, images: int) -> Floats:
    """From each finding's image and priority: 0 to 1, in the order of the chance of a wrong label there.

    That chance itself rounds to 1 for every crowded image, which would leave them in no order.
    """
    surprise = np.bincount(image, -np.log1p(-np.minimum(priority, 1 - 1e-6)), images)
    return np.asarray(surprise / (1 + surprise))


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]
