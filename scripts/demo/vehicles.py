"""Vehicles seen from above. Each is drawn about its own centre, with its nose towards +x."""

from dataclasses import dataclass

import cv2
import numpy as np

from hbb2obb_gui.core.geometry import Floats
from scripts.demo.painter import SHADOW, Painter, around, inset, outline, paste, pick, shaded

CLASS_NAMES = ("Car", "Bus", "Truck", "Motorcycle")
CAR, BUS, TRUCK, MOTORCYCLE = range(4)

# Shortest length, longest length, width and height, in metres.
_DIMENSIONS = ((4.1, 4.9, 1.85, 1.4), (10.2, 11.6, 2.55, 2.8), (6.6, 8.4, 2.4, 2.6), (2.2, 2.5, 0.9, 1.1))
_WHITE, _GLASS, _RUBBER = (236, 237, 238), (30, 39, 50), (24, 24, 27)
_BRIGHT = ((178, 36, 38), (38, 82, 160), (226, 180, 50), (214, 104, 40), (60, 132, 160))
_CAR_PAINTS = (
    *(_WHITE, _WHITE, _WHITE, (222, 222, 216), (184, 188, 194), (170, 174, 178), (128, 133, 142)),
    *((36, 38, 44), (50, 53, 60), (34, 50, 88), (112, 30, 38), *_BRIGHT[:2], *_BRIGHT),
)
_BUS_PAINTS = ((52, 116, 190), (66, 156, 92), (196, 52, 46), (232, 190, 60))
_OVERSAMPLING = 3


@dataclass(frozen=True)
class Vehicle:
    kind: int
    length: float
    place: Painter  # Its origin is the vehicle's centre.

    @property
    def footprint(self) -> Floats:
        width = _DIMENSIONS[self.kind][2]
        return outline(around(0, 0, self.length, width), 0.42 if self.kind in (CAR, MOTORCYCLE) else 0.2)

    @property
    def corners(self) -> Floats:
        """Its box in the picture."""
        points = self.place.to_pixels(self.footprint)
        return np.concatenate([points.min(axis=0), points.max(axis=0)])

    @property
    def quad(self) -> Floats:
        """The corners of its oriented box in the picture."""
        return self.place.to_pixels(outline(around(0, 0, self.length, _DIMENSIONS[self.kind][2])))

    @property
    def shadow(self) -> Floats:
        body = self.footprint * (1, 0.6) if self.kind == MOTORCYCLE else self.footprint
        return self.place.shadow_of(body, 0.8 * _DIMENSIONS[self.kind][3])

    def draw(self, rng: np.random.Generator) -> None:
        left, top = np.floor(self.corners[:2]).astype(int) - 4
        width, height = np.ceil(self.corners[2:]).astype(int) + 4 - (left, top)
        large = np.zeros((height * _OVERSAMPLING, width * _OVERSAMPLING, 4), np.uint8)
        origin = (self.place.origin - (left, top)) * _OVERSAMPLING
        painter = Painter(large, self.place.axes * _OVERSAMPLING, origin)
        (_car, _bus, _truck, _motorcycle)[self.kind](painter, rng, self.length, _DIMENSIONS[self.kind][2])
        sprite = cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
        # Edges that face the sun are brighter, which makes a flat drawing look round.
        dome = cv2.GaussianBlur(sprite[..., 3] / 255, (0, 0), 2.0)
        down, across = np.gradient(dome)
        sprite[..., :3] *= (0.72 + 0.3 * dome + 2.2 * (across * SHADOW[0] + down * SHADOW[1]))[..., None]
        paste(self.place.image, np.maximum(sprite, 0), left, top)


def random_length(rng: np.random.Generator, kind: int) -> float:
    return float(rng.uniform(*_DIMENSIONS[kind][:2]))


def _car(painter: Painter, rng: np.random.Generator, length: float, width: float) -> None:
    paint, nose, side = pick(rng, _CAR_PAINTS), length / 2, width / 2
    tail = -nose + pick(rng, (0.22, 0.3, 0.65, 0.7))  # A hatchback's rear window, or a saloon's.
    screen = nose - rng.uniform(1.0, 1.25)
    painter.rect(around(screen - 0.4, 0, 0.16, width + 0.3), shaded(paint, 0.8))  # Mirrors.
    painter.rect(around(0, 0, length, width), paint, 0.5)
    painter.rect((screen, -side + 0.4, nose - 0.2, side - 0.4), shaded(paint, 1.07), 0.2)
    painter.rect((tail, -side + 0.15, screen, side - 0.15), _GLASS, 0.42)
    painter.rect((screen - 0.5, -0.5, screen - 0.2, 0.15), (62, 80, 100), 0.12)  # The sky in the windscreen.
    roof = (tail + (0.6 if tail > 0.5 - nose else 0.38), -side + 0.29, screen - 0.78, side - 0.29)
    painter.rect(roof, shaded(paint, 1.06) + 6, 0.2)
    if rng.random() < 0.3:
        painter.rect((roof[2] - 0.7, -0.38, roof[2] - 0.2, 0.38), _GLASS, 0.08)
    for sign in (-1, 1):
        painter.rect(around(nose - 0.22, sign * (side - 0.36), 0.14, 0.34), (232, 236, 238))
        painter.rect(around(0.12 - nose, sign * (side - 0.4), 0.1, 0.34), (170, 30, 30))


def _bus(painter: Painter, rng: np.random.Generator, length: float, width: float) -> None:
    paint, nose, side = pick(rng, _BUS_PAINTS), length / 2, width / 2
    painter.rect(around(0, 0, length, width), paint, 0.35)
    painter.rect((nose - 0.55, -side + 0.14, nose - 0.06, side - 0.14), _GLASS, 0.2)
    roof = pick(rng, (shaded(_WHITE, 1), shaded(paint, 1.14)))
    painter.rect((0.3 - nose, -side + 0.26, nose - 0.6, side - 0.26), roof, 0.2)
    cooler = rng.uniform(0, 1.4)
    painter.rect(around(cooler, 0, 2.9, 1.7), shaded(roof, 0.62), 0.3)
    painter.rect(around(cooler, 0, 2.7, 1.5), (214, 217, 220), 0.3)
    for fan in (-0.7, 0, 0.7):
        painter.disc(cooler + fan, 0, 0.24, (84, 88, 94))
    for hatch in (1.5 - nose, 3.3 - nose, nose - 1.6):
        painter.rect(around(hatch, 0, 0.7, 0.8), shaded(roof, 0.72), 0.1)


def _truck(painter: Painter, rng: np.random.Generator, length: float, width: float) -> None:
    paint, nose, side = pick(rng, (_WHITE, _WHITE, *_BRIGHT)), length / 2, width / 2
    painter.rect(around(0, 0, length - 0.4, 1.3), _RUBBER)
    painter.rect(around(nose - 0.6, 0, 0.14, width + 0.25), _RUBBER)
    painter.rect((nose - 1.8, -side + 0.1, nose, side - 0.1), paint, 0.3)
    painter.rect((nose - 0.65, -side + 0.24, nose - 0.22, side - 0.24), _GLASS, 0.12)
    load = (-nose, -side, nose - 2.1, side)
    colour = pick(rng, (_WHITE, (206, 208, 210), (70, 104, 150), (156, 84, 60), (196, 190, 170)))
    painter.rect(load, shaded(colour, 0.85))
    if rng.random() < 0.7:
        painter.rect(inset(load, 0.1), colour)
        for rib in np.arange(load[0] + 0.6, load[2] - 0.3, 0.6):
            painter.rect(around(rib, 0, 0.05, width - 0.2), shaded(colour, 0.86))
    else:
        painter.rect(inset(load, 0.16), (74, 70, 66))
        for crate in np.arange(load[0] + 0.85, load[2] - 0.6, 1.3):
            wood = shaded((186, 152, 104), rng.uniform(0.75, 1.1))
            painter.rect(around(crate, rng.uniform(-0.15, 0.15), 1.1, rng.uniform(1.1, 1.7)), wood)


def _motorcycle(painter: Painter, rng: np.random.Generator, length: float, width: float) -> None:
    painter.rect(around(0, 0, length, 0.24), _RUBBER, 0.1)
    painter.rect(around(0, 0, length - 0.5, 0.56), pick(rng, (_WHITE, *_BRIGHT)), 0.26)
    painter.rect(around(0.48, 0, 0.1, width), _RUBBER)
    jacket = pick(rng, (_RUBBER, (40, 52, 84), (70, 48, 40)))
    painter.rect(around(-0.15, 0, 0.7, 0.74), jacket, 0.28)
    painter.disc(0, 0, 0.19, pick(rng, (_WHITE, _WHITE, *_BRIGHT[::2])))
