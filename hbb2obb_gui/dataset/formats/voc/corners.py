"""A VOC object that is given by its corners, as aerial and radar datasets have them.

| dataset | its corners |
|---|---|
| DIOR-R, MAR20 | `robndbox`, with `x_left_top` and so on |
| SSDD | `rotated_bndbox`, with `x1` to `y4` |
| DroneVehicle, ShipRSImageNet | `polygon`, with `x1` to `y4` |
| FAIR1M | `points`, with `<point>x,y</point>` for each, and the first again |
| converters of DOTA | `bndbox`, with `x0` to `y3` or `x1` to `y4` |
"""

import math
import re
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Frame, Outline, same_shape
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, polygon_area
from hbb2obb_gui.dataset.formats.numbers import are_whole, number, spelt, whole_offset
from hbb2obb_gui.dataset.formats.xml_text import Element, elements, set_text, text_of

_MASKS = ("polygon", "points", "segmentation")
_HOLDER = re.compile(rf".*box|obb|quad|{'|'.join(_MASKS)}")
_NAMED = ("_left_top", "_right_top", "_right_bottom", "_left_bottom")
_NUMBERED = re.compile(r"x(\d{1,6})")
_PAIR = re.compile(r"([^\s,]*)([\s,]*)(.*)", re.DOTALL)
_ORDERS = ([0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3])  # The ways to go round four points.
# The same box again, by its centre, sides and angle: where that is, and the angle's right angle.
_FRAMES = {
    "robndbox": (("cx", "cy", "w", "h", "angle"), math.pi / 2),
    "rotated_box": (("cx", "cy", "width", "height", "rot"), math.pi / 2),
    "rotated_bndbox": (tuple(f"rotated_bbox_{each}" for each in ("cx", "cy", "w", "h", "theta")), 90),
}


class Corners(NamedTuple):
    holder: Element
    cells: list[list[Element]]  # Of each point: its x and its y, or the one element with both.
    closing: list[list[Element]]  # The first point again, if it is repeated.

    @property
    def outline(self) -> Outline:
        return Outline.of([list(map(number, _texts(cell))) for cell in self.cells], oriented=True)

    @property
    def tags(self) -> tuple[str, ...]:
        """Those of the object's children that spell its box."""
        return self.holder.tag, *_FRAMES

    def place(self, owner: Element, new: Box) -> None:
        """Whole numbers stay whole, since the datasets' loaders take no others."""
        assert new.outline
        old = self.outline
        is_whole = are_whole(text for cell in self.cells for text in _texts(cell))
        is_move = same_shape(Box(0, new.bounds, outline=old.shifted(new.bounds[:2] - old.bounds[:2])), new)
        if not is_move and owner.find("angle") is not None and _is_turned(old, new.outline):
            raise InputError(
                "This box has an <angle> too, which wouldn't follow. Delete it and draw it anew."
            )
        offset = whole_offset(new.bounds[:2] - old.bounds[:2], is_whole)
        points = old.points + offset if is_move else whole_offset(np.array(new.outline.points), is_whole)
        for cell, point in (
            *zip(self.cells, points, strict=True),
            *((each, points[0]) for each in self.closing),
        ):
            _put(cell, point)
        for tag, (tags, right_angle) in _FRAMES.items():
            parts = [each for name in tags for each in owner.findall(f"{tag}[1]/{name}[1]")]
            if len(parts) == len(tags):
                centre = np.add([number(text_of(each)) for each in parts[:2]], offset)
                values = centre.tolist() if is_move else _in_first_quarter(self.outline.frame, right_angle)
                for part, value in zip(parts, values, strict=False):
                    set_text(part, spelt(value, text_of(part), 4))


def corners_of(owner: Element) -> Corners | None:
    """Beside an upright box, a polygon is its mask, unless it is a turned rectangle."""
    holders = [each for each in owner if len(each) >= (5 if each.tag == "bndbox" else 4)]
    for holder in sorted(holders, key=lambda each: (each.tag in _MASKS, each.tag == "bndbox")):
        cells = _cells(holder) if _HOLDER.fullmatch(holder.tag) else []
        if len(cells) != 4 and (len(cells) != 5 or _texts(cells[0]) != _texts(cells[4])):
            continue
        found = Corners(holder, cells[:4], cells[4:])
        areas = polygon_area(np.array(found.outline.points)[np.array(_ORDERS)])
        if areas[0] < areas.max() / 4:  # Listed row by row, its sides would cross.
            found = found._replace(cells=[cells[at] for at in _ORDERS[areas.argmax()]])
        has_box = owner.find("bndbox/xmin") is not None or owner.find("robndbox/cx") is not None
        may_be_mask = has_box and holder.tag in _MASKS and owner.find("rotated_box") is None
        if not may_be_mask or _is_turned_rectangle(found.outline):
            return found
    return None


def _cells(holder: Element) -> list[list[Element]]:
    by_tag = {each.tag: each for each in elements(holder)}
    numbers = sorted((found[1] for tag in by_tag if (found := _NUMBERED.fullmatch(tag))), key=int)
    if suffixes := _NAMED if f"x{_NAMED[0]}" in by_tag else numbers:
        absent = holder.makeelement("_")
        return [[by_tag.get(f"{axis}{suffix}", absent) for axis in "xy"] for suffix in suffixes]
    points = (each for each in elements(holder) if each.tag in ("point", "pt"))
    return [(each.findall("x[1]") + each.findall("y[1]")) or [each] for each in points]


def _texts(cell: list[Element]) -> tuple[str, ...]:
    found = _PAIR.fullmatch(text_of(cell[0]))
    return (found[1], found[3]) if found and len(cell) == 1 else tuple(map(text_of, cell))


def _put(cell: list[Element], point: Floats) -> None:
    texts = list(map(spelt, point.tolist(), _texts(cell)))
    if len(cell) == 1 and (found := _PAIR.fullmatch(text_of(cell[0]))):
        texts = [found[2].join(texts)]
    for each, text in zip(cell, texts, strict=True):
        set_text(each, text)


def _is_turned(old: Outline, new: Outline) -> bool:
    return abs(math.remainder(new.frame.angle - old.frame.angle, math.pi)) > 0.01


def _is_turned_rectangle(outline: Outline) -> bool:
    """To the rounding of whole pixels."""
    points, frame = np.array(outline.points), outline.frame
    is_upright = np.abs(points - np.roll(points, 1, axis=0)).min(axis=1).max() < 0.5
    return not is_upright and np.abs(np.abs(frame.to_own(points)) - frame.corners[2:]).max() <= 1.5


def _in_first_quarter(frame: Frame, right_angle: float) -> list[float]:
    """As SSDD has it. Any reader that turns the box clockwise gets the same one."""
    quarters, rest = divmod(frame.angle / (math.pi / 2), 1)
    sides = (frame.height, frame.width) if quarters % 2 else (frame.width, frame.height)
    return [frame.xc, frame.yc, *sides, rest * right_angle]
