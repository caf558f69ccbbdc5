"""Everything that can be measured about two boxes, and what it means."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.geometry import Size

Corners = tuple[float, float, float, float]
Points = tuple[tuple[float, float], ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """Two boxes as x1 y1 x2 y2 in pixels, and what is known about them."""

    predicted: Corners
    truth: Corners
    image_size: Size | None = None
    threshold: float = 0.5
    class_name: str = ""
    confidence: float | None = None
    titles: tuple[str, str] = ("Predicted", "Truth")
    oriented: tuple[Points, Points] | None = None  # Their corners, where both are oriented boxes.

    @property
    def outlines(self) -> list[Points]:
        upright = (
            ((x1, y1), (x2, y1), (x2, y2), (x1, y2)) for x1, y1, x2, y2 in (self.predicted, self.truth)
        )
        return list(self.oriented or upright)


class Figure(NamedTuple):
    """One measure: its key in JSON and CSV, its name for people, and its value in both forms."""

    key: str
    label: str
    value: float | None
    text: str


class Overlap:
    """Areas are of whole boxes, as in matching. Shares of the image count only what lies inside it."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self._boxes = np.array([pair.predicted, pair.truth], dtype=np.float64)
        self.predicted_area, self.truth_area, self.intersection, enclosing = _areas(pair)
        self.union = self.predicted_area + self.truth_area - self.intersection
        self.iou = _part(self.intersection, self.union)
        self.giou = self.iou - _part(enclosing - self.union, enclosing)
        self.dice = _part(2 * self.intersection, self.predicted_area + self.truth_area)
        # As in matching, boxes that are apart fail even at threshold 0.
        self.passed = self.iou > 0 and self.iou >= pair.threshold

    def scores(self) -> list[Figure]:
        named = (("iou", "IoU", self.iou), ("giou", "GIoU", self.giou), ("dice", "Dice", self.dice))
        return [Figure(key, label, value, number_text(value, 6)) for key, label, value in named]

    def measures(self) -> list[Figure]:
        """Offsets are the predicted centre less the true one: x grows to the right and y downwards."""
        first, second = self.pair.titles
        centres = geometry.to_centres(self._boxes)
        dx, dy = (centres[0, :2] - centres[1, :2]).tolist()
        shares: list[float | None] = [None] * 3
        if size := self.pair.image_size:
            shares = [area / (size[0] * size[1]) for area in _areas(self.pair, size)[:3]]
        return [
            _measure("predicted_area", f"{first}, area", self.predicted_area, "px²"),
            _measure("truth_area", f"{second}, area", self.truth_area, "px²"),
            _measure("intersection", "Intersection", self.intersection, "px²"),
            _measure("union", "Union", self.union, "px²"),
            _measure("centre_dx", "Centre offset, x", dx, "px"),
            _measure("centre_dy", "Centre offset, y", dy, "px"),
            _measure("centre_distance", "Centre distance", math.hypot(dx, dy), "px"),
            _share("predicted_share", f"{first}, share of image", shares[0]),
            _share("truth_share", f"{second}, share of image", shares[1]),
            _share("intersection_share", "Overlap, share of image", shares[2]),
        ]

    @property
    def result(self) -> str:
        """Such as "Pass: IoU 0.625 ≥ 0.5"."""
        threshold, name = self.pair.threshold, "oriented IoU" if self.pair.oriented else "IoU"
        if self.iou == 0:
            return f"Fail: {name} 0"
        # With as many digits as it takes for the rounded figure to fall on the same side.
        digits = next((n for n in range(3, 17) if (round(self.iou, n) >= threshold) == self.passed), 17)
        outcome, sign = ("Pass", "≥") if self.passed else ("Fail", "<")
        return f"{outcome}: {name} {number_text(self.iou, digits)} {sign} {threshold:g}"

    @property
    def verdict(self) -> str:
        if not (self.predicted_area and self.truth_area):
            return "One box has no area, so nothing can overlap it."
        if self.iou == 0:
            return "No overlap: the boxes share no pixels, so they count as two objects."
        if len(set(map(frozenset, self.pair.outlines))) == 1:
            return "A perfect match: the boxes are the same."
        grades = ((0.9, "An excellent"), (0.75, "A close"), (0.5, "A fair"), (0.2, "A weak"), (0, "A slight"))
        grade = next(words for least, words in grades if self.iou >= least)
        smaller = min(self.predicted_area, self.truth_area)
        nested = ", one box inside the other" if math.isclose(self.intersection, smaller) else ""
        meaning = "enough" if self.passed else "too little"
        return f"{grade} overlap{nested}: {meaning} to count as the same object."

    @property
    def leaves_image(self) -> bool:
        size = self.pair.image_size
        return size is not None and not np.allclose(geometry.clip(self._boxes, size), self._boxes, 0, 0.5)


def _areas(pair: Pair, within: Size | None = None) -> list[float]:
    """The areas of each box, of their intersection, and of their hull, which is convex for oriented ones."""
    if pair.oriented:
        a, b = geometry.polygons(pair.oriented)
        if within:
            image = geometry.polygons([(0, 0), (within[0], 0), within, (0, within[1])])
            a, b = a & image, b & image
        return [each.area for each in (a, b, a & b, (a | b).convex_hull)]
    boxes = np.array([pair.predicted, pair.truth], dtype=np.float64)
    boxes = geometry.clip(boxes, within) if within else boxes
    parts = *geometry.area(boxes), geometry.intersection(*boxes), geometry.area(geometry.hull(*boxes))
    return list(map(float, parts))


def _part(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0


def number_text(value: float, digits: int = 2) -> str:
    """At most `digits` decimals, with no trailing zeros."""
    return f"{value:z.{digits}f}".rstrip("0").rstrip(".")


def corners_text(corners: Iterable[float]) -> str:
    return ", ".join(number_text(value, 4) for value in corners)


def _measure(key: str, label: str, value: float, unit: str) -> Figure:
    # Boxes typed in normalised units have areas far below a hundredth.
    return Figure(key, label, value, f"{number_text(value, 2 if abs(value) >= 1 else 6)} {unit}")


def _share(key: str, label: str, value: float | None) -> Figure:
    if value is None:
        return Figure(key, label, None, "–")
    return Figure(key, label, value, f"{number_text(100 * value, 2 if value >= 0.01 else 4)} %")
