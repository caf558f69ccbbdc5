"""Square cut-outs around boxes, for the gallery and the reports."""

import math
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from hbb2obb_gui.core.geometry import Floats, Size
from hbb2obb_gui.dataset.images import Image

CONTEXT = 1.6  # The window's side, as a multiple of the longer side of the boxes in it.
SMALLEST_WINDOW = 40
BEYOND_THE_IMAGE = 48  # A dark grey, on which every kind's colour shows.


class Window(NamedTuple):
    """A square of whole pixels, which may reach beyond the image."""

    left: int
    top: int
    side: int

    def place(self, points: ArrayLike, side: float) -> Floats:
        """Where points of the image are in a picture of this window that is `side` wide."""
        return np.asarray(np.subtract(points, (self.left, self.top)) * (side / self.side))


def window_around(boxes: ArrayLike, size: Size) -> Window:
    """The window around the `xc yc w h` boxes, inside the image if possible. NaN rows are skipped."""
    known = [box for box in np.asarray(boxes).tolist() if not math.isnan(box[0])]
    spans = [
        (
            min(box[axis] - box[axis + 2] / 2 for box in known),
            max(box[axis] + box[axis + 2] / 2 for box in known),
        )
        for axis in (0, 1)
    ]
    limits = [(min(0, low), max(length, high)) for (low, high), length in zip(spans, size, strict=True)]
    wanted = max(SMALLEST_WINDOW, CONTEXT * max(high - low for low, high in spans))
    side = math.ceil(min(wanted, max(high - low for low, high in limits)))
    left, top = (_start(span, limit, side) for span, limit in zip(spans, limits, strict=True))
    return Window(left, top, max(1, side))


def _start(span: tuple[float, float], limit: tuple[float, float], side: int) -> int:
    if side >= limit[1] - limit[0]:
        return round((sum(limit) - side) / 2)
    return round(min(max((sum(span) - side) / 2, limit[0]), limit[1] - side))


def cut(pixels: Image, window: Window, side: int) -> Image:
    """The window as a new (side, side, 3) picture."""
    import cv2

    crop = np.full((side, side, 3), BEYOND_THE_IMAGE, np.uint8)
    origin, size = np.array([window.left, window.top]), pixels.shape[1::-1]
    low, high = origin.clip(0, size), (origin + window.side).clip(0, size)
    (left, top), (right, bottom) = np.rint((np.array([low, high]) - origin) * side / window.side).astype(int)
    if right > left and bottom > top:
        method = cv2.INTER_AREA if window.side > side else cv2.INTER_CUBIC
        part = pixels[low[1] : high[1], low[0] : high[0]]
        crop[top:bottom, left:right] = cv2.resize(part, (right - left, bottom - top), interpolation=method)
    return cast(Image, crop)
