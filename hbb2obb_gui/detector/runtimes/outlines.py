"""The outlines of a YOLO's oriented boxes, masks and poses, the same on every runtime."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.boxes import Boxes, Frame, Outline
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.outlines import bridged, polygon_outline, pose_outline, with_outlines

DECIMALS = 2  # As `detect --out` writes them, so that its files hold what the cache does.


def with_frames(found: Boxes, frames: Floats) -> Boxes:
    """`frames` are rows of `xc yc w h angle`. A box that lies wholly in the padding is left out."""
    corners = (np.round(Frame._make(each).outline.points, DECIMALS) for each in frames.tolist())
    outlined = with_outlines(found, [Outline.of(each, oriented=True) for each in corners])
    return outlined[found.sides.min(axis=1) > 0]


def with_polygons(found: Boxes, polygons: Sequence[Floats]) -> Boxes:
    """A detection whose mask encloses nothing stays a plain box."""
    rounded = (each.round(DECIMALS) for each in polygons)
    return with_outlines(found, [polygon_outline(each) for each in rounded])


def with_keypoints(found: Boxes, keypoints: Floats) -> Boxes:
    """`keypoints` has rows of `x y [confidence]` for each box."""
    rounded = np.dstack([keypoints[..., :2].round(DECIMALS), keypoints[..., 2:]])
    return with_outlines(found, list(map(pose_outline, rounded)))


def trace_masks(
    prototypes: NDArray[Any], weights: NDArray[Any], corners: Floats, height: int
) -> Iterator[Floats]:
    """Each detection's polygon, in the pixels of the network's input, which has that height.

    Only the part within a box is computed: a whole mask for each faint detection would take gigabytes.
    """
    import cv2

    step, cells = height // prototypes.shape[1], np.array(prototypes.shape[:0:-1])
    windows = np.ceil(corners).clip(0, np.tile(cells * step, 2)).astype(np.intp)
    for own, start, end in zip(weights, windows[:, :2], windows[:, 2:], strict=True):
        if (end <= start).any():
            yield np.empty((0, 2))
            continue
        # One more cell on each side, for the interpolation.
        low, high = np.maximum(start // step - 1, 0), end // step + 2
        coarse = np.tensordot(own, prototypes[:, low[1] : high[1], low[0] : high[0]], 1)
        (left, top), (right, bottom) = start - low * step, end - low * step
        mask = cv2.resize(coarse, None, fx=step, fy=step)[top:bottom, left:right] > 0
        rings, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        yield bridged([ring[:, 0] for ring in rings]) + start
