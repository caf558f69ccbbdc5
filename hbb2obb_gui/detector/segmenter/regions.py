"""From a mask's logits to the one piece of the image that is the object."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.segmenter.crops import INPUT_SIDE, Square

Logits = NDArray[np.float32]
_LEAST_AREA = 16  # In a crop's pixels: one logit.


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
