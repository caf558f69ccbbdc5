"""One image's part of a COCO file. A line is a category's name, in JSON, and below it one annotation.

A new annotation gets its ids, and a reclassed one its `category_id`, when `coco_file` puts it into the file.
"""

import copy
import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from hbb2obb_gui.core.boxes import Box, Form, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Size
from hbb2obb_gui.dataset.labels.json_text import (
    blanked,
    flattened,
    member_of,
    numbers_in,
    with_member,
    with_members,
    with_numbers,
)
from hbb2obb_gui.dataset.labels.named import (
    BAD_NUMBER,
    KEYFRAME,
    MARKS,
    MASKED,
    Item,
    NamedLabels,
    class_name,
    edges_of,
    frame_between,
    item_of,
    number,
)
from hbb2obb_gui.dataset.labels.objects import (
    SHAPE,
    Field,
    FieldPath,
    Fields,
    Key,
    LabelObject,
    Role,
    says_something,
)

ORIENTED = "oriented"  # Our own key in an annotation: its polygon is the corners of an oriented box.
_UNDERSTOOD = ("id", "image_id", "category_id", "bbox", "area")
_NEW = {"id": None, "image_id": None, "category_id": None, "bbox": [0.0] * 4, "area": 0.0, "iscrowd": 0}
_ON_THE_EDGE_PIXELS = 0.02
_ROLES: dict[FieldPath, Role] = {
    ("id",): Role.ID,
    ("bbox",): Role.BOX,
    (ORIENTED,): Role.BOX,
    ("attributes", "rotation"): Role.BOX,
    ("area",): Role.DERIVED,
    KEYFRAME: Role.ATTACHED,
}


def line_of(name: str | None, annotation: str) -> str:
    return f"{json.dumps(name)}\n{annotation}"


def name_and_annotation(line: str) -> tuple[str | None, str]:
    name, _, annotation = line.partition("\n")
    return json.loads(name), annotation


def part_of(lines: Sequence[str], image: Mapping[str, Any] | None = None) -> bytes:
    """The bytes that the rest of the program treats as the image's own label file.

    `image` has the further fields of the image's entry, if any.
    """
    return json.dumps(lines if image is None else [*lines, image], sort_keys=True).encode()


class CocoLabels(NamedLabels):
    def _read(self, content: bytes | None) -> tuple[str, ...]:
        self.stated_size = self.source.picture.stated_size if self.source.picture else None
        lines = json.loads(content or b"[]")
        self.image: dict[str, Any] | None = lines.pop() if lines and isinstance(lines[-1], dict) else None
        return tuple(lines)

    def to_bytes(self) -> bytes:
        return part_of(self.lines, self.image)

    @property
    def image_fields(self) -> Fields:
        return {path: Field(value) for path, value in flattened(self.image or {})}

    def with_image_fields(self, values: Mapping[FieldPath, Any]) -> Self:
        changed = copy.copy(self)
        changed.image = json.loads(with_members(json.dumps(self.image or {}), values))
        return changed

    def holds_anything(self, lines: Iterable[str]) -> bool:
        """An image's entry keeps its fields also while the image is unlabelled."""
        return any(lines)

    def with_fields(self, line: str, source: LabelObject, keys: Collection[Key], size: Size) -> str:
        old, entry = self.object_of(line, size).box, _entry(line)
        line = super().with_fields(line, source, keys, size)
        mask = entry.get("segmentation")
        is_left_behind = SHAPE in keys and _entry(line).get("segmentation") == mask
        if is_left_behind and old and source.box and not (old.outline or _has_real_mask(entry, old)):
            name, text = name_and_annotation(line)
            return line_of(name, _with_mask_on_corners(text, old, source.box.corners.tolist()))
        return line

    @property
    def form(self) -> Form:
        """Where boxes have masks, new ones are polygons, since training on masks needs one for each box."""
        has_masks = any(
            not box.outline and _has_real_mask(_entry(line), box) for line, box in self._examples()
        )
        return Form.POLYGON if has_masks else super().form

    def place_of(self, line: int) -> str:
        its_id, picture = _entry(self.lines[line]).get("id"), self.source.picture
        of_image = f" of {picture.path}" if picture else ""
        return super().place_of(line) + of_image if its_id is None else f"annotation {its_id}"

    def _item(self, line: str) -> Item | None:
        name, annotation = name_and_annotation(line)
        return coco_item(name, json.loads(annotation))

    def _named(self, line: str, name: str) -> str:
        return line_of(name, name_and_annotation(line)[1])

    def adopted(self, other: LabelObject, size: Size) -> str:
        """Its category may have gained keypoints meanwhile."""
        name = name_and_annotation(other.line)[0]
        with suppress(InputError):
            return self._classed(other.line, name) if name else other.line
        return other.line

    def _with_movable_shape(self, line: str, box: Box) -> str:
        name, text = name_and_annotation(line)
        corners = np.ravel(box.frame.outline.points).round(2).tolist()
        return line_of(
            name,
            with_members(text, {("segmentation",): [corners], ("area",): round(box.bounds[2:].prod(), 2)}),
        )

    def _fits_image(self, line: str, size: Size) -> bool:
        mask = _entry(line).get("segmentation")
        return not isinstance(mask, dict) or mask.get("size") == [size[1], size[0]]

    def _classed(self, line: str, name: str) -> str:
        text = name_and_annotation(line)[1]
        stated = json.loads(text).get("keypoints", [])
        count = self.source.picture.keypoints.get(class_name(name)) if self.source.picture else None
        if not isinstance(stated, list) or count is None or len(stated) == 3 * count:
            return line_of(name, text)
        if not any(stated):
            return line_of(name, with_member(text, ("keypoints",), [0] * 3 * count))
        if count:
            raise InputError(
                f"This box has {len(stated) // 3} keypoints, and the class {name} has {count}. "
                "Change both in the tool that drew them."
            )
        return line_of(name, text)

    def _details(self, line: str) -> dict[Key, Field]:
        entry, item = _entry(line), self._item_of(line)
        mask, points = entry.pop("segmentation", None), entry.get("keypoints")
        of_keypoints = Role.ATTACHED if isinstance(points, list) and any(points) else Role.DERIVED
        roles = _ROLES | {("keypoints",): of_keypoints, ("num_keypoints",): of_keypoints}
        fields: dict[Key, Field] = {
            path: Field(value, roles.get(path, Role.PLAIN))
            for path, value in flattened(entry)
            if path[0] not in ("image_id", "category_id")
        }
        if says_something(mask):
            entry["segmentation"] = mask
            is_real = not (item and item.box) or _has_real_mask(entry, item.box)
            role = Role.BOX if _corners(entry) else Role.ATTACHED if is_real else Role.DERIVED
            fields["segmentation",] = Field(mask, role)
        return fields

    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        name, text = name_and_annotation(line)
        return line_of(name, with_member(text, path, member_of(source and _entry(source), path)))

    def _as_new(self, line: str) -> str:
        entry = _entry(line)
        entry |= {key: None for key in ("id", "image_id") if key in entry}
        return line_of(name_and_annotation(line)[0], json.dumps(entry))

    def _placed(self, line: str, old: Box, new: Box) -> str:
        name, text = name_and_annotation(line)
        entry = json.loads(text)
        if member_of(entry, KEYFRAME) is False:
            text = with_member(text, KEYFRAME, True)
        by_corners = new.outline if _corners(entry) else None
        x1, y1, x2, y2 = edges_of(new._replace(outline=None) if by_corners else new, numbers_in(text, "bbox"))
        text = with_numbers(text, [x1, y1, x2 - x1, y2 - y1], "bbox")
        if by_corners:
            text = with_numbers(text, np.ravel(by_corners.points).tolist(), "segmentation")
            return line_of(name, with_numbers(text, [by_corners.area], "area") if "area" in entry else text)
        if old.outline and new.outline and new.outline.frame.angle != old.outline.frame.angle:
            degrees = math.degrees(new.outline.frame.angle) % 360
            text = with_numbers(text, [degrees], "attributes", "rotation")
        written = coco_item(name, json.loads(text)).box
        assert written
        offset, points = old.shift_to(written.bounds), _mask_points(entry)
        if not _has_real_mask(entry, old):
            text = _with_mask_on_corners(text, old, [x1, y1, x2, y2])
        elif offset is None or (points is None and offset.any()):
            raise InputError(MASKED)
        elif points is not None:
            text = with_numbers(text, (points + offset).ravel().tolist(), "segmentation")
        if offset is None and math.isfinite(number(entry.get("area"))):
            text = with_numbers(text, [(x2 - x1) * (y2 - y1)], "area")
        if offset is not None and (keypoints := _numbers(entry.get("keypoints"), 3)) is not None:
            keypoints[keypoints[:, 2] > 0, :2] += offset
            text = with_numbers(text, keypoints.ravel().tolist(), "keypoints")
        return line_of(name, text)

    def _new(self, like: str | None, box: Box) -> str:
        like = like or next((line for line, _ in self._examples()[-1:]), None)
        template: dict[str, Any] = _entry(like) if like else _NEW
        whole = all(isinstance(each, int) for each in template["bbox"] or [0.0])

        def spelt(*numbers: float) -> list[float]:
            return [math.floor(each + 0.5) if whole else round(each, 2) + 0.0 for each in numbers]

        is_turned = box.form is Form.ORIENTED and not _corners(template)
        x1, y1, x2, y2 = edges_of(box if is_turned else box._replace(outline=None), ["0" if whole else "0.0"])
        entry: dict[str, Any] = blanked(template) | {
            key: 0 for key in ("iscrowd", "ignore", "num_keypoints") if key in template
        }
        entry |= {key: None for key in ("id", "image_id", "category_id") if key in template}
        entry["bbox"], area = spelt(x1, y1, x2 - x1, y2 - y1), (x2 - x1) * (y2 - y1)
        if isinstance(template.get("keypoints"), list):
            entry["keypoints"] = [0] * len(template["keypoints"])
        if isinstance(template.get("attributes"), dict):
            entry["attributes"] = {
                key: key == "keyframe"
                for key, value in template["attributes"].items()
                if isinstance(value, bool)
            }
        if box.outline and is_turned:
            entry["attributes"]["rotation"] = round(math.degrees(box.outline.frame.angle) % 360, 2)
        elif box.outline or says_something(template.get("segmentation")):
            outline = box.outlined(Form.POLYGON).outline
            assert outline
            entry["segmentation"], area = [spelt(*np.ravel(outline.points).tolist())], outline.area
            entry |= {ORIENTED: True} if box.form is Form.ORIENTED else {}
        if "area" in template:
            (entry["area"],) = spelt(area)
        entry = {key: value for key, value in entry.items() if value is not None or key in _UNDERSTOOD}
        return line_of("_", json.dumps(entry))


def coco_item(name: str | None, entry: dict[str, Any]) -> Item:
    fields = {key: value for key, value in entry.items() if key not in _UNDERSTOOD}
    stated, degrees = entry.get("bbox"), 0.0
    if isinstance(attributes := entry.get("attributes"), dict):  # CVAT's.
        degrees = number(attributes.get("rotation", 0))
        fields = {mark: attributes.get(mark) for mark in MARKS} | fields
        fields["attributes"] = {k: v for k, v in attributes.items() if k not in ("rotation", *MARKS)}
    if corners := _corners(entry):
        return item_of(
            name, corners, {k: v for k, v in fields.items() if k not in (ORIENTED, "segmentation")}
        )
    if not isinstance(stated, list) or len(stated) != 4:
        item = item_of(name, None, fields)
        return item._replace(fault=BAD_NUMBER) if stated else item
    x, y, width, height = map(number, stated)
    degrees = degrees if math.isfinite(degrees) else 0
    return item_of(name, frame_between((x, y, x + width, y + height), degrees), fields, turned=bool(degrees))


def _corners(entry: dict[str, Any]) -> Outline | None:
    points = _mask_points(entry) if entry.get(ORIENTED) is True and "bbox" in entry else None
    return Outline.of(points, oriented=True) if points is not None and len(points) == 4 else None


def _entry(line: str) -> dict[str, Any]:
    return dict(json.loads(name_and_annotation(line)[1]))


def _numbers(stated: object, columns: int) -> Floats | None:
    if not isinstance(stated, list) or len(stated) % columns:
        return None
    numbers = np.array(list(map(number, stated)), np.float64).reshape(-1, columns)
    return numbers if np.isfinite(numbers).all() else None


def _mask_points(entry: dict[str, Any]) -> Floats | None:
    """The points of all its polygons, or None for a run-length or malformed mask."""
    stated = entry.get("segmentation") or []
    if not isinstance(stated, list):
        return None
    return _numbers(
        [each for polygon in stated for each in (polygon if isinstance(polygon, list) else [polygon])], 2
    )


def _with_mask_on_corners(text: str, old: Box, edges: Sequence[float]) -> str:
    """For an annotation whose mask, if any, is the corners of `old`."""
    points = _mask_points(json.loads(text))
    if points is None or not len(points):
        return text
    corners = np.where(points > old.bounds[:2], edges[2:], edges[:2])
    return with_numbers(text, corners.ravel().tolist(), "segmentation")


def _has_real_mask(entry: dict[str, Any], box: Box) -> bool:
    """Whether the mask is more than the box's four corners, which many tools write for every box."""
    points = _mask_points(entry)
    if points is None or not len(points):
        return points is None
    off_the_corners = np.abs(np.abs(points - box.bounds[:2]) - box.bounds[2:] / 2) > _ON_THE_EDGE_PIXELS
    return bool(off_the_corners.any()) or len(np.unique(points, axis=0)) != 4
