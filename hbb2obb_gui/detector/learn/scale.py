"""Choose how large the model sees the images: as small as the objects allow, as time goes with the area."""

import math
from dataclasses import dataclass

import numpy as np

from hbb2obb_gui.core.boxes import Boxes

MOST_IMGSZ = 16_384
_STRIDE = 32
_LARGEST_WHOLE, _TILE = 1024, 640
_SMALL_OBJECT, _USUAL_OBJECT = 16, 24  # The sides, in pixels, that a model needs to see.
_LEAST_IMGSZ, _LEAST_CROP, _MOST_CROP = 192, 160, 640
_FEWEST_BOXES = 10  # A class with fewer doesn't affect the scale: it can't be learnt anyway.


@dataclass(frozen=True)
class Scale:
    imgsz: int  # The long side that every image is brought to.
    crop: int  # The side of a training tile, at that scale.


def choose_scale(boxes: Boxes, long_side: float, imgsz: int | None = None, detail: float = 1.0) -> Scale:
    """`boxes` are in shares of their image's long side, which is usually `long_side`.

    `detail` above 1 spends more pixels on each object, for a device that can afford them.
    """
    classes, counts = np.unique(boxes.classes, return_counts=True)
    common = classes[counts >= min(_FEWEST_BOXES, counts.max())]
    sides = [boxes.sides[boxes.classes == each] for each in common]
    if imgsz is None:
        small = min(np.quantile(np.sqrt(rows.prod(axis=1)), 0.1) for rows in sides)
        usual = np.median(np.sqrt(boxes.sides.prod(axis=1)))
        wanted = detail * max(_SMALL_OBJECT / small, _USUAL_OBJECT / usual, _LEAST_IMGSZ)
        imgsz = round(min(wanted, max(long_side, _LEAST_IMGSZ), MOST_IMGSZ))
    imgsz = _whole_strides(imgsz)
    large = max(np.quantile(rows.max(axis=1), 0.9) for rows in sides) * imgsz
    return Scale(imgsz, min(imgsz, _whole_strides(np.clip(1.3 * large, _LEAST_CROP, _MOST_CROP))))


def tile_for(imgsz: int) -> int | None:
    """The side of the tiles to detect on, at the model's scale, for an image too large to take whole."""
    return _TILE if imgsz > _LARGEST_WHOLE else None


def _whole_strides(pixels: float) -> int:
    return math.ceil(pixels / _STRIDE) * _STRIDE
