"""A decoded image, and which part of it a widget shows.

The cost of drawing depends on the screen's size alone. The screen is in device pixels, so lines stay sharp.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from PySide6.QtGui import QImage, QPainter

from hbb2obb_gui.core.geometry import Floats, Size
from hbb2obb_gui.dataset.images import Image

SMALLEST_LEVEL = 512
SQUARE_PIXELS_FROM = 4.0  # From this zoom on, edges are placed pixel by pixel.
GAMMA_PER_STEP = 0.8
MAX_SCALE = 64.0


class Viewport(NamedTuple):
    screen: Size
    scale: float = 1.0
    left: float = 0.0  # The screen position of the image's corner.
    top: float = 0.0

    @classmethod
    def fitting(cls, screen: Size, image: Size) -> "Viewport":
        return cls.showing(screen, np.array([0.0, 0.0, *image]), share=0.985)

    @classmethod
    def showing(cls, screen: Size, corners: Floats, share: float, max_scale: float = MAX_SCALE) -> "Viewport":
        """Centred on the corners, which take up `share` of the screen."""
        sides = np.maximum(corners[2:] - corners[:2], 1)
        return cls(screen, min(float((share * np.array(screen) / sides).min()), max_scale)).centred_on(
            corners
        )

    def centred_on(self, corners: Floats) -> "Viewport":
        left, top = np.array(self.screen) / 2 - (corners[:2] + corners[2:]) / 2 * self.scale
        return self._replace(left=round(left), top=round(top))

    def to_screen(self, corners: Floats) -> Floats:
        return corners * self.scale + (self.left, self.top, self.left, self.top)

    def to_image(self, point: Floats) -> Floats:
        return (point - (self.left, self.top)) / self.scale

    def contains(self, corners: Floats) -> bool:
        shown = self.to_screen(corners)
        return bool((shown[:2] >= 0).all() and (shown[2:] <= self.screen).all())

    def zoomed(self, scale: float, anchor: Floats) -> "Viewport":
        """The image point under `anchor` stays there."""
        left, top = anchor - self.to_image(anchor) * scale
        return Viewport(self.screen, scale, float(left), float(top))

    def panned(self, offset: Floats, image: Size) -> "Viewport":
        """The image never leaves the middle of the screen."""
        middle = np.array(self.screen) / 2
        left, top = np.clip(
            np.add(offset, (self.left, self.top)), middle - np.array(image) * self.scale, middle
        )
        return self._replace(left=float(left), top=float(top))


class Rendering(NamedTuple):
    pixels: Image  # BGRA
    left: int
    top: int

    def paint(self, painter: QPainter) -> None:
        height, width = self.pixels.shape[:2]
        if width and height:
            image = QImage(self.pixels.data, width, height, 4 * width, QImage.Format.Format_RGB32)
            painter.drawImage(self.left, self.top, image)


class Picture:
    def __init__(self, pixels: Image) -> None:
        self.pixels = pixels
        self.size = (pixels.shape[1], pixels.shape[0])
        self._levels = [pixels]
        while max((level := self._levels[-1]).shape[:2]) > 2 * SMALLEST_LEVEL and min(level.shape[:2]) > 1:
            even = level[: level.shape[0] // 2 * 2, : level.shape[1] // 2 * 2]
            self._levels.append(
                np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
            )
        self._last: tuple[Viewport, int, Rendering] | None = None

    def rendering(self, view: Viewport, brightness: int) -> Rendering:
        """As `render`, but remembered: the loader has it ready before the image is shown."""
        last = self._last
        if last is None or last[:2] != (view, brightness):
            last = self._last = (view, brightness, self.render(view, brightness))
        return last[2]

    def render(self, view: Viewport, brightness: int, smooth: bool = False) -> Rendering:
        covered = view.to_screen(np.array([0.0, 0.0, *self.size]))
        left, top, right, bottom = np.clip(covered.round(), 0, view.screen * 2).astype(int).tolist()
        if right <= left or bottom <= top:
            return Rendering(np.empty((0, 0, 4), np.uint8), 0, 0)
        depth = min(max(0, math.floor(-math.log2(view.scale))), len(self._levels) - 1)
        level, step = self._levels[depth], 1 / (view.scale * 2**depth)
        # Where the centre of the first screen pixel falls among the level's pixels.
        x, y = (left + 0.5 - view.left) * step - 0.5, (top + 0.5 - view.top) * step - 0.5
        x0, y0 = (
            max(0, min(int(at) - 2, side - 1)) for at, side in zip((x, y), level.shape[1::-1], strict=True)
        )
        part = level[y0 : int(y + (bottom - top) * step) + 4, x0 : int(x + (right - left) * step) + 4]
        if view.scale >= SQUARE_PIXELS_FROM and not smooth:
            method = cv2.INTER_NEAREST
        else:
            method = cv2.INTER_CUBIC if smooth and view.scale > 1.5 else cv2.INTER_LINEAR  # Cubic is slow.
        shown = cv2.warpAffine(
            part,
            np.array([[step, 0, x - x0], [0, step, y - y0]]),
            (right - left, bottom - top),
            flags=method | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if brightness:
            curve = 255 * np.linspace(0, 1, 256) ** (GAMMA_PER_STEP**brightness)
            shown = cv2.LUT(shown, curve.round().astype(np.uint8))
        return Rendering(np.asarray(cv2.cvtColor(shown, cv2.COLOR_BGR2BGRA)), left, top)
