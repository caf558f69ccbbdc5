"""The JSON of labelme and X-AnyLabeling. A line is one object: one of the `shapes`, or several of a group.

The shapes of a line need not be neighbours in the file, and a save puts each back in its place.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, Self

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes, Form, Frame, Outline, same_shape
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Message, Place
from hbb2obb_gui.dataset.formats.annotation import BAD_NUMBER, Annotation, annotation_of, frame_between
from hbb2obb_gui.dataset.formats.base import (
    ANNOTATION_FOLDERS,
    LABEL_FOLDERS,
    Exported,
    ImageEntry,
    Input,
    SkeletonOf,
)
from hbb2obb_gui.dataset.formats.collection import Notes
from hbb2obb_gui.dataset.formats.groups import (
    GROUP,
    Keypoint,
    Shape,
    main_shape,
    objects_among,
    whole,
    with_keypoints,
)
from hbb2obb_gui.dataset.formats.json_text import (
    JsonText,
    blanked,
    dumps_like,
    flattened,
    member_of,
    with_member,
    with_members,
    with_numbers,
)
from hbb2obb_gui.dataset.formats.named import MASKED, NamedFormat, NamedLabels
from hbb2obb_gui.dataset.formats.numbers import are_whole, edges_of, number, stated_size, whole_offset
from hbb2obb_gui.dataset.labels.classes import LABELME_MARKERS, UNLISTED, class_name
from hbb2obb_gui.dataset.labels.diff import LineEdit, edits_between
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.labels.objects import Field, FieldPath, Fields, Key, Role, says_something
from hbb2obb_gui.dataset.text import decode, excerpt

_ORIENTED, _POLYGONS = ("rotation", "oriented_rectangle"), ("polygon", "quadrilateral")
_BY_BOUNDS = ("rectangle", "mask", "circle")
_NO_AREA = ("point", "points", "line", "linestrip")
_IGNORED = "__ignore__"
_LEFT_OUT = "Shapes called __ignore__ or _background_, left out"
_JOINT = "\x1e"  # Between the shapes of a line. JSON can't hold it.
_PARTS = ("parts",)  # The field that stands for an object's other shapes.
_OF_X_ANYLABELING = {"difficult", "attributes", "kie_linking"}
_UNDERSTOOD = ("label", "points", "shape_type", "direction", "visible")
_ROLES = dict.fromkeys(("points", "shape_type", "direction"), Role.BOX) | {
    "mask": Role.ATTACHED,
    "id": Role.ID,
}
_BOOKKEEPING = ("version", "imagePath", "imageData", "imageWidth", "imageHeight")  # Each save rewrites these.
_NEW_SHAPE: dict[str, Any] = {
    "label": "",
    "points": [[0.0, 0.0]] * 2,
    "group_id": None,
    "shape_type": "",
    "flags": {},
}


class LabelmeLabels(NamedLabels):
    def _read(self, content: bytes | None) -> tuple[str, ...]:
        shapes: list[Any] = []
        file, codec = self.context.file, self.context.codec
        if content is None:
            content, codec = self._new_file(), None
        self.text = JsonText(content, file, codec, {"shapes": shapes.append})
        if "shapes" not in self.text.lists:
            raise InputError(f"{file} is not labelme's: it has no list of “shapes”. Move it away.")
        self.image_name = str(self.text.values.get("imagePath") or "")
        self.stated_size = stated_size(*map(self.text.values.get, ("imageWidth", "imageHeight")))
        texts = self.text.lists["shapes"].items
        self._shapes = dict(zip(texts, map(_shape, shapes), strict=True))
        objects = self._objects(texts)
        self._places = [at for members in objects for at in members]  # Of the lines' shapes, in the file.
        return tuple(_JOINT.join(texts[at] for at in members) for members in objects)

    def to_bytes(self) -> bytes:
        return self.text.to_bytes({"shapes": [text for text, _ in self._in_order(self._kept_apart())]})

    def _in_order(self, lines: Sequence[str]) -> list[tuple[str, int]]:
        """Their shapes as the file is to have them, each with the number of its line."""
        shapes = [(text, row) for row, line in enumerate(lines) for text in line.split(_JOINT)]
        if self._places == sorted(self._places):
            return shapes
        as_read, places = _JOINT.join(self._as_read).split(_JOINT), dict[int, int]()
        matcher = SequenceMatcher(None, as_read, [text for text, _ in shapes])
        for _, old_start, old_end, start, end in matcher.get_opcodes():
            places |= zip(range(start, end), self._places[old_start:old_end], strict=False)
        following = len(as_read)
        for at in reversed(range(len(shapes))):  # A shape that comes back stands before the next line.
            places.setdefault(at, following)
            if not at or shapes[at - 1][1] != shapes[at][1]:
                following = places[at]
        return [shapes[at] for at in sorted(range(len(shapes)), key=places.__getitem__)]

    def _kept_apart(self) -> list[str]:
        """The lines, with a group of its own for a changed one that would be read as part of another."""
        lines, unchanged = list(self.lines), set(self._as_read)
        if unchanged.issuperset(lines):
            return lines
        shapes, counts = self._in_order(lines), Counter(lines)
        objects = [[shapes[at][1] for at in each] for each in self._objects([text for text, _ in shapes])]
        for at in sorted({at for each in objects if len(set(each)) > 1 for at in each}, reverse=True):
            if lines[at] not in unchanged or counts[lines[at]] > 1:
                counts[lines[at]] -= 1
                lines[at] = _with_group(lines[at], self._free_group(lines))
        return lines

    def _free_group(self, lines: Sequence[str]) -> int:
        groups = (number(self._parts(line)[0].group) for line in (*self._as_read, *lines))
        return int(max(filter(math.isfinite, groups), default=0)) + 1

    def _objects(self, texts: Sequence[str]) -> list[list[int]]:
        return objects_among(list(map(self._shape_of, texts)))

    def _parts(self, line: str) -> list[Shape]:
        return list(map(self._shape_of, line.split(_JOINT)))

    def _shape_of(self, text: str) -> Shape:
        if text not in self._shapes:
            self._shapes[text] = _shape(json.loads(text))
        return self._shapes[text]

    def _split(self, line: str) -> tuple[list[str], int]:
        """Its shapes, and which is the main one."""
        return line.split(_JOINT), main_shape(self._parts(line))

    def own_edits(self, edits: Sequence[LineEdit], size: Size) -> Sequence[LineEdit]:
        """Release 1.1.0 had a line for each shape, so its edits may be of a part of an object."""
        texts, lines = [text for text, _ in self._in_order(self.lines)], set(self.lines)
        parts, added = set(texts) - lines, [new for _, old, new in edits if old is None and new]
        adds_part = len(self._objects([*texts, *added])) < len(self._objects(texts)) + len(added)
        is_ours = any(_JOINT in f"{old}{new}" for _, old, new in edits)
        if is_ours or not (adds_part or any(edit.old in parts for edit in edits)):
            return edits
        for position, old, new in edits:
            if old is not None and old not in texts:
                return edits
            at = position if old is None or texts[position : position + 1] == [old] else texts.index(old)
            texts[at : at + (old is not None)] = [] if new is None else [new]
        after = self.with_lines(_JOINT.join(texts[at] for at in each) for each in self._objects(texts))
        return edits_between(self.objects(size), after.objects(size))

    @property
    def problems(self) -> list[Message]:
        grouped = (shapes for shapes in map(self._parts, self._as_read) if shapes[0].group)
        mains = [shapes[main_shape(shapes)] for shapes in grouped]
        kin = Counter(each.kinship for each in mains if each.annotation.box)
        problems = super().problems
        for name in dict.fromkeys(excerpt(each.annotation.name) for each in mains if kin[each.kinship] > 1):
            text = f"several boxes of {name} have one group_id. Each is taken for an object of its own."
            problems.append(Message(text, Place(self.context.file)))
        return problems

    def regions(self, size: Size) -> Boxes:
        ignored = (
            line for line, each in zip(self.lines, self.annotations, strict=True) if _is(each, _IGNORED)
        )
        boxes = (_annotation(json.loads(line)).box for line in ignored)
        return Boxes.of(
            [self.reading.box(box)._replace(class_id=UNLISTED, score=math.nan) for box in boxes if box]
        )

    def detailed(self) -> Iterator[Annotation]:
        for line, annotation in zip(self.lines, self.annotations, strict=True):
            if annotation and not _is(annotation, *LABELME_MARKERS):
                yield with_keypoints(annotation, self._parts(line))

    @property
    def image_fields(self) -> Fields:
        return {
            path: Field(value) for path, value in flattened(self.text.values) if path[0] not in _BOOKKEEPING
        }

    def with_image_fields(self, values: Mapping[FieldPath, Any]) -> Self:
        text, encoding = decode(self.to_bytes(), self.context.file, self.context.codec, guess=False)
        return type(self)(encoding.encode(with_members(text, values)), self.context)

    def _details(self, line: str) -> dict[Key, Field]:
        texts, main = self._split(line)
        shape = json.loads(texts.pop(main))
        if not isinstance(shape, dict):
            return {("",): Field(shape)}
        fields: dict[Key, Field] = {
            path: Field(value, _ROLES.get(path[0], Role.PLAIN)) for path, value in flattened(shape)
        }
        label = fields.pop(("label",), None)
        if label and _kind(shape) in _NO_AREA:  # With no box to tell it by, its label does.
            fields["label",] = Field(label.value, Role.ID)
        if texts:
            fields[_PARTS] = Field([_own_fields(json.loads(text), shape) for text in texts], Role.ATTACHED)
        return fields

    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        (texts, main), (theirs, their_main) = self._split(line), self._split(source or "{}")
        own, other = json.loads(texts[main]), json.loads(theirs[their_main])
        if path == _PARTS:
            theirs = self._named(source, own["label"]).split(_JOINT) if source else theirs
            theirs[their_main] = texts[main]
            line, group = _JOINT.join(theirs), own.get(GROUP)
        elif path == (GROUP,) and len(texts) > 1:
            group = other.get(GROUP)
        else:
            texts[main] = with_member(texts[main], path, member_of(other, path))
            return _JOINT.join(texts)
        is_loose = _JOINT in line and group in (None, "")  # Its shapes would come apart.
        return _with_group(line, self._free_group(self.lines) if is_loose else group)

    def _with_track(self, line: str, path: FieldPath, track: int) -> str:
        texts, main = self._split(line)
        value = with_numbers(member_of(json.loads(texts[main]), path), [track])
        texts[main] = with_member(texts[main], path, value)
        return _with_group(line, value) if path == (GROUP,) else _JOINT.join(texts)

    def _with_movable_shape(self, line: str, box: Box) -> str:
        (texts, main), parts = self._split(line), self._parts(line)
        corners = box.corners.reshape(2, 2).round(2).tolist()
        texts[main] = with_members(
            texts[main], {("shape_type",): "rectangle", ("points",): corners, ("mask",): None}
        )
        return _JOINT.join(
            text for at, text in enumerate(texts) if at == main or not parts[at].annotation.box
        )

    def _annotation(self, line: str) -> Annotation | None:
        return whole(self._parts(line))

    def _classed(self, line: str, name: str) -> str:
        if class_name(name) in LABELME_MARKERS:
            raise InputError(f"In labelme's files, {name} is no class. Choose another, or delete the box.")
        return self._named(line, name)

    def _named(self, line: str, name: str) -> str:
        """Keypoints keep their own names."""
        texts, main = self._split(line)
        names = [class_name(each.annotation.name) for each in self._parts(line)]
        return _JOINT.join(
            dumps_like(json.loads(text) | {"label": name}, text, self.text.escapes)
            if own == names[main]
            else text
            for text, own in zip(texts, names, strict=True)
        )

    def _placed(self, line: str, old: Box, new: Box) -> str:
        texts, main = self._split(line)
        offset = old.shift_to(new.bounds)
        if len(texts) > 1 and offset is not None and same_shape(old.placed(new.bounds), new):
            offset = whole_offset(offset, _is_whole(json.loads(texts[main])))
            return _JOINT.join(
                _with_points(text, np.add(_points(json.loads(text)), offset)) for text in texts
            )
        if sum(bool(each.annotation.box) for each in self._parts(line)) > 1:
            raise InputError(MASKED)
        texts[main] = _shape_placed(texts[main], old, new)
        return _JOINT.join(texts)

    def _new(self, like: str | None, box: Box) -> str:
        texts, main = self._split(like or json.dumps(_NEW_SHAPE))
        template = json.loads(texts[main])
        shape, points = blanked(template), template["points"]
        shape["shape_type"] = (
            _kind(template) if box.form is Form.ORIENTED else "polygon" if box.outline else "rectangle"
        )
        count = (
            len(box.outline.points) if box.outline else len(points) if _kind(template) == "rectangle" else 2
        )
        zero = 0 if all(isinstance(each, int) for point in points for each in point) else 0.0
        shape |= {"label": "_", "points": [[zero, zero]] * count}
        shape |= {
            key: value
            for key, value in {"visible": True, "direction": 0.0, "mask": None}.items()
            if key in shape
        }
        return _shape_placed(self.text.new_item(shape, "shapes"), Box(0, np.zeros(4)), box)

    def _new_file(self) -> bytes:
        template = self.context.template
        path, size, *_ = self.context.picture or ("", (0, 0), None)
        version = template.text.values.get("version") if isinstance(template, LabelmeLabels) else None
        fields: dict[str, Any] = {"flags": {}, "shapes": [], "imagePath": path, "imageData": None}
        sides = {"imageHeight": size[1], "imageWidth": size[0]}
        return json.dumps(({"version": version} if version else {}) | fields | sides, indent=2).encode()


class Labelme(NamedFormat):
    key = title = "labelme"
    suffixes = (".json",)
    folders = (*ANNOTATION_FOLDERS, *LABEL_FOLDERS)
    labels = LabelmeLabels
    object_noun = "shape"
    sign = rb'"shapes"\s*:\s*\[|"shape_type"'
    name_pattern = rb'"label"\s*:\s*(?!"__ignore__"|"_background_")("(?:[^"\\]|\\.)*"|\w+)'

    def _entry_of(self, labels: NamedLabels, given: Input) -> ImageEntry:
        flags = (each.value for path, each in labels.image_fields.items() if path[0] == "flags")
        given.notes.add("Flags of whole images, left out", given.file, any(map(says_something, flags)))
        given.notes.add(
            _LEFT_OUT, given.file, sum(_is(each, *LABELME_MARKERS) for each in labels.annotations)
        )
        return super()._entry_of(labels, given)._replace(labelled=not len(labels.regions((1, 1))))

    def exported(
        self, labels: Labels, size: Size, file: str, notes: Notes, skeleton_of: SkeletonOf
    ) -> Exported:
        """An image with only a region to ignore must not pass for an empty scene."""
        assert isinstance(labels, LabelmeLabels)
        notes.add(_LEFT_OUT, file, sum(_is(each, *LABELME_MARKERS) for each in labels.annotations))
        found = super().exported(labels, size, file, notes, skeleton_of)
        return found._replace(is_whole=found.is_whole and not len(labels.regions(size)))


def _shape(shape: Any) -> Shape:
    annotation = _annotation(shape)
    if _is(annotation, *LABELME_MARKERS):
        return Shape(annotation._replace(box=None))
    if annotation.fault or shape.get(GROUP) in (None, ""):
        return Shape(annotation)
    kind, group = _kind(shape), str(shape[GROUP]).strip()
    points = [] if annotation.box else _points(shape)
    if not (annotation.box or (points and np.isfinite(points).all())):
        return Shape(annotation)
    seen = 1.0 if annotation.details.marks.get("difficult") else 2.0  # As X-AnyLabeling exports them.
    keypoints = [Keypoint(annotation.name, x, y, seen) for x, y in points if kind.startswith("point")]
    # X-AnyLabeling numbers the groups that people make from 1. Each score is that of another detection.
    is_default = group == "0" and not _OF_X_ANYLABELING.isdisjoint(shape)
    source = json.dumps(shape) if is_default else str(shape.get("score"))
    return Shape(annotation, group, kind in (*_POLYGONS, "mask") and not is_default, tuple(keypoints), source)


def _is(annotation: Annotation | None, *names: str) -> bool:
    return bool(annotation and annotation.name.strip() in names)


def _own_fields(part: dict[str, Any], main: dict[str, Any]) -> dict[str, Any]:
    """Without those that it shares with the main shape, and that change with it."""
    shared = (GROUP, "label") if part.get("label") == main.get("label") else (GROUP,)
    return {"/".join(path): value for path, value in flattened(part) if path[0] not in shared}


def _with_group(line: str, group: object) -> str:
    return _JOINT.join(with_member(text, (GROUP,), group) for text in line.split(_JOINT))


def _shape_placed(text: str, old: Box, new: Box) -> str:
    shape = json.loads(text)
    kind, points = _kind(shape), np.reshape(_points(shape), (-1, 2))
    offset, is_whole = old.shift_to(new.bounds), _is_whole(shape)
    if new.outline and offset is not None and same_shape(old.placed(new.bounds), new):
        points += whole_offset(offset, is_whole)
    elif new.outline:
        points = np.array(new.outline.points)
        if new.outline.oriented and "direction" in shape:
            direction = with_numbers(shape["direction"], [new.frame.angle % math.tau], decimals=6)
            text = with_member(text, ("direction",), direction)
    elif kind == "rectangle":
        is_high = points > old.bounds[:2] if old.bounds[2:].all() else _corner_order(len(points))
        edges = edges_of(new, is_whole)
        points = np.where(is_high, edges[2:], edges[:2])
    elif offset is not None:
        points += whole_offset(offset, is_whole)
    else:
        raise InputError(MASKED if kind == "mask" else "A circle can be moved here, but not reshaped.")
    return _with_points(text, points)


def _with_points(text: str, points: Any) -> str:
    return with_member(text, ("points",), with_numbers(json.loads(text)["points"], points.ravel().tolist()))


def _is_whole(shape: dict[str, Any]) -> bool:
    return are_whole(each for point in shape["points"] for each in point)


def _annotation(shape: Any) -> Annotation:
    if not isinstance(shape, dict):
        return annotation_of(None, None, {})
    kind, points, name = _kind(shape), _points(shape), shape.get("label")
    fields = {key: value for key, value in shape.items() if key not in _UNDERSTOOD}
    if kind not in (*_ORIENTED, *_POLYGONS, *_BY_BOUNDS):
        unknown = f"is of the type {excerpt(kind)}, which isn't read"
        return annotation_of(name, None, fields)._replace(fault="" if kind in _NO_AREA else unknown)
    is_complete = len(points) == 4 if kind in _ORIENTED else len(points) >= (3 if kind in _POLYGONS else 2)
    if not is_complete or math.isnan(sum(map(sum, points))):
        return annotation_of(name, None, fields)._replace(fault=BAD_NUMBER)
    if kind == "circle":
        (x, y), side = points[0], 2 * math.dist(points[0], points[1])
        return annotation_of(name, Frame(x, y, side, side, 0), fields)
    if kind in _BY_BOUNDS:
        xs, ys = zip(*points, strict=True)
        return annotation_of(name, frame_between([min(xs), min(ys), max(xs), max(ys)]), fields)
    return annotation_of(name, Outline.of(points, oriented=kind in _ORIENTED), fields)


def _kind(shape: dict[str, Any]) -> str:
    return str(shape.get("shape_type") or "polygon").strip().lower()  # Early releases had nothing else.


def _points(shape: dict[str, Any]) -> list[tuple[float, float]]:
    """NaN stands for what is no number."""
    stated = shape.get("points")
    if not isinstance(stated, list):
        return []
    pairs = (each if isinstance(each, list) and len(each) == 2 else (None, None) for each in stated)
    return [(number(x), number(y)) for x, y in pairs]


def _corner_order(count: int) -> Any:
    """For each point and axis, whether it lies on the far edge."""
    return np.resize([[0, 0], [1, 0], [1, 1], [0, 1]] if count > 2 else [[0, 0], [1, 1]], (count, 2))
