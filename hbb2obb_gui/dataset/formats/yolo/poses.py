"""Telling a box with keypoints from a polygon, where no kpt_shape does. Labels and predictions use it."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.geometry import Floats, Mask
from hbb2obb_gui.dataset.formats.box_fit import MANY
from hbb2obb_gui.dataset.formats.yolo.shapes import (
    UNSTATED,
    RowNumbers,
    Task,
    is_rectangle,
    keypoints_by_flags,
)

_MOST = 0.8
_REACH = 0.6  # How far from its box's centre a keypoint usually is at most, in the box's sides.
_FAR = 0.8  # A tilted number plate has its corners outside its box.
_CROSSED_EDGES = 32  # The first ones are enough to tell.


def pose_task(
    rows: Sequence[RowNumbers], stated: Task = UNSTATED, labelled: tuple[int, int] | None = None
) -> Task:
    """The task of these rows of over six fields if they are poses, else `stated`. Each may end in a score.

    Poses are of one length, keep to their boxes, and make no outline if read as one. `labelled` is the
    kpt_shape of the labels that the rows are predictions for.
    """
    if stated.stated or not rows:
        return stated
    width, count = Counter(map(len, rows)).most_common(1)[0]
    spare, alike = width - 5, [row for row in rows if len(row) == width]
    if count < _MOST * len(rows) or spare < 2:
        return stated
    for known in (stated.keypoints, labelled):
        if known and spare - math.prod(known) in (0, 1):
            return Task(Form.POSE, known)
    if all(keypoints_by_flags(row[:-1]) for row in alike) and spare % 3 == 1:
        return Task(Form.POSE, (spare // 3, 3))
    table = np.array(alike)
    ends_in_score = ((table[:, -1] >= 0) & (table[:, -1] <= 1)).all()
    fits = {
        (spare // step, step): _fit(table[:, : width - spare % step], step)
        for step in (2, 3)
        if spare >= step and spare % step <= ends_in_score
    }
    best = max(fits, key=lambda shape: (*fits[shape], math.prod(shape)), default=None)
    if best and (stated.form is Form.POSE or (fits[best][0] and _are_no_outlines(table, best))):
        return Task(Form.POSE, best)
    return stated


def is_pose(row: Sequence[float], step: int, reach: float = 1) -> bool:
    """Whether one row could be a box and points near it, each of `step` fields."""
    if (len(row) - 5) % step:
        return False
    is_near, is_labelled = _keypoints(np.array([row]), step, reach)
    return bool(is_near[is_labelled].all())


def is_boxed_outline(row: RowNumbers) -> bool:
    """Whether it is a box and then an outline, where the box's size would make a stray point."""
    return is_pose(row, 2, _REACH) and bool(_has_stray_size(np.array([row]))[0])


def cross_themselves(table: Floats) -> Mask:
    """For rows of one length, as outlines. Shapely takes too long to load before the first image."""
    points = table[:, 1 : (table.shape[1] - 1) | 1].reshape(len(table), -1, 2) @ np.array([1, 1j])
    starts, ends = (each[:, :_CROSSED_EDGES] for each in (points, np.roll(points, -1, axis=1)))
    along = np.conj(ends - starts)[:, :, None]
    before, after = ((along * (each[:, None] - starts[:, :, None])).imag for each in (starts, ends))
    straddles = (np.minimum(before, after) < -1e-12) & (np.maximum(before, after) > 1e-12)
    return np.asarray((straddles & straddles.transpose(0, 2, 1)).any(axis=(1, 2)))


def _keypoints(table: Floats, step: int, reach: float) -> tuple[Mask, Mask]:
    """For each, whether it is near its box, and whether it is labelled, unlike 0 0 and -1 -1."""
    points = table[:, 5:].reshape(len(table), -1, step)[..., :2]
    is_near = (np.abs(points - table[:, None, 1:3]) <= reach * table[:, None, 3:5]).all(axis=2)
    return np.asarray(is_near), np.asarray((points > 0).any(axis=2))


def _fit(table: Floats, step: int) -> tuple[bool, float]:
    """Whether most keypoints are near their boxes, and the share within them. Valid flags add a little."""
    (is_near, is_labelled), (is_within, _) = (_keypoints(table, step, reach) for reach in (_FAR, _REACH))
    near, within = (each[is_labelled].mean() if is_labelled.any() else 1 for each in (is_near, is_within))
    has_flags = step == 3 and np.isin(table[:, 7::3], (-1, 0, 1, 2)).all()
    return bool(near >= _MOST), float(within + 0.1 * has_flags)


def _has_stray_size(table: Floats) -> Mask:
    return np.asarray((np.abs(table[:, 3:5] - table[:, 1:3]) > _REACH * table[:, 3:5]).any(axis=1))


def _are_no_outlines(table: Floats, shape: tuple[int, int]) -> bool:
    """Whether most rows show some sign that they start with a box, and not with two points."""
    centres, sizes = table[:, 1:3], table[:, 3:5]
    points = table[:, 5 : 5 + math.prod(shape)].reshape(len(table), *shape)[..., :2]
    offsets = np.where(points > 0, np.abs(points - centres[:, None]), 0).max(axis=1)
    low, span = points.min(axis=1), np.ptp(points, axis=1)
    is_centred = (np.abs(low + span / 2 - centres) < span / 3).all(axis=1)
    is_stray, are_several = _has_stray_size(table), len(table) > 2
    is_within = (offsets < sizes / 2).all(axis=1)
    spike, reach = np.abs(sizes - centres).max(axis=1), offsets.max(axis=1)
    signs = [
        is_stray & (spike > 3 * reach),  # A long spike.
        is_stray & is_within & are_several,  # Only the size lies outside the box.
        (points == -1).all(axis=2).any(axis=1),  # An unlabelled keypoint.
        is_centred & (span > _MOST * sizes).all(axis=1),  # The points fill the box.
        cross_themselves(table) & (is_stray | is_centred | are_several),  # A drawn one does so now and then.
    ]
    if (
        1 < len(table) < MANY
        and is_within.all()
        and (is_stray & (spike > (2 if shape[0] > 1 else 3) * reach)).any()
    ):
        signs.append(is_within)  # Of so few, the others may have their size within their box by chance.
    is_odd = np.any(signs, axis=0) & (sizes > 0).all(axis=1)
    if table.shape[1] in (9, 10):  # A rectangle's corners may be listed row by row.
        for order in (range(9), (0, 1, 2, 3, 4, 7, 8, 5, 6), (0, 1, 2, 5, 6, 3, 4, 7, 8)):
            is_odd &= [not is_rectangle(row) for row in table[:, order].tolist()]
    return bool(is_odd.mean() > 0.5)
