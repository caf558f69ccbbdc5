"""The square that the model sees, the object that its masks show there, and which way that lies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.dataset.images import Image

INPUT_SIDE = 224  # One attention window of SAM, which is 14 tokens of 16 px.
LEAST_SIDE = INPUT_SIDE // 2  # Magnified more than twice, an object is too blurred for SAM.
Logits = NDArray[np.float32]
_LEAST_AREA = 16  # In a crop's pixels: one logit.
_STEP = np.pi / 360
ANGLES = _STEP * np.arange(180)
_KERNEL = np.exp(3 * (np.cos(4 * (ANGLES[:, None] - ANGLES)) - 1))  # A vote counts half at 10° off.
_CHORDS = 16  # Directions are taken over a 16th of the border, which smooths out the pixels' steps.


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


class Masks(NamedTuple):
    """SAM's four answers to one prompt."""

    logits: Logits
    scores: NDArray[np.float32]  # The IoU that it expects of each.


@dataclass(frozen=True)
class Region:
    mask: Image  # The size of the crop, with 1 inside the region.
    border: Floats  # In the image's pixels.
    area: float

    @property
    def corners(self) -> Floats:
        return np.concatenate([self.border.min(axis=0), self.border.max(axis=0)])


def region_of(logits: Logits, square: Square, within: Floats | None = None) -> Region | None:
    """The largest piece that lies `within` those corners, with its holes filled."""
    import cv2

    mask = (cv2.resize(logits, (INPUT_SIDE, INPUT_SIDE)) > 0).astype(np.uint8)
    if within is not None:
        low, high = (square.shares(within.reshape(2, 2)) * INPUT_SIDE).round().clip(0, INPUT_SIDE).astype(int)
        mask[: low[1]] = mask[high[1] :] = mask[:, : low[0]] = mask[:, high[0] :] = 0
    pieces = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    largest = max(pieces, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < _LEAST_AREA:
        return None
    mask[:] = 0
    cv2.drawContours(mask, [largest], 0, 1, cv2.FILLED)
    return Region(
        mask, square.places((largest[:, 0] + 0.5) / INPUT_SIDE), float(mask.mean()) * square.side**2
    )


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
