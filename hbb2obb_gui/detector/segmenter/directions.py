"""Which way an object lies. Each edge votes for its direction, up to a quarter turn."""

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.segmenter.regions import Region

_STEP = np.pi / 360
ANGLES = _STEP * np.arange(180)
_KERNEL = np.exp(3 * (np.cos(4 * (ANGLES[:, None] - ANGLES)) - 1))  # A vote counts half at 10° off.
_CHORDS = 16  # Directions are taken over a 16th of the border, which smooths out the pixels' steps.


def border_votes(region: Region) -> Floats:
    """For each of `ANGLES`, the share of the region's border that runs that way."""
    points = region.border[:, 0] + 1j * region.border[:, 1]
    return _votes(np.roll(points, len(points) // _CHORDS) - points)


def pixel_votes(crop: Image, region: Region) -> Floats:
    """Like `border_votes`, for the image's edges in and near the region: windscreens, ridges, paint."""
    import cv2

    grey = cv2.GaussianBlur(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY).astype(np.float32), (0, 0), 1.5)
    near = cv2.dilate(region.mask, np.ones((9, 9))) > 0
    return _votes(cv2.Scharr(grey, -1, 1, 0)[near] + 1j * cv2.Scharr(grey, -1, 0, 1)[near])


def _votes(edges: NDArray[np.complexfloating]) -> Floats:
    bins = np.round(np.angle(edges) / _STEP).astype(int) % len(ANGLES)
    lengths = np.bincount(bins, np.abs(edges), len(ANGLES))
    return np.asarray(_KERNEL @ lengths / max(lengths.sum(), 1e-9))
