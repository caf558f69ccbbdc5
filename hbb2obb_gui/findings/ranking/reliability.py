"""How far the detector can be trusted, going by its agreement with the labels.

Each prior below is (expected weight, standard deviation), in the order of the features.
"""

import numpy as np

from hbb2obb_gui.core.geometry import SAME_OBJECT_IOU, Floats, Indices, Mask
from hbb2obb_gui.findings.context import Rules
from hbb2obb_gui.findings.ranking.evidence import Facts
from hbb2obb_gui.findings.ranking.habits import Habits
from hbb2obb_gui.findings.ranking.regression import (
    TAIL,
    Linear,
    design,
    fit_agreement,
    log_student,
    logit,
    sigmoid,
)

# A row for each feature of a detection, and a column for each regression: is_object, is_class, tightness.
_DETECTION_PRIORS = np.array([
    [(1.0, 1.5), (2.5, 1.5), (1.3, 1.0)],  # constant
    [(1.2, 0.4), (1.2, 0.3), (0.25, 0.15)],  # confidence
    [(0.3, 0.01), (0.0, 0.2), (0.1, 0.15)],  # size: hardly learnt, since it is people who miss the small
    [(-2.0, 1.0), (-0.5, 0.5), (-0.3, 0.4)],  # nesting
    [(-2.0, 1.0), (-1.0, 1.0), (-0.3, 0.4)],  # rival
    [(0.7, 0.3), (0.5, 0.5), (0.0, 0.05)],  # its class is labelled in the image
    [(2.5, 1.0), (0.0, 0.3), (0.0, 0.05)],  # the image has no other box
    [(-0.5, 0.3), (-0.7, 0.3), (-0.1, 0.2)],  # odd for its class
    [(0.0, 0.4), (0.0, 0.2), (0.0, 0.2)],  # confidence above a half
])  # fmt: skip
_RECALL_PRIORS = [(1.0, 2.0), (0.5, 0.5), (0.0, 0.5), (-0.5, 0.7)]  # constant, size, border, nesting
_ERROR_RATE, _STRAY_RATE = (-3.7, 0.5), (-4.5, 0.5)  # As log-odds: 2.4% and 1.1%.
_SMALLEST_FIT = 0.1  # Under this IoU, a box and a detection are seldom about one object.


class Reliability:
    def __init__(self, sample: Facts, rules: Rules) -> None:
        self.habits = Habits(sample)
        self._same_object_iou = min(SAME_OBJECT_IOU, rules.match_iou)
        classes = len(self.habits.classes)
        features, slots = self.detection_features(sample)
        paired = self.paired(sample)

        rows = paired | ~sample.has_box
        object_prior = Linear.prior([*_DETECTION_PRIORS[:, 0], _ERROR_RATE], classes, 1.2)
        self.is_object = fit_agreement(object_prior, features[rows], slots[rows], paired[rows])
        self._learn_gaps(slots[rows], object_prior(features[rows], slots[rows]) > 1.5, paired[rows])

        prior = Linear.prior([*_DETECTION_PRIORS[:, 1], _ERROR_RATE], classes, 0.8)
        self.is_class = fit_agreement(prior, features[paired], slots[paired], sample.agrees[paired])
        conflicts = sample.take(paired & ~sample.agrees)
        self._confusions = np.zeros((classes, classes))
        cells = self.habits.classes.slots(conflicts.detected), self.habits.classes.slots(conflicts.labelled)
        np.add.at(self._confusions, cells, self._detectors_fault(conflicts))
        self._all_confusions = self._confusions.sum(axis=1)

        boxes = sample.take(sample.has_box)
        prior = Linear.prior([*_RECALL_PRIORS, _STRAY_RATE], classes, 1.5)
        self.finds = fit_agreement(prior, *self.box_features(boxes), ~boxes.is_undetected)

        rows = sample.agrees & (sample.iou > _SMALLEST_FIT)
        self._learn_fit(sample.take(rows), features[rows], slots[rows])

    def paired(self, facts: Facts) -> Mask:
        """Where the box and the detection overlap enough to be one object."""
        return facts.iou >= np.float32(self._same_object_iou)

    def detection_features(self, facts: Facts) -> tuple[Floats, Indices]:
        slots = self.habits.classes.slots(facts.detected)
        features = design(
            logit(facts.confidence, margin=0.002),
            self._relative_size(facts),
            facts.nesting**2,
            facts.rival,
            facts.same_class_as_detection > 0,
            facts.other_boxes == 0,
            self.habits.oddness(facts, slots),
            np.maximum(logit(facts.confidence), 0),
        )
        return features, slots

    def box_features(self, facts: Facts) -> tuple[Floats, Indices]:
        features = design(self._relative_size(facts), facts.at_border, facts.nesting**2)
        return features, self.habits.classes.slots(facts.labelled)

    def _relative_size(self, facts: Facts) -> Floats:
        return (facts.size - self.habits.typical_size).clip(-3, 3)

    def _learn_gaps(self, slots: Indices, clear: Mask, labelled: Mask) -> None:
        """Per class, the share of its objects that the annotators passed over wholesale.

        Agreement can't tell those from false alarms. But where a detector finds nearly every box of a class,
        and many of its clear detections have none, it is the labels that are short.
        """
        total = self.habits.classes.total
        unlabelled = total(slots, clear & ~labelled) / (total(slots, clear) + 20)
        recall = self.habits.found / (self.habits.boxes + 10)
        self.gaps = (
            unlabelled * np.interp(unlabelled, (0.1, 0.2), (0, 1)) * np.interp(recall, (0.5, 0.9), (0, 1))
        )

    def confusion(self, facts: Facts) -> Floats:
        """When the detector is wrong to say this class, how often the truth is the box's class."""
        habits, own = self.habits, self._detectors_fault(facts)
        said, truth = habits.classes.slots(facts.detected), habits.classes.slots(facts.labelled)
        alike = np.maximum(self._confusions[said, truth] - own, 0)
        others = np.maximum(self._all_confusions[said] - own, 0)
        return np.asarray((alike + 3 * self.chance_confusion(facts)) / (others + 3))

    def confused_share(self, facts: Facts) -> Floats:
        """Of the found boxes of the box's class, the share that the detector wrongly gives this class."""
        said, truth = self.habits.classes.slots(facts.detected), self.habits.classes.slots(facts.labelled)
        return np.asarray(self._confusions[said, truth] / np.maximum(self.habits.found[truth], 1))

    def chance_confusion(self, facts: Facts) -> Floats:
        """The box's class's share of the boxes that aren't of the detection's class."""
        truth, said = (
            self.habits.share(self.habits.classes.slots(each)) for each in (facts.labelled, facts.detected)
        )
        return np.minimum(truth / np.maximum(1 - said, 0.02), 1)

    def _detectors_fault(self, conflicts: Facts) -> Floats:
        """The chance that a conflict is the detector's mistake, and not the label's."""
        return sigmoid(-self.is_class(*self.detection_features(conflicts)) - self.is_class.weights[-1])

    def _learn_fit(self, pairs: Facts, features: Floats, slots: Indices) -> None:
        """A pair's usual IoU, by expectation-maximisation, so that shifted boxes don't set the standard."""
        self.tightness = Linear.prior(list(_DETECTION_PRIORS[:, 2]), len(self.habits.classes), 0.3)
        self._looseness, shift_rate = 0.7, 0.015
        fit, slid = _fit(pairs), slide(pairs)
        for _ in range(10 if len(fit) else 1):
            sound = 1 - sigmoid(np.log(shift_rate) + self.misfit(pairs, features, slots) + slid)
            residual = fit - self.tightness(features, slots)
            weight = sound * (TAIL + 1) / (TAIL + (residual / self._looseness) ** 2)
            self.tightness = self.tightness.improved(features, slots, residual, weight / self._looseness**2)
            self._looseness = np.sqrt(
                (weight @ (fit - self.tightness(features, slots)) ** 2 + 5) / (sound.sum() + 10)
            )
            shift_rate = ((1 - sound).sum() + 1.5) / (len(sound) + 100)

    def misfit(self, facts: Facts, features: Floats, slots: Indices) -> Floats:
        """The log-ratio of this IoU's likelihood for a misplaced box to that for a sound one."""
        fit = _fit(facts)
        misplaced = -0.5 * ((fit + 0.3) / 0.7) ** 2 - np.log(0.7 * np.sqrt(2 * np.pi))
        return np.asarray(misplaced - log_student(fit, self.tightness(features, slots), self._looseness))


def slide(facts: Facts) -> Floats:
    """Like `misfit`, for the right size in the wrong place: people shift boxes, detectors miss an edge."""
    by_shape = (1 - facts.shape_iou) / np.maximum(1 - facts.iou, 1e-3)
    return np.log(0.2 + 6 * sigmoid((0.55 - by_shape) * 10))


def _fit(facts: Facts) -> Floats:
    return logit(facts.iou, margin=0.03)
