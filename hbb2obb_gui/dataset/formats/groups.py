"""Which of the shapes that a tool has grouped are one object, and that object.

People also group a person and their helmet, and number tracks or classes that way. So a group alone joins
nothing: only pieces of one class join, and points follow the box that they belong to.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Form, Outline
from hbb2obb_gui.core.geometry import Floats, to_centres
from hbb2obb_gui.dataset.formats.annotation import Annotation
from hbb2obb_gui.dataset.formats.masks import Segmentation
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.classes import class_name

GROUP = "group_id"
_MOST_TRIED = 1_000_000  # Pairs of a group's points and boxes. Beyond that, the file's order decides.


class Keypoint(NamedTuple):
    name: str
    x: float
    y: float
    visibility: float  # As COCO's.


class Shape(NamedTuple):
    """With no box and no fault, it is a point or a line."""

    annotation: Annotation
    group: str = ""
    is_piece: bool = False  # A polygon or a mask, which may be part of an object. A box is all of one.
    keypoints: tuple[Keypoint, ...] = ()
    source: Hashable = None  # Pieces of different sources never join.

    @property
    def kinship(self) -> Hashable:
        return self.group, class_name(self.annotation.name), self.source


def objects_among(shapes: Sequence[Shape]) -> list[list[int]]:
    """The positions of each object's shapes, all in the file's order. Every shape is in one."""
    objects = list[list[int]]()
    kin, points = defaultdict[Hashable, list[int]](list), defaultdict[str, list[int]](list)
    for at, shape in enumerate(shapes):
        if not shape.group or shape.annotation.fault:
            objects.append([at])
        else:
            (kin[shape.kinship] if shape.annotation.box else points[shape.group]).append(at)
    owners = defaultdict[str, list[list[int]]](list)
    for members in kin.values():
        owners[shapes[members[0]].group] += _joined(members, shapes)
    for group, members in points.items():
        if owners[group]:
            _hand_out(members, sorted(owners[group]), shapes)
        else:
            objects += ([at] for at in members)
    return sorted(map(sorted, [*objects, *(each for found in owners.values() for each in found)]))


def _joined(kin: list[int], shapes: Sequence[Shape]) -> list[list[int]]:
    """The objects among shapes of one class and group. Pieces join, also a lone box that they lie on."""
    pieces = [at for at in kin if shapes[at].is_piece]
    boxes = [at for at in kin if not shapes[at].is_piece]
    if pieces and len(boxes) == 1 and (box := _box(shapes[boxes[0]])).form is Form.UPRIGHT:
        around = _corners([shapes[at] for at in pieces])
        if (box.corners[:2] <= around[2:]).all() and (around[:2] <= box.corners[2:]).all():
            return [kin]
    return [each for each in (pieces, *([at] for at in boxes)) if each]


def _hand_out(points: list[int], owners: list[list[int]], shapes: Sequence[Shape]) -> None:
    """One pose goes whole to the box that holds most of it. Of several, each point goes to a box around it.

    Among equals, the box that was drawn last before the point gets it.
    """
    starts = np.array([each[0] for each in owners])
    holds = None
    if 1 < len(owners) <= _MOST_TRIED // len(points):
        corners = np.array([_corners([shapes[at] for at in each]) for each in owners])
        places = np.array([_middle(shapes[at].keypoints) for at in points])[:, None]
        holds = np.asarray(((places >= corners[:, :2]) & (places <= corners[:, 2:])).all(axis=2))
    is_one_pose = len({shapes[at].annotation.name for at in points}) == len(points)
    if holds is not None and is_one_pose:
        holds = np.broadcast_to(holds.sum(axis=0), holds.shape)
    for row, at in enumerate(points):
        best = np.arange(len(owners)) if holds is None else np.flatnonzero(holds[row] == holds[row].max())
        before = int(np.searchsorted(starts[best], points[0] if is_one_pose else at)) - 1
        owners[best[max(before, 0)]].append(at)


def main_shape(shapes: Sequence[Shape]) -> int:
    """The one that has an object's class and fields."""
    return min(range(len(shapes)), key=lambda at: (not shapes[at].annotation.box, shapes[at].is_piece))


def whole(shapes: Sequence[Shape]) -> Annotation:
    """The one box of an object's shapes. Its mask keeps the polygons apart."""
    if len(shapes) == 1:
        return shapes[0].annotation
    main = shapes[main_shape(shapes)].annotation
    main = main._replace(others=tuple(key for key in main.others if key != GROUP))
    boxed = [each for each in shapes if each.annotation.box]
    if len(boxed) <= 1:
        return main
    outlines = [_box(each).outline for each in boxed if each.is_piece]
    mask = Segmentation([np.ravel(each.points).tolist() for each in outlines if each])
    outline = mask.outline() if len(mask.stated) == len(boxed) else None
    box = _box(shapes[main_shape(shapes)])._replace(bounds=to_centres(_corners(boxed)), outline=outline)
    return main._replace(box=box, details=main.details._replace(mask=mask if all(outlines) else None))


def with_keypoints(annotation: Annotation, shapes: Sequence[Shape]) -> Annotation:
    """For an import or an export. They become its box's outline, and a polygon becomes its mask."""
    box, details = annotation.box, annotation.details
    points = [point for shape in shapes for point in shape.keypoints]
    if any(not (each.annotation.box or each.keypoints) for each in shapes) and box:
        annotation = annotation._replace(others=(*annotation.others, "lines"))
    if not (box and any(each.visibility for each in points)):
        return annotation
    if box.form is Form.ORIENTED:
        return annotation._replace(others=(*annotation.others, "keypoints"))
    if box.outline and not details.mask:
        details = details._replace(mask=Segmentation([np.ravel(box.outline.points).tolist()]))
    names, seen = [], Counter[str]()
    for name in (class_name(each.name) for each in points):
        seen[name] += 1
        names.append(f"{name} {seen[name]}" if name and seen[name] > 1 else name)
    places = Outline.of([each[1:3] if each.visibility else (0, 0) for each in points], oriented=False)
    pose = replace(places, visibility=tuple(each.visibility for each in points))
    return annotation._replace(
        box=box._replace(outline=pose), details=details._replace(skeleton=Skeleton(tuple(names)))
    )


def whole_objects(shapes: Sequence[Shape]) -> list[Annotation]:
    """For an import."""
    objects = ([shapes[at] for at in members] for members in objects_among(shapes))
    return [with_keypoints(whole(each), each) for each in objects]


def _box(shape: Shape) -> Box:
    assert shape.annotation.box
    return shape.annotation.box


def _corners(shapes: Sequence[Shape]) -> Floats:
    corners = np.array([_box(each).corners for each in shapes])
    return np.concatenate([corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)])


def _middle(points: Sequence[Keypoint]) -> Floats:
    seen = [each[1:3] for each in points if each.visibility]
    return np.asarray(np.mean(seen or [(np.nan, np.nan)], axis=0))
