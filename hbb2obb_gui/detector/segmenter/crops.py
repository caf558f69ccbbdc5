"""Squares of an image, as the model sees them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.dataset.images import Image

INPUT_SIDE = 224  # One attention window of SAM, which is 14 tokens of 16 px.
LEAST_SIDE = INPUT_SIDE // 2  # Magnified more than twice, an object is too blurred for SAM.


class Square(NamedTuple):
    left: int
    top: int
    side: int

    @classmethod
    def around(cls, centre: Floats, side: float, step: float = 1) -> "Square":
        """The square around `centre`, moved so that its corner lies on a grid of `step`."""
        side = max(side, LEAST_SIDE)
        left, top = np.round((centre - side / 2) / step) * step
        return cls(round(left), round(top), round(side))

    def shares(self, points: ArrayLike) -> Floats:
        """Places in the image, from 0 to 1 across the square."""
        return np.asarray(np.subtract(points, self[:2]) / self.side)

    def places(self, shares: Floats) -> Floats:
        return np.asarray(shares * self.side + self[:2])

    def cut_from(self, pixels: Image) -> Image:
        """The square's pixels at INPUT_SIDE. Where it leaves the image, the edge is repeated."""
        import cv2

        count = min(self.side, 4 * INPUT_SIDE)  # More samples would only take longer.
        steps = ((np.arange(count) + 0.5) * self.side / count).astype(int)
        part = pixels.take(self.top + steps, 0, mode="clip").take(self.left + steps, 1, mode="clip")
        method = cv2.INTER_AREA if self.side > INPUT_SIDE else cv2.INTER_CUBIC
        return np.asarray(cv2.resize(part, (INPUT_SIDE, INPUT_SIDE), interpolation=method))
