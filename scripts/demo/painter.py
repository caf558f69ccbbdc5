"""Paint on the ground in metres, as a camera that looks straight down sees it. Colours are RGB."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self, TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hbb2obb_gui.core.geometry import Floats, Size

Pixels = NDArray[Any]
Colour = Sequence[float] | Floats
Rect = tuple[float, float, float, float]  # x1 y1 x2 y2
_T = TypeVar("_T")

SHADOW = np.array([0.5, 0.36])  # Where a shadow falls in the picture, per metre of height.
_SHIFT = 4  # Bits of sub-pixel precision in OpenCV's drawing.


def pick(rng: np.random.Generator, choices: Sequence[_T]) -> _T:
    return choices[int(rng.integers(len(choices)))]


def shaded(colour: Colour, factor: float) -> Floats:
    return np.clip(np.asarray(colour, dtype=np.float64) * factor, 0, 255)


def inset(rect: Rect, by: float) -> Rect:
    return rect[0] + by, rect[1] + by, rect[2] - by, rect[3] - by


def around(x: float, y: float, width: float, height: float) -> Rect:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def outline(rect: Rect, radius: float = 0.0) -> Floats:
    """A rectangle's polygon, with rounded corners."""
    x1, y1, x2, y2 = inset(rect, radius)
    corners = np.array([(x2, y2), (x1, y2), (x1, y1), (x2, y1)])
    return (corners[:, None] + radius * _quarter_circles()).reshape(-1, 2) if radius else corners


@cache
def _quarter_circles() -> Floats:
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, 9)) * np.pi / 2
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def rotation(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def noise(rng: np.random.Generator, size: Size, octaves: dict[int, float]) -> Pixels:
    """Smooth noise about 0. `octaves` maps a wavelength in pixels to its strength."""
    total = np.zeros((2, 2), np.float32)
    for wavelength, strength in sorted(octaves.items(), reverse=True):
        columns, rows = (side // wavelength + 2 for side in size)
        total = cv2.resize(total, (columns, rows), interpolation=cv2.INTER_CUBIC).astype(np.float32)
        total += strength * rng.standard_normal((rows, columns), dtype=np.float32)
    return cv2.resize(total, size, interpolation=cv2.INTER_CUBIC)


class Painter:
    """Draws on `image`. A point in metres lands on the pixel `axes @ point + origin`."""

    def __init__(self, image: Pixels, axes: Floats, origin: ArrayLike) -> None:
        self.image, self.axes, self.origin = image, axes, np.asarray(origin, dtype=np.float64)
        self.scale = float(np.hypot(*axes[:, 0]))
        self.size = image.shape[1], image.shape[0]

    def moved(self, x: float, y: float, angle: float = 0.0) -> Self:
        """A painter on the same image whose origin is this one's (x, y)."""
        return type(self)(self.image, self.axes @ rotation(angle), self.to_pixels((x, y)))

    def on(self, image: Pixels) -> Self:
        return type(self)(image, self.axes, self.origin)

    def to_pixels(self, points: ArrayLike) -> Floats:
        return np.asarray(points, dtype=np.float64) @ self.axes.T + self.origin

    def sees(self, rect: Rect) -> bool:
        corners = self.to_pixels(outline(rect))
        return bool((corners.max(axis=0) > 0).all() and (corners.min(axis=0) < self.size).all())

    def fill(self, points: ArrayLike, colour: Colour) -> None:
        polygon = ((self.to_pixels(points) - 0.5) * (1 << _SHIFT)).astype(np.int32)
        cv2.fillPoly(self.image, [polygon], (*map(float, colour), 255.0), cv2.LINE_AA, _SHIFT)

    def rect(self, rect: Rect, colour: Colour, radius: float = 0.0) -> None:
        self.fill(outline(rect, radius), colour)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        self.rect(around(x, y, 2 * radius, 2 * radius), colour, radius)

    def line(self, points: ArrayLike, colour: Colour, closed: bool = False) -> None:
        """A hairline, as of road paint."""
        path = ((self.to_pixels(points) - 0.5) * (1 << _SHIFT)).astype(np.int32)
        cv2.polylines(self.image, [path], closed, (*map(float, colour), 255.0), 1, cv2.LINE_AA, _SHIFT)

    def shadow_of(self, points: Floats, height: float) -> Floats:
        """The ground that a convex solid of this footprint keeps from the sun."""
        offset = np.linalg.solve(self.axes, SHADOW * height * self.scale)
        swept = np.concatenate([points, points + offset]).astype(np.float32)
        return np.asarray(cv2.convexHull(swept), dtype=np.float64).reshape(-1, 2)

    def sunlight_on(self, downhill: ArrayLike) -> float:
        """From 1 for a slope that faces the sun to -1 for one that faces away."""
        return float(-(self.axes @ np.asarray(downhill)) @ SHADOW / self.scale / np.hypot(*SHADOW))


def paste(image: Pixels, sprite: Pixels, left: int, top: int) -> None:
    """Lay a sprite, whose last channel is an alpha that its colours are multiplied by, over the image."""
    x1, y1 = max(left, 0), max(top, 0)
    x2, y2 = min(left + sprite.shape[1], image.shape[1]), min(top + sprite.shape[0], image.shape[0])
    if x1 < x2 and y1 < y2:
        part = sprite[y1 - top : y2 - top, x1 - left : x2 - left].astype(np.float32)
        below = image[y1:y2, x1:x2]
        below[:] = np.minimum(below * (1 - part[..., -1:] / 255) + part[..., :-1], 255)
