"""Corrections to the ranking, learnt from the annotator's answers."""

import numpy as np

from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.geometry import Floats, Mask
from hbb2obb_gui.ranking.evidence import Facts
from hbb2obb_gui.ranking.regression import ClassIndex, Linear, design, fit_logistic, logit

# How far answers may move each weight from zero, in the order of `_features`.
_SPREADS = [0.7, 0.15, 0.25, 0.3, 0.3, 0.6, 1.0, 0.8, 0.8, 1.0]
_CLASS_SPREAD = 0.6
_SUREST = 5.0  # As a feature, log-odds stop here, so that no one finding sets their weight.


class Feedback:
    """One logistic regression per kind of finding, on top of the log-odds that the labels alone give."""

    def __init__(self, facts: Facts, log_odds: Floats, was_error: Mask, typical_size: float) -> None:
        self._classes, self._typical_size = ClassIndex(_subject_class(facts)), typical_size
        prior = Linear.prior([(0, spread) for spread in _SPREADS], len(self._classes), _CLASS_SPREAD)
        features, slots = self._features(facts, log_odds), self._classes.slots(_subject_class(facts))
        self._models = {}
        for kind in np.unique(facts.kind):
            rows = facts.kind == kind
            self._models[kind] = fit_logistic(
                prior, features[rows], slots[rows], log_odds[rows], was_error[rows]
            )

    def corrected(self, facts: Facts, log_odds: Floats) -> Floats:
        features, slots = self._features(facts, log_odds), self._classes.slots(_subject_class(facts))
        corrected = log_odds.copy()
        for kind, model in self._models.items():
            rows = facts.kind == kind
            corrected[rows] += model(features[rows], slots[rows])
        return corrected

    def _features(self, facts: Facts, log_odds: Floats) -> Floats:
        confidence = np.where(facts.detected == NONE, 0, logit(facts.confidence))
        size, aspect = (facts.size - self._typical_size).clip(-3, 3), np.abs(facts.aspect).clip(0, 3)
        return design(
            *(log_odds.clip(-_SUREST, _SUREST), confidence, size, aspect, facts.at_border),
            *(facts.crowding, facts.nesting**2, facts.rival, np.where(facts.iou > 0, facts.iou - 0.5, 0)),
        )


def _subject_class(facts: Facts) -> Floats:
    return np.where(facts.labelled == NONE, facts.detected, facts.labelled)
