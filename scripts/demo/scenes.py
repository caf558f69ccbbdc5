"""Generate a drone picture of a road junction, and the true box of every vehicle in it."""

from dataclasses import dataclass

import cv2
import numpy as np

from hbb2obb_gui.core.geometry import Floats, to_centres
from scripts.demo.painter import (
    Painter,
    Pixels,
    around,
    inset,
    noise,
    outline,
    pick,
    rotation,
    shaded,
)
from scripts.demo.plots import PAINT, PAVING, car_park, houses, offices, park
from scripts.demo.site import Site
from scripts.demo.vehicles import BUS, CAR, MOTORCYCLE, TRUCK, Vehicle, random_length

SCENE_SIZE = (1280, 720)
_LANE, _PAVEMENT, _CORNER = 3.5, 4.6, 6.5  # Widths, and the kerb's radius, in metres.
_REACH = 110.0  # Farther than the camera sees.
_YELLOW = (214, 178, 70)
_TRAFFIC = (CAR,) * 9 + (BUS, BUS, TRUCK, TRUCK, MOTORCYCLE, MOTORCYCLE)


@dataclass(frozen=True)
class Junction:
    image: Pixels  # BGR.
    boxes: Floats  # class xc yc w h, in pixels.
    quads: Floats  # The four corners of each vehicle's oriented box.

    @property
    def oriented_rows(self) -> Floats:
        return np.column_stack([self.boxes[:, 0], self.quads.reshape(-1, 8)])


@dataclass(frozen=True)
class _Road:
    lanes: int  # Each way.
    median: float  # Half its width.

    @property
    def kerb(self) -> float:
        return self.median + self.lanes * _LANE + 0.5


def make_scene(rng: np.random.Generator) -> Junction:
    site = lay_out(rng)
    image = site.finish()
    rows = [(vehicle.kind, *to_centres(vehicle.corners)) for vehicle in site.vehicles]
    return Junction(image, np.array(rows).reshape(-1, 5), np.array([each.quad for each in site.vehicles]))


def lay_out(rng: np.random.Generator, is_empty: bool = False) -> Site:
    """An empty junction has no vehicles, and its avenue runs straight across the picture."""
    axes = rng.uniform(10.5, 12) * rotation(0 if is_empty else pick(rng, (-1, 1)) * rng.uniform(0.05, 0.42))
    centre = np.array(SCENE_SIZE) * rng.uniform((0.3, 0.42), (0.7, 0.58))
    site = Site(Painter(_grass(rng), axes, centre), rng, is_empty)
    avenue = _Road(pick(rng, (2, 2, 3)), pick(rng, (0.3, 1.3)))
    street = _Road(pick(rng, (1, 1, 2)), 0.3)
    asphalt = shaded((90, 92, 97), rng.uniform(0.9, 1.15))
    _pave(site.ground, avenue, street, asphalt)
    for quarter in range(4):
        road, crossed = (street, avenue) if quarter % 2 else (avenue, street)
        arm = site.ground.moved(0, 0, quarter * np.pi / 2)
        _mark_road(site, arm, road, crossed.kerb + 3, asphalt)
        _add_traffic(site, arm, road, crossed.kerb + 3, waiting=road is street)
    _build_blocks(site, avenue, street)
    return site


def _grass(rng: np.random.Generator) -> Pixels:
    half = SCENE_SIZE[0] // 2, SCENE_SIZE[1] // 2
    dryness = np.clip(110 + noise(rng, half, {70: 42, 18: 24, 5: 16, 2: 18}), 0, 255).astype(np.uint8)
    colours = np.linspace((66, 98, 50), (142, 142, 88), 256).astype(np.uint8)
    return cv2.applyColorMap(cv2.resize(dryness, SCENE_SIZE), colours[:, None])


def _pave(ground: Painter, avenue: _Road, street: _Road, asphalt: Floats) -> None:
    """Cover the junction with asphalt, and cut the four rounded corners out of it."""
    grass = ground.image.copy()
    lawns = np.zeros(ground.image.shape[:2], np.uint8)
    ground.rect(around(0, 0, 2 * _REACH, 2 * _REACH), asphalt)
    for corner in _corners(ground):
        block = (street.kerb, avenue.kerb, _REACH, _REACH)
        corner.rect(inset(block, -0.35), shaded(asphalt, 0.88), _CORNER + 0.35)
        corner.rect(block, (198, 196, 190), _CORNER)
        corner.rect(inset(block, 0.3), PAVING, _CORNER - 0.3)
        joint = shaded(PAVING, 0.9)
        for along in np.arange(_CORNER, 80, 2.0):
            corner.line(np.array([(along, 0.4), (along, _PAVEMENT)]) + block[:2], joint)
            corner.line(np.array([(0.4, along), (_PAVEMENT, along)]) + block[:2], joint)
        corner.line(outline(inset(block, 1.6), _CORNER - 1.6), joint, closed=True)
        corner.on(lawns).rect(inset(block, _PAVEMENT), (255,), 2.0)
    cv2.copyTo(grass, lawns, ground.image)


def _corners(ground: Painter) -> list[Painter]:
    """One painter per quadrant, in which x and y grow away from the junction."""
    signs = ((1, 1), (-1, 1), (-1, -1), (1, -1))
    return [Painter(ground.image, ground.axes * sign, ground.origin) for sign in signs]


def _mark_road(site: Site, arm: Painter, road: _Road, crossing: float, asphalt: Floats) -> None:
    """One arm runs along +x. Traffic keeps right, so that it comes towards the junction where y < 0."""
    rng, stop = site.rng, crossing + 5.5
    for side in (-1, 1):
        for lane in range(road.lanes):
            y = side * (road.median + (lane + 0.5) * _LANE)
            for track in (-0.8, 0.8):
                for width, darkness in ((0.9, 0.97), (0.45, 0.94)):
                    arm.rect(around(_REACH / 2, y + track, _REACH, width), shaded(asphalt, darkness))
            repair = around(rng.uniform(stop + 14, _REACH), y, rng.uniform(5, 16), 3)
            arm.rect(repair, shaded(asphalt, rng.uniform(0.88, 1.06)))
            arm.disc(rng.uniform(stop, _REACH), y, 0.36, shaded(asphalt, 0.72))
            if side < 0:
                for x in (stop + 3, stop + 26):
                    arrow = ((0, 0), (1.5, -0.42), (1.5, -0.08), (4, -0.08))
                    arm.moved(x, y).fill([*arrow, *((a, -b) for a, b in arrow[::-1])], PAINT)
        for lane in range(1, road.lanes):
            y = side * (road.median + lane * _LANE)
            for x in np.arange(stop, _REACH, 7.5):
                arm.rect((x, y - 0.03, x + (7.5 if side < 0 and x < stop + 14 else 3), y + 0.03), PAINT)
        edge = side * (road.kerb - 0.55)
        arm.line([(stop, edge), (_REACH, edge)], PAINT)
        arm.line([(stop, side * 0.17), (_REACH, side * 0.17)], _YELLOW)
    for y in np.arange(0.6 - road.kerb, road.kerb - 0.6, 1.0):
        arm.rect((crossing, y, crossing + 3.6, y + 0.4), shaded(PAINT, rng.uniform(0.9, 1.02)))
    arm.rect((stop - 0.4, 0.5 - road.kerb, stop, -road.median), PAINT)
    if road.median > 1:
        island = (stop - 0.5, 0.2 - road.median, _REACH, road.median - 0.2)
        arm.rect(island, (196, 194, 188), 1.0)
        arm.rect(inset(island, 0.25), (92, 114, 62), 0.8)
        for x in np.arange(stop + 2, 85, 2.6):
            site.add_tree(arm, x + rng.normal(0, 0.3), 0, rng.uniform(0.6, 1.1))
    for side in (-1, 1):
        for x in np.arange(stop + 2, 85, 9.0):
            if rng.random() < 0.7:
                site.add_tree(arm, x, side * (road.kerb + 2.2), rng.uniform(1.8, 2.4))


def _add_traffic(site: Site, arm: Painter, road: _Road, crossing: float, waiting: bool) -> None:
    rng = site.rng
    for side in (-1, 1):
        for lane in range(road.lanes):
            y = side * (road.median + (lane + 0.5) * _LANE)
            queue = int(rng.integers(1, 4)) if waiting and side < 0 else 0
            x = crossing + 6.3 if waiting else 1.0
            x += 0 if queue else rng.uniform(0, 22)
            while x < _REACH:
                kind = pick(rng, _TRAFFIC)
                length = random_length(rng, kind)
                heading = (np.pi if side < 0 else 0) + rng.normal(0, 0.012)
                place = arm.moved(x + length / 2, y + rng.normal(0, 0.12), heading)
                site.add_vehicle(Vehicle(kind, length, place))
                queue -= 1
                x += length + (rng.uniform(1.5, 2.6) if queue > 0 else rng.uniform(5, 34))


def _build_blocks(site: Site, avenue: _Road, street: _Road) -> None:
    rng = site.rng
    nearest = [car_park, houses, offices, park]
    for corner, first in zip(_corners(site.ground), rng.permutation(4), strict=True):
        x, build = street.kerb + _PAVEMENT + 1, nearest[first]
        while x < _REACH:
            width = rng.uniform(32, 42)
            plot = corner.moved(x, avenue.kerb + _PAVEMENT + 0.6)
            if plot.sees((0, 0, width, 50)):
                build(site, plot, width, 24 if build is car_park else 50)
            x += width + 1
            build = pick(rng, [other for other in nearest if other is not build])
