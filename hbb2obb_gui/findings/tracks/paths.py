"""The path of one object's box through time: between two of its boxes, and with their wobble taken out."""

import math
from collections.abc import Sequence

import numpy as np

from hbb2obb_gui.core.boxes import Box, Form, Frame, Outline
from hbb2obb_gui.core.geometry import Floats

_SPREAD = 1.5  # In frames: the standard deviation of the window over which a box is smoothed.
_REACH = 4  # The neighbours on each side that lie within that window.


def interpolated(first: Box, last: Box, share: float) -> Box:
    """The box at this share of the way. It has the first one's class and track id, and no score.

    A polygon has the shape of the nearer one. A pose has no keypoints: limbs don't move in straight lines.
    """
    box = Box(first.class_id, first.bounds + share * (last.bounds - first.bounds), track=first.track)
    if first.form is last.form is Form.ORIENTED:
        start, end = np.array(first.frame), np.array(aligned(last.frame, first.frame))
        return first.reframed(Frame._make(start + share * (end - start)))._replace(score=math.nan)
    nearer = first if share <= 0.5 else last
    return stretched(nearer._replace(outline=nearer.border), box.bounds)._replace(
        class_id=box.class_id, score=box.score, track=box.track
    )


def aligned(frame: Frame, like: Frame) -> Frame:
    """The same rectangle, named from the corner that makes it most like the other.

    A long box keeps its long side, and a nearly square one turns as little as it can.
    """

    def turned_back(each: Frame) -> Frame:
        return each._replace(angle=like.angle + math.remainder(each.angle - like.angle, math.pi))

    def unlikeness(each: Frame) -> float:
        shape = math.log((each.width + 1) * (like.height + 1) / ((each.height + 1) * (like.width + 1)))
        return abs(each.angle - like.angle) + 2 * abs(shape)

    crosswise = Frame(frame.xc, frame.yc, frame.height, frame.width, frame.angle + math.pi / 2)
    return min(turned_back(frame), turned_back(crosswise), key=unlikeness)


def stretched(box: Box, bounds: Floats) -> Box:
    """With these bounds. Unlike `Box.placed`, it stretches a polygon to them."""
    if not box.outline or box.form is not Form.POLYGON:
        return box.placed(bounds)
    points = (box.outline.points - box.bounds[:2]) * bounds[2:] / np.maximum(box.bounds[2:], 1e-9)
    return box._replace(bounds=bounds, outline=Outline.of(points + bounds[:2], oriented=False))


def smoothed(boxes: Sequence[Box], times: Floats) -> list[Box]:
    """One object's boxes at rising times, each put on the straight path that its neighbours follow."""
    frames = [boxes[0].frame]
    for box in boxes[1:]:
        frames.append(aligned(box.frame, frames[-1]) if box.form is Form.ORIENTED else box.frame)
    path = _fitted_lines(np.array(frames), times)
    return [
        box.reframed(aligned(Frame._make(row), box.frame))
        if box.form is Form.ORIENTED
        else box
        if box.outline
        else box._replace(bounds=row[:4])
        for box, row in zip(boxes, path, strict=True)
    ]


def _fitted_lines(values: Floats, times: Floats) -> Floats:
    """A local linear regression of each column on time."""
    near = np.arange(len(times))[:, None] + np.arange(-_REACH, _REACH + 1)
    exists, near = (near >= 0) & (near < len(times)), near.clip(0, len(times) - 1)
    apart = times[near] - times[:, None]
    weights = exists * np.exp(-0.5 * (apart / _SPREAD) ** 2)
    first, second = ((weights * apart**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights *= second + 1e-6 - first * apart
    return np.asarray(np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), values[near]))
