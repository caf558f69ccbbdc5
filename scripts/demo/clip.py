"""A short clip from a fixed camera, whose labels hold the errors that only frames can have."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from hbb2obb_gui.core.geometry import Floats, to_centres
from hbb2obb_gui.tasks.demo import CLIP_FRAMES, DEMO_IMGSZ, ORIENTED_LABELS
from scripts.demo.dataset import write_picture, write_rows
from scripts.demo.painter import Painter, Pixels, around, outline, shaded
from scripts.demo.scenes import SCENE_SIZE, Junction, lay_out
from scripts.demo.vehicles import BUS, CAR, TRUCK, Vehicle

_SEED, _QUALITY = 3, 68
_SCALE, _HEIGHT = DEMO_IMGSZ / SCENE_SIZE[0], 224  # The detector then sees vehicles at their usual size.


class _Drive(NamedTuple):
    kind: int
    length: float
    start: float  # In metres from the left edge.
    lane: float  # In metres from the middle of the road.
    speed: float  # In metres a frame.


_TRAFFIC = (
    _Drive(CAR, 4.6, 30, 3.05, 1.5),
    _Drive(CAR, 4.4, 12, 3.05, 1.4),
    _Drive(CAR, 4.7, 100, -3.05, -1.6),
    _Drive(TRUCK, 7.4, 84, -6.55, -1.2),
    _Drive(BUS, 10.8, 52, 6.55, 1.0),
    _Drive(CAR, 4.3, 54, -6.55, -1.3),
)
# Each error's vehicle, and its frame. The first vehicle has a box in no frame.
UNLABELLED, GAP, JUMP, FLICKER = 0, (1, 4), (2, 7), (3, 10)


def write_clip(folder: Path) -> list[Junction]:
    frames = list(film())
    for number, (name, frame) in enumerate(zip(CLIP_FRAMES, frames, strict=True)):
        write_picture(folder / "images" / f"{name}.jpg", frame.image, _QUALITY)
        write_rows(folder / "labels_hbb" / f"{name}.txt", _with_errors(frame.boxes, number))
        write_rows(folder / ORIENTED_LABELS / f"{name}.txt", frame.oriented_rows)
    return frames


def _with_errors(boxes: Floats, frame: int) -> Iterator[Floats]:
    for vehicle, box in enumerate(boxes.copy()):
        if (vehicle, frame) == JUMP:
            box[1:3] += 0.3 * box[3:5]
        if (vehicle, frame) == FLICKER:
            box[0] = BUS
        if vehicle != UNLABELLED and (vehicle, frame) != GAP:
            yield box


def film() -> Iterator[Junction]:
    site = lay_out(np.random.default_rng(_SEED), is_empty=True)
    road, background = site.ground, site.finish()[..., ::-1].copy()
    left, top = -road.origin[0] / road.scale, round(road.origin[1] * _SCALE) - _HEIGHT // 2
    _draw_skip(road.on(background).moved(left + 71, 10.9))
    for frame in range(len(CLIP_FRAMES)):
        image = background.copy()
        vehicles = [
            Vehicle(
                kind, length, road.on(image).moved(left + start + speed * frame, lane, np.pi * (speed < 0))
            )
            for kind, length, start, lane, speed in _TRAFFIC
        ]
        for number, vehicle in enumerate(vehicles):
            vehicle.place.fill(vehicle.shadow, (52, 56, 64))
            vehicle.draw(np.random.default_rng([_SEED, number]))
        corners = np.array([each.corners for each in vehicles]) * _SCALE - (0, top, 0, top)
        boxes = np.column_stack([[each.kind for each in vehicles], to_centres(corners)])
        quads = np.array([each.quad for each in vehicles]) * _SCALE - (0, top)
        yield Junction(_as_filmed(image, top), boxes, quads)


def _draw_skip(place: Painter) -> None:
    """It is no vehicle, but the demo's detector takes it for one."""
    walls, rng = around(0, 0, 4.4, 2.0), np.random.default_rng(_SEED)
    place.fill(place.shadow_of(outline(walls), 1.1), (92, 92, 96))
    place.rect(walls, (224, 176, 44), 0.2)
    place.rect(around(0, 0, 3.3, 1.5), (44, 42, 44))
    for _ in range(14):  # Planks and rubble.
        piece = place.moved(*rng.uniform((-0.7, -0.3), (0.5, 0.3)), rng.uniform(0, np.pi))
        piece.rect(around(0, 0, rng.uniform(0.4, 1.1), 0.3), shaded((186, 160, 124), rng.uniform(0.6, 1.2)))


def _as_filmed(image: Pixels, top: int) -> Pixels:
    small = cv2.resize(image, None, fx=_SCALE, fy=_SCALE, interpolation=cv2.INTER_AREA)
    return small[top : top + _HEIGHT, :, ::-1].copy()
