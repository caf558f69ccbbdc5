"""A scene while it is being built: the ground is painted at once, and what stands on it afterwards."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from hbb2obb_gui.core.geometry import Floats
from scripts.demo.painter import SHADOW, Painter, Pixels, around, noise, paste, pick
from scripts.demo.vehicles import Vehicle

_LEAVES = ((74, 108, 48), (60, 94, 50), (92, 120, 52), (52, 84, 46), (106, 122, 54), (70, 104, 58))
_SHADE_DEPTH = (0.54, 0.5, 0.41)  # Shade is lit by the sky, so it keeps more of its blue.


class Site:
    def __init__(self, ground: Painter, rng: np.random.Generator, is_empty: bool = False) -> None:
        self.ground, self.rng, self._is_empty = ground, rng, is_empty
        self.vehicles: list[Vehicle] = []
        self.roofs: list[Callable[[], None]] = []
        self._trees: list[tuple[Pixels, int, int]] = []
        self._shade = np.zeros((*ground.image.shape[:2], 1), np.uint8)

    def cast_shadow(self, painter: Painter, polygon: Floats) -> None:
        painter.on(self._shade).fill(polygon, (255,))

    def add_vehicle(self, vehicle: Vehicle) -> None:
        """One that the picture's edge would cut is left out, so that every label is beyond doubt."""
        corners = vehicle.corners
        if not self._is_empty and (corners[:2] > 3).all() and (corners[2:] + 3 < self.ground.size).all():
            self.vehicles.append(vehicle)
            self.cast_shadow(vehicle.place, vehicle.shadow)

    def add_tree(self, painter: Painter, x: float, y: float, radius: float) -> None:
        if not painter.sees(around(x, y, 3 * radius, 3 * radius)):
            return
        side = round(2.3 * radius * painter.scale)
        crown: Pixels = cv2.resize(_crown(int(self.rng.integers(len(_LEAVES)))), (side, side))
        crown[..., :3] *= np.float32(self.rng.uniform(0.85, 1.15))
        corner = painter.to_pixels((x, y)) - side / 2
        self._trees.append((crown, round(corner[0]), round(corner[1])))
        left, top = np.round(corner + SHADOW * 1.2 * radius * painter.scale).astype(int)
        paste(self._shade, crown[..., [3, 3]], left, top)

    def finish(self) -> Pixels:
        """The picture, in BGR."""
        image, size = self.ground.image, self.ground.size
        _mottle(image, noise(self.rng, size, {160: 0.04, 40: 0.02, 10: 0.015, 3: 0.018}))
        shade = cv2.cvtColor(cv2.GaussianBlur(self._shade, (0, 0), 1.1), cv2.COLOR_GRAY2RGB)
        light = cv2.transform(shade, np.c_[-np.diag(_SHADE_DEPTH), [255] * 3])
        cv2.multiply(image, light, dst=image, scale=1 / 255)
        for vehicle in self.vehicles:
            vehicle.draw(self.rng)
        for draw_roof in self.roofs:
            draw_roof()
        for tree in self._trees:
            paste(image, *tree)
        _mottle(image, noise(self.rng, size, {48: 0.012, 8: 0.008, 2: 0.014}))
        # Haze takes some colour and contrast out of anything seen from the air.
        grade = self.rng.uniform(0.93, 1.02) * (0.8 * np.eye(3) + 0.2 / 3)
        return cv2.transform(cv2.GaussianBlur(image, (3, 3), 0.5), np.c_[grade, (11, 10, 7)][::-1])


def _mottle(image: Pixels, variation: Pixels) -> None:
    gain = cv2.cvtColor(cv2.convertScaleAbs(variation, alpha=128, beta=128), cv2.COLOR_GRAY2RGB)
    cv2.multiply(image, gain, dst=image, scale=1 / 128)


@cache
def _crown(species: int, side: int = 88) -> Pixels:
    """A tree top as a sprite: a dome of leafy clumps, lit by the sun."""
    rng = np.random.default_rng(species)
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].astype(np.float32)
    height = np.zeros((side, side), np.float32)
    for _ in range(90):
        reach, angle = 0.74 * np.sqrt(rng.random()), rng.uniform(0, 2 * np.pi)
        radius = pick(rng, (0.11, 0.15, 0.2, 0.24))
        depth = radius**2 - (x - reach * np.cos(angle)) ** 2 - (y - reach * np.sin(angle)) ** 2
        clump = np.sqrt(np.maximum(depth, 0)) + 0.6 * np.sqrt(0.6 - reach**2)
        height = np.maximum(height, np.where(depth > 0, clump, 0))
    leaves = noise(rng, (side, side), {4: 0.6, 2: 0.8})
    alpha = np.clip((cv2.GaussianBlur(np.sign(height), (0, 0), 2) - 0.4 + 0.15 * leaves) * 5, 0, 1)
    down, across = np.gradient(cv2.GaussianBlur(height, (0, 0), 1))
    sun = np.tanh(22 * (across * SHADOW[0] + down * SHADOW[1]))
    light = np.clip(0.6 + 0.55 * height + 0.36 * sun + 0.15 * leaves - 0.2 * (x + y), 0.3, 1.6)
    colour = light[..., None] ** (1.15, 1.0, 0.8) * _LEAVES[species]
    return np.dstack([colour * alpha[..., None], 255 * alpha]).astype(np.float32)
