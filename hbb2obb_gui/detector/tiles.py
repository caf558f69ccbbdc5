"""Detect on overlapping tiles, and join the results."""

import math

import numpy as np

from hbb2obb_gui.geometry import Floats, Size

_SMALLEST_VISIBLE = 8  # Pixels at the model's size: a YOLO's finest stride.


def suggest_tile(box_sizes: Floats, image_size: Size, imgsz: int) -> int | None:
    """A tile size, where the typical box of (N, 2) widths and heights would shrink to under 8 px."""
    if not len(box_sizes):
        return None
    typical = float(np.median(np.sqrt(np.abs(box_sizes).prod(axis=1))))
    if not typical * imgsz / max(image_size) < _SMALLEST_VISIBLE:
        return None
    tile = imgsz * max(1, math.floor(typical / (2 * _SMALLEST_VISIBLE)))
    return tile if tile < max(image_size) else None
