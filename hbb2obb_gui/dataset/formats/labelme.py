"""The JSON of labelme and X-AnyLabeling. A line is one of the `shapes`."""

import json
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from hbb2obb_gui.core.boxes import Box, Form, Frame, Outline, same_shape
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.annotation import BAD_NUMBER, Annotation, annotation_of, frame_between
from hbb2obb_gui.dataset.formats.base import ANNOTATION_FOLDERS, LABEL_FOLDERS, ImageEntry, Input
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
from hbb2obb_gui.dataset.labels.objects import Field, FieldPath, Fields, Key, Role, says_something
from hbb2obb_gui.dataset.text import decode, excerpt

_ORIENTED, _POLYGONS = ("rotation", "oriented_rectangle"), ("polygon", "quadrilateral")
_BY_BOUNDS = ("rectangle", "mask", "circle")
_NO_AREA = ("point", "points", "line", "linestrip")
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
        lines = tuple(self.text.lists["shapes"].items)
        self._known |= zip(lines, map(_annotation, shapes), strict=True)
        return lines

    def to_bytes(self) -> bytes:
        return self.text.to_bytes({"shapes": self.lines})

    @property
    def image_fields(self) -> Fields:
        return {
            path: Field(value) for path, value in flattened(self.text.values) if path[0] not in _BOOKKEEPING
        }

    def with_image_fields(self, values: Mapping[FieldPath, Any]) -> Self:
        text, encoding = decode(self.to_bytes(), self.context.file, self.context.codec, guess=False)
        return type(self)(encoding.encode(with_members(text, values)), self.context)

    def _details(self, line: str) -> dict[Key, Field]:
        shape = json.loads(line)
        if not isinstance(shape, dict):
            return {("",): Field(shape)}
        fields: dict[Key, Field] = {
            path: Field(value, _ROLES.get(path[0], Role.PLAIN)) for path, value in flattened(shape)
        }
        label = fields.pop(("label",), None)
        if label and _kind(shape) in _NO_AREA:  # With no box to tell it by, its label does.
            fields["label",] = Field(label.value, Role.ID)
        return fields

    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        return with_member(line, path, member_of(json.loads(source or "{}"), path))

    def _with_movable_shape(self, line: str, box: Box) -> str:
        corners = box.corners.reshape(2, 2).round(2).tolist()
        return with_members(line, {("shape_type",): "rectangle", ("points",): corners, ("mask",): None})

    def _annotation(self, line: str) -> Annotation | None:
        return _annotation(json.loads(line))

    def _named(self, line: str, name: str) -> str:
        return dumps_like(json.loads(line) | {"label": name}, line, self.text.escapes)

    def _placed(self, line: str, old: Box, new: Box) -> str:
        shape = json.loads(line)
        kind, points = _kind(shape), _points(shape)
        offset, whole = (
            old.shift_to(new.bounds),
            are_whole(each for point in shape["points"] for each in point),
        )
        if new.outline and offset is not None and same_shape(old.placed(new.bounds), new):
            points += whole_offset(offset, whole)
        elif new.outline:
            points = np.array(new.outline.points)
            if new.outline.oriented and "direction" in shape:
                shape["direction"] = with_numbers(
                    shape["direction"], [new.frame.angle % math.tau], decimals=6
                )
        elif kind == "rectangle":
            is_high = points > old.bounds[:2] if old.bounds[2:].all() else _corner_order(len(points))
            edges = edges_of(new, whole)
            points = np.where(is_high, edges[2:], edges[:2])
        elif offset is not None:
            points += whole_offset(offset, whole)
        else:
            raise InputError(MASKED if kind == "mask" else "A circle can be moved here, but not reshaped.")
        shape["points"] = with_numbers(shape["points"], points.ravel().tolist())
        return line if shape == json.loads(line) else dumps_like(shape, line)

    def _new(self, like: str | None, box: Box) -> str:
        template = json.loads(like) if like else _NEW_SHAPE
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
        return self._placed(self.text.new_item(shape, "shapes"), Box(0, np.zeros(4)), box)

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
    name_pattern = rb'"label"\s*:\s*("(?:[^"\\]|\\.)*"|\w+)'

    def _entry_of(self, labels: NamedLabels, given: Input) -> ImageEntry:
        flags = (each.value for path, each in labels.image_fields.items() if path[0] == "flags")
        given.notes.add("Flags of whole images, left out", given.file, any(map(says_something, flags)))
        return super()._entry_of(labels, given)


def _annotation(shape: Any) -> Annotation:
    if not isinstance(shape, dict):
        return annotation_of(None, None, {})
    kind, points, name = _kind(shape), _points(shape), shape.get("label")
    fields = {key: value for key, value in shape.items() if key not in _UNDERSTOOD}
    if kind not in (*_ORIENTED, *_POLYGONS, *_BY_BOUNDS):
        unknown = f"is of the type {excerpt(kind)}, which isn't read"
        return annotation_of(name, None, fields)._replace(fault="" if kind in _NO_AREA else unknown)
    if len(points) < (3 if kind in _POLYGONS else 2) or (kind in _ORIENTED and len(points) != 4):
        return annotation_of(name, None, fields)._replace(fault=BAD_NUMBER)
    if kind == "circle":
        (x, y), side = points[0].tolist(), 2 * math.dist(points[0], points[1])
        return annotation_of(name, Frame(x, y, side, side, 0), fields)
    if kind in _BY_BOUNDS:
        return annotation_of(name, frame_between([*points.min(axis=0), *points.max(axis=0)]), fields)
    return annotation_of(name, Outline.of(points, oriented=kind in _ORIENTED), fields)


def _kind(shape: dict[str, Any]) -> str:
    return str(shape.get("shape_type") or "polygon").strip().lower()  # Early releases had nothing else.


def _points(shape: dict[str, Any]) -> Any:
    stated = shape.get("points")
    pairs = (
        (each if isinstance(each, list) and len(each) == 2 else [None] * 2 for each in stated)
        if isinstance(stated, list)
        else ()
    )
    return np.array([list(map(number, pair)) for pair in pairs], np.float64).reshape(-1, 2)


def _corner_order(count: int) -> Any:
    """For each point and axis, whether it lies on the far edge."""
    return np.resize([[0, 0], [1, 0], [1, 1], [0, 1]] if count > 2 else [[0, 0], [1, 1]], (count, 2))
