"""What lies between the roads. A plot is drawn from its corner, to (width, depth); its street is at y = 0."""

import numpy as np

from scripts.demo.painter import Painter, Rect, around, inset, outline, pick, shaded
from scripts.demo.site import Site
from scripts.demo.vehicles import CAR, Vehicle, random_length

PAINT = (222, 222, 216)
PAVING = (172, 167, 158)
_TILES = ((170, 92, 66), (150, 80, 62), (184, 112, 80), (96, 100, 108), (120, 104, 94))
_BAY_WIDTH, _BAY_DEPTH, _AISLE = 2.8, 5.3, 6.2


def car_park(site: Site, plot: Painter, width: float, depth: float) -> None:
    rng = site.rng
    asphalt = shaded((104, 104, 106), rng.uniform(0.92, 1.15))
    pitch = 2 * _BAY_DEPTH + _AISLE + 0.6
    aisles = max(1, int((depth - 3) // pitch))
    lot = (1.5, 2.0, width - 1.5, 2.6 + aisles * pitch)
    plot.rect(inset(lot, -0.35), PAVING, 1.3)
    plot.rect(lot, asphalt, 1.0)
    plot.rect((width - 7, -5.2, width - 1.5, 4), asphalt)
    edges = np.arange(2.4, width - 7.5, _BAY_WIDTH)
    for aisle in range(aisles):
        for row in (0, _BAY_DEPTH + _AISLE):
            y = 2.6 + aisle * pitch + row
            for x in edges:
                plot.line([(x, y), (x, y + _BAY_DEPTH)], shaded(PAINT, 0.92))
            for x in edges[:-1] + _BAY_WIDTH / 2:
                bay = plot.moved(x, y + _BAY_DEPTH / 2, pick(rng, (-1, 1)) * np.pi / 2 + rng.normal(0, 0.025))
                bay.rect(
                    around(rng.normal(0.8, 0.3), 0, 1.0, 0.7), shaded(asphalt, rng.uniform(0.88, 1)), 0.35
                )
                if rng.random() < 0.5:
                    site.add_vehicle(Vehicle(CAR, random_length(rng, CAR), bay.moved(rng.normal(0, 0.15), 0)))
    _scatter_trees(site, plot, (2, lot[3] + 4.5, width - 2, max(depth, lot[3] + 6)), 45)


def park(site: Site, plot: Painter, width: float, depth: float) -> None:
    rng = site.rng
    y = np.linspace(-1, depth, 30)
    x = width * (0.5 + 0.22 * np.sin(y / 9 + rng.uniform(0, 6)))
    path = np.stack([x, y], axis=1)
    plot.fill(np.concatenate([path - (1.1, 0), path[::-1] + np.array([1.1, 0])]), (186, 172, 142))
    for _ in range(int(width * depth / 34)):
        at = rng.uniform((2, 2), (width - 2, depth))
        if np.hypot(*(path - at).T).min() > 4.5:
            site.add_tree(plot, at[0], at[1], pick(rng, (1.2, 2.2, 2.8, 3.4, 4.0)))


def houses(site: Site, plot: Painter, width: float, depth: float) -> None:
    rng = site.rng
    count = max(1, int(width // 15))
    garden = width / count
    for left in np.arange(count) * garden:
        front = rng.uniform(4, 6)
        right, back = left + garden - 5, front + rng.uniform(8, 10)
        plot.rect((right + 0.7, -1, right + 4, back - 1), shaded(PAVING, rng.uniform(0.85, 1.05)))
        plot.rect((left + 2, back, left + 7, back + 3), (176, 156, 132))
        if rng.random() < 0.6:
            site.add_vehicle(Vehicle(CAR, random_length(rng, CAR), plot.moved(right + 2.4, 2.8, np.pi / 2)))
        _hipped_roof(site, plot, (left + 1, front, right, back))
        for y in np.arange(back + 1, back + 15, 1.1):
            site.add_tree(plot, left, y, 0.85)  # A hedge.
        site.add_tree(plot, left + rng.uniform(2, 5), 1.6, rng.uniform(0.9, 1.5))
        _scatter_trees(site, plot, (left + 3, back + 6, left + garden - 2, back + 15), 40)
        _hipped_roof(site, plot, (left + 2, back + 19, left + garden - 2, back + 28))
    _scatter_trees(site, plot, (0, 48, width, max(depth, 50)), 50)


def offices(site: Site, plot: Painter, width: float, depth: float) -> None:
    rng = site.rng
    walls = (4.0, 4.5, width - 5.0, rng.uniform(21, 27))
    plot.rect(inset(walls, -2.4), shaded(PAVING, 1.04), 0.5)
    plot.rect((width / 2 - 2.5, -1, width / 2 + 2.5, 4), shaded(PAVING, 1.04))
    site.cast_shadow(plot, plot.shadow_of(outline(walls), rng.uniform(6, 8)))
    colour = pick(rng, ((178, 178, 174), (150, 152, 154), (196, 192, 182), (122, 142, 134)))

    def block(rect: Rect, height: float, top: tuple[int, int, int]) -> None:
        plot.fill(plot.shadow_of(outline(rect), height), shaded(colour, 0.56))
        plot.rect(rect, top)

    def draw() -> None:
        plot.rect(walls, (214, 212, 206))
        x1, y1, x2, y2 = inset(walls, 0.45)
        plot.rect((x1, y1, x2, y2), shaded(colour, 0.68))
        plot.rect(inset(walls, 0.7), colour)
        for x in np.arange(x1 + 2, x2 - 1, 2.0):
            plot.line([(x, y1 + 0.3), (x, y2 - 0.3)], shaded(colour, rng.uniform(0.88, 0.96)))
        middle = (x1 + x2) / 2
        for y in np.arange(y1 + 1.5, y2 - 3, 2.8):
            block((x1 + 1.5, y, middle - 1, y + 1.8), 0.6, (150, 160, 176))
            for x in np.arange(x1 + 1.6, middle - 1.9, 1.1):  # Solar panels.
                plot.rect((x, y + 0.15, x + 0.85, y + 1.65), shaded((38, 54, 92), rng.uniform(0.9, 1.15)))
        block((x2 - 6.5, y2 - 7, x2 - 2, y2 - 2.5), 2.4, (204, 202, 196))
        for x in np.arange(middle + 2, x2 - 1.5, 2.8):
            block(around(x, y1 + 3, 1.6, 1.6), 1.1, (208, 211, 214))
            plot.disc(x, y1 + 3, 0.5, (86, 90, 96))

    site.roofs.append(draw)
    _scatter_trees(site, plot, (2, walls[3] + 6, width - 2, max(depth, walls[3] + 8)), 45)


def _hipped_roof(site: Site, plot: Painter, walls: Rect) -> None:
    if not plot.sees(inset(walls, -4)):
        return
    site.cast_shadow(plot, plot.shadow_of(outline(walls), 4.2))
    tiles = pick(site.rng, _TILES)
    run = 0.46 * min(walls[2] - walls[0], walls[3] - walls[1])
    eaves, ridge = outline(walls), outline(inset(walls, run / 0.92))

    def draw() -> None:
        for side, downhill in enumerate(((0, 1), (-1, 0), (0, -1), (1, 0))):
            ends = [side, (side + 1) % 4]
            colour = shaded(tiles, 0.92 + 0.26 * plot.sunlight_on(downhill))
            plot.fill(np.concatenate([eaves[ends], ridge[ends][::-1]]), colour)
            for share in np.arange(0.08, 1, 0.1):
                course = eaves[ends] + share * (ridge[ends] - eaves[ends])
                plot.line(course, shaded(colour, site.rng.uniform(0.86, 0.95)))
        for low, high in zip(eaves, ridge, strict=True):
            plot.line([low, high, ridge.mean(axis=0)], shaded(tiles, 1.18))
        chimney = outline(around(walls[0] + run, walls[1] + 0.6 * run, 0.7, 0.7))
        plot.fill(plot.shadow_of(chimney, 1.3), shaded(tiles, 0.5))
        plot.fill(chimney, (190, 182, 170))

    site.roofs.append(draw)


def _scatter_trees(site: Site, plot: Painter, area: Rect, square_metres_each: float) -> None:
    count = round((area[2] - area[0]) * (area[3] - area[1]) / square_metres_each)
    for x, y in site.rng.uniform(area[:2], area[2:], (count, 2)):
        site.add_tree(plot, x, y, site.rng.uniform(1.8, 3.8))
