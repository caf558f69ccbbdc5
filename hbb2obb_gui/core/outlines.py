"""Outlines from the polygons and keypoints that detectors give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hbb2obb_gui.core.boxes import Boxes, Form, Outline
from hbb2obb_gui.core.geometry import Floats

_VISIBLE = 2.0
_SEEN = 0.5  # A keypoint's confidence, under which the detector has only guessed its place.
_MOST_BRIDGE_STARTS = 2_000  # How many points are tried, so that a speckled mask doesn't take minutes.


def with_outlines(found: Boxes, outlines: Sequence[Outline | None]) -> Boxes:
    """An oriented box and a polygon get the bounds that they would have as a label."""
    if not any(outlines):
        return found
    bounds = [
        each.bounds if each and each.form is not Form.POSE else own
        for each, own in zip(outlines, found.bounds, strict=True)
    ]
    return replace(found, bounds=np.array(bounds), outlines=np.array(outlines, object))


def pose_outline(keypoints: Floats) -> Outline:
    """From rows of `x y [confidence]`, with the visibility that a label has."""
    seen = np.logical_and(keypoints[:, :2].any(axis=1), (keypoints[:, 2:] >= _SEEN).all(axis=1))
    points = Outline.of(np.where(seen[:, None], keypoints[:, :2], 0), oriented=False).points
    return Outline(points, False, tuple(np.where(seen, _VISIBLE, 0.0).tolist()))


def with_visibility_flags(found: Boxes) -> Boxes:
    """Turn keypoint confidences into the visibility flags that labels have."""
    if found.outlines is None:
        return found
    outlines = [
        pose_outline(np.column_stack([each.points, each.visibility]))
        if each and each.visibility and any(flag % 1 for flag in each.visibility)
        else each
        for each in found.outlines
    ]
    return replace(found, outlines=np.array(outlines, object))


def polygon_outline(points: Floats) -> Outline | None:
    """None where the points enclose nothing."""
    return Outline.of(points, oriented=False) if len(points) > 2 and np.ptp(points, axis=0).all() else None


def bridged(rings: Sequence[ArrayLike]) -> Floats:
    """One polygon for an object in several pieces: each is joined to the rest where they are nearest."""
    pieces = sorted((np.asarray(ring, np.float64).reshape(-1, 2) for ring in rings), key=len)
    whole = pieces.pop() if pieces else np.empty((0, 2))
    for piece in reversed(pieces):
        step = len(whole) // _MOST_BRIDGE_STARTS + 1
        distances = np.subtract.outer(whole[::step, 0], piece[:, 0]) ** 2
        distances += np.subtract.outer(whole[::step, 1], piece[:, 1]) ** 2
        start, there = divmod(int(distances.argmin()), len(piece))
        here = start * step
        whole = np.vstack([whole[: here + 1], piece[there:], piece[: there + 1], whole[here:]])
    return whole
