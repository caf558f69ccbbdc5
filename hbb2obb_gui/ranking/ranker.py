"""The chance that each finding is a real error in the labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hbb2obb_gui.findings.compare import Comparison, Rules
from hbb2obb_gui.geometry import Floats, Mask
from hbb2obb_gui.ranking.causes import odds_by_cause
from hbb2obb_gui.ranking.evidence import (
    NO_EVIDENCE,
    Facts,
    describe_findings,
    describe_outcomes,
)
from hbb2obb_gui.ranking.evidence import Evidence as Evidence
from hbb2obb_gui.ranking.feedback import Feedback
from hbb2obb_gui.ranking.reasons import reason
from hbb2obb_gui.ranking.regression import Pause, sigmoid
from hbb2obb_gui.ranking.reliability import Reliability

WORTH_A_LOOK = 0.08  # The chance from which a weak finding is listed.
_SAMPLE_ROWS = 30_000  # What a fit learns from, and
_SAMPLE_BOXES = 500_000  # the boxes and detections that it may look through for them.
_CHUNK = 10_000  # Rows at once: few enough for the cache, and for other threads to run in between.


@dataclass(frozen=True)
class Ranker:
    """Immutable, so any thread may use it. Evidence from one ranker is good for every other."""

    _detector: Reliability
    _feedback: Feedback | None = None

    @classmethod
    def fit(cls, sample: Sequence[Comparison], rules: Rules, pause: Pause = lambda: None) -> "Ranker":
        """Learn from the labels and detections alone. `pause` is called often, and may sleep or raise."""
        sample = [each for each in sample if each.detected]
        crowd = sum(len(each.boxes) + len(each.detections) for each in sample)
        sample = sample[:: 1 + crowd // _SAMPLE_BOXES]
        outcomes = [NO_EVIDENCE]
        for comparison in sample:
            pause()
            outcomes.append(describe_outcomes(comparison, max(1, _SAMPLE_ROWS // len(sample))))
        return cls(Reliability(Facts.of(np.concatenate(outcomes)), rules, pause))

    def describe(self, comparison: Comparison) -> Evidence:
        """One row per finding."""
        return describe_findings(comparison)

    def priority(self, evidence: Evidence) -> Floats:
        """Per row, the chance that the label is wrong."""
        return self.rank(evidence)[0]

    def rank(self, evidence: Evidence) -> tuple[Floats, Mask]:
        """The priority, and which rows are listed: ordinary findings, and the weak ones worth a look.

        Answers don't change what is listed. One row costs about as much as a few hundred: batch them.
        """
        priority, listed = np.empty(len(evidence)), np.empty(len(evidence), dtype=bool)
        for start in range(0, len(evidence), _CHUNK):
            rows = slice(start, start + _CHUNK)
            facts = Facts.of(evidence[rows])
            log_odds = self._log_odds(facts)
            listed[rows] = (facts.weak == 0) | (sigmoid(log_odds) >= WORTH_A_LOOK)
            priority[rows] = sigmoid(
                self._feedback.corrected(facts, log_odds) if self._feedback else log_odds
            )
        return priority, listed

    def reason(self, evidence_row: Evidence, names: Callable[[int], str]) -> str:
        return reason(Facts.of(evidence_row[None]), self._detector, names)

    def with_feedback(self, evidence: Evidence, was_error: Mask) -> "Ranker":
        """Give all the answers so far: they replace earlier feedback."""
        if not len(evidence):
            return replace(self, _feedback=None)
        facts, typical_size = Facts.of(evidence), self._detector.habits.typical_size
        answers = np.asarray(was_error, dtype=bool)
        return replace(self, _feedback=Feedback(facts, self._log_odds(facts), answers, typical_size))

    def _log_odds(self, facts: Facts) -> Floats:
        odds = odds_by_cause(facts, self._detector).sum(axis=0)
        return np.asarray(np.log(np.maximum(odds, np.finfo(odds.dtype).tiny)))  # Absurd boxes underflow.


def image_priority(priorities: Floats) -> float:
    """0 to 1, in the order of the chance that the image has a wrong label.

    That chance itself rounds to 1 for every crowded image, which would leave them in no order.
    """
    surprise = -np.log1p(-np.minimum(priorities, 1 - 1e-6)).sum()
    return float(surprise / (1 + surprise))
