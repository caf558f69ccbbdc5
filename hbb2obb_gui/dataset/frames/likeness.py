"""Whether two pictures show one scene, and how the camera moved between them.

Sharing colours or a layout is not enough: details must be found again, in many parts of the picture.
Only a plain ground has none, and there it goes by where things lie.
"""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Indices, Mask
from hbb2obb_gui.dataset.frames.links import Likeness, Link
from hbb2obb_gui.dataset.image_header import image_header
from hbb2obb_gui.dataset.images import read_grey

Grey = NDArray[Any]
Points = NDArray[np.complex128]  # As x + iy, in a view's pixels.
Motion = tuple[complex, complex]

_AREA = 60_000  # Of a view, in pixels. All lengths below are in those pixels.
_MOST_PIXELS = 40_000_000  # No video has more, and only a JPEG can be decoded smaller.
_STILL: Motion = 1, 0
_STILL_WITHIN, _SWAY, _FAR, _VERY_FAR = 0.12, 1.5, 8, 50
_CELLS = 8  # A view is judged in this many rows and columns.
_INNER = np.pad(np.ones((_CELLS - 2, _CELLS - 2), bool), 1).ravel()  # Logos and timestamps lie outside.
_LEAST_CELLS, _LEAST_INNER_CELLS = 10, 4
_EDGE_AGREEMENT, _LEAST_AGREEING_CELLS = 0.1, 8
_MOST_ERROR, _LEAST_FOUND = 20, 0.36  # A followed corner's difference in grey levels; the share of corners.
_LEAST_MATCHES = 20
_LEAST_DETAIL = 0.7  # In grey levels. Less is the banding of a gradient.
_ROUGHEST_GROUND, _OTHER_GROUND, _MOST_CHANGE = 8, 20, 0.4


class View:
    """A picture, small and grey. Its features are found when they are first needed."""

    def __init__(self, path: Path) -> None:
        pixels, self.size = read_grey(path, _AREA // 2)
        # Its sides are multiples of 16, for the cells and the corners' blocks.
        scale = min((_AREA / (self.size[0] * self.size[1])) ** 0.5, 1.5)
        self.shape = width, height = [min(max(round(side * scale / 16), 4), 64) * 16 for side in self.size]
        is_large = pixels.shape[1] > 1.5 * width
        self.grey = cv2.resize(
            pixels, (width, height), None, 0, 0, cv2.INTER_AREA if is_large else cv2.INTER_LINEAR
        )
        self.half = cv2.pyrDown(self.grey).astype(np.float32)
        self.brightness, self.contrast = float(self.half.mean()), float(self.half.std())

    @cached_property
    def detail(self) -> Grey:
        """The picture without its lighting, so that shade and highlights have equal contrast."""
        grey = self.grey.astype(np.float32)
        detail = cv2.GaussianBlur(grey, (3, 3), 0) - cv2.blur(grey, (15, 15))
        detail *= cv2.dilate(np.abs(detail), np.ones((7, 7))) > min(_LEAST_DETAIL, 0.03 * self.contrast)
        spread = cv2.blur(np.abs(detail), (25, 25)) + (0.03 * self.contrast + 0.3)
        return cv2.addWeighted(detail / spread, 40, detail, 0, 128, dtype=cv2.CV_8U)

    @cached_property
    def things(self) -> Grey | None:
        """Where something is lighter or darker than a plain ground: blurred, as a vector of length 1."""
        ground = cv2.medianBlur(self.half.round().astype(np.uint8), 41)
        raised = cv2.GaussianBlur(self.half, (0, 0), 1) - ground
        roughness = np.median(np.abs(raised))
        stands_out = np.abs(raised) > 4 * roughness + 3
        if roughness > _ROUGHEST_GROUND or stands_out.sum() < 4:
            return None
        # Noise is left out, and what is faint counts nearly as much as what is bold.
        things = cv2.GaussianBlur(np.cbrt(raised) * stands_out, (0, 0), 7).ravel()
        return np.asarray(things / np.linalg.norm(things))

    @cached_property
    def directions(self) -> Grey:
        """For each cell, the direction of the edge at each pixel, whichever of its sides is the brighter."""
        light = cv2.log(cv2.GaussianBlur(self.grey.astype(np.float32), (3, 3), 0) + 8)
        dx, dy = (cv2.Sobel(light, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        weight = 1 / (dx * dx + dy * dy + 0.06)
        doubled = np.stack([_in_cells((dx * dx - dy * dy) * weight), _in_cells(2 * dx * dy * weight)], axis=1)
        return np.asarray(doubled - doubled.mean(axis=2, keepdims=True))

    @cached_property
    def corners(self) -> Points:
        """The best corner of each part of the picture that has one."""
        strength = cv2.cornerMinEigenVal(cv2.pyrDown(self.detail), 5)
        strength[:3] = strength[-3:] = strength[:, :3] = strength[:, -3:] = 0
        rows, columns = (side // 8 for side in strength.shape)
        blocks = strength.reshape(rows, 8, columns, 8).swapaxes(1, 2).reshape(-1, 64)
        chosen = np.flatnonzero(blocks.max(axis=1) > 0.0003)
        chosen = chosen[:: len(chosen) // 120 + 1]
        best = blocks[chosen].argmax(axis=1)
        return np.asarray(2 * (chosen % columns * 8 + best % 8) + 2j * (chosen // columns * 8 + best // 8))

    @cached_property
    def features(self) -> tuple[Points, Grey | None]:
        finder = cv2.ORB.create(600, 1.2, 4, 10, patchSize=21, scoreType=cv2.ORB_FAST_SCORE)
        found = finder.detect(self.detail)
        for each in found:
            each.angle = 0  # A camera hardly rolls, and upright features are matched twice as often.
        found, descriptors = finder.compute(self.detail, found)
        return np.array([complex(*each.pt) for each in found]), descriptors

    def cells_of(self, points: Points) -> Indices:
        columns, rows = points.real * _CELLS // self.shape[0], points.imag * _CELLS // self.shape[1]
        return np.asarray(rows * _CELLS + columns, np.intp)

    def is_covered_by(self, points: Points) -> bool:
        cells = np.unique(self.cells_of(points))
        return bool(len(cells) >= _LEAST_CELLS and _INNER[cells].sum() >= _LEAST_INNER_CELLS)


def view_of(path: Path) -> View | None:
    try:
        header = image_header(path)
        is_mosaic = header.format != "JPEG" and math.prod(header.size) > _MOST_PIXELS
        return None if is_mosaic else View(path)
    except InputError:
        return None


def compare(first: View | None, second: View | None, only_fixed: bool = False) -> Link:
    """With `only_fixed`, a camera that has moved far isn't looked for."""
    if not first or not second:
        return Link(Likeness.UNREADABLE)
    if first.size != second.size:
        return Link(Likeness.RESIZED)
    link = _by_details(first, second, only_fixed)
    if (
        abs(first.brightness - second.brightness) > _OTHER_GROUND
        or first.things is None
        or second.things is None
    ):
        return link
    change = min(max(1 - float(first.things @ second.things), 0), 1)
    likeness = max(link.likeness, Likeness.ALIKE) if change < _MOST_CHANGE else link.likeness
    return Link(likeness, link.motion, change)


def _by_details(first: View, second: View, only_fixed: bool) -> Link:
    if not all(each.is_covered_by(each.corners) for each in (first, second)):
        return Link(Likeness.UNRELATED)
    if _is_unchanged(first, second):
        return Link(Likeness.SAME)
    motion = _followed(first, second, _STILL)
    if motion is None and _has_same_edges(first, second):
        motion = _STILL
    if motion is None and not only_fixed and (rough := _matched(first, second)):
        motion = _followed(first, second, rough) or rough
    if motion is None:
        return Link(Likeness.UNRELATED)
    travel = _travel(motion, first)
    if travel < _STILL_WITHIN:
        return Link(Likeness.FIXED)
    is_leap = travel > _VERY_FAR or (travel > _FAR and _is_unchanged(first, second, motion))
    likeness = Likeness.LEAPT if is_leap else Likeness.MOVED if travel > _SWAY else Likeness.SWAYED
    return Link(likeness, _at_full_size(motion, first))


def _at_full_size(motion: Motion, view: View) -> tuple[float, float, float, float]:
    """It goes by the middle, as a view may be a little squeezed. OpenCV counts from a pixel's centre."""
    factor, middle = motion[0], complex(*view.shape) / 2 - (0.5 + 0.5j)
    moved, (across, down) = factor * middle + motion[1] - middle, np.divide(view.size, view.shape).tolist()
    shift = complex(moved.real * across, moved.imag * down) + (1 - factor) * complex(*view.size) / 2
    return factor.real, factor.imag, shift.real, shift.imag


def _is_unchanged(first: View, second: View, motion: Motion = _STILL) -> bool:
    """Whether they differ only in exposure, compression and this motion."""
    half = motion[0], motion[1] / 2
    before, after = (cv2.blur(each, (3, 3)) for each in (first.half, _undone(second.half, half)))
    shared = cv2.erode(_undone(np.ones_like(after), half, cv2.BORDER_CONSTANT), np.ones((5, 5))) > 0.99
    before, after = before[shared], after[shared]
    if not len(before) or not after.std():
        return False
    difference = (after - after.mean()) * (before.std() / after.std()) - (before - before.mean())
    return bool(np.abs(difference).max() < (5 if motion == _STILL else 12))


def _has_same_edges(first: View, second: View) -> bool:
    """A fixed camera's pictures share their edges by day and by night, in rain and in sunshine."""
    ours, theirs = first.directions[_INNER], second.directions[_INNER]
    # Cells from different places show what chance gives, which is much where a picture has few details.
    by_chance = [_agreement(ours, np.roll(theirs, cells, axis=0)) for cells in (8, 15, 23)]
    agreement = _agreement(ours, theirs)
    agreeing = (agreement > max(_EDGE_AGREEMENT, 1.5 * np.quantile(by_chance, 0.9))).sum()
    return bool(agreeing >= max(_LEAST_AGREEING_CELLS, 0.3 * np.count_nonzero(agreement)))


def _agreement(ours: Grey, theirs: Grey) -> Grey:
    """From -1 to 1 for each cell, and 0 where one is plain."""
    energies = [np.einsum("ijk,ijk->i", each, each) for each in (ours, theirs)]
    shared = ours @ theirs.swapaxes(1, 2)
    # The smaller eigenvalue, as one straight edge, such as a horizon or a black border, proves nothing.
    least = np.linalg.eigvalsh(shared + shared.swapaxes(1, 2))[:, 0]
    least /= np.sqrt(energies[0] * energies[1] + 1e-6)
    return np.where(np.minimum(*energies) > 0.01 * ours.shape[2], least, 0)


def _followed(first: View, second: View, rough: Motion) -> Motion | None:
    """The exact motion, if the first's corners are found in the second near where `rough` takes them."""
    start = first.corners
    found, is_found, error = cv2.calcOpticalFlowPyrLK(
        first.detail,
        _undone(second.detail, rough),
        _as_rows(start),
        np.empty(0),
        winSize=(15, 15),
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
    )
    is_good = (is_found.ravel() > 0) & (error.ravel() < _MOST_ERROR)
    share_found = is_good[_INNER[first.cells_of(start)]].mean()
    start, end = start[is_good], found.reshape(-1, 2)[is_good] @ np.array([1, 1j]) * rough[0] + rough[1]
    if share_found < _LEAST_FOUND or not first.is_covered_by(start):
        return None
    # Traffic or a conveyor may fill more of a fixed camera's view than the background does.
    stays = np.abs(end - start) < _STILL_WITHIN
    if stays.mean() > 0.35 and first.is_covered_by(start[stays]):
        return _STILL
    motion, agree = _fitted(start, end, 1)
    if agree.mean() < 0.6:  # Near things move further than distant ones.
        motion, agree = _fitted(start, end, 4)
    if agree.mean() < 0.5 or not first.is_covered_by(start[agree]):
        return None
    scatter = np.median(np.abs(motion[0] * start + motion[1] - end))
    is_noise = _travel(motion, first) < max(scatter, min(2 * scatter, 1))  # As from moving shadows.
    return _STILL if is_noise else motion


def _matched(first: View, second: View) -> Motion | None:
    """The rough motion, however far, if enough features agree on one."""
    (start, ours), (end, theirs) = first.features, second.features
    if ours is None or theirs is None:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(ours, theirs)
    start, end = start[[each.queryIdx for each in matches]], end[[each.trainIdx for each in matches]]
    moves = np.abs(end - start) > 3  # The others may be a watermark, or the rim of a lens.
    if moves.sum() < _LEAST_MATCHES:
        return None
    start, end, staying = start[moves], end[moves], start[~moves]
    motion, agree = _fitted(start, end, 8)
    is_likely = (
        0.6 < abs(motion[0]) < 1.67 and abs(np.angle(motion[0])) < 0.6 and _travel(motion, first) > _FAR
    )
    is_spread = first.is_covered_by(start[agree]) and second.is_covered_by(end[agree])
    if not (is_likely and is_spread and agree.sum() >= _LEAST_MATCHES):
        return None
    return _STILL if first.is_covered_by(staying) else motion  # Then a large object has moved.


def _fitted(start: Points, end: Points, tolerance: float) -> tuple[Motion, Mask]:
    """The motion on which most points agree, and those points."""
    matrix, agree = cv2.estimateAffinePartial2D(
        _as_rows(start), _as_rows(end), ransacReprojThreshold=tolerance, maxIters=500
    )
    if matrix is None:
        return _STILL, np.zeros(len(start), bool)
    return (complex(*matrix[:, 0]), complex(*matrix[:, 2])), agree.ravel() > 0


def _travel(motion: Motion, view: View) -> float:
    """How far it moves the view's corners."""
    width, height = view.shape
    corners = np.array([0, width, 1j * height, width + 1j * height])
    return float(np.abs((motion[0] - 1) * corners + motion[1]).mean())


def _undone(pixels: Grey, motion: Motion, border: int = cv2.BORDER_REPLICATE) -> Grey:
    if motion == _STILL:
        return pixels
    factor, shift = motion
    matrix = np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])
    return cv2.warpAffine(
        pixels, matrix, pixels.shape[::-1], None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border
    )


def _in_cells(pixels: Grey) -> Grey:
    """A row for each cell."""
    cells = pixels.reshape(_CELLS, len(pixels) // _CELLS, _CELLS, -1)
    return cells.swapaxes(1, 2).reshape(_CELLS**2, -1)


def _as_rows(points: Points) -> NDArray[np.float32]:
    return points.astype(np.complex64).view(np.float32).reshape(-1, 2)
