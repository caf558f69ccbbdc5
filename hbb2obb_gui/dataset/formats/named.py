"""What the editable formats but YOLO share: objects that name their class, and are edited as text."""

import copy
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Box, Boxes, Form, Outline, same_shape
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Size, clip, to_centres
from hbb2obb_gui.core.messages import Message, Option, advice
from hbb2obb_gui.dataset.formats.annotation import Annotation
from hbb2obb_gui.dataset.formats.base import (
    Contents,
    Context,
    EditableFormat,
    Exported,
    ImageEntry,
    Input,
    SkeletonOf,
)
from hbb2obb_gui.dataset.formats.box_fit import Order
from hbb2obb_gui.dataset.formats.collection import Notes
from hbb2obb_gui.dataset.formats.groups import GROUP
from hbb2obb_gui.dataset.formats.numbers import spelling
from hbb2obb_gui.dataset.formats.placement import Placement
from hbb2obb_gui.dataset.formats.readings import ImageReading, Mismatch, Stated, form_among, in_form
from hbb2obb_gui.dataset.formats.yolo.labels import LARGEST_NORMALIZED
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.labels.classes import UNLISTED, class_name, names_after
from hbb2obb_gui.dataset.labels.interface import NO_TRACKS, Labels, Units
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
from hbb2obb_gui.dataset.text import excerpt

MASKED = "This box has a mask, which wouldn't follow. Change both in the tool that drew them."
_NORMALISED_PARTS = (
    "This box is normalised, and its mask, keypoints or parts wouldn't follow. Export the dataset, which "
    "gives pixels, and change it there."
)
_NOT_WRITABLE = (
    "This file's numbers are scaled to the image, and can't hold that shape. Export the dataset, which "
    "gives the image's own pixels, and change it there."
)
KEYFRAME = ("attributes", "keyframe")  # On import, CVAT drops a track's boxes that aren't keyframes.
_AS_WRITTEN = ImageReading(Placement((1, 1), (1, 1)))


class NamedLabels(Labels):
    """A format gives and takes boxes in its file's own units. The public methods have the image's pixels.

    For an object with `forms`, the format's bounds are the four numbers as written.
    """

    image_name = ""  # As the file states it, if it does.
    stated_size: Size | None = None

    def __init__(self, content: bytes | None, context: Context) -> None:
        """No content gives the labels of a file yet to be made."""
        self.context, self._known = context, dict[str, Annotation | None]()
        self.numbering = context.numbering
        self._formed: dict[str, Annotation | None] = {}
        self._as_read = self._read(content)
        self._take(self._as_read)

    @abstractmethod
    def _read(self, content: bytes | None) -> tuple[str, ...]: ...

    @abstractmethod
    def _annotation(self, line: str) -> Annotation | None:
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

    def _with_track(self, line: str, path: FieldPath, track: int) -> str:
        """With that id in the field `path`, which it has."""
        raise InputError(NO_TRACKS)

    def _classed(self, line: str, name: str) -> str:
        """As an object of another class. Unlike a new name for its class, that may change more."""
        return self._named(line, name)

    def _with_movable_shape(self, line: str, box: Box) -> str:
        """With `box`, which is its own, in place of a mask that can't follow it."""
        return line

    def detailed(self) -> Iterator[Annotation]:
        """Its annotations for an import or an export, also with the details that a review doesn't need."""
        return filter(None, self.annotations)

    def _fits_image(self, line: str, size: Size) -> bool:
        """False if it has a mask that is for an image of another size."""
        return True

    def _as_new(self, line: str) -> str:
        """Without its own id."""
        for path in self.object_of(line, (1, 1)).paths_of(Role.ID):
            line = self._with_field(line, None, path)
        return line

    @property
    def stated(self) -> Stated | None:
        """The boxes as they were read. None if the image can't be."""
        if not (picture := self.context.picture):
            return None
        width, height = picture.size
        header = Header(
            "", (height, width) if picture.orientation >= 5 else picture.size, picture.orientation
        )
        return Stated.of(map(self._as_written, self._as_read), self.stated_size, header)

    @cached_property
    def reading(self) -> ImageReading:
        style, chosen = self.context.style, self.context.reading
        units = style.units if style.forced else None
        if not chosen or (self._seems_plain and not (units or chosen.normalised)):
            return _AS_WRITTEN
        return ImageReading.of(stated, chosen, units) if (stated := self.stated) else _AS_WRITTEN

    @property
    def _seems_plain(self) -> bool:
        """A quick look, which spares most images the rest: it has the stated size, and a box in pixels."""
        picture, written = self.context.picture, map(self._as_written, self._as_read)
        if not picture or picture.orientation != 1 or self.stated_size not in (None, picture.size):
            return False
        return any(max(each.box.bounds) > LARGEST_NORMALIZED for each in written if each and each.box)

    @property
    def box_form(self) -> Order | None:
        """Of the objects that have `forms`. None is the first of those."""
        return self.context.reading.form if self.context.reading else None

    @property
    def form(self) -> Form:
        forms = Counter(box.form for _, box in self._examples())
        return max(forms, key=forms.__getitem__, default=Form.UPRIGHT)

    @property
    def holds_tracks(self) -> bool:
        return self._tracked_example is not None

    @cached_property
    def _tracked_example(self) -> str | None:
        """A line with a track id, as it was read here or in the template."""
        for labels in (self, self.context.template):
            if isinstance(labels, NamedLabels):
                for line in labels._as_read:
                    if self._is_tracked(labels._as_written(line)):
                        return line
        return None

    def _is_tracked(self, annotation: Annotation | None) -> bool:
        if not (annotation and annotation.box and annotation.box.track > NO_TRACK):
            return False
        return annotation.is_surely_tracked or self.numbering.follows_objects()

    def _retracked(self, line: str, track: int) -> str:
        """In CVAT's files, it becomes a keyframe."""
        own = self._as_written(line)
        like = line if self._is_tracked(own) else self._tracked_example
        if not (like and (example := self._as_written(like))):
            raise InputError(NO_TRACKS)
        for path in (example.track_field, *[KEYFRAME] * (KEYFRAME in self._details(like))):
            line = self._with_field(line, like, path)
        return self._with_track(line, example.track_field, track)

    @property
    def problems(self) -> list[Message]:
        context, found = self.context, []
        for line, annotation in enumerate(self.annotations):
            if annotation and annotation.fault:
                found.append(f"{self.place_of(line)} {annotation.fault}. It is kept as it is.")
            elif annotation and annotation.box and context.classes.id_of(annotation.name) == UNLISTED:
                found.append(
                    f"the class {excerpt(annotation.name)} is new. Open the dataset again to list it."
                )
        texts = [*self._of_reading(), *map(Message, dict.fromkeys(found))]
        return [each.at(context.file) for each in texts]

    def _of_reading(self) -> Iterator[Message]:
        """What was assumed for this image, and that the dataset's notices don't say."""
        reading, chosen, picture = self.reading, self.context.reading, self.context.picture
        if reading.shares and not (reading.is_forced or (chosen and chosen.normalised)):
            text = "its boxes would be specks in pixels, so they are read as normalised, 0 to 1."
            yield advice(text, "If they are pixels, give {}.", Option("units", Units.PIXELS))
        says = ""
        if picture and self.stated_size and self.stated_size != picture.size:
            stated, real = ("×".join(map(str, size)) for size in (self.stated_size, picture.size))
            says = f"it says {stated} for an image of {real}"
        if reading.pixels.orientation != 1:
            text = f"{says or 'its image has an EXIF orientation'}, so its boxes are turned upright with it."
        elif reading.pixels.moves and not reading.writes_shares:
            text = f"{says}, so its boxes are scaled."
        else:
            if says and not (reading.mismatch is Mismatch.SCALED and reading.writes_shares):
                yield Message(f"{says}. Check that the boxes fit.")
            return
        yield advice(text, "To take them as they are written, give {}.", Option("units", Units.PIXELS))

    def boxes(self, size: Size) -> Boxes:
        return Boxes.of(list(filter(None, map(self._box, self.annotations))))

    def regions(self, size: Size) -> Boxes:
        return Boxes.of(list(filter(None, (self._box(each, crowd=True) for each in self.annotations))))

    def box_of(self, line: str, size: Size) -> Box | None:
        return self._box(self._annotation_of(line))

    def object_of(self, line: str, size: Size) -> LabelObject:
        annotation = self._annotation_of(line)
        return LabelObject(line, self._box(annotation) or self._box(annotation, crowd=True), self._fields)

    def with_fields(self, line: str, source: LabelObject, keys: Collection[Key], size: Size) -> str:
        own, theirs = self.object_of(line, size), source.by_path
        paths = {key for key in keys if isinstance(key, tuple)}
        if CLASS in keys:
            annotation = self._annotation_of(source.line)
            if not (annotation and CLASS in own.fields and CLASS in source.fields):
                return source.line  # One of them is faulty.
            line = self._named(line, annotation.name)
        if SHAPE in keys:
            of_box = own.paths_of(Role.BOX) | source.paths_of(Role.BOX)
            paths |= {path for path in of_box if own.fields.get(path) != theirs.get(path)}
        # In the source's order, which the fields that are new here then keep.
        for path in (*sorted(paths - theirs.keys()), *filter(paths.__contains__, theirs)):
            line = self._with_field(line, source.line, path)
        return self._kept_in_place(line, source) if SHAPE in keys else line

    def adopted(self, other: LabelObject, size: Size) -> str:
        return self._kept_in_place(other.line, other)

    def _kept_in_place(self, line: str, source: LabelObject) -> str:
        """For a line with the shape of one in another version of the file, which may state another size."""
        box, read = source.box, self.object_of(source.line, (1, 1)).box
        if box and read and not same_shape(read, box):
            with suppress(InputError):
                return self._moved(line, box)
        return line

    def copied_line(self, original: LabelObject, box: Box, size: Size) -> str:
        assert original.box
        line = self._as_new(original.line)
        for path, field in original.by_path.items():
            if path[-1] == GROUP and any(self._fields(each).get(path) == field for each in self.lines):
                line = self._with_field(line, self._new(original.line, original.box), path)
        if self.holds_tracks or original.box.track > NO_TRACK:
            line = self._retracked(line, self._free_track(original.box.track))
        inside = box.bounds if box.outline else self._inside(box, size)

        def placed(line: str) -> str:
            return self.changed_line(self._moved(line, box), size, bounds=inside)

        with suppress(InputError):
            if self._fits_image(line, self.reading.pixels.source if self.reading.moves else size):
                return placed(line)
        return placed(self._with_movable_shape(line, self._stated_box(line) or original.box))

    def with_class_ids(self, new_ids: Mapping[int, int]) -> Self:
        changed = copy.copy(self)
        changed.context = self.context._replace(classes=self.context.classes.renumbered(new_ids))
        if not self.context.classes.as_ids:
            return changed
        return changed.renamed({old: str(new) for old, new in new_ids.items()})

    def line_classes(self) -> list[int | None]:
        """Points and lines have one too, if their name is a class."""
        ids = (self.context.classes.id_of(each.name) if each else UNLISTED for each in self.annotations)
        return [None if each == UNLISTED else each for each in ids]

    def with_lines(self, lines: Iterable[str]) -> Self:
        changed = copy.copy(self)
        changed._take(tuple(lines))
        return changed

    def renamed(self, names: Mapping[int, str | None]) -> Self:
        lines = []
        for line, class_id in zip(self.lines, self.line_classes(), strict=True):
            if class_id is None or class_id not in names:
                lines.append(line)
            elif name := names[class_id]:
                lines.append(self._named(line, name))
        return self.with_lines(lines)

    def renumbered(self, mapping: Mapping[int, int]) -> Self:
        return self.renamed(names_after(self.context.classes, mapping))

    def new_line(self, box: Box, size: Size) -> str:
        track, like = box.track, {each.form: line for line, each in self._examples()}
        form = box.form if box.form in like and box.form is not Form.UPRIGHT else self.form
        if form in (Form.UPRIGHT, Form.POSE):
            box = Box(box.class_id, self._inside(box, size))
        else:
            box = box.outlined(form)

        def made(box: Box) -> str:
            return self._classed(self._new(like.get(form), box), self.context.classes.name_of(box.class_id))

        # Only a line of the format's own making tells whether it takes bounds or four numbers.
        line = self._written(box, self.reading.for_new, self._as_written(made(box)), made)
        return self._retracked(line, self._free_track(track)) if self.holds_tracks else line

    def changed_line(
        self,
        line: str,
        size: Size | None,
        *,
        class_id: int | None = None,
        bounds: Floats | None = None,
        outline: Outline | None = None,
        track: int | None = None,
    ) -> str:
        old = self.object_of(line, (1, 1)).box
        assert old
        if track is not None and track != old.track:
            line = self._retracked(line, track)
        if class_id is not None and class_id != old.class_id:
            line = self._classed(line, self.context.classes.name_of(class_id))
        if outline:
            return self._moved(line, old.turned_to(outline))
        if bounds is None or np.allclose(bounds, old.bounds, rtol=0, atol=1e-6):
            return line
        new = old.placed(np.asarray(bounds, np.float64))
        if size and not old.outline and old.shift_to(new.bounds) is None:
            new = new._replace(bounds=self._inside(new, size))
        return self._moved(line, new)

    def _inside(self, box: Box, size: Size) -> Floats:
        return to_centres(clip(box.corners, size)) if self.ends_at_edge else box.bounds

    def _moved(self, line: str, new: Box) -> str:
        annotation, own = self._as_written(line), self._stated_box(line)
        assert annotation and annotation.box and own
        placement = self.reading.placement(own.bounds)
        if placement is self.reading.shares and self.object_of(line, (1, 1)).paths_of(Role.ATTACHED):
            raise InputError(_NORMALISED_PARTS)
        old = annotation.box if annotation.forms else own
        return self._written(new, placement, annotation, lambda box: self._placed(line, old, box))

    def _written(
        self, box: Box, placement: Placement, like: Annotation | None, write: Callable[[Box], str]
    ) -> str:
        """The line that `write` makes of the box in the file's units, unless it would be read as another."""
        stated, is_share = placement.inverse.box(box), placement is self.reading.shares
        if like and like.forms:
            numbers = form_among(like.forms, self.box_form).numbers(stated.bounds.tolist())
            stated = stated._replace(bounds=np.array(numbers))
        with spelling(shares=is_share):
            line = write(stated)
        if self.reading.moves:
            read = self.object_of(line, (1, 1)).box
            rounding = 1.5 * max(1, 0 if is_share else placement.scale.max())
            if not read or np.abs(read.corners - box.corners).max() > rounding:
                raise InputError(_NOT_WRITABLE)
        return line

    def place_of(self, line: int) -> str:
        return f"object {sum(map(bool, self.annotations[: line + 1]))}"

    def holds_anything(self, lines: Iterable[str]) -> bool:
        return any(map(self._annotation_of, lines)) or any(
            says_something(each.value) for each in self.image_fields.values()
        )

    def _fields(self, line: str) -> Fields:
        annotation, fields = self._annotation_of(line), self._details(line)
        if not (annotation and annotation.box):  # There is no shape to compare in their place.
            fields |= {key: Field(each.value) for key, each in fields.items() if each.role is Role.BOX}
        if annotation and class_name(annotation.name):
            class_id = self.context.classes.id_of(annotation.name)
            fields[CLASS] = Field(class_name(annotation.name) if class_id == UNLISTED else class_id)
        return fields

    def _take(self, lines: tuple[str, ...]) -> None:
        self.lines, self.annotations = lines, list(map(self._annotation_of, lines))
        self.box_lines = np.flatnonzero(
            [bool(each and each.box and not each.is_crowd) for each in self.annotations]
        )

    def _as_written(self, line: str) -> Annotation | None:
        if line not in self._known:
            self._known[line] = self._annotation(line)
        return self._known[line]

    def _annotation_of(self, line: str) -> Annotation | None:
        """With true bounds, in the file's units. With no reading yet, as for an import, it is as written."""
        if line not in self._formed:
            annotation, reading = self._as_written(line), self.context.reading
            self._formed[line] = in_form(annotation, reading.form) if annotation and reading else annotation
        return self._formed[line]

    def _stated_box(self, line: str) -> Box | None:
        annotation = self._annotation_of(line)
        return annotation.box if annotation else None

    def _box(self, annotation: Annotation | None, crowd: bool = False) -> Box | None:
        if annotation and annotation.box and annotation.is_crowd == crowd:
            box = annotation.box if self.reading is _AS_WRITTEN else self.reading.box(annotation.box)
            class_id = self.context.classes.id_of(annotation.name)
            return Box(class_id, box.bounds, np.nan, box.outline, self.track_of(annotation))
        return None

    def track_of(self, annotation: Annotation) -> int:
        return annotation.box.track if annotation.box and self._is_tracked(annotation) else NO_TRACK

    def _examples(self) -> list[tuple[str, Box]]:
        """The boxes as they were read, else those of the template. They are in the file's units."""
        for labels in (self, self.context.template):
            if isinstance(labels, NamedLabels):
                written = ((line, labels._as_written(line)) for line in labels._as_read)
                read = ((line, in_form(each, self.box_form)) for line, each in written if each)
                if found := [(line, each.box) for line, each in read if each.box and not each.is_crowd]:
                    return found
        return []

    @cached_property
    def names(self) -> list[str]:
        """The boxes' class names, as they were read."""
        return [each.name for each in map(self._as_written, self._as_read) if each and each.box]


class NamedFormat(EditableFormat):
    labels: ClassVar[type[NamedLabels]]
    name_pattern: ClassVar[bytes] = b""  # It finds every class name in a file, and perhaps more.
    object_noun: ClassVar[str] = "object"

    def parse(self, content: bytes | None, context: Context) -> NamedLabels:
        return self.labels(content, context)

    def read(self, content: bytes, given: Input) -> Contents:
        return Contents([self._entry_of(self.parse(content, given.context), given)])

    def _entry_of(self, labels: NamedLabels, given: Input) -> ImageEntry:
        annotations = [
            each._replace(place=f"{given.file}, {self.object_noun} {count}")
            for count, each in enumerate(labels.detailed(), 1)
        ]
        return ImageEntry(labels.image_name, labels.stated_size, annotations=annotations)

    def exported(
        self, labels: Labels, size: Size, file: str, notes: Notes, skeleton_of: SkeletonOf
    ) -> Exported:
        assert isinstance(labels, NamedLabels)
        boxes, details, unboxed = [], [], 0
        for each in sorted(labels.detailed(), key=lambda each: each.is_crowd):
            if each.box is None:
                unboxed += 1
                continue
            box = labels.reading.box(each.box)
            class_id = labels.context.classes.id_of(each.name)
            boxes.append(box._replace(class_id=class_id, track=labels.track_of(each)))
            details.append(labels.reading.details(each.details))
            has_others = any(key != "pose" or not each.details.view for key in each.others)
            notes.add("Boxes with further fields, written without them", file, has_others)
        notes.add("Points, lines and faulty objects, left out", file, unboxed)
        for problem in labels.problems:
            notes.add("Problems in the label files", Message(problem.text, problem.where).rstrip("."))
        return Exported(Boxes.of(boxes), details, not unboxed)

    def stated(self, content: bytes | None, context: Context) -> Stated | None:
        return self.parse(content, context).stated

    def names_in(self, paths: Iterable[Path], context: Context) -> set[str]:
        """For speed, only a file that seems to have a new name is parsed."""
        names, spellings, finder = set[str](), set[bytes](), re.compile(self.name_pattern or b"$")
        for path in paths:
            with suppress(InputError):  # It is reported with its image.
                content = self.read_bytes(path) or b""
                found = set(finder.findall(content)) - {b""}
                if not found or not found <= spellings:
                    own = set(self.parse(content, context._replace(file=path.name)).names)
                    names |= own
                    if len(found) == len(own):
                        spellings |= found
        return names
