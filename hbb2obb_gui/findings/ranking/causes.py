"""The ways in which a label goes wrong, and the odds of each for a finding.

Most clues are log-likelihood ratios, whose weight would be 1 if they were independent.
docs/measurements.md says how the weights were chosen.
"""

from collections.abc import Callable, Iterator

import numpy as np

from hbb2obb_gui.core.geometry import Floats, Mask
from hbb2obb_gui.findings.checks import INSIDE
from hbb2obb_gui.findings.kinds import Accept, Cause, Kind, accepting, with_cause
from hbb2obb_gui.findings.ranking.evidence import Facts
from hbb2obb_gui.findings.ranking.regression import logit
from hbb2obb_gui.findings.ranking.reliability import Reliability, slide

Clues = dict[str, Floats | Mask]
_SUREST_APPEARANCE = 5.0

# Fitted to planted errors. "base" is the cause's log-odds before any clue. An unlisted clue has weight 1.
WEIGHTS = {
    Cause.WRONG_CLASS: {
        "base": -1.3, "trust": 0.4, "confidence": 1.8, "slip": 0.9, "cooccurrence": 0.6, "oddness": -1.8,
    },
    Cause.WRONG_PLACE: {
        "base": -4.0, "misfit": 1.0, "slide": 1.0, "confidence": 0.4, "disagrees": -1.5, "crowding": -0.9,
    },
    Cause.STRAY: {
        "base": -4.5, "recall": 0.8, "rarity": 1.1, "shape": 1.1, "cooccurrence": 0.7, "same_class": 1.1,
        "crowding": 0.9, "nesting": -2.1, "iou": -4.4, "iou of its class": -3.8,
    },
}  # fmt: skip


def odds_by_cause(facts: Facts, detector: Reliability) -> Floats:
    """One row per cause, one column per finding."""
    odds = np.zeros((len(Cause), len(facts.kind)))
    for cause, rows, clues in gather_clues(facts, detector):
        weights = WEIGHTS.get(cause, {})
        log_odds = weights.get("base", 0) + sum(weights.get(name, 1) * clue for name, clue in clues.items())
        odds[cause, rows] = np.exp(np.clip(log_odds, -30, 12))
    return odds


def gather_clues(facts: Facts, detector: Reliability) -> Iterator[tuple[Cause, Mask, Clues]]:
    """For each cause, the findings that it could explain, and their clues."""
    paired = detector.paired(facts) | accepting(facts.kind, Accept.RECLASS)
    other_class = paired & ~facts.agrees
    is_loose_match = paired & accepting(facts.kind, Accept.MOVE)
    causes: dict[Cause, tuple[Mask | bool, Callable[[Facts, Reliability], Clues]]] = {
        Cause.UNLABELLED: (True, _unlabelled),
        Cause.WRONG_CLASS: (other_class, _wrong_class),
        Cause.WRONG_PLACE: (~other_class & (facts.iou > 0.05), _wrong_place),
        Cause.STRAY: (~is_loose_match, _stray),
        Cause.UNLIKE: (True, _unlike),
        Cause.FAILED_CHECK: (True, _failed_check),
        Cause.HABIT: (~is_loose_match & detector.gaps.any(), _habit),
    }
    for cause, (is_possible, gather) in causes.items():
        rows = with_cause(facts.kind, cause) & is_possible
        if rows.any():
            yield cause, rows, gather(facts.take(rows), detector)


def _unlabelled(facts: Facts, detector: Reliability) -> Clues:
    """An object that was overlooked by accident, which can happen to any object alike."""
    features, slots = detector.detection_features(facts)
    return {
        "slip": detector.is_object.log_rate + 0.7 + detector.is_object(features, slots),
        **_signs_of_an_object(facts),
    }


def _habit(facts: Facts, detector: Reliability) -> Clues:
    """A class that people often leave out. Its labels show what they skip, not where the detector errs."""
    gaps = detector.gaps[detector.habits.classes.slots(facts.detected)]
    confidence = 1.4 * (1 + logit(facts.confidence, margin=0.002))
    return {"gaps": np.log(gaps + 1e-12), "confidence": confidence, **_signs_of_an_object(facts)}


def _signs_of_an_object(facts: Facts) -> Clues:
    is_fragment = (facts.nesting > INSIDE) & ~facts.has_box
    return {"fragment": np.where(is_fragment, -2.0, 0), "appearance": -0.1 * _clipped(facts.detection_doubt)}


def _wrong_class(facts: Facts, detector: Reliability) -> Clues:
    habits = detector.habits
    features, said = detector.detection_features(facts)
    # The chance that a wrong label has this class: mostly any class alike, else by how common it is.
    slip = 0.6 / (habits.class_count - 1) + 0.4 * detector.chance_confusion(facts)
    return {
        "trust": detector.is_class(features, said),
        "confidence": logit(facts.confidence),
        "slip": np.log(slip / detector.confusion(facts)),
        "cooccurrence": _hedged(-habits.cooccurrence(facts, habits.classes.slots(facts.labelled))),
        "oddness": habits.oddness(facts, said),
        "appearance": 0.1 * _clipped(facts.box_doubt) - 0.3 * _clipped(facts.detection_doubt),
    }


def _wrong_place(facts: Facts, detector: Reliability) -> Clues:
    contrast = _clipped(facts.box_doubt) - _clipped(facts.detection_doubt)
    return {
        "misfit": detector.misfit(facts, *detector.detection_features(facts)),
        "slide": slide(facts),
        "confidence": logit(facts.confidence),
        "disagrees": ~facts.agrees,
        "crowding": detector.habits.crowding_surprise(facts),
        "appearance": np.where(facts.detection_doubt != 0, 0.5 * contrast, 0),
    }


def _stray(facts: Facts, detector: Reliability) -> Clues:
    """A box with no object in it."""
    habits = detector.habits
    features, slots = detector.box_features(facts)
    return {
        "recall": np.logaddexp(0, detector.finds(features, slots)),
        "rarity": _hedged(-np.log(habits.share(slots) * habits.class_count)),
        "shape": _hedged(-habits.shape(facts, slots)),
        "cooccurrence": _hedged(-habits.cooccurrence(facts, slots)),
        "same_class": _hedged(-habits.same_class(facts, slots)),
        "crowding": habits.crowding_surprise(facts),
        "nesting": facts.nesting,
        "iou": facts.iou,
        "iou of its class": np.where(facts.agrees, facts.iou, 0),
        "appearance": 0.15 * _clipped(facts.box_doubt),
    }


def _unlike(facts: Facts, detector: Reliability) -> Clues:
    """A few labels in a hundred are wrong, and far fewer where a detection bears the label out."""
    return {"appearance": facts.box_doubt - 2.5, "support": np.where(facts.support > 0, -3.0, 0)}


def _failed_check(facts: Facts, detector: Reliability) -> Clues:
    chance = np.zeros(len(facts.kind))
    for kind in map(Kind.of, set(facts.kind.tolist())):
        rows = facts.kind == kind
        chance[rows] = kind.prior(facts.take(rows)) if callable(kind.prior) else kind.prior
    return {"check": logit(chance)}


def _clipped(doubt: Floats) -> Floats:
    return doubt.clip(-_SUREST_APPEARANCE, _SUREST_APPEARANCE)


def _hedged(log_ratio: Floats) -> Floats:
    """Some wrong labels look just like right ones, so looking right is only ever mild evidence."""
    return np.asarray(np.logaddexp(np.log(0.15), np.log(0.85) + log_ratio))
