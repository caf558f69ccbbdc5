"""From the masks of one upright box to its oriented candidates, and how doubtful they are.

docs/measurements.md explains the choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Frame, Outline
from hbb2obb_gui.core.geometry import Floats, Indices, hull, iou, polygon_iou, to_centres, to_corners
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.segmenter.crops import (
    ANGLES,
    Masks,
    Region,
    Square,
    border_votes,
    pixel_votes,
    region_of,
)

INNER_PROMPT = 0.8  # A share of the sides. SAM fills a loose box, but finds the object from a smaller one.
_SLACK = 0.02  # How far outside or inside a mask people draw, as a share of the box's longer side.
_CLEAR_MASK, _CLEAR_TURN = 0.45, 0.25  # The scores from which `traced` and `turned` beat the upright box.
_LONGEST = 2.5  # Length over width. A longer shape shows its direction no better.
_SHARP = 0.97  # The share of its tightest rectangle that a mask with corners fills.
_SAME_IOU = 0.9
_TRIMMED_PERCENT = 1  # The border's points to drop on each side: cars' mirrors and stray pixels.
_MARGIN = 0.04  # A share of the object's extent. People draw a little wider than the trimmed mask.
_PULL = 0.05  # How much a rectangle's own proportions count, against its upright bounds.
# One entry for each field of `FitEvidence`, and a last one for the shape. Each has the value that raises no
# doubt, the value that raises the most, and that most.
_CONCERNS = {
    "the model is unsure of the mask": (0.95, 0.5, 0.3),
    "the mask doesn't fill the upright box": (0.9, 0.3, 0.15),
    "the mask is no rectangle": (0.8, 0.4, 0.3),
    "its edges show no clear direction": (0.6, 0.25, 0.15),
    "another candidate is nearly as likely": (1.0, 0.4, 0.7),
    "its shape is unusual for its class": (0.1, 0.8, 0.2),
}
_ENOUGH_OF_A_CLASS = 5
_SLIGHT = 0.05


class FitEvidence(NamedTuple):
    """Each is from 0 to 1, and higher is better."""

    score: float  # The IoU that the model expects of its masks.
    reach: float  # The IoU of the mask's bounds with the upright box.
    squareness: float  # The share of the mask's rectangle that it fills.
    straightness: float  # The share of the edges that run along that rectangle.
    lead: float  # 0 where the second candidate is as likely as the first, and wholly unlike it.


@dataclass(frozen=True)
class Fit:
    candidates: tuple[Outline, ...] = ()  # The best first. There are none where no mask was found.
    evidence: tuple[float, ...] = ()  # The fields of `FitEvidence`.


class Doubt(NamedTuple):
    level: float  # From 0 to 1.
    reason: str


def fit_box(bounds: Floats, square: Square, crop: Image, outer: Masks, inner: Masks) -> Fit:
    """`outer` is SAM's answer to the box itself, and `inner` to the box shrunk to `INNER_PROMPT`."""
    corners = to_corners(bounds)
    limits = _with_slack(corners)
    whole, core = (region_of(each.logits.mean(axis=0), square, limits) for each in (outer, inner))
    whole, core = whole or core, core or whole
    if not whole or not core:
        return Fit()
    edges = pixel_votes(crop, core)
    whole_votes, core_votes = (edges + border_votes(whole)) / 2, (2 * edges + border_votes(core)) / 3
    around = rectangle_around(whole.border, ANGLES[whole_votes.argmax()])
    small = rectangle_around(core.border, ANGLES[core_votes.argmax()])
    # Only rounded corners let a rectangle stick out of its object's upright box.
    traced = inscribed(around, bounds) if _has_corners(whole, around.angle) else reaching(around, corners)
    turned = inscribed(small, bounds)
    upright = Frame._make([*bounds.tolist(), 0.0])

    # People leave round and squat things upright, so both tests favour straight, long ones.
    elongation = min(max(small[2:4]) / min(small[2:4]), _LONGEST)
    reach, spared = float(iou(whole.corners, corners)), max(1 - _area(turned) / _area(upright), 0)
    clarity = whole_votes.max() * elongation * reach**2 / _CLEAR_MASK
    turn = core_votes.max() * elongation * spared * _overlap(turned, small) / _CLEAR_TURN
    ranked = [turned, upright] if turn >= 1 else [upright, turned]
    ranked.insert(0 if clarity >= 1 else 2, traced)
    close_call = 1 / clarity**2 if clarity >= 1 else min(turn, 1 / max(turn, 1))
    lead = 1 - close_call * (1 - _overlap(ranked[0], ranked[1]))

    singles = (region_of(logits, square, limits) for logits in outer.logits)
    others = [small, *(rectangle_around(each.border, around.angle) for each in singles if each)]
    evidence = FitEvidence(outer.scores.mean(), reach, whole.area / _area(around), whole_votes.max(), lead)
    return Fit(_distinct(ranked + others), tuple(np.clip(evidence, 0, 1).round(3).tolist()))


def doubts(classes: Indices, fits: Sequence[Fit]) -> list[Doubt]:
    """One per fit. Give it the whole dataset's fits, since those of a class show which shape is usual."""
    result = [Doubt(1.0, "no mask was found")] * len(fits)
    rows = [row for row, fit in enumerate(fits) if fit.candidates]
    if not rows:
        return result
    sides = np.array([fits[row].candidates[0].frame[2:4] for row in rows]).clip(1e-3)
    elongations, oddness = np.abs(np.log(sides[:, 0] / sides[:, 1])), np.zeros(len(rows))
    for class_id in np.unique(classes[rows]):
        alike = classes[rows] == class_id
        if alike.sum() >= _ENOUGH_OF_A_CLASS:
            oddness[alike] = np.abs(elongations[alike] - np.median(elongations[alike]))
    good, bad, weights = np.array(list(_CONCERNS.values())).T
    values = np.column_stack([[fits[row].evidence for row in rows], oddness])
    for row, shares in zip(rows, weights * ((values - good) / (bad - good)).clip(0, 1), strict=True):
        reason = list(_CONCERNS)[shares.argmax()] if shares.max() >= _SLIGHT else "little speaks against it"
        result[row] = Doubt(round(1 - float(np.prod(1 - shares)), 4), reason)
    return result


def snapped_box(square: Square, crop: Image, masks: Masks, limits: Floats) -> Box | None:
    """The object's own upright bounds and its oriented outline, with no class. The image ends at `limits`."""
    region = region_of(masks.logits.mean(axis=0), square, np.append([0, 0], limits[2:]))
    if not region:
        return None
    angle = ANGLES[(pixel_votes(crop, region) + border_votes(region)).argmax()]
    bounds = to_centres(_with_slack(region.corners).clip(0, limits)).round(2)
    return Box(-1, bounds, outline=rectangle_around(region.border, angle).outline)


def _has_corners(region: Region, angle: float) -> bool:
    sides = np.ptp(Frame(0, 0, 0, 0, angle).to_own(region.border), axis=0)
    return bool(region.area > _SHARP * sides.prod())


def _with_slack(corners: Floats) -> Floats:
    return np.asarray(corners + _SLACK * max(corners[2:] - corners[:2]) * np.array([-1, -1, 1, 1]))


def _distinct(rectangles: list[Frame]) -> tuple[Outline, ...]:
    kept: list[Frame] = []
    for rectangle in rectangles:
        if all(_overlap(rectangle, each) < _SAME_IOU for each in kept):
            kept.append(rectangle)
    return tuple(each.outline for each in kept)


def _area(rectangle: Frame) -> float:
    return rectangle.width * rectangle.height


def _overlap(a: Frame, b: Frame) -> float:
    return float(polygon_iou(np.array([a.outline.points]), np.array([b.outline.points]))[0])


def rectangle_around(border: Floats, angle: float) -> Frame:
    axes = Frame(0, 0, 0, 0, angle)
    low, high = np.percentile(axes.to_own(border), [_TRIMMED_PERCENT, 100 - _TRIMMED_PERCENT], axis=0)
    margin = _MARGIN / 2 * np.ptp(border, axis=0).max()
    return axes.with_corners(np.concatenate([low - margin, high + margin]))


def inscribed(like: Frame, bounds: Floats) -> Frame:
    """The rectangle at the angle of `like` whose upright bounds come closest to these.

    Towards 45° the bounds say ever less of its proportions, so those of `like` take over.
    """
    spans = np.abs(like.axes)
    sides = np.array([like.width, like.height])
    sides *= (bounds[2:] / (spans @ sides)).mean()
    change = np.linalg.solve(spans @ spans + _PULL * np.eye(2), spans @ (bounds[2:] - spans @ sides))
    return Frame._make([*bounds[:2].tolist(), *np.maximum(sides + change, sides / 2).tolist(), like.angle])


def reaching(rectangle: Frame, corners: Floats) -> Frame:
    """The rectangle, grown at its angle until its upright bounds take in these corners."""
    return inscribed(rectangle, to_centres(hull(to_corners(rectangle.outline.bounds), corners)))
