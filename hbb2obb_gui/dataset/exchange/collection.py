"""A dataset between two formats: every box in memory, and every image still on disk."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Box, Boxes, Form
from hbb2obb_gui.core.geometry import Mask, Size
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.exchange.masks import Segmentation
from hbb2obb_gui.dataset.exchange.skeletons import Skeleton

SPLIT_NAMES = ("train", "val", "test")
EXAMPLES = 5
NO_AREA = "Boxes of no area, left out"
LOST_OUTLINE = {
    Form.ORIENTED: "Rotated boxes, written as the upright box around each",
    Form.POLYGON: "Polygons, written as the upright box around each",
    Form.POSE: "Sets of keypoints left out, their boxes kept",
}
LOST_MASK = "Masks (segmentation) left out, their boxes kept"
SET_ASIDE = "unlabelled"  # An import's folder for the images that are in no split until they are labelled.
IS_CROWD = "iscrowd"
Marks = Mapping[str, bool]


class Notes:
    """What was left out or changed on the way, counted by kind, with the first few places."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = {}

    def add(self, kind: str, place: object, count: int = 1) -> None:
        if count:
            self._counts[kind] += int(count)
            places = self._places.setdefault(kind, [])
            if len(places) <= EXAMPLES and str(place) not in places:
                places.append(str(place))

    def lose_marks(self, marks: Marks, place: object, kept: Sequence[str] = ()) -> None:
        for mark, is_set in marks.items():
            if is_set and mark not in kept:
                crowd = "Crowd regions (iscrowd) kept as ordinary boxes"
                self.add(crowd if mark == IS_CROWD else f"Boxes marked {mark}, kept without the mark", place)

    def say(self, message: str) -> None:
        self._places.setdefault(message, [])

    def lines(self) -> list[str]:
        lines = []
        for kind, places in self._places.items():
            shown = "; ".join(places[:EXAMPLES] + ["…"] * (len(places) > EXAMPLES))
            lines.append(f"{kind}: {self._counts[kind]:,} ({shown})" if places else kind)
        return lines


class Details(NamedTuple):
    """What a label file says of an object, besides its class and its `Box`."""

    marks: Marks = MappingProxyType({})
    mask: Segmentation | None = None
    skeleton: Skeleton | None = None  # That of the box's keypoints, as its own source has it.
    area: float = math.nan  # Of an object with a mask or keypoints, as COCO states it.
    view: str = ""  # VOC's <pose>, such as Left.


NO_DETAILS = Details()


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """One image and its boxes, in the pixels of the upright image."""

    origin: str  # What messages call it.
    image: Path | None  # None where labels name an image that isn't there.
    name: PurePosixPath  # Below its split's folder.
    split: str  # One of SPLIT_NAMES, SET_ASIDE, or "".
    size: Size
    boxes: Boxes
    labelled: bool = True  # False is "nobody has looked", which differs from "nothing here".
    turned: bool = False  # Stored on its side or mirrored, with an EXIF orientation.
    details: Sequence[Details] = ()  # Per box; or none at all.
    source: str = ""  # Its dataset, in a merge.

    def keeping(self, kept: Mask) -> "LabelledImage":
        """An image that loses all its boxes is unlabelled: it must not pass for an empty scene."""
        if kept.all():
            return self
        details = list(itertools.compress(self.details, kept))
        return replace(self, boxes=self.boxes[kept], details=details, labelled=bool(kept.any()))

    def detailed_boxes(self) -> Iterator[tuple[Box, Details]]:
        return zip(self.boxes, self.details or itertools.repeat(NO_DETAILS), strict=False)


@dataclass
class Collection:
    names: list[str]
    items: list[LabelledImage]
    notes: Notes = field(default_factory=Notes)
    skeletons: dict[int, Skeleton] = field(default_factory=dict)  # By class.

    def class_counts(self) -> Counter[int]:
        return Counter(class_id for item in self.items for class_id in item.boxes.classes.tolist())

    def summary(self) -> str:
        """Such as "3 images (train 2, val 1), 201 boxes, 4 classes"."""
        present = [item for item in self.items if item.image]
        splits = Counter(item.split for item in present)
        by_split = ", ".join(
            f"{split} {splits[split]:,}" for split in (*SPLIT_NAMES, SET_ASIDE) if splits[split]
        )
        images = counted(len(present), "image") + (f" ({by_split})" if by_split else "")
        if absent := len(self.items) - len(present):
            images += f", labels for {counted(absent, 'missing image')}"
        boxes = counted(sum(len(item.boxes) for item in self.items), "box", "boxes")
        return f"{images}, {boxes}, {counted(len(self.names), 'class', 'classes')}"


def as_lines(things: Sequence[object], most: int = 20) -> str:
    """Indented lines, to follow a colon in a message."""
    rest = [f"… and {len(things) - most:,} more"] if len(things) > most else []
    return "".join(f"\n  {thing}" for thing in (*things[:most], *rest))


@dataclass(frozen=True)
class Summary:
    """What a job wrote, or will write, in words and a table of classes whose first row is its heading."""

    summary: str
    warnings: list[str]
    table: list[list[str]] = field(default_factory=list)
