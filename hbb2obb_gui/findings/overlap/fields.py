"""The calculator's typed input. Every refusal names its field."""

import math
import re
from collections.abc import Sequence

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.formats.numbers import LARGEST
from hbb2obb_gui.findings.overlap.measures import Corners, Pair

BOX_FIELDS = {
    "xyxy": ("x1", "y1", "x2", "y2"),
    "xywh": ("x", "y", "width", "height"),
    "cxcywh": ("centre x", "centre y", "width", "height"),
}

PRESETS = {
    "Good overlap": Pair((120, 90, 320, 260), (150, 110, 340, 280), (640, 480)),
    "Partial overlap": Pair((50, 60, 180, 200), (110, 100, 250, 240), (640, 480)),
    "Perfect match": Pair((40, 40, 140, 160), (40, 40, 140, 160), (640, 480)),
    "No overlap": Pair((10, 10, 60, 60), (100, 100, 180, 180), (640, 480)),
}


def parse_number(text: str, field: str) -> float:
    text = text.strip()
    if not text:
        raise InputError(f"{field} is empty: give a number.")
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{field} is {text!r}, which is not a number: give one such as 120 or 0.5.")
    if abs(value) > LARGEST:
        raise InputError(f"{field} is {text}, which is too large: the limit is {LARGEST:,.0f}.")
    return value


def parse_fraction(text: str, field: str) -> float:
    value = parse_number(text, field)
    if not 0 <= value <= 1:
        raise InputError(f"{field} is {text.strip()}: it must be from 0 to 1.")
    return value


def parse_size(text: str, field: str) -> Size:
    """`1920x1080` is (1920, 1080)."""
    found = re.fullmatch(r"\s*0*([1-9]\d{0,8})\s*[xX×*, ]\s*0*([1-9]\d{0,8})\s*", text)
    if not found:
        raise InputError(f"{field} is {text!r}: give a width and a height in whole pixels, as in 1920x1080.")
    return int(found[1]), int(found[2])


def split_box(text: str) -> list[str]:
    """The fields of `1,2,3,4`, `1 2 3 4` or a pasted `[1, 2, 3, 4]`."""
    return re.split(r"\s*[,;]\s*|\s+", text.strip().strip("[]()").strip())


def parse_box(texts: Sequence[str], box_format: str, field: str) -> Corners:
    names = BOX_FIELDS[box_format]
    if len(texts) != len(names):
        raise InputError(f"{field} needs 4 numbers ({', '.join(names)}), and has {len(texts)}.")
    values = [parse_number(text, f"{field} {name}") for text, name in zip(texts, names, strict=True)]
    for axis in (0, 1):
        start, end = values[axis], values[axis + 2]
        stated = f"{field} {names[axis + 2]} is {end:g}"
        if box_format != "xyxy":
            if end <= 0:
                raise InputError(f"{stated}, so the box is empty: it must be above 0.")
        elif end <= start:
            fault = "the box is empty" if end == start else "the corners are reversed"
            raise InputError(f"{stated}, so {fault}: it must be above {names[axis]} ({start:g}).")
    x1, y1, x2, y2 = values
    if box_format == "cxcywh":
        x1, y1, x2, y2 = x1 - x2 / 2, y1 - y2 / 2, x1 + x2 / 2, y1 + y2 / 2
    elif box_format == "xywh":
        x2, y2 = x1 + x2, y1 + y2
    if (x2 - x1) * (y2 - y1) <= 0:
        raise InputError(f"{field} is empty: its width or height is too small to measure.")
    return x1, y1, x2, y2


def box_values(corners: Corners, box_format: str) -> tuple[float, float, float, float]:
    """The four numbers that `parse_box` reads as `corners`."""
    x1, y1, x2, y2 = corners
    if box_format == "xyxy":
        return corners
    if box_format == "xywh":
        return x1, y1, x2 - x1, y2 - y1
    return (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
