"""One image's part of a COCO file. A line is a category's name, in JSON, and below it one annotation.

A new annotation gets its ids, and a reclassed one its `category_id`, when `CocoFile` puts it into the file.
"""

import copy
import itertools
import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from hbb2obb_gui.core.boxes import Box, Form, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Size
from hbb2obb_gui.dataset.formats.annotation import (
    BAD_NUMBER,
    IS_CROWD,
    MARKS,
    Annotation,
    annotation_of,
    frame_between,
)
from hbb2obb_gui.dataset.formats.columns import ANY_FORM, BoxForm
from hbb2obb_gui.dataset.formats.json_text import (
    blanked,
    dumps_like,
    flattened,
    member_of,
    with_member,
    with_members,
    with_numbers,
)
from hbb2obb_gui.dataset.formats.masks import Segmentation
from hbb2obb_gui.dataset.formats.named import KEYFRAME, MASKED, NamedLabels
from hbb2obb_gui.dataset.formats.numbers import are_whole, edges_of, enough_decimals, number
from hbb2obb_gui.dataset.formats.readings import in_form
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.classes import class_name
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

Entry = dict[str, Any]  # An annotation, an image or a category, as `json` gives it.
ORIENTED = "oriented"  # Our own key in an annotation: its polygon is the corners of an oriented box.
_UNDERSTOOD = ("id", "image_id", "category_id", "bbox", "area")
_NEW = {"id": None, "image_id": None, "category_id": None, "bbox": [0.0] * 4, "area": 0.0, "iscrowd": 0}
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


def part_of(
    lines: Sequence[str], image: Mapping[str, Any] | None = None, crowds: bool | None = None
) -> bytes:
    """The bytes that the rest of the program treats as the image's own label file.

    `image` has the further fields of the image's entry, if any. `crowds` is as in `is_region`.
    """
    return json.dumps(
        [*lines, *(each for each in (image, crowds) if each is not None)], sort_keys=True
    ).encode()


class CocoLabels(NamedLabels):
    def _read(self, content: bytes | None) -> tuple[str, ...]:
        self.stated_size = self.context.picture.stated_size if self.context.picture else None
        lines = json.loads(content or b"[]")
        self._crowds: bool | None = lines.pop() if lines and isinstance(lines[-1], bool) else None
        self.image: dict[str, Any] | None = lines.pop() if lines and isinstance(lines[-1], dict) else None
        return tuple(lines)

    def to_bytes(self) -> bytes:
        return part_of(self.lines, self.image, self._crowds)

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
        (old, new), entry = map(self._stated_box, (line, source.line)), _entry(line)
        line = super().with_fields(line, source, keys, size)
        changed = _entry(line)
        is_left_behind = SHAPE in keys and changed.get("segmentation") == entry.get("segmentation")
        if is_left_behind and old and new and not (old.outline or _mask(entry).is_more_than(old)):
            _put_mask_on_corners(changed, old, new.corners.tolist())
            return _with_entry(line, changed)
        return line

    def detailed(self) -> Iterator[Annotation]:
        skeletons = self.context.picture.skeletons if self.context.picture else {}
        for line, annotation in zip(self.lines, self.annotations, strict=True):
            assert annotation
            yield with_mask_and_keypoints(annotation, _entry(line), skeletons)

    @property
    def form(self) -> Form:
        """Where boxes have masks, new ones are polygons, since training on masks needs one for each box."""
        has_masks = any(
            not box.outline and _mask(_entry(line)).is_more_than(box) for line, box in self._examples()
        )
        return Form.POLYGON if has_masks else super().form

    def place_of(self, line: int) -> str:
        its_id, picture = _entry(self.lines[line]).get("id"), self.context.picture
        of_image = f" of {picture.path}" if picture else ""
        return super().place_of(line) + of_image if its_id is None else f"annotation {its_id}"

    def _annotation(self, line: str) -> Annotation | None:
        name, text = name_and_annotation(line)
        return coco_annotation(name, json.loads(text), self._crowds)

    def _named(self, line: str, name: str) -> str:
        return line_of(name, name_and_annotation(line)[1])

    def adopted(self, other: LabelObject, size: Size) -> str:
        """Its category may have gained keypoints meanwhile."""
        name = name_and_annotation(other.line)[0]
        with suppress(InputError):
            return self._classed(other.line, name) if name else other.line
        return other.line

    def _with_movable_shape(self, line: str, box: Box) -> str:
        corners = np.ravel(box.frame.outline.points).round(2).tolist()
        area = round(float(box.bounds[2:].prod()), 2)
        return _with_entry(line, _entry(line) | {"segmentation": [corners], "area": area})

    def _fits_image(self, line: str, size: Size) -> bool:
        mask = _entry(line).get("segmentation")
        return not isinstance(mask, dict) or mask.get("size") == [size[1], size[0]]

    def _classed(self, line: str, name: str) -> str:
        text = name_and_annotation(line)[1]
        stated = json.loads(text).get("keypoints", [])
        skeleton = self.context.picture.skeletons.get(class_name(name)) if self.context.picture else None
        if not isinstance(stated, list) or skeleton is None or len(stated) == 3 * len(skeleton.names):
            return line_of(name, text)
        count = len(skeleton.names)
        if not any(stated):
            return line_of(name, with_member(text, ("keypoints",), [0] * 3 * count))
        if count:
            raise InputError(
                f"This box has {len(stated) // 3} keypoints, and the class {name} has {count}. "
                "Change both in the tool that drew them."
            )
        return line_of(name, text)

    def _details(self, line: str) -> dict[Key, Field]:
        entry, annotation = _entry(line), self._annotation_of(line)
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
            is_real = not (annotation and annotation.box) or _mask(entry).is_more_than(annotation.box)
            role = Role.BOX if _corners(entry) else Role.ATTACHED if is_real else Role.DERIVED
            fields["segmentation",] = Field(mask, role)
        return fields

    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        name, text = name_and_annotation(line)
        return line_of(name, with_member(text, path, member_of(source and _entry(source), path)))

    def _with_track(self, line: str, path: FieldPath, track: int) -> str:
        name, text = name_and_annotation(line)
        if member_of(entry := json.loads(text), KEYFRAME) is False:
            text = with_member(text, KEYFRAME, True)
        return line_of(name, with_member(text, path, with_numbers(member_of(entry, path), [track])))

    def _as_new(self, line: str) -> str:
        entry = _entry(line)
        entry |= {key: None for key in ("id", "image_id") if key in entry}
        # Its mask may become a polygon, which would then be a region.
        if says_something(entry.get(IS_CROWD)):
            entry[IS_CROWD] = 0
        return line_of(name_and_annotation(line)[0], json.dumps(entry))

    def _placed(self, line: str, old: Box, new: Box) -> str:
        entry = _entry(line)
        if member_of(entry, KEYFRAME) is False:
            entry["attributes"]["keyframe"] = True
        by_corners = new.outline if _corners(entry) else None
        upright = new._replace(outline=None) if by_corners else new
        x1, y1, x2, y2 = edges_of(upright, are_whole(entry["bbox"] or [0.0]))
        entry["bbox"] = with_numbers(entry["bbox"], self._bbox(new, (x1, y1, x2, y2)))
        if by_corners:
            _set_numbers(entry, "segmentation", np.ravel(by_corners.points).tolist())
            _set_numbers(entry, "area", [by_corners.area])
            return _with_entry(line, entry)
        if old.outline and new.outline and new.frame.angle != old.frame.angle:
            _set_numbers(entry["attributes"], "rotation", [math.degrees(new.frame.angle) % 360])
        written = in_form(coco_annotation("_", entry), self.box_form).box
        assert written
        if self.reading.placement(old.bounds) is self.reading.shares:  # Its area may be in any units.
            growth = written.bounds[2:].prod() / (old.bounds[2:].prod() or math.nan)
            _set_numbers(entry, "area", [np.nan_to_num(number(entry.get("area")) * growth)])
            _put_mask_on_corners(entry, old, [x1, y1, x2, y2])
            return _with_entry(line, entry)
        offset, points = old.shift_to(written.bounds), _mask(entry).points()
        if offset is not None and points is not None:
            _set_numbers(entry, "segmentation", (points + offset).ravel().tolist())
        elif not _mask(entry).is_more_than(old):
            _put_mask_on_corners(entry, old, [x1, y1, x2, y2])
        elif offset is None or offset.any():
            raise InputError(MASKED)
        keypoints = _keypoint_table(entry)
        if offset is None:
            _set_numbers(entry, "area", [(x2 - x1) * (y2 - y1)])
        elif keypoints is not None and np.isfinite(keypoints).all():
            keypoints[keypoints[:, 2] > 0, :2] += offset
            _set_numbers(entry, "keypoints", keypoints.ravel().tolist())
        return _with_entry(line, entry)

    def _bbox(self, box: Box, edges: Sequence[float]) -> Sequence[float]:
        form = None if box.form is Form.ORIENTED else self.box_form
        return (form or BoxForm.LEFT_TOP).numbers(frame_between(edges)[:4])

    def _new(self, like: str | None, box: Box) -> str:
        like = like or next((line for line, _ in self._examples()[-1:]), None)
        template: Entry = _entry(like) if like else _NEW
        entry, drawn = blanked(template), box
        entry |= {key: 0 for key in ("iscrowd", "ignore", "num_keypoints") if key in template}
        entry |= {key: None for key in ("id", "image_id", "category_id") if key in template}
        if isinstance(template.get("keypoints"), list):
            entry["keypoints"] = [0] * len(template["keypoints"])
        if isinstance(template.get("attributes"), dict):
            switches = (key for key, value in template["attributes"].items() if isinstance(value, bool))
            entry["attributes"] = {key: key == "keyframe" for key in switches}
        if box.form is Form.ORIENTED and not _corners(template):  # CVAT's form: an upright box, and an angle.
            entry["attributes"]["rotation"] = round(math.degrees(box.frame.angle) % 360, 2)
            box = Box(box.class_id, np.array(box.frame[:4]))
        elif not box.outline and says_something(template.get("segmentation")):
            box = box.outlined(Form.POLYGON)
        entry |= shape_fields(box, None if are_whole(template["bbox"] or [0.0]) else enough_decimals(2))
        x, y, width, height = entry["bbox"]
        entry["bbox"] = with_numbers(entry["bbox"], self._bbox(drawn, (x, y, x + width, y + height)))
        if "area" not in template:
            del entry["area"]
        entry = {key: value for key, value in entry.items() if value is not None or key in _UNDERSTOOD}
        return line_of("_", json.dumps(entry))


def shape_fields(box: Box, decimals: int | None) -> Entry:
    """For a new annotation; no `decimals` gives whole numbers. An oriented box is a polygon, as hbb2obb
    writes it, so that any reader finds a true `bbox`."""
    spelt = _speller(decimals)
    x1, y1, x2, y2 = edges_of(box._replace(outline=None), whole=decimals is None)
    bbox = list(map(spelt, (x1, y1, x2 - x1, y2 - y1)))
    if not box.border:
        return {"bbox": bbox, "area": spelt(bbox[2] * bbox[3])}
    ring = list(map(spelt, itertools.chain(*box.border.points)))
    fields: Entry = {"bbox": bbox, "area": spelt(box.border.area), "segmentation": [ring]}
    return fields | {ORIENTED: True} if box.border.oriented else fields


def keypoint_fields(box: Box, count: int, decimals: int) -> Entry:
    triples: list[list[float]] = [[0, 0, 0]] * count
    if box.outline and box.outline.visibility:
        for place, seen in enumerate(box.outline.visibility):
            if seen:
                triples[place] = [*map(_speller(decimals), box.outline.points[place]), math.ceil(seen)]
    labelled = sum(seen > 0 for _, _, seen in triples)
    return {"keypoints": list(itertools.chain(*triples)), "num_keypoints": labelled}


def _speller(decimals: int | None) -> Callable[[float], float]:
    if decimals is None:
        return lambda value: math.floor(value + 0.5)
    return lambda value: round(float(value), decimals) + 0.0  # The sum turns -0.0 into 0.0.


def is_region(entry: Entry, crowds: bool | None = None) -> bool:
    """`crowds` tells whether `iscrowd` marks regions in its file, where that is known.

    CVAT sets it for each brush mask, since COCO has run lengths for crowds alone.
    """
    if not says_something(entry.get(IS_CROWD)) or crowds is False:
        return False
    attributes = entry.get("attributes")
    if crowds or not (isinstance(attributes, dict) and isinstance(entry.get("segmentation"), dict)):
        return True
    return "occluded" not in attributes or any(
        says_something(attributes.get(key)) for key in (IS_CROWD, "is_crowd")
    )


def coco_annotation(name: str | None, entry: Entry, crowds: bool | None = None) -> Annotation:
    fields = {key: value for key, value in entry.items() if key not in _UNDERSTOOD}
    if fields.get(IS_CROWD) and not is_region(entry, crowds):
        fields[IS_CROWD] = 0
    stated, degrees = entry.get("bbox"), 0.0
    if isinstance(attributes := entry.get("attributes"), dict):  # CVAT's.
        degrees = number(attributes.get("rotation", 0))
        fields = {mark: attributes.get(mark) for mark in MARKS} | fields
        fields["attributes"] = {k: v for k, v in attributes.items() if k not in ("rotation", *MARKS)}
    if corners := _corners(entry):
        del fields[ORIENTED], fields["segmentation"]
        return annotation_of(name, corners, fields)
    if not isinstance(stated, list) or len(stated) != 4:
        annotation = annotation_of(name, None, fields)
        return annotation._replace(fault=BAD_NUMBER) if stated else annotation
    x, y, width, height = map(number, stated)
    degrees = degrees if math.isfinite(degrees) else 0
    annotation = annotation_of(name, frame_between((x, y, x + width, y + height), degrees), fields)
    return annotation if degrees else annotation._replace(prescribed=ANY_FORM)


def with_mask_and_keypoints(
    annotation: Annotation, entry: Entry, skeletons: Mapping[str, Skeleton]
) -> Annotation:
    """Takes them out of the annotation's `others`. The keypoints become its box's outline."""
    box, others, details = annotation.box, list(annotation.others), annotation.details
    if "segmentation" in others:
        details = details._replace(mask=_mask(entry))
        others.remove("segmentation")
    table = _keypoint_table(entry)
    if box and table is not None and not box.outline:
        others = [key for key in others if key not in ("keypoints", "num_keypoints")]
        table[~np.isfinite(table).all(axis=1) | (table[:, 2] <= 0)] = 0
        if table[:, 2].any():  # Tools give every box a list of zeros, in datasets of boxes too.
            pose = replace(Outline.of(table[:, :2], oriented=False), visibility=tuple(table[:, 2].tolist()))
            skeleton = skeletons.get(class_name(annotation.name), Skeleton(())).padded(len(table))
            box, details = box._replace(outline=pose), details._replace(skeleton=skeleton)
    if details.mask or details.skeleton:
        details = details._replace(area=number(entry.get("area")))
    return annotation._replace(box=box, others=tuple(others), details=details)


def _entry(line: str) -> Entry:
    return dict(json.loads(name_and_annotation(line)[1]))


def _with_entry(line: str, entry: Entry) -> str:
    name, text = name_and_annotation(line)
    return line if entry == json.loads(text) else line_of(name, dumps_like(entry, text))


def _set_numbers(entry: Entry, key: str, numbers: Sequence[float]) -> None:
    if key in entry:
        entry[key] = with_numbers(entry[key], numbers)


def _mask(entry: Entry) -> Segmentation:
    return Segmentation(entry.get("segmentation") or [])


def _corners(entry: Entry) -> Outline | None:
    points = _mask(entry).points() if entry.get(ORIENTED) is True and "bbox" in entry else None
    return Outline.of(points, oriented=True) if points is not None and len(points) == 4 else None


def _keypoint_table(entry: Entry) -> Floats | None:
    """Rows of x, y and visibility."""
    stated = entry.get("keypoints")
    if not isinstance(stated, list) or not stated or len(stated) % 3:
        return None
    return np.array(list(map(number, stated)), np.float64).reshape(-1, 3)


def _put_mask_on_corners(entry: Entry, old: Box, edges: Sequence[float]) -> None:
    """For an annotation whose mask, if any, is the corners of `old`."""
    points = _mask(entry).points()
    if points is not None:
        corners = np.where(points > old.bounds[:2], edges[2:], edges[:2])
        _set_numbers(entry, "segmentation", corners.ravel().tolist())
