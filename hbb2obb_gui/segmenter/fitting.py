"""From the masks of one upright box to its oriented candidates. docs/orient-method.md explains the choice."""

import numpy as np

from hbb2obb_gui.boxes import Frame, Outline
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.geometry import Floats, iou, polygon_iou, to_corners
from hbb2obb_gui.segmenter.crops import Square
from hbb2obb_gui.segmenter.directions import ANGLES, border_votes, pixel_votes
from hbb2obb_gui.segmenter.fits import Fit, FitEvidence
from hbb2obb_gui.segmenter.rectangles import inscribed, reaching, rectangle_around
from hbb2obb_gui.segmenter.regions import Masks, region_of

INNER_PROMPT = 0.8  # Of a box's sides. SAM fills a loose box, but finds the object from a smaller one.
_SLACK = 0.02  # Of a box's longer side: how far its edges may be from the object's.
_CLEAR_MASK, _CLEAR_TURN = 0.6, 0.23
_LONGEST = 2.5  # A longer shape shows its direction no better.
_SAME_IOU = 0.9


def fit_box(bounds: Floats, square: Square, crop: Image, outer: Masks, inner: Masks) -> Fit:
    """`outer` answers the box itself as a prompt, and `inner` the box shrunk to `INNER_PROMPT`."""
    corners, slack = to_corners(bounds), _SLACK * bounds[2:].max() * np.array([-1, -1, 1, 1])
    whole, core = (region_of(each.logits.mean(axis=0), square, corners + slack) for each in (outer, inner))
    whole, core = whole or core, core or whole
    if not whole or not core:
        return Fit()
    edges = pixel_votes(crop, core)
    whole_votes, core_votes = (edges + border_votes(whole)) / 2, (2 * edges + border_votes(core)) / 3
    around = rectangle_around(whole.border, ANGLES[whole_votes.argmax()])
    small = rectangle_around(core.border, ANGLES[core_votes.argmax()])
    traced, turned = reaching(around, corners - slack), inscribed(small, bounds)
    upright = Frame._make([*bounds.tolist(), 0.0])

    # People leave round and squat things upright, so both tests favour straight, long ones.
    elongation = min(max(small[2:4]) / min(small[2:4]), _LONGEST)
    reach, spared = float(iou(whole.corners, corners)), 1 - _area(turned) / _area(upright)
    clarity = whole_votes.max() * elongation * outer.agreement * reach / _CLEAR_MASK
    turn = core_votes.max() * elongation * spared * _overlap(turned, small) / _CLEAR_TURN
    ranked = [turned, upright] if turn >= 1 else [upright, turned]
    ranked.insert(0 if clarity >= 1 else 2, traced)
    singles = (region_of(logits, square, corners + slack) for logits in outer.logits)
    others = [small, *(rectangle_around(each.border, around.angle) for each in singles if each)]
    global DBG
    DBG=dict(clarity=clarity,turn=turn,spared=spared,tu=_overlap(turned,traced),r0=_overlap(ranked[0],traced),r1=_overlap(ranked[0],turned),r2=_overlap(ranked[0],small),grown=_overlap(around,traced),oth=np.mean([_overlap(ranked[0],o) for o in others]),s2=inner.scores.mean(),el=elongation,isup=ranked[0] is upright)
    evidence = FitEvidence(
        outer.scores.mean(), outer.agreement, reach, whole.area / _area(around), whole_votes.max(), 0
    )
    return Fit(_distinct(ranked + others), tuple(np.clip(evidence, 0, 1).round(3).tolist()))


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
