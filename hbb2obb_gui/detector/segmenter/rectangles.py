"""Rectangles at a given angle: around an object, or inside its upright box."""

import numpy as np

from hbb2obb_gui.core.boxes import Frame
from hbb2obb_gui.core.geometry import Floats, hull, to_centres, to_corners

_TRIMMED_PERCENT = 1  # Of the border's points, on each side. It cuts off cars' mirrors and stray pixels.
_MARGIN = 0.04  # Of the object's extent. People draw a little wider than the trimmed mask.
_PULL = 0.05  # How much a rectangle's own proportions count, against its upright bounds.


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
