"""What the pixels say of a box or a detection, and the classifier that works it out.

No crop is judged by a model that saw its own image, or a near-identical one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.geometry import SAME_BOX_IOU, Floats, Indices, iou, to_corners
from hbb2obb_gui.core.progress import Progress

Appearances = NDArray[Any]
SHORT_VECTOR = 64
APPEARANCE_ROW = np.dtype(
    [
        ("box", "<f4", 4),
        ("class_id", "<i4"),
        ("doubt", "<f4"),  # The log-odds that it is not of that class. 0 where nothing can be said.
        ("likeliest", "<i4"),  # The likeliest other class, or -1 for no object at all.
        ("likeliest_chance", "<f4"),
        ("group", "<i4"),  # Shared by near-identical images.
        ("vector", "<f2", SHORT_VECTOR),  # Of length 1, for finding crops that are alike.
    ]
)
NO_APPEARANCES: Appearances = np.zeros(0, APPEARANCE_ROW)
BACKGROUND = -1
_FEWEST_EXAMPLES = 5
_FOLDS, _COMPONENTS, _STEPS = 5, 256, 40
_MOST_CLASSES = 200
_SHRINKAGE = 15.0
_SHAPE_WEIGHT, _CONTEXT_WEIGHT = 1.2, 2.0  # Relative to the vector, whose variance is scaled to 64.
_BALANCE = 0.3  # At 1, every class would weigh the same.
_LEAST_DOUBT = 1e-3  # A judged crop's doubt is never 0, which means "not judged".
Features = NDArray[np.float32]


def places_among(known: Floats, wanted: Floats) -> Indices:
    """Per wanted row, the place of the known row with the same numbers as 32-bit floats, or -1."""
    places = {row.tobytes(): place for place, row in enumerate(known.astype(np.float32))}
    return np.array([places.get(row.tobytes(), -1) for row in wanted.astype(np.float32)], dtype=np.intp)


def appearances_of(boxes: Boxes, known: Appearances) -> Appearances:
    """Each box's appearance. It is all zeros for a box that was drawn, moved or reclassed since."""
    places = np.full(len(boxes), -1)
    if len(known):
        places = places_among(np.column_stack([known["class_id"], known["box"]]), boxes.rows())
    return np.asarray(np.append(known, np.zeros(1, APPEARANCE_ROW))[places])


def appearance_at(box: Box, known: Appearances) -> Appearances | None:
    """The appearance made at the box's place, whatever class the box has now."""
    overlap = iou(to_corners(known["box"].astype(np.float64)), box.corners)
    if overlap.max(initial=0) < SAME_BOX_IOU:
        return None
    overlap[known["class_id"] == box.class_id] += 1e-6  # Of two at one place, take that of its class.
    appearance: Appearances = known[overlap.argmax()]
    return appearance


class Subjects(NamedTuple):
    """Crops to learn from or to judge, with one row each."""

    vectors: NDArray[np.float16]
    bounds: Floats
    image_sizes: Indices
    classes: Indices
    groups: Indices  # Its image's group of near-identical images.
    class_shares: Features  # The classes of its image's other boxes, from `class_context`.

    @classmethod
    def joined(cls, parts: Sequence["Subjects"]) -> "Subjects":
        columns: list[Any] = [np.concatenate(column) for column in zip(*parts, strict=True)]
        return cls(*columns)


def commonest(classes: Indices) -> Indices:
    """The classes to learn, in rising order: BACKGROUND, and the commonest of these."""
    ids, counts = np.unique(classes, return_counts=True)
    return np.sort(np.append(ids[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]], BACKGROUND))


def class_context(own: Indices, labelled: Indices, learnt: Indices) -> Features:
    """Per crop, each class's share of its image's other boxes. `own` is BACKGROUND for what is no box."""
    is_itself = (own[:, None] == learnt) & (learnt != BACKGROUND)
    others = (labelled[:, None] == learnt).sum(axis=0) - is_itself
    return np.asarray(others / (others.sum(axis=1, keepdims=True) + 1), np.float32)


class Classifier:
    """One multinomial logistic regression for each fold of groups, fitted to the other folds."""

    def __init__(self, examples: Subjects, learnt: Indices, progress: Progress) -> None:
        self._learnt = learnt
        vectors = _standardised(examples.vectors)
        self._mean = vectors.mean(axis=0)
        variances, axes = np.linalg.eigh((vectors - self._mean).T @ (vectors - self._mean) / len(vectors))
        kept_variance = max(variances[-_COMPONENTS:].sum(), 1e-6)
        self._axes = axes[:, : -_COMPONENTS - 1 : -1] * np.sqrt(64 / kept_variance)
        shapes = _shapes(examples)
        self._usual_shape, self._shape_step = shapes.mean(axis=0), shapes.std(axis=0) + 0.01
        features = self._features(examples)
        outcomes = (examples.classes[:, None] == learnt).astype(np.float32)
        self._folds = []
        for fold in range(_FOLDS):
            progress.check()
            rows = (examples.groups % _FOLDS != fold) & outcomes.any(axis=1)
            is_known = outcomes[rows].sum(axis=0) >= _FEWEST_EXAMPLES
            self._folds.append((_fitted(features[rows], outcomes[rows]), is_known))

    def appearances(self, crops: Subjects) -> Appearances:
        appearances, features = np.zeros(len(crops.classes), APPEARANCE_ROW), self._features(crops)
        appearances["box"], appearances["class_id"] = crops.bounds, crops.classes
        appearances["group"] = crops.groups
        short = features[:, 1 : 1 + SHORT_VECTOR]
        appearances["vector"] = short / (np.linalg.norm(short, axis=1, keepdims=True) + 1e-9)
        is_own = crops.classes[:, None] == self._learnt
        for fold, (weights, is_known) in enumerate(self._folds):
            rows = (crops.groups % _FOLDS == fold) & (is_own & is_known).any(axis=1) & (is_known.sum() > 1)
            chances = _softmax(features[rows] @ weights)
            own, others = chances[is_own[rows]], np.where(is_own[rows], 0, chances)
            doubt = np.log((others.sum(axis=1) + 1e-6) / (own + 1e-6))
            appearances["doubt"][rows] = np.copysign(np.maximum(np.abs(doubt), _LEAST_DOUBT), doubt)
            appearances["likeliest"][rows] = self._learnt[others.argmax(axis=1)]
            appearances["likeliest_chance"][rows] = others.max(axis=1)
        return appearances

    def _features(self, crops: Subjects) -> Features:
        shapes = ((_shapes(crops) - self._usual_shape) / self._shape_step).clip(-4, 4)
        components = (_standardised(crops.vectors) - self._mean) @ self._axes
        context = _SHAPE_WEIGHT * shapes, _SHAPE_WEIGHT * shapes**2 / 2, _CONTEXT_WEIGHT * crops.class_shares
        return np.hstack([np.ones((len(shapes), 1)), components, *context], dtype=np.float32)


def _standardised(vectors: NDArray[np.float16]) -> Features:
    """Scale each half, the class token and the patches' mean, so that the two count alike."""
    halves = vectors.astype(np.float32).reshape(len(vectors), 2, vectors.shape[1] // 2)
    return np.asarray(halves / (halves.std(axis=2, keepdims=True) + 1e-6)).reshape(vectors.shape)


def _shapes(crops: Subjects) -> Floats:
    """The logs of each box's share of its image, and of its aspect."""
    width, height = np.log(np.maximum(crops.bounds[:, 2:], 1)).T
    return np.column_stack([width + height - np.log(crops.image_sizes.prod(axis=1)), width - height])


def _softmax(scores: Features) -> Features:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _fitted(features: Features, outcomes: Features) -> Features:
    from scipy.optimize import minimize

    shape = features.shape[1], outcomes.shape[1]
    counts = outcomes.sum(axis=0)
    weight = outcomes @ (len(outcomes) / len(counts) / np.maximum(counts, 1)) ** _BALANCE
    shrinkage = np.array([0.01, *[_SHRINKAGE] * (shape[0] - 1)], np.float32)[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(shape).astype(np.float32)
        chances = _softmax(features @ weights)
        surprise = -weight @ np.log((chances * outcomes).sum(axis=1) + 1e-9)
        slope = features.T @ ((chances - outcomes) * weight[:, None]) + shrinkage * weights
        return float(surprise + (shrinkage * weights**2).sum() / 2), slope.ravel().astype(np.float64)

    found = minimize(loss, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    return np.asarray(found.x.reshape(shape), np.float32)
