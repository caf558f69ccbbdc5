"""Squares of an image, as the model sees them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.geometry import Floats

INPUT_SIDE = 224


class Square(NamedTuple):
    left: int
    top: int
    side: int

    @classmethod
    def around(cls, centre: Floats, side: float) -> "Square":
        return cls(round(centre[0] - side / 2), round(centre[1] - side / 2), max(round(side), 1))

    def shares(self, points: ArrayLike) -> Floats:
        """Places in the image, from 0 to 1 across the square."""
        return np.asarray(np.subtract(points, self[:2]) / self.side)

    def places(self, shares: Floats) -> Floats:
        return np.asarray(shares * self.side + self[:2])

    def cut_from(self, pixels: Image) -> Image:
        """The image's edge is repeated beyond it."""
        import cv2

        height, width = pixels.shape[:2]
        rows = np.arange(self.top, self.top + self.side).clip(0, height - 1)
        columns = np.arange(self.left, self.left + self.side).clip(0, width - 1)
        method = cv2.INTER_AREA if self.side > INPUT_SIDE else cv2.INTER_CUBIC
        return np.asarray(
            cv2.resize(pixels[rows[:, None], columns], (INPUT_SIDE, INPUT_SIDE), interpolation=method)
        )
