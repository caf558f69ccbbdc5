"""The path of one object's box through time: between two of its boxes, and with their wobble taken out."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from hbb2obb_gui.core.boxes import Box, Form, Frame, Outline
from hbb2obb_gui.core.clips import STILL, Clip, Motions, carried, inverted
from hbb2obb_gui.core.geometry import Floats, iou, to_corners

# For smoothing: a window's standard deviation in frames, and the degree of the curve that is fitted in it.
_WINDOWS = (0.8, 2), (1.2, 2), (2, 2), (3, 2), (1.5, 1), (3, 1)
_REACH = 8  # The neighbours on each side that the widest takes in.
_LEAST_IOU = 0.55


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


def moved_to(box: Box, bounds: Floats) -> Box:
    """As `stretched`, but an oriented box keeps its proportions, of which its bounds say little."""
    if box.form is not Form.ORIENTED:
        return stretched(box, bounds)
    growth, frame = math.sqrt(bounds[2:].prod() / max(box.bounds[2:].prod(), 1e-9)), box.frame
    return box.reframed(Frame(bounds[0], bounds[1], growth * frame.width, growth * frame.height, frame.angle))


def filled_in(clip: Clip, start: int, first: Box, end: int, last: Box) -> dict[int, Box]:
    """By frame between the two: the box of an object that goes straight through the scene at one speed."""
    poses = clip.poses(range(start, end + 1))
    share = (clip.times[start + 1 : end] - clip.times[start]) / (clip.times[end] - clip.times[start])
    last = _carried(last, inverted(poses[-1:]))
    # In perspective, it moves less where it is smaller.
    ratio = math.sqrt(max(math.prod(first.frame[2:4]), 1) / max(math.prod(last.frame[2:4]), 1))
    share = share * ratio / (1 - share + share * ratio)
    return {
        start + at: _carried(interpolated(first, last, each), poses[[at]])
        for at, each in enumerate(share.tolist(), 1)
    }


def smoothed(clip: Clip, boxes: Mapping[int, Box]) -> dict[int, Box]:
    """One object's boxes, by rising frame, on a smooth path. Polygons and poses stay as they are."""
    if len(boxes) < 3 or any(box.form in (Form.POLYGON, Form.POSE) for box in boxes.values()):
        return dict(boxes)
    frames = list(
        accumulate((box.frame for box in boxes.values()), lambda before, each: aligned(each, before))
    )
    is_turned = all(box.form is Form.ORIENTED for box in boxes.values())
    own = np.array(frames if is_turned else [(*box.bounds, 0) for box in boxes.values()])
    path = smooth_path(clip, list(boxes), own)
    for _ in range(4):  # A box stays near enough to its own place to be taken for the same one.
        is_far = iou(to_corners(path[:, :4]), to_corners(own[:, :4])) < _LEAST_IOU
        path[is_far] = (path + own)[is_far] / 2
    return {
        at: box.reframed(aligned(Frame._make(row), box.frame)) if is_turned else box.placed(row[:4])
        for (at, box), row in zip(boxes.items(), path, strict=True)
    }


def smooth_path(clip: Clip, frames: Sequence[int], rows: Floats) -> Floats:
    """Rows of `Frame` without their wobble: a local regression on time, of the neighbours as seen from each.

    No one window suits both a walker at 30 frames a second and a car at 3, and the camera may move with the
    object. So each column takes the window and the view that do best in generalised cross-validation.
    """
    steps = np.array([clip.poses(range(a, b + 1))[-1] for a, b in pairwise(frames)])
    times = clip.times[list(frames)]
    views = np.array([_neighbours(rows, each) for each in (steps, np.tile(STILL, (len(steps), 1)))])
    views[..., 2:4] = np.log(views[..., 2:4].clip(1e-3))
    near = np.arange(len(rows))[:, None] + np.arange(-_REACH, _REACH + 1)
    apart = np.where((near >= 0) & (near < len(rows)), times.take(near, mode="clip") - times[:, None], 1e3)
    units = np.column_stack([rows[:, 2:4].clip(1), np.ones((len(rows), 3))])
    fits, errors = [], []
    for spread, degree in _WINDOWS:
        terms = apart[..., None] ** np.arange(degree + 1)
        weighted = (terms * np.exp(-0.5 * (apart[..., None] / spread) ** 2)).transpose(0, 2, 1)
        ridge = np.diag([0] + degree * [1e-6])  # For a box with too few neighbours.
        weights = np.linalg.solve(weighted @ terms + ridge, weighted)[:, 0]
        fitted, freedom = np.einsum("nk,vnkc->vnc", weights, views), 1 - weights[:, _REACH].mean()
        misfits = (((fitted - views[:, :, _REACH]) / units) ** 2).mean(axis=1)
        fits += list(fitted)
        errors += list(misfits / freedom**2 if freedom > 1e-3 else misfits + np.inf)
    path = np.array(fits)[np.argmin(errors, axis=0), :, np.arange(5)].T
    path[:, 2:4] = np.exp(path[:, 2:4])
    return np.asarray(path)


def _neighbours(rows: Floats, steps: Motions) -> Floats:
    """Per row, the rows around it, carried into its frame. Those beyond the ends mean nothing."""
    sides = []
    for way, motions in ((1, np.vstack([STILL, steps])), (-1, np.vstack([inverted(steps), STILL]))):
        moved = [rows]
        for _ in range(_REACH):
            last = np.roll(moved[-1], way, axis=0)
            moved.append(
                np.column_stack([carried(last[:, :4], motions), last[:, 4] + np.angle(motions[:, 0])])
            )
        sides.append(moved)
    return np.stack([*sides[0][:0:-1], *sides[1]], axis=1)


def _carried(box: Box, motion: Motions) -> Box:
    moved = moved_to(box, carried(box.bounds[None], motion)[0])
    return moved.reframed(moved.frame.turned(np.angle(motion[0, 0]))) if box.form is Form.ORIENTED else moved
