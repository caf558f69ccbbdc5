"""Which part of an image a widget shows. The screen is in device pixels, so lines stay sharp on HiDPI."""

from dataclasses import dataclass, replace

import numpy as np

from hbb2obb_gui.core.geometry import Floats, Size

MAX_SCALE = 64.0


@dataclass(frozen=True)
class View:
    screen: Size
    scale: float = 1.0
    left: float = 0.0  # The screen position of the image's corner.
    top: float = 0.0

    @classmethod
    def fitting(cls, screen: Size, image: Size) -> "View":
        return cls.showing(screen, np.array([0.0, 0.0, *image]), share=0.985)

    @classmethod
    def showing(cls, screen: Size, corners: Floats, share: float, max_scale: float = MAX_SCALE) -> "View":
        """Centred on the corners, which take up `share` of the screen."""
        sides = np.maximum(corners[2:] - corners[:2], 1)
        return cls(screen, min(float((share * np.array(screen) / sides).min()), max_scale)).centred_on(
            corners
        )

    def centred_on(self, corners: Floats) -> "View":
        left, top = np.array(self.screen) / 2 - (corners[:2] + corners[2:]) / 2 * self.scale
        return replace(self, left=round(left), top=round(top))

    def to_screen(self, corners: Floats) -> Floats:
        return corners * self.scale + (self.left, self.top, self.left, self.top)

    def to_image(self, point: Floats) -> Floats:
        return (point - (self.left, self.top)) / self.scale

    def contains(self, corners: Floats) -> bool:
        shown = self.to_screen(corners)
        return bool((shown[:2] >= 0).all() and (shown[2:] <= self.screen).all())

    def zoomed(self, scale: float, anchor: Floats) -> "View":
        """The image point under `anchor` stays there."""
        left, top = anchor - self.to_image(anchor) * scale
        return View(self.screen, scale, float(left), float(top))

    def panned(self, offset: Floats, image: Size) -> "View":
        """The image never leaves the middle of the screen."""
        middle = np.array(self.screen) / 2
        left, top = np.clip(
            np.add(offset, (self.left, self.top)), middle - np.array(image) * self.scale, middle
        )
        return replace(self, left=float(left), top=float(top))
