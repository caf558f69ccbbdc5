"""Small regressions with a prior on every weight, so that little data gives the prior and not noise."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike

from hbb2obb_gui.core.geometry import Floats, Indices, Mask
from hbb2obb_gui.findings.context import NONE

TAIL = 4  # Student's degrees of freedom: real boxes stray much further than a Gaussian allows.
_MOST_CLASSES = 1000
_ROUNDS = 12
_LARGEST_STEP = 1.5
_LEAST_VARIANCE = 0.1


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def logit(chance: Floats, margin: float = 0.01) -> Floats:
    chance = np.clip(chance, margin, 1 - margin)
    return np.log(chance / (1 - chance))


def design(*features: Floats | Mask) -> Floats:
    """One column per feature, after a constant."""
    return np.array([np.ones(len(features[0])), *features], dtype=np.float64).T


class ClassIndex:
    """Numbers the commonest classes from 0, whatever their ids. All others share the last slot."""

    def __init__(self, classes: Floats) -> None:
        ids, counts = np.unique(classes[classes != NONE], return_counts=True)
        self._ids = np.append(np.sort(ids[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]), np.inf)

    def __len__(self) -> int:
        return len(self._ids)

    def slots(self, classes: Floats) -> Indices:
        place = self._ids.searchsorted(classes)
        return np.where(self._ids[place] == classes, place, len(self) - 1)

    def total(self, slots: Indices, values: Floats | Mask | None = None) -> Floats:
        """Per slot, the sum of the values, or else the count."""
        return np.bincount(slots, values, len(self)).astype(np.float64)


class Linear(Struct, frozen=True):
    """Weights on features, plus an effect for each class. Both have Gaussian priors."""

    weights: Floats
    effects: Floats
    expected: Floats
    spread: Floats
    effect_spread: float

    @classmethod
    def prior(cls, weights: ArrayLike, classes: int, effect_spread: float) -> "Linear":
        """`weights` holds each feature's expected weight and its standard deviation."""
        expected, spread = np.array(weights, dtype=np.float64).T
        return cls(expected, np.zeros(classes), expected, spread, effect_spread)

    def __call__(self, features: Floats, slots: Indices) -> Floats:
        return features @ self.weights[: features.shape[1]] + self.effects[slots]

    @property
    def log_rate(self) -> float:
        """After `fit_agreement`, the log of the labels' error rate."""
        return -float(np.logaddexp(0, -self.weights[-1]))

    def improved(self, slopes: Floats, slots: Indices, residual: Floats, weight: Floats) -> "Linear":
        """One step of Fisher scoring. A class's effect has the slope of the first feature, the constant."""
        curvature, cross, diagonal = self.curvature(slopes, slots, weight)
        pushes = weight * residual
        gradient = pushes @ slopes - (self.weights - self.expected) / self.spread**2
        pull = (
            np.bincount(slots, pushes * slopes[:, 0], len(self.effects))
            - self.effects / self.effect_spread**2
        )
        step = np.linalg.solve(curvature, gradient - cross / diagonal @ pull)
        effect_step = (pull - step @ cross) / diagonal
        length = _LARGEST_STEP / max(_LARGEST_STEP, np.abs(step).max(), np.abs(effect_step).max())
        return replace(
            self, weights=self.weights + length * step, effects=self.effects + length * effect_step
        )

    def curvature(self, slopes: Floats, slots: Indices, weight: Floats) -> tuple[Floats, Floats, Floats]:
        """The Fisher information: of the weights, between weights and effects, and the effects' diagonal.

        The first has the effects eliminated (a Schur complement), which keeps a thousand classes cheap.
        """
        weighted = slopes * weight[:, None]
        cross = np.array(
            [np.bincount(slots, column * slopes[:, 0], len(self.effects)) for column in weighted.T]
        )
        diagonal = cross[0] + self.effect_spread**-2
        return (
            weighted.T @ slopes + np.diag(self.spread**-2) - cross / diagonal @ cross.T,
            cross.astype(float),
            diagonal,
        )


class Posterior:
    """A fitted model, and Laplace's approximation of how sure it is."""

    def __init__(self, model: Linear, features: Floats, slots: Indices, weight: Floats) -> None:
        curvature, cross, self._diagonal = model.curvature(features, slots, weight)
        self.model, self._centres = model, (cross / self._diagonal).T
        self._root = np.linalg.cholesky(np.linalg.inv(curvature))

    def deviation(self, features: Floats, slots: Indices) -> Floats:
        spread = (features - self._centres[slots]) @ self._root
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", spread, spread) + 1 / self._diagonal[slots]))


def fit_logistic(model: Linear, features: Floats, slots: Indices, offset: Floats, outcome: Mask) -> Posterior:
    for _ in range(_ROUNDS):
        chance = sigmoid(offset + model(features, slots)).clip(1e-6, 1 - 1e-6)
        variance = chance * (1 - chance)
        model, before = model.improved(features, slots, (outcome - chance) / variance, variance), model
        if np.abs(model.weights - before.weights).max() < 0.01:
            break
    # Without a floor, an answer that confirms a near certainty would not lessen the uncertainty at all.
    return Posterior(model, features, slots, np.maximum(variance, _LEAST_VARIANCE))


def fit_agreement(model: Linear, features: Floats, slots: Indices, agrees: Mask) -> Linear:
    """Fit P(agrees) = (1 − error rate) × P(the detector is right), without knowing which of the two failed.

    The model's last weight has no feature: it is the error rate's log-odds, which shows as the disagreement
    that remains where the detector is surest.
    """
    for _ in range(_ROUNDS if len(agrees) else 0):  # A launch starts with no evidence, and must not wait.
        right, rate = sigmoid(model(features, slots)), sigmoid(model.weights[-1:])
        chance = ((1 - rate) * right).clip(1e-6, 1 - 1e-6)
        slopes = np.column_stack([features * (1 - right)[:, None], np.broadcast_to(-rate, len(right))])
        model = model.improved(slopes, slots, agrees / chance - 1, chance / (1 - chance))
    return model


def log_student(value: Floats, centre: Floats, scale: Floats | float) -> Floats:
    return np.asarray(
        np.log(0.375 / scale) - (TAIL + 1) / 2 * np.log1p(((value - centre) / scale) ** 2 / TAIL)
    )
