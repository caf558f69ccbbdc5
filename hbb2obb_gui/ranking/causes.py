"""The ways in which a label goes wrong, and the odds of each for a finding.

A cause's log-odds are its rate in this dataset plus weighted clues. Many clues are log-likelihood ratios,
whose weight would be 1 if they were independent. docs/ranking.md says how the weights were chosen.
"""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from hbb2obb_gui.findings.compare import DUPLICATE_IOU, Kind
from hbb2obb_gui.geometry import Floats, Mask
from hbb2obb_gui.ranking.evidence import Facts
from hbb2obb_gui.ranking.regression import logit
from hbb2obb_gui.ranking.reliability import Reliability, slide

Clues = tuple[float, list[tuple[float, Floats | Mask]]]  # The base log-odds, and (weight, clue) pairs.


class Cause(IntEnum):
    UNLABELLED = 0
    PASSED_OVER = 1  # Unlabelled, in a class that the labels leave out wholesale.
    WRONG_CLASS = 2
    WRONG_PLACE = 3
    STRAY = 4
    FAILED_CHECK = 5


def odds_by_cause(facts: Facts, detector: Reliability) -> Floats:
    """One row per cause, one column per finding."""
    extra, missed = facts.kind == Kind.EXTRA, facts.kind == Kind.MISSED
    conflict, misplaced = facts.kind == Kind.CONFLICT, facts.kind == Kind.MISPLACED
    paired = detector.paired(facts) | conflict
    other_class = paired & ~facts.agrees
    causes: list[tuple[Mask, Callable[[Facts, Reliability], Clues]]] = [
        (extra, _unlabelled),
        (extra & detector.gaps.any(), _passed_over),
        ((conflict | misplaced | missed) & other_class, _wrong_class),
        ((misplaced | missed) & ~other_class & (facts.iou > 0.05), _wrong_place),
        (missed | (misplaced & ~paired), _stray),
        (~(extra | missed | conflict | misplaced), _failed_check),
    ]
    odds = np.zeros((len(Cause), len(extra)))
    for cause, (rows, gather) in zip(Cause, causes, strict=True):
        if rows.any():
            base, clues = gather(facts.take(rows), detector)
            odds[cause, rows] = np.exp(np.clip(base + sum(weight * clue for weight, clue in clues), -30, 12))
    return odds


def _unlabelled(facts: Facts, detector: Reliability) -> Clues:
    features, slots = detector.detection_features(facts)
    return detector.is_object.log_rate + 0.7, [
        (1.0, detector.is_object(features, slots)),
        (0.3, logit(facts.confidence)),
        (0.4, detector.relative_size(facts)),
        (-0.5, facts.at_border),
        (0.5, (facts.same_class_as_detection > 0) | (facts.other_boxes == 0)),
        (-0.3, facts.rival > 0.4),
        (-0.9, np.minimum(facts.covered, 1)),
    ]


def _passed_over(facts: Facts, detector: Reliability) -> Clues:
    """Such labels teach whom the annotators skip, not where the detector errs: take it at its word."""
    gaps = detector.gaps[detector.habits.classes.slots(facts.detected)]
    return 1.7, [
        (1.0, np.log(gaps + 1e-12)),
        (1.8, np.maximum(logit(facts.confidence), -1.0)),
        (0.3, detector.relative_size(facts)),
        (-2.0, facts.rival),
        (-0.5, facts.nesting**2),
    ]


def _wrong_class(facts: Facts, detector: Reliability) -> Clues:
    habits = detector.habits
    features, said = detector.detection_features(facts)
    labelled = habits.classes.slots(facts.labelled)
    slip = 0.6 / (habits.class_count - 1) + 0.4 * detector.chance_confusion(facts)
    return detector.is_class.log_rate + 2.7, [
        (0.4, detector.is_class(features, said)),
        (1.1, logit(facts.confidence)),
        (0.9, np.log(slip / detector.confusion(facts))),
        (0.7, _hedged(-habits.look(facts, labelled))),
        (0.8, _hedged(-habits.company(facts, labelled))),
        (-1.4, habits.oddness(facts, said)),
        (-0.6, facts.support > 0),
    ]


def _wrong_place(facts: Facts, detector: Reliability) -> Clues:
    features, slots = detector.detection_features(facts)
    usual_fit = detector.tightness(features, slots)
    return np.log(detector.shift_rate) - 0.2, [
        (1.6, detector.misfit(facts, features, slots)),
        (0.4, slide(facts)),
        (0.9, np.minimum(logit(facts.shape_iou, margin=0.03) - usual_fit, 0.5)),
        (0.2, logit(facts.confidence)),
        (-1.2, ~facts.agrees),
        (-0.8, detector.habits.crowding_surprise(facts)),
        (-1.2, facts.support > 0),
    ]


def _stray(facts: Facts, detector: Reliability) -> Clues:
    habits = detector.habits
    features, slots = detector.box_features(facts)
    return detector.finds.log_rate + 1.0, [
        (0.7, np.logaddexp(0, detector.finds(features, slots))),
        (1.1, _hedged(-np.log(habits.share(slots) * habits.class_count))),
        (1.0, _hedged(-habits.look(facts, slots))),
        (0.5, _hedged(-habits.company(facts, slots))),
        (0.5, _hedged(-habits.kinship(facts, slots))),
        (0.8, habits.crowding_surprise(facts)),
        (-0.6, facts.nesting),
        (-4.2, facts.iou),
        (-5.4, facts.iou * facts.agrees),
        (-2.3, facts.support > 0),
    ]


def _failed_check(facts: Facts, detector: Reliability) -> Clues:
    chance = np.select(
        [facts.kind == Kind.DUPLICATE, facts.kind == Kind.OUTSIDE],
        # Two objects in a crowd can overlap this much, and many tools let a box run a little over the edge.
        [
            np.interp(facts.iou, (DUPLICATE_IOU, 0.9, 1), (0.15, 0.4, 0.95)),
            np.interp(-facts.margin, (0, 1), (0.1, 0.97)),
        ],
        default=0.97,
    )
    return 0.0, [(1.0, logit(chance))]


def _hedged(log_ratio: Floats) -> Floats:
    """Some wrong labels look just like right ones, so looking right is only ever mild evidence."""
    return np.asarray(np.logaddexp(np.log(0.15), np.log(0.85) + log_ratio))
