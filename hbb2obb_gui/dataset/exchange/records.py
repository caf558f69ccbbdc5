"""What another tool's file says about one image, before that image has been found."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Box, Frame, Outline
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.exchange.collection import NO_AREA, NO_DETAILS, Details, Notes
from hbb2obb_gui.dataset.exchange.file_names import first_split, printable
from hbb2obb_gui.dataset.labels import named
from hbb2obb_gui.dataset.labels.named import Item, Source, class_name, item_of, path_parts
from hbb2obb_gui.dataset.labels.yolo import MAX_LABEL_BYTES
from hbb2obb_gui.dataset.text import Encoding, decode, read_bytes

_FAULTS = {
    named.BAD_NUMBER: "Boxes with a missing or faulty number, left out",
    named.NEGATIVE: "Boxes of negative size, left out",
    named.NO_NAME: "Boxes with no category, left out",
    named.NO_SHAPE: "Objects without a box, left out",
    "": "Points and lines, left out",
}


@dataclass(slots=True)
class Record:
    file: Path
    origin: str  # What messages call it.
    wanted: list[list[str]]  # The image's possible paths, in parts, likeliest first. They are never opened.
    split: str
    size: Size | None
    names: list[str] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)  # Their class ids mean nothing.
    details: list[Details] = field(default_factory=list)
    labelled: bool = True
    lost_boxes: bool = False
    in_percent: bool = False  # The boxes are in percent of the image's sides, not in pixels.
    folders: list[str] | None = None  # The folders of the image's new name, if not those of `wanted`.

    def add(
        self, item: Item, place: str, notes: Notes, quoting: str = "“{}”", details: Details = NO_DETAILS
    ) -> None:
        if item.box is None:
            self.lose_box(_FAULTS.get(item.fault, "Shapes of an unknown type, left out"), place, notes)
        elif not all(item.box.bounds[2:].tolist()):
            self.lose_box(NO_AREA, place, notes)
        else:
            self.names.append(class_key(item.name, item.own_id))
            self.boxes.append(item.box)
            self.details.append(details)
            notes.lose_marks(item.marks, place)
            for key in item.others:
                notes.add(f"Values of {quoting.format(printable(key))}, left out", place)

    def lose_box(self, why: str, place: str, notes: Notes) -> None:
        notes.add(why, place)
        self.lost_boxes = True


Contents = tuple[list[Record], dict[str, str]]  # A file's images, and any class names that it lists, by id.


class Input(NamedTuple):
    """One file to read."""

    file: Path
    shown: str  # Its path within what is imported, which also hints at its image and split.
    notes: Notes
    progress: Progress
    codec: str | None
    voc_inclusive: bool

    @property
    def source(self) -> Source:
        return Source(self.shown, self.codec)

    def content(self, kind: str, limit: int = MAX_LABEL_BYTES) -> bytes:
        return read_bytes(self.file, limit, kind) or b""

    def text(self, kind: str, limit: int = MAX_LABEL_BYTES) -> str:
        text, encoding = decode(self.content(kind, limit), self.shown, self.codec)
        self.note_guess(encoding)
        return text

    def note_guess(self, encoding: Encoding) -> None:
        kind = f"Files that aren't UTF-8, read as {encoding.codec}; if names look wrong, pass --encoding"
        self.notes.add(kind, self.shown, not (self.codec or encoding.is_unicode))

    def own_record(self, stated_path: str, size: Size | None) -> Record:
        """For a file of one image. The file's name is tried first, as renaming outdates the path in it."""
        stated, own = path_parts(stated_path), PurePosixPath(self.shown)
        wanted = [[*own.parts[:-1], own.stem + (PurePosixPath(stated[-1]).suffix or ".jpg")], stated]
        return Record(
            self.file, self.shown, wanted, first_split([*own.parts[:-1], self.file.parent.name]), size
        )


def turned_item(name: object, shape: Frame | Outline, fields: Mapping[str, object]) -> Item:
    """For tools that give every box an angle."""
    return straightened(item_of(name, shape, fields, turned=isinstance(shape, Frame) and bool(shape.angle)))


def straightened(item: Item) -> Item:
    """A quarter turn leaves an upright box, which shouldn't make its dataset an oriented one."""
    outline = item.box and item.box.outline
    if outline and outline.oriented and abs(math.remainder(outline.frame.angle, math.pi / 2)) < 1e-9:
        return item._replace(box=Box(0, outline.bounds))
    return item


def polygon(values: Sequence[float]) -> Outline:
    """From x y x y …. Too few values give NaN, which `item_of` reports as a fault."""
    return Outline.of(values if len(values) >= 6 and len(values) % 2 == 0 else [math.nan] * 2, oriented=False)


def class_key(name: str, own_id: object = None) -> str:
    """What tells classes apart: the name, unless the file gives an id of our own too."""
    return f"{name}\0{own_id}" if own_id is not None and name.strip() else printable(class_name(name))


def needing_ids(names: list[str]) -> set[int]:
    """The classes that need an OWN_ID in an export, since their names alone wouldn't be read back."""
    counts = Counter(map(class_name, names))
    return {n for n, name in enumerate(names) if counts[class_name(name)] > 1 or class_name(name) != name}
