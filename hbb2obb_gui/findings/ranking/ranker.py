"""The chance that each finding is a real error in the labels."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from hbb2obb_gui.core.geometry import Floats, Indices, Mask
from hbb2obb_gui.findings.context import TRUSTED, Rules
from hbb2obb_gui.findings.kinds import MATCHED, Cause, Priority, column, with_cause
from hbb2obb_gui.findings.ranking.causes import odds_by_cause
from hbb2obb_gui.findings.ranking.evidence import NO_EVIDENCE, Evidence, Facts
from hbb2obb_gui.findings.ranking.feedback import Feedback, Standardiser
from hbb2obb_gui.findings.ranking.reasons import reason, suspicion
from hbb2obb_gui.findings.ranking.regression import sigmoid
from hbb2obb_gui.findings.ranking.reliability import Reliability

_WORTH_A_LOOK = 0.01  # The chance from which a weak finding is listed.
SAMPLE_IMAGES, SAMPLE_ROWS = 500, 30_000  # What the ranker learns from, at most.
_ENOUGH_BOXES, _FLOOD, _NEXT_TO_NOTHING = 30, 100, 0.1
_OPTIMISM = 0.8  # Uncertain findings are raised by this many deviations, so that the queue tries them.
_ANSWERS_FOR_FULL_OPTIMISM = 20
_WELL_KNOWN = 0.7  # Up to this deviation of its log-odds, a finding's chance counts as known.
_ANSWERS_FOR_A_PERCENTAGE = 20
_RANGE = 1.28  # Deviations for an 80% range. Findings' ranges are summed as if they all erred one way.
ESTIMATE = np.dtype(
    [
        ("priority", "<f4"),  # The chance that the label is wrong, raised while it is little known.
        ("low", "<f4"),
        ("high", "<f4"),
        ("backed", "?"),  # Answers have shown that chance, so it may be given as a percentage.
        ("is_doubt", "?"),  # The priority is a check's doubt, which is no chance, and has no range.
    ]
)
# Real labels go wrong in ways that no clue foresees, and nothing but answers makes a finding certain.
_UNEXPLAINED_ODDS, _BEST_ODDS = 0.03, 6.0
_BEST_ODDS_WITH_GAPS = 3.0  # Labels with gaps can't show where the detector errs.
_CHUNK = 10_000  # Rows at once: few enough for the CPU's cache.


class Agreement(NamedTuple):
    """How well the detector and the labels agree, in the sample that the ranker was trained on."""

    boxes: int
    matched: int
    same_class: int
    detections: int
    classes: int  # How many classes have a tenth of the matches or more.

    @property
    def is_blind(self) -> bool:
        return self.boxes >= _ENOUGH_BOXES and self.matched < _NEXT_TO_NOTHING * self.boxes

    @property
    def would_flood(self) -> bool:
        """Whether listing the missed boxes would bury every other finding."""
        return self.is_blind and self.boxes >= _FLOOD

    @property
    def is_weak(self) -> bool:
        return self.boxes >= _ENOUGH_BOXES and self.same_class < TRUSTED * max(self.boxes, self.detections)

    @property
    def mixes_classes(self) -> bool:
        return self.matched >= _ENOUGH_BOXES and self.same_class < _NEXT_TO_NOTHING * self.matched

    @property
    def conflicts_would_flood(self) -> bool:
        """The same for conflicts. Never with one class, which the annotator may have mistaken throughout."""
        return self.mixes_classes and self.matched >= _FLOOD and self.classes > 1


class Ranker(Struct, frozen=True):
    """Evidence stays valid for any ranker, and log-odds for any ranker with the same `reliability`."""

    reliability: Reliability
    agreement: Agreement
    _scale: Standardiser
    _feedback: Feedback
    annotator: str  # The second annotator's folder, if its labels stand in for detections.

    @classmethod
    def train(cls, outcomes: Evidence, rules: Rules) -> "Ranker":
        """Learn from the labels and detections alone: from `describe_outcomes` of some images."""
        facts = Facts.of(outcomes)
        matched = facts.kind == MATCHED
        boxes, matches, agreeing = (
            int(each.sum()) for each in (facts.has_box, matched, matched & facts.agrees)
        )
        classes, sizes = np.unique(facts.labelled[matched], return_counts=True)
        common = len(classes[sizes >= _NEXT_TO_NOTHING * sizes.sum()])
        detections = int((~facts.is_undetected & (facts.confidence >= rules.conf)).sum())
        agreement = Agreement(boxes, matches, agreeing, max(1, detections), common)
        scale = Standardiser(facts)
        unanswered = Feedback(Facts.of(NO_EVIDENCE), np.zeros(0), np.zeros(0, bool), scale)
        return cls(Reliability(facts, rules), agreement, scale, unanswered, rules.annotator)

    @staticmethod
    @cache
    def untrained() -> "Ranker":
        return Ranker.train(NO_EVIDENCE, Rules())

    def mutes(self, kinds: Indices) -> Mask:
        """Which findings to hide, because they point to a wrongly set up detector and not to the labels."""
        unseen = with_cause(kinds, Cause.STRAY) & self.agreement.would_flood
        of_class_alone = column(kinds, lambda kind: kind.causes == (Cause.WRONG_CLASS,))
        return np.asarray(unseen | (of_class_alone & self.agreement.conflicts_would_flood))

    def log_odds(self, evidence: Evidence) -> Floats:
        return log_odds(evidence, self.reliability)

    def estimates(self, evidence: Evidence, log_odds: Floats | None = None) -> NDArray[Any]:
        """An ESTIMATE for each row, which takes the answers so far into account."""
        log_odds = self.log_odds(evidence) if log_odds is None else log_odds
        estimates, answers = np.zeros(len(evidence), ESTIMATE), self._feedback.answers
        optimism = _OPTIMISM * min(1, answers.total() / _ANSWERS_FOR_FULL_OPTIMISM)
        for rows in _chunks(len(evidence)):
            facts, part = Facts.of(evidence[rows]), estimates[rows]
            mean, deviation = self._feedback.corrected(facts, log_odds[rows])
            part["priority"] = sigmoid(mean + optimism * np.maximum(deviation - _WELL_KNOWN, 0))
            part["low"], part["high"] = sigmoid(mean - _RANGE * deviation), sigmoid(mean + _RANGE * deviation)
            is_asked = column(facts.kind, lambda kind: answers[kind] >= _ANSWERS_FOR_A_PERCENTAGE)
            part["backed"] = is_asked & (deviation <= _WELL_KNOWN)
            by_doubt = column(facts.kind, lambda kind: kind.priority is Priority.DOUBT)
            part[by_doubt] = 0, 0, 0, False, True
            part["priority"][by_doubt] = facts.fit_doubt[by_doubt]
            part[column(facts.kind, lambda kind: kind.priority is Priority.FIRST)] = 1, 0, 1, False, False
        return estimates

    def claim(self, evidence_row: Evidence, estimate: NDArray[Any], names: Callable[[int], str]) -> str:
        return suspicion(Facts.of(evidence_row[None]), self.reliability, estimate, names)

    def reason(self, evidence_row: Evidence, names: Callable[[int], str], remark: str = "") -> str:
        return reason(Facts.of(evidence_row[None]), self.reliability, names, remark, self.annotator)

    def with_feedback(self, evidence: Evidence, was_error: Mask) -> "Ranker":
        """Give all the answers so far: they replace earlier feedback."""
        answers = np.asarray(was_error, dtype=bool)
        return replace(
            self, _feedback=Feedback(Facts.of(evidence), self.log_odds(evidence), answers, self._scale)
        )


def log_odds(evidence: Evidence, reliability: Reliability) -> Floats:
    """Each row's log-odds before any answer. One row costs as much as a few hundred, so batch them."""
    result, best = np.empty(len(evidence)), _BEST_ODDS_WITH_GAPS if reliability.gaps.any() else _BEST_ODDS
    for rows in _chunks(len(evidence)):
        facts = Facts.of(evidence[rows])
        unexplained = np.where(facts.weak, 1e-30, _UNEXPLAINED_ODDS)  # Never 0: absurd boxes underflow.
        odds = (odds_by_cause(facts, reliability).sum(axis=0) + unexplained) * np.exp(facts.frames.clip(0))
        # What the other frames say against a finding counts in full, however sure the detector is.
        result[rows] = -np.log(1 / odds + 1 / best) + facts.frames.clip(None, 0)
    return result


def errors_range(low: float, high: float, findings: int) -> tuple[int, int]:
    """How many findings are errors: the sums of their `low` and `high`, widened by sampling noise."""

    def noise(expected: float) -> float:
        return math.sqrt(max(0, expected * (1 - expected / max(1, findings))))

    return max(0, round(low - noise(low))), min(findings, round(high + noise(high)))


def is_listed(weak: Mask, log_odds: Floats) -> Mask:
    """Ordinary findings, and the weak ones worth a look. Answers don't change what is listed."""
    return np.asarray(~weak | (sigmoid(log_odds) >= _WORTH_A_LOOK))


def image_priorities(image: Indices, priority: Floats, images: int) -> Floats:
    """A score from 0 to 1 for each image, which rises with the chance that it has a wrong label.

    That chance itself rounds to 1 for every crowded image, which would leave them in no order.
    """
    surprise = np.bincount(image, -np.log1p(-np.minimum(priority, 1 - 1e-6)), images)
    return np.asarray(surprise / (1 + surprise))


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]
