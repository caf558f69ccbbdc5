"""What a COCO or VOC file says about one image, before that image has been found."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from hbb2obb_gui.dataset.exchange.collection import Notes
from hbb2obb_gui.dataset.exchange.file_names import printable
from hbb2obb_gui.dataset.exchange.reading import NO_AREA
from hbb2obb_gui.dataset.labels.grammar import LARGEST
from hbb2obb_gui.geometry import Size

OWN_ID = "class_id"  # Our own field, which an export has for a class whose name alone won't do.
BAD_BOX = "Boxes with a missing or faulty number, left out"


@dataclass(slots=True)
class Record:
    file: Path
    origin: str  # What messages call it.
    wanted: list[list[str]]  # The image's possible paths, in parts, likeliest first. They are never opened.
    split: str
    size: Size | None
    names: list[str] = field(default_factory=list)
    corners: list[Sequence[float]] = field(default_factory=list)
    labelled: bool = True
    lost_boxes: bool = False

    def add_box(self, name: str, corners: Sequence[float], place: str, notes: Notes) -> None:
        x1, y1, x2, y2 = corners
        if not all(map(math.isfinite, corners)):
            self.lose_box(BAD_BOX, place, notes)
        elif x2 < x1 or y2 < y1:
            self.lose_box("Boxes of negative size, left out", place, notes)
        elif x2 == x1 or y2 == y1:
            self.lose_box(NO_AREA, place, notes)
        else:
            self.names.append(name)
            self.corners.append(corners)

    def lose_box(self, why: str, place: str, notes: Notes) -> None:
        notes.add(why, place)
        self.lost_boxes = True


def class_name(stated: object) -> str:
    """Names that look the same are the same: a no-break space or a decomposed é makes no second class."""
    words = unicodedata.normalize("NFC", "" if stated is None else str(stated)).replace("\0", " ").split()
    return printable(" ".join(words))


def class_key(name: str, own_id: object) -> str:
    """What tells classes apart: the name, unless the file gives OWN_ID too."""
    return f"{name}\0{own_id}" if own_id is not None and name.strip() else class_name(name)


def needing_ids(names: list[str]) -> set[int]:
    """The classes that couldn't be told by their names on reading."""
    counts = Counter(map(class_name, names))
    return {n for n, name in enumerate(names) if counts[class_name(name)] > 1 or class_name(name) != name}


def number(value: object) -> float:
    """NaN for anything but a plausible number. Some tools write numbers as text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return math.nan
    try:
        parsed = float(value)
    except (ValueError, OverflowError):
        return math.nan
    return parsed if abs(parsed) < LARGEST else math.nan


def stated_size(width: object, height: object) -> Size | None:
    x, y = number(width), number(height)
    return (round(x), round(y)) if x >= 1 and y >= 1 else None


def path_parts(stated: str) -> list[str]:
    """Of a path or link from any system."""
    if link := re.fullmatch(r"\w+://.*|.*/\?d=.*", stated.strip()):
        parts = urlsplit(link[0])
        stated = parse_qs(parts.query).get("d", [unquote(parts.path)])[0]  # Label Studio's files are in `d`.
    return [part for part in re.split(r"[\\/]", stated.strip()) if part.strip(".")] or ["_"]
