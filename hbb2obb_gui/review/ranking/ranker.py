"""The chance that each finding is a real error in the labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.geometry import Floats, Mask
from hbb2obb_gui.review.findings import Comparison, Kind, Rules

Evidence = NDArray[np.float32]
_PRIOR = np.array([0.8, 0.7, 0.5, 0.9, 0.15, 0.99, 0.6, 0.95])


@dataclass(frozen=True)
class Ranker:
    shift: Floats = field(default_factory=lambda: np.zeros(len(_PRIOR)))

    @classmethod
    def fit(
        cls, sample: Sequence[Comparison], rules: Rules, pause: Callable[[], None] = lambda: None
    ) -> "Ranker":
        pause()
        return cls()

    def describe(self, comparison: Comparison) -> Evidence:
        columns = comparison.kind, comparison.weak, np.nan_to_num(comparison.confidence, nan=1.0)
        return np.column_stack([*columns, comparison.rows[:, 0]]).astype(np.float32)

    def priority(self, evidence: Evidence) -> Floats:
        kind = evidence[:, 0].astype(np.intp)
        chance = _PRIOR[kind] * evidence[:, 2] * np.where(evidence[:, 1] > 0, 0.2, 1.0)
        odds = chance / (1 - chance) * np.exp(self.shift[kind])
        return np.asarray(odds / (1 + odds))

    def listed(self, evidence: Evidence) -> Mask:
        return np.asarray(evidence[:, 1] == 0)

    def reason(self, evidence_row: Evidence, names: Callable[[int], str]) -> str:
        return f"{Kind(int(evidence_row[0])).title}: {names(int(evidence_row[3]))}"

    def with_feedback(self, evidence: Evidence, was_error: Mask) -> "Ranker":
        kind = evidence[:, 0].astype(np.intp)
        surprise = np.bincount(kind, was_error - Ranker().priority(evidence), len(_PRIOR))
        return replace(self, shift=surprise / (1 + np.bincount(kind, minlength=len(_PRIOR)) / 4))


def image_priority(priorities: Floats) -> float:
    """The chance that an image has at least one wrong label."""
    return float(1 - np.prod(1 - priorities))
