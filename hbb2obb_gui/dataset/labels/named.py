"""What VOC, labelme and COCO share: objects that name their class, and are edited as pieces of text."""

import copy
import math
import re
import unicodedata
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qs, unquote

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes, Form, Frame, Outline
from hbb2obb_gui.core.errors import InputError, Problem
from hbb2obb_gui.core.geometry import Floats, Size, clip, to_centres
from hbb2obb_gui.dataset.labels.grammar import LARGEST
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.labels.notation import Units
from hbb2obb_gui.dataset.labels.objects import (
    CLASS,
    SHAPE,
    Field,
    FieldPath,
    Fields,
    Key,
    LabelObject,
    Role,
    says_something,
)
from hbb2obb_gui.dataset.text import Encoding, decode, excerpt

MARKS = ("difficult", "truncated", "occluded", "iscrowd")
OWN_ID = "class_id"  # Our own field, which an export adds where a class's name is ambiguous.
UNLISTED = 999_999  # The class of a name that came into the files after the dataset was opened.
BAD_NUMBER, NEGATIVE, NO_NAME = "has a missing or faulty number", "has a negative size", "has no class"
NO_SHAPE = "has no box"
MASKED = "This box has a mask, which wouldn't follow. Change both in the tool that drew them."
KEYFRAME = ("attributes", "keyframe")  # On import, CVAT drops a track's boxes that aren't keyframes.
_SHARED_IDS = ("track_id", "group_id")  # Objects of one image that share one are parts of one thing.


class Item(NamedTuple):
    """One object as its file states it. With no box and no fault, it is a point or a line."""

    name: str
    box: Box | None  # Its class is 0.
    fault: str = ""
    marks: Mapping[str, bool] = {}  # Those of MARKS that are stated.
    others: tuple[str, ...] = ()  # The names of its other fields that aren't empty.
    own_id: object = None


class ImageFacts(NamedTuple):
    path: str  # From the label file's folder.
    size: Size
    stated_size: Size | None = None  # As its entry in a COCO file has it.
    keypoints: Mapping[str, int] = {}  # By `class_name`: how many that file's objects have, where known.


class ClassIds:
    """Translates between the class names in label files and the dataset's class ids."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self._ids: dict[str, int] = {}
        self.spellings: Mapping[str, str] = {}  # By `class_name`, as the label files have them.
        self.use(names)

    def use(self, names: Mapping[int, str]) -> None:
        """A class's earlier names still give its id, since files may hold them."""
        self.names = names
        self._ids = self._ids | {class_name(name): key for key, name in sorted(names.items(), reverse=True)}

    def renumbered(self, new_ids: Mapping[int, int]) -> "ClassIds":
        changed = copy.copy(self)
        changed.names = {new_ids.get(key, key): name for key, name in self.names.items()}
        changed._ids = {name: new_ids.get(key, key) for name, key in self._ids.items()}
        return changed

    def outdated(self, names: Mapping[int, str]) -> dict[int, str]:
        """Those of `names` whose class had another name before, which files may still hold."""
        return {key: names[key] for old, key in self._ids.items() if old != class_name(names.get(key, old))}

    def id_of(self, stated: str) -> int:
        name = class_name(stated)
        number = int(name) if name.isdecimal() and len(name) < 7 else UNLISTED
        return self._ids.get(name, UNLISTED if number in self.names else number)

    def name_of(self, class_id: int) -> str:
        if class_id == UNLISTED:
            raise InputError("That class is new in the label files. Open the dataset again to use it.")
        name = self.names.get(class_id, str(class_id))
        return self.spellings.get(class_name(name), name)


class Source(NamedTuple):
    """What a format needs besides a file's bytes."""

    file: str
    codec: str | None = None
    classes: ClassIds = ClassIds({})
    picture: ImageFacts | None = None
    template: "NamedLabels | None" = None  # Another file, whose layout new objects copy.


class NamedLabels(Labels):
    stated_size: Size | None = None

    def __init__(self, content: bytes | None, source: Source) -> None:
        """No content gives the labels of a file yet to be made."""
        self.source, self._known = source, dict[str, Item | None]()
        self._as_read = self._read(content)
        self._take(self._as_read)

    @abstractmethod
    def _read(self, content: bytes | None) -> tuple[str, ...]: ...

    @abstractmethod
    def _item(self, line: str) -> Item | None:
        """None for a line that is no object."""

    @abstractmethod
    def _named(self, line: str, name: str) -> str: ...

    @abstractmethod
    def _placed(self, line: str, old: Box, new: Box) -> str: ...

    @abstractmethod
    def _new(self, like: str | None, box: Box) -> str:
        """An object with the fields of `like`, but none of their values. The caller sets its name."""

    @abstractmethod
    def _details(self, line: str) -> dict[Key, Field]:
        """The line's fields besides its class."""

    @abstractmethod
    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        """With that field as the line `source` has it. With no source, the field is removed."""

    def _classed(self, line: str, name: str) -> str:
        """As an object of another class. Unlike a new name for its class, that may change more."""
        return self._named(line, name)

    @abstractmethod
    def _with_movable_shape(self, line: str, box: Box) -> str:
        """With `box`, which is its own, in place of a mask that can't follow it."""

    def _fits_image(self, line: str, size: Size) -> bool:
        """False if it has a mask that is for an image of another size."""
        return True

    def _as_new(self, line: str) -> str:
        """Without its own id."""
        for path in self.object_of(line, (1, 1)).keys_of(Role.ID):
            assert isinstance(path, tuple)
            line = self._with_field(line, None, path)
        return line

    @property
    def units(self) -> Units:
        return Units.PIXELS

    @property
    def unread_shapes(self) -> str | None:
        return None

    @property
    def form(self) -> Form:
        forms = Counter(box.form for _, box in self._examples())
        return max(forms, key=forms.__getitem__, default=Form.UPRIGHT)

    @property
    def problems(self) -> list[Problem]:
        source, found = self.source, []
        if source.picture and self.stated_size and self.stated_size != source.picture.size:
            stated, real = ("×".join(map(str, size)) for size in (self.stated_size, source.picture.size))
            found.append(f"it says {stated} for an image of {real}. Check that the boxes fit.")
        for line, item in enumerate(self.items):
            if item and item.fault:
                found.append(f"{self.place_of(line)} {item.fault}. It is kept as it is.")
            elif item and item.box and source.classes.id_of(item.name) == UNLISTED:
                found.append(f"the class {excerpt(item.name)} is new. Open the dataset again to list it.")
        return [Problem(source.file, None, text) for text in dict.fromkeys(found)]

    def boxes(self, size: Size) -> Boxes:
        return Boxes.of([box for item in self.items if (box := self._box(item))])

    def regions(self, size: Size) -> Boxes:
        return Boxes.of([box for item in self.items if (box := self._box(item, crowd=True))])

    def box_of(self, line: str, size: Size) -> Box | None:
        return self._box(self._item_of(line))

    def object_of(self, line: str, size: Size) -> LabelObject:
        item = self._item_of(line)
        return LabelObject(line, self._box(item) or self._box(item, crowd=True), self._fields)

    def with_fields(self, line: str, source: LabelObject, keys: Collection[Key], size: Size) -> str:
        own, paths = self._fields(line), {key for key in keys if isinstance(key, tuple)}
        if CLASS in keys:
            item = self._item_of(source.line)
            if not (item and CLASS in own and CLASS in source.fields):
                return source.line  # One of them is faulty.
            line = self._named(line, item.name)
        if SHAPE in keys:
            paths |= {
                path
                for path, each in (*own.items(), *source.fields.items())
                if isinstance(path, tuple)
                and each.role is Role.BOX
                and own.get(path) != source.fields.get(path)
            }
        # In the source's order, which the fields that are new here then keep.
        for path in (
            *sorted(paths - source.fields.keys()),
            *(each for each in source.fields if each in paths),
        ):
            assert isinstance(path, tuple)
            line = self._with_field(line, source.line, path)
        return line

    def copied_line(self, original: LabelObject, box: Box, size: Size) -> str:
        assert original.box
        line = self._as_new(original.line)
        for path, field in original.fields.items():
            is_shared_id = isinstance(path, tuple) and path[-1] in _SHARED_IDS
            if is_shared_id and any(self._fields(each).get(path) == field for each in self.lines):
                assert isinstance(path, tuple)
                line = self._with_field(line, self._new(original.line, original.box), path)
        inside = box.bounds if box.outline else to_centres(clip(box.corners, size))

        def placed(line: str, old: Box) -> str:
            return self.changed_line(self._placed(line, old, box), size, bounds=inside)

        with suppress(InputError):
            if self._fits_image(line, size):
                return placed(line, original.box)
        return placed(self._with_movable_shape(line, original.box), original.box)

    def with_class_ids(self, new_ids: Mapping[int, int]) -> Self:
        changed = copy.copy(self)
        changed.source = self.source._replace(classes=self.source.classes.renumbered(new_ids))
        return changed

    def line_classes(self) -> list[int | None]:
        """Points and lines have one too, if their name is a class."""
        ids = (self.source.classes.id_of(item.name) if item else UNLISTED for item in self.items)
        return [None if each == UNLISTED else each for each in ids]

    def with_lines(self, lines: Iterable[str]) -> Self:
        changed = copy.copy(self)
        changed._take(tuple(lines))
        return changed

    def renamed(self, names: Mapping[int, str | None]) -> Self:
        """The objects of a class whose new name is None are deleted."""
        lines = []
        for line, class_id in zip(self.lines, self.line_classes(), strict=True):
            if class_id is None or class_id not in names:
                lines.append(line)
            elif name := names[class_id]:
                lines.append(self._named(line, name))
        return self.with_lines(lines)

    def renumbered(self, mapping: Mapping[int, int]) -> Self:
        return self.renamed(names_after(self.source.classes, mapping))

    def new_line(self, box: Box, size: Size) -> str:
        like = {each.form: line for line, each in self._examples()}
        form = box.form if box.form in like and box.form is not Form.UPRIGHT else self.form
        if form in (Form.UPRIGHT, Form.POSE):
            box = Box(box.class_id, to_centres(clip(box.corners, size)))
        else:
            box = box.outlined(form)
        return self._classed(self._new(like.get(form), box), self.source.classes.name_of(box.class_id))

    def changed_line(
        self,
        line: str,
        size: Size | None,
        *,
        class_id: int | None = None,
        bounds: Floats | None = None,
        outline: Outline | None = None,
    ) -> str:
        old = self.object_of(line, (1, 1)).box
        assert old
        if class_id is not None and class_id != old.class_id:
            line = self._classed(line, self.source.classes.name_of(class_id))
        if outline:
            return self._placed(line, old, old.turned_to(outline))
        if bounds is None or np.allclose(bounds, old.bounds, rtol=0, atol=1e-6):
            return line
        new = old.placed(np.asarray(bounds, np.float64))
        if size and not old.outline and old.shift_to(new.bounds) is None:
            new = new._replace(bounds=to_centres(clip(new.corners, size)))
        return self._placed(line, old, new)

    def scored_line(self, line: str, score: float) -> str:
        return line

    def place_of(self, line: int) -> str:
        return f"object {sum(map(bool, self.items[: line + 1]))}"

    def holds_anything(self, lines: Iterable[str]) -> bool:
        return any(map(self._item_of, lines)) or any(
            says_something(each.value) for each in self.image_fields.values()
        )

    def _fields(self, line: str) -> Fields:
        item, fields = self._item_of(line), self._details(line)
        if not (item and item.box):  # There is no shape to compare in their place.
            fields |= {key: Field(each.value) for key, each in fields.items() if each.role is Role.BOX}
        if item and class_name(item.name):
            class_id = self.source.classes.id_of(item.name)
            fields[CLASS] = Field(class_name(item.name) if class_id == UNLISTED else class_id)
        return fields

    def _take(self, lines: tuple[str, ...]) -> None:
        self.lines, self.items = lines, list(map(self._item_of, lines))
        self.box_lines = np.flatnonzero([item is not None and _is_box(item) for item in self.items])

    def _item_of(self, line: str) -> Item | None:
        if line not in self._known:
            self._known[line] = self._item(line)
        return self._known[line]

    def _box(self, item: Item | None, crowd: bool = False) -> Box | None:
        if item and item.box and _is_box(item) != crowd:
            return item.box._replace(class_id=self.source.classes.id_of(item.name))
        return None

    def _examples(self) -> list[tuple[str, Box]]:
        """The boxes as they were read, else those of the template."""
        own = [(line, box) for line in self._as_read if (box := self._box(self._item_of(line)))]
        return own or (self.source.template._examples() if self.source.template else [])

    @cached_property
    def names(self) -> list[str]:
        """The boxes' class names, as they were read."""
        return [item.name for item in map(self._item_of, self._as_read) if item and item.box]


def _is_box(item: Item) -> bool:
    return item.box is not None and not item.marks.get("iscrowd")


def names_after(classes: ClassIds, mapping: Mapping[int, int]) -> dict[int, str | None]:
    """New names for the classes that a remap merges (the lowest id's name) or drops (None)."""
    first = {new: old for old, new in sorted(mapping.items(), reverse=True)}
    return {
        old: classes.name_of(first[mapping[old]]) if old in mapping else None
        for old in classes.names.keys() | mapping.keys()
        if old not in mapping or first[mapping[old]] != old
    }


def editable_text(content: bytes, source: Source) -> tuple[str, Encoding]:
    text, encoding = decode(content, source.file, source.codec)
    if not encoding.is_unicode and encoding.encode(text) != content:
        raise InputError(f"{source.file} can't be written back as {encoding.codec}. Save it as UTF-8.")
    return text, encoding


def class_name(stated: object) -> str:
    """Names that look the same are the same: a no-break space or a decomposed é makes no second class."""
    words = unicodedata.normalize("NFC", "" if stated is None else str(stated)).replace("\0", " ").split()
    return " ".join(words)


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
    """The folders and the name in a path or URL from any system."""
    if link := re.fullmatch(r"\w+://.*|.*/\?d=.*", stated.strip()):
        path, _, query = link[0].partition("?")
        path = unquote(re.sub(r"^\w+://[^/]*", "", path))
        stated = parse_qs(query).get("d", [path])[0]  # Label Studio's files are in `d`.
    return [part for part in re.split(r"[\\/]", stated.strip()) if part.strip(".")] or ["_"]


def item_of(
    name: object, shape: Frame | Outline | None, fields: Mapping[str, Any], turned: bool = False
) -> Item:
    """`fields` are those besides the name and the shape. A frame that isn't `turned` is an upright box."""
    marks = {key: says_something(fields[key]) for key in MARKS if fields.get(key) not in (None, "")}
    others = tuple(key for key in fields if key not in (*MARKS, OWN_ID) and says_something(fields[key]))
    box, fault = None, ""
    if not class_name(name):
        fault = NO_NAME
    elif shape is None:
        fault = NO_SHAPE
    elif not np.isfinite(shape.points if isinstance(shape, Outline) else shape).all():
        fault = BAD_NUMBER
    elif isinstance(shape, Outline):
        box = Box(0, shape.bounds, outline=shape)
    elif min(shape.width, shape.height) < 0:
        fault = NEGATIVE
    else:
        box = Box(0, np.array(shape[:4]))
        box = box.with_outline(shape.outline) if turned else box
    return Item("" if name is None else str(name), box, fault, marks, others, fields.get(OWN_ID))


def frame_between(edges: Iterable[float], degrees: float = 0) -> Frame:
    x1, y1, x2, y2 = edges
    return Frame((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))


def edges_of(box: Box, like: Sequence[str]) -> list[float]:
    """x1 y1 x2 y2 before any rotation. They are whole pixels if the numbers in `like` are."""
    xc, yc, width, height = box.outline.frame[:4] if box.outline and box.outline.oriented else box.bounds
    edges = np.array([xc - width / 2, yc - height / 2, xc + width / 2, yc + height / 2])
    if are_whole(like):
        edges = np.floor(edges.round(3) + 0.5)
        edges[2:] = np.maximum(edges[2:], edges[:2] + 1)
    return list(edges.tolist())


def whole_offset(offset: Floats, like: Sequence[str]) -> Floats:
    """Rounded as `edges_of` rounds, if the numbers in `like` are whole pixels."""
    return np.floor(offset.round(3) + 0.5) if are_whole(like) else offset


def are_whole(numbers: Sequence[str]) -> bool:
    return not re.search("[.eE]", "".join(numbers))


def spelt(value: float, like: str, decimals: int = 2) -> str:
    """A number in the form of the one that it replaces, which stays if it is the same."""
    if abs(value - number(like)) < 1e-6:
        return like
    value = round(value, min(max(len(like.partition(".")[2]), decimals), 6)) + 0.0
    return str(int(value)) if value.is_integer() and are_whole([like]) else repr(value)
