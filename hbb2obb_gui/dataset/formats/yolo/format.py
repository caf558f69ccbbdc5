"""Reviewing YOLO text, and writing an Ultralytics dataset: normalised rows of one form, and a data.yaml."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.boxes import Box, Boxes, Form, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Mask, Size
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.formats.annotation import NO_DETAILS, Details
from hbb2obb_gui.dataset.formats.base import (
    LABEL_FOLDERS,
    Context,
    EditableFormat,
    Exported,
    SkeletonOf,
    WriteOptions,
)
from hbb2obb_gui.dataset.formats.collection import (
    LOST_MASK,
    LOST_OUTLINE,
    SPLIT_NAMES,
    Collection,
    LabelledImage,
    Notes,
    copy_image,
    with_unique_names,
    write_new,
)
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.formats.yolo.data_file import KPT_EDGES, TASK_FORMS, PoseKeys
from hbb2obb_gui.dataset.formats.yolo.grammar import is_punctuated
from hbb2obb_gui.dataset.formats.yolo.labels import YoloLabels, parse_labels, read_label_bytes
from hbb2obb_gui.dataset.formats.yolo.notation import Notation
from hbb2obb_gui.dataset.formats.yolo.ordered_labels import OrderedLabels
from hbb2obb_gui.dataset.formats.yolo.sample import is_annotation_file, starts_with_numbers
from hbb2obb_gui.dataset.labels.diff import SAME_OBJECT
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.names.choice import yaml_lines
from hbb2obb_gui.dataset.text import one_line

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

# Ultralytics ignores a whole image for one field 0.01 outside 0–1. This leaves room for rounding.
_TOLERANCE = 0.0099
_LOOSE_MASK_PIXELS = 2


class Yolo(EditableFormat):
    key = "yolo"
    title = "YOLO text"
    export_title = "YOLO (Ultralytics)"
    suffixes = (".txt",)
    folders = LABEL_FOLDERS
    names_classes = is_recognisable = can_import = False
    offers_opening = True
    usual_val = 0.2
    own_options = ("task",)

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        return is_annotation_file(path, or_empty=or_empty)

    def holds_labels(self, path: Path) -> bool:
        """In a folder of labels, rows of numbers may have their class last."""
        if not self.has_suffix(path.name):
            return False
        return self.recognises(path) or (path.parent.name in LABEL_FOLDERS and starts_with_numbers(path))

    def read_bytes(self, path: Path | str) -> bytes | None:
        return read_label_bytes(path)

    def parse(self, content: bytes | None, context: Context) -> YoloLabels:
        kind = OrderedLabels if context.style.task.columns else YoloLabels
        return parse_labels(content, context.file, context.style, kind, context.numbering)

    def skeleton_finder(self, dataset: "Dataset") -> SkeletonOf:
        return cache(PoseKeys(dataset).skeleton_of)

    def exported(
        self, labels: Labels, size: Size, file: str, notes: Notes, skeleton_of: SkeletonOf
    ) -> Exported:
        assert isinstance(labels, YoloLabels)
        is_whole = True
        for problem in labels.problems:
            if problem.where.line is None:
                notes.add("Label files whose units are in doubt; check them", file)
            elif problem.where.line - 1 not in labels.box_lines:
                notes.add("Lines that are no boxes, left out", f"{file}, line {problem.where.line}")
                is_whole = False
            elif not is_punctuated(labels.lines[problem.where.line - 1]):  # That one is written with spaces.
                notes.add("Problems in the label files", str(problem).rstrip("."))
        boxes = labels.boxes(size)
        notes.add(
            "Scores and other sixth fields, left out", file, boxes.tracks is None and labels.unread_fields()
        )
        details = [] if boxes.outlines is None else [_details(box, skeleton_of) for box in boxes]
        return Exported(boxes, details, is_whole)

    def fitted(self, collection: Collection, task: str | None, progress: Progress) -> Collection:
        notes, form = collection.notes, _chosen_form(collection, task)
        keypoints = _keypoint_count(collection)
        if form is Form.POSE and not keypoints:
            raise InputError("The labels have no keypoints, so they can't be written for the task pose.")
        items = []
        for item in tracked(collection.items, "Converting", progress):
            for details in item.details:
                notes.lose_marks(details.marks, item.origin)
            item = _trainable(_with_masks_as_polygons(item, form, notes), notes)
            if form is not Form.UPRIGHT or item.boxes.outlines is not None:
                boxes = [_in_form(box, form, keypoints, item, notes) for box in item.boxes]
                item = replace(item, boxes=Boxes.of(boxes))
            items.append(item)
        return replace(collection, items=items)

    def arranged(self, collection: Collection) -> Collection:
        items, notes = collection.items, collection.notes
        if any(item.split in SPLIT_NAMES for item in items):
            for item in items:
                notes.add("Images of no split, put in train", item.origin, not item.split)
        items = [replace(item, split=item.split or "train") for item in items]
        if all(item.split != "train" for item in items):
            notes.say("There is no train split, so images/train is empty.")
        if (stand_in := _split_folders(items)["val"]) != "val":
            notes.say(_no_val(stand_in))
        return replace(collection, items=with_unique_names(items, notes))

    def write(self, collection: Collection, folder: Path, options: WriteOptions, progress: Progress) -> None:
        (folder / "images" / "train").mkdir(parents=True, exist_ok=True)
        form, splits = _form_of(collection), _split_folders(collection.items)
        has_flags = any(each.has_flags for each in collection.skeletons.values())
        for item in tracked(collection.items, "Writing", progress):
            copy_image(item, folder / "images" / item.split / item.name)
            label_path = folder / "labels" / item.split / item.name.with_suffix(".txt")
            label_path.parent.mkdir(parents=True, exist_ok=True)
            if item.labelled:
                write_new(label_path, _label_text(item, has_flags))
        lines = [] if splits["val"] == "val" else [f"# {_no_val(splits['val'])}"]
        lines += [f"{key}: images/{split}" for key, split in splits.items()]
        lines += [f"task: {task}" for task, its_form in TASK_FORMS.items() if its_form is form]
        pose = _pose_settings(collection, has_flags) if form is Form.POSE else {}
        names = dict(enumerate(map(one_line, collection.names)))
        lines += yaml_lines({**pose, "nc": len(names), "names": names})
        write_new(folder / "data.yaml", "\n".join(lines) + "\n")


def _details(box: Box, skeleton_of: SkeletonOf) -> Details:
    if not (box.outline and box.outline.visibility):
        return NO_DETAILS
    stated, count = skeleton_of(box.class_id), len(box.outline.points)
    return Details(skeleton=stated if stated and len(stated.names) == count else Skeleton(("",) * count))


def _split_folders(items: list[LabelledImage]) -> dict[str, str]:
    """Ultralytics insists on train and val. Held-out images never stand in for train."""
    used = {item.split for item in items if item.image} or {item.split for item in items}
    present = {split: split for split in SPLIT_NAMES if split in used}
    return {"train": "train", "val": next(iter(present), "train")} | present


def _no_val(stand_in: str) -> str:
    text = f"There is no val split, so data.yaml names the {stand_in} images for it."
    return f"{text} Its scores say nothing of new images." if stand_in == "train" else text


def _pose_settings(collection: Collection, has_flags: bool) -> dict[str, object]:
    count, stated = _keypoint_count(collection), collection.skeletons
    settings: dict[str, object] = {"kpt_shape": [count, 3 if has_flags else 2]}
    flips = {each.padded(count).flip for each in stated.values()}
    if len(flips) == 1 and (flip := flips.pop()):
        settings["flip_idx"] = flip
    if any(any(each.names) for each in stated.values()):
        settings["kpt_names"] = {
            class_id: list(map(one_line, stated.get(class_id, Skeleton(())).padded(count).written_names()))
            for class_id in range(len(collection.names))
        }
    if any(each.edges for each in stated.values()):
        settings[KPT_EDGES] = {class_id: stated[class_id].edges for class_id in sorted(stated)}
    return settings


def _keypoint_count(collection: Collection) -> int:
    """Ultralytics has one number for all classes, so the shorter skeletons are padded."""
    return max((len(each.names) for each in collection.skeletons.values()), default=0)


def _form_of(collection: Collection) -> Form:
    """The form of its lines, by the boxes' outlines."""
    arrays = (item.boxes.outlines for item in collection.items)
    forms = {each.form for array in arrays if array is not None for each in array if each}
    return next((each for each in TASK_FORMS.values() if each in forms), Form.UPRIGHT)


def _chosen_form(collection: Collection, task: str | None) -> Form:
    if task:
        return TASK_FORMS.get(task, Form.UPRIGHT)
    form = _form_of(collection)
    masked = (item for item in collection.items if any(each.mask for each in item.details))
    has_masks = any(
        details.mask and details.mask.is_more_than(box) and details.mask.rings()
        for item in masked
        for box, details in item.detailed_boxes()
    )
    return Form.POLYGON if has_masks and form is not Form.POSE else form


def _with_masks_as_polygons(item: LabelledImage, form: Form, notes: Notes) -> LabelledImage:
    """A line of YOLO has a box or a polygon, so each mask takes its box's place."""
    if not any(each.mask for each in item.details):
        return item
    boxes = []
    for box, details in item.detailed_boxes():
        mask = details.mask
        outline = mask.outline() if mask and form is Form.POLYGON else None
        if mask and form is not Form.POLYGON:
            notes.add(LOST_MASK, item.origin, mask.is_more_than(box))
        elif outline and geometry.iou(geometry.to_corners(outline.bounds), box.corners) < SAME_OBJECT:
            notes.add("Masks that lie apart from their box, which stands in", item.origin)
        elif outline:
            notes.add(LOST_OUTLINE[Form.POSE], item.origin, box.form is Form.POSE)
            apart = np.abs(geometry.to_corners(outline.bounds) - box.corners).max()
            notes.add(
                "Masks that don't fit their box, and replace it", item.origin, apart > _LOOSE_MASK_PIXELS
            )
            box = box.with_outline(outline)
        elif mask:
            notes.add("Masks that are empty or can't be read, whose boxes stand in", item.origin)
        boxes.append(box)
    return replace(item, boxes=Boxes.of(boxes))


def _in_form(box: Box, form: Form, keypoints: int, item: LabelledImage, notes: Notes) -> Box:
    if box.outline and box.form is not form and (form, box.form) != (Form.POLYGON, Form.ORIENTED):
        notes.add(LOST_OUTLINE[box.form], item.origin)
        box = box._replace(outline=None)
    if form is Form.UPRIGHT:
        return box
    if form is not Form.POSE:
        if box.form is Form.UPRIGHT:
            kind = "polygons" if form is Form.POLYGON else "oriented boxes"
            notes.add(f"Upright boxes among {kind}, written as their four corners", item.origin)
        return box.outlined(form)
    points, visibility = np.zeros((keypoints, 2)), np.zeros(keypoints)
    if not box.outline:
        notes.add("Boxes among poses, given unlabelled keypoints", item.origin)
    else:
        own = len(box.outline.points)
        points[:own], visibility[:own] = box.outline.points, box.outline.visibility
        outside = _is_out_of_range(points / item.size)
        notes.add(
            "Keypoints outside their image, made unlabelled",
            item.origin,
            visibility[outside].astype(bool).sum(),
        )
        points[outside] = visibility[outside] = 0
    outline = replace(Outline.of(points, oriented=False), visibility=tuple(visibility.tolist()))
    return box._replace(outline=outline)


def _is_out_of_range(normalised: Floats) -> Mask:
    return np.asarray(np.abs(normalised - 0.5).max(axis=1) > 0.5 + _TOLERANCE)


def _trainable(item: LabelledImage, notes: Notes) -> LabelledImage:
    """A box over the edge stays as it was drawn, unless Ultralytics would refuse it."""
    inside = geometry.area(geometry.clip(item.boxes.corners, item.size)) > 0
    notes.add("Boxes outside their image, left out", item.origin, int((~inside).sum()))
    item = item.keeping(inside)
    if not (refused := _is_out_of_range(item.boxes.bounds / (*item.size, *item.size))).any():
        return item
    notes.add("Boxes too far over the edge for Ultralytics, clipped", item.origin, int(refused.sum()))
    boxes = [_clipped(box, item.size) if refused[n] else box for n, box in enumerate(item.boxes)]
    return replace(item, boxes=Boxes.of(boxes))


def _clipped(box: Box, size: Size) -> Box:
    if box.outline and box.form is Form.POLYGON:
        return box.with_outline(Outline.of(np.clip(box.outline.points, 0, size), oriented=False))
    return box.placed(geometry.to_centres(geometry.clip(box.corners, size)))


def _label_text(item: LabelledImage, has_flags: bool) -> str:
    decimals = max(6, math.ceil(math.log10(max(item.size))) + 3)  # A thousandth of a pixel.
    notation = Notation(decimals, trimmed=False)
    return "".join(notation.row(box, item.size, flags=has_flags) + "\n" for box in item.boxes)
