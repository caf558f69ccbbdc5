"""A dataset between two formats: every box in memory, and every image still on disk."""

import itertools
import shutil
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from hbb2obb_gui.core.boxes import Box, Boxes, Form
from hbb2obb_gui.core.geometry import Mask, Size
from hbb2obb_gui.core.messages import joined
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.folders import fold
from hbb2obb_gui.dataset.formats.annotation import IS_CROWD, NO_DETAILS, Details
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.text import one_line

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

    def lose_marks(self, marks: Mapping[str, bool], place: object, kept: Sequence[str] = ()) -> None:
        for mark, is_set in marks.items():
            if is_set and mark not in kept:
                crowd = "Crowd regions (iscrowd) kept as ordinary boxes"
                self.add(crowd if mark == IS_CROWD else f"Boxes marked {mark}, kept without the mark", place)

    def say(self, message: str) -> None:
        self._places.setdefault(message, [])

    def lines(self) -> list[str]:
        lines = []
        for kind, places in self._places.items():
            shown = "; ".join(places if len(places) <= EXAMPLES else [*places[:EXAMPLES], "…"])
            lines.append(joined(": ", [kind, f"{self._counts[kind]:,} ({shown})"]) if places else kind)
        return lines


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
    is_temporary: bool = False  # Its file was made for the new dataset, and is moved there.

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
    # Those that the sources give their classes, whether or not a box uses them.
    declared_skeletons: Sequence[tuple[int, Skeleton]] = ()

    def class_counts(self) -> Counter[int]:
        return Counter(class_id for item in self.items for class_id in item.boxes.classes.tolist())

    def ambiguous_classes(self) -> set[int]:
        """Those that need an OWN_ID in an export, since their names alone wouldn't be read back."""
        counts = Counter(map(class_name, self.names))
        return {
            n for n, name in enumerate(self.names) if counts[class_name(name)] > 1 or class_name(name) != name
        }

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


def class_key(name: str, own_id: object = None) -> str:
    """What tells classes apart: the name, unless the file gives an id of our own too."""
    return f"{name}\0{own_id}" if own_id is not None and name.strip() else one_line(class_name(name))


def stem_key(name: PurePosixPath) -> str:
    """Equal for two images that would share a label file on some file system."""
    return fold(str(name.with_suffix("")))


def with_unique_names(
    items: Sequence[LabelledImage],
    notes: Notes,
    scope: Callable[[LabelledImage], Hashable] = lambda item: item.split,
) -> list[LabelledImage]:
    """No two items of one scope share a stem: the later one is numbered."""
    natural = {(scope(item), stem_key(item.name)) for item in items}
    numbers: dict[Hashable, itertools.count[int]] = {}
    unique = []
    for item in items:
        key = scope(item), stem_key(item.name)
        if key in numbers:
            numbered = (item.name.with_stem(f"{item.name.stem}_{number}") for number in numbers[key])
            name = next(name for name in numbered if (scope(item), stem_key(name)) not in natural)
            notes.add("Images renamed, since another has the same stem", f"{item.origin} → {name}")
            item = replace(item, name=name)
        else:
            numbers[key] = itertools.count(2)
        unique.append(item)
    return unique


def write_new(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8", errors="surrogateescape", newline="\n") as stream:
        stream.write(text)


def copy_image(item: LabelledImage, path: Path) -> None:
    """A copy and never a link, since Ultralytics rewrites some JPEGs in place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if item.image:
        (shutil.move if item.is_temporary else shutil.copyfile)(item.image, path)
