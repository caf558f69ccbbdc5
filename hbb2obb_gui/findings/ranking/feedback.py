"""Learn from the annotator's answers, and know how much is still unknown."""

from collections import Counter

import numpy as np

from hbb2obb_gui.core.geometry import Floats, Mask
from hbb2obb_gui.findings.context import NONE
from hbb2obb_gui.findings.kinds import Cause, with_cause
from hbb2obb_gui.findings.ranking.evidence import Facts
from hbb2obb_gui.findings.ranking.regression import ClassIndex, Linear, Posterior, design, fit_logistic, logit

# Prior deviations, in log-odds: of a kind's hit rate, of a class's, and of a feature's usual step.
_KIND_SPREAD, _CLASS_SPREAD, _FEATURE_SPREAD = 1.2, 0.6, 0.55
_LEAST_STEP = 0.1
_SUREST = 5.0  # As a feature, log-odds stop here, so that no one finding sets their weight.


class Standardiser:
    """What each feature is usually, and by how much it varies, in this dataset."""

    def __init__(self, sample: Facts) -> None:
        features = _features(sample)
        self._mean = features.sum(axis=1, keepdims=True) / max(1, features.shape[1])
        variance = ((features - self._mean) ** 2).sum(axis=1, keepdims=True) + 1
        self._step = np.maximum(np.sqrt(variance / (features.shape[1] + 1)), _LEAST_STEP)

    def design(self, facts: Facts, log_odds: Floats) -> Floats:
        standard = ((_features(facts) - self._mean) / self._step).clip(-3, 3)
        standard[:, with_cause(facts.kind, Cause.FAILED_CHECK)] = 0  # No detector has a part in these.
        standard[0, facts.detected == NONE] = 0  # With no detection, there is no confidence.
        standard[1, facts.iou == 0] = 0  # With no partner, there is no IoU.
        return design(log_odds.clip(-_SUREST, _SUREST) / 3, *standard)


class Feedback:
    """One Bayesian logistic regression per kind of finding, on top of the log-odds that the labels give."""

    def __init__(self, facts: Facts, log_odds: Floats, was_error: Mask, scale: Standardiser) -> None:
        self._classes, self._scale = ClassIndex(_subject_class(facts)), scale
        self.answers = Counter(facts.kind.astype(int).tolist())  # By kind.
        features, slots = scale.design(facts, log_odds), self._classes.slots(_subject_class(facts))
        spreads = [_KIND_SPREAD, *[_FEATURE_SPREAD] * (features.shape[1] - 1)]
        prior = Linear.prior([(0, spread) for spread in spreads], len(self._classes), _CLASS_SPREAD)
        self._posteriors: dict[int, Posterior] = {}
        for kind in (NONE, *self.answers):  # NONE has no rows, so it gives the prior for unanswered kinds.
            rows = facts.kind == kind
            self._posteriors[kind] = fit_logistic(
                prior, features[rows], slots[rows], log_odds[rows], was_error[rows]
            )

    def corrected(self, facts: Facts, log_odds: Floats) -> tuple[Floats, Floats]:
        """The log-odds, and their standard deviation."""
        features, slots = self._scale.design(facts, log_odds), self._classes.slots(_subject_class(facts))
        mean, deviation = log_odds.astype(np.float64), np.empty(len(log_odds))
        for kind in np.flatnonzero(np.bincount(facts.kind.astype(np.intp))).tolist():
            rows, posterior = facts.kind == kind, self._posteriors.get(kind, self._posteriors[NONE])
            mean[rows] += posterior.model(features[rows], slots[rows])
            deviation[rows] = posterior.deviation(features[rows], slots[rows])
        return mean, deviation


def _features(facts: Facts) -> Floats:
    """The ways in which people's own errors cluster: among the small, the far, the hidden and the crowded."""
    confidence = np.where(facts.detected == NONE, 0, logit(facts.confidence))
    surroundings = facts.crowding, facts.nesting**2, facts.rival, np.log1p(facts.other_boxes), facts.at_border
    return np.array([confidence, facts.iou, facts.size, facts.aspect, facts.level, *surroundings])


def _subject_class(facts: Facts) -> Floats:
    return np.where(facts.has_box, facts.labelled, facts.detected)
