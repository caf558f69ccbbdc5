"""A COCO annotation's `segmentation`: kept as it is for COCO, and made one polygon for YOLO."""

from typing import Any

import numpy as np
from msgspec import Struct

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.boxes import Box, Outline
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.outlines import bridged
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.image_header import MAX_PIXELS


class Segmentation(Struct, frozen=True):
    stated: Any  # As in the file: a list of polygons, or a run-length encoding (RLE).

    def rings(self) -> list[Floats]:
        """The outline of each part and each hole. There are none if the mask is empty or malformed."""
        try:
            return _traced(self.stated) if isinstance(self.stated, dict) else _polygons(self.stated)
        except (ValueError, TypeError, KeyError, OverflowError):
            return []

    def outline(self) -> Outline | None:
        """One polygon, in which lines of no width join the parts and the holes."""
        rings = self.rings()
        return Outline.of(bridged(rings), oriented=False) if rings else None

    def area(self) -> float:
        """In pixels, for an annotation that states none."""
        if isinstance(self.stated, dict) and self.rings():
            return float(sum(_runs(self.stated["counts"])[1::2]))
        return float(sum(map(geometry.polygon_area, self.rings())))

    def points(self) -> Floats | None:
        """Those of all its polygons, in the file's order. None for run lengths, or if it is malformed."""
        if not isinstance(self.stated, list):
            return None
        values = [each for part in self.stated for each in (part if isinstance(part, list) else [part])]
        numbers = np.array(list(map(number, values)), np.float64)
        return numbers.reshape(-1, 2) if len(numbers) % 2 == 0 and np.isfinite(numbers).all() else None

    def is_more_than(self, box: Box) -> bool:
        """False if it is empty, or only the box's four corners, which many tools write for every box."""
        points = self.points()
        if points is None or not len(points):
            return points is None
        tolerance = np.minimum(box.bounds[2:] / 4, 1)  # Some tools round one of the two to whole pixels.
        is_off = np.abs(np.abs(points - box.bounds[:2]) - box.bounds[2:] / 2) > tolerance
        return bool(is_off.any()) or len(np.unique(points, axis=0)) != 4


def _polygons(stated: list[Any]) -> list[Floats]:
    parts = stated if all(isinstance(each, list) for each in stated) else [stated]
    rings = [np.array(list(map(number, part))).reshape(-1, 2) for part in parts if len(part) >= 6]
    return rings if all(np.isfinite(ring).all() for ring in rings) else []


def _traced(rle: dict[str, Any]) -> list[Floats]:
    import cv2

    height, width = map(int, rle["size"])
    runs = _runs(rle["counts"])
    if sum(runs) != height * width or height * width > MAX_PIXELS:
        return []
    # The runs alternate between background and object, and go down each column in turn.
    mask = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(width, height)
    top, left, rows, columns = cv2.boundingRect(mask)
    if not rows:
        return []
    # OpenCV traces pixel centres. At twice the size, those round to the pixels' edges.
    doubled = mask[left : left + columns, top : top + rows].T.repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour.reshape(-1, 2) + 1) // 2 + (float(left), float(top)) for contour in contours]
    return [ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings]


def _runs(counts: Any) -> list[int]:
    """The run lengths, from a list or from COCO's compressed text.

    In the text, a character holds five bits of a signed number and a flag that more follow. From the
    fourth run on, the number is the difference from the run two before.
    """
    if not isinstance(counts, str):
        return list(map(int, counts))
    runs: list[int] = []
    value = shift = 0
    for character in counts:
        code = ord(character) - 48
        value |= (code & 0x1F) << shift
        shift += 5
        if shift > 64:
            raise ValueError("a run is too long")
        if not code & 0x20:
            if code & 0x10:
                value -= 1 << shift
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs
