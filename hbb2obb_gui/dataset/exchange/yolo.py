"""Write an Ultralytics dataset: normalised lines of one form, and a data.yaml with relative paths."""

import json
import math
from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from hbb2obb_gui import geometry
from hbb2obb_gui.boxes import Box, Boxes, Form, Outline
from hbb2obb_gui.dataset.exchange.collection import (
    LOST_OUTLINE,
    SPLIT_NAMES,
    Collection,
    LabelledImage,
    Notes,
)
from hbb2obb_gui.dataset.exchange.file_names import printable, with_unique_names
from hbb2obb_gui.dataset.exchange.staging import copy_image, write_new
from hbb2obb_gui.dataset.labels.data_file import TASK_FORMS
from hbb2obb_gui.dataset.labels.shapes import UNLABELLED_COORDINATE
from hbb2obb_gui.geometry import Floats, Mask, Size
from hbb2obb_gui.progress import Progress, tracked

# Ultralytics ignores a whole image for one field 0.01 outside 0–1. This leaves room for rounding.
_TOLERANCE = 0.0099


def fit_yolo(collection: Collection) -> Collection:
    """The collection as `write_yolo` needs it, with a note of every change."""
    notes = collection.notes
    some_are_split = any(item.split for item in collection.items)
    form, keypoints = _form_of(collection)
    items = []
    for item in collection.items:
        if some_are_split and not item.split:
            notes.add("Images of no split, put in train", item.origin)
        for marks in item.marks:
            notes.lose_marks(marks, item.origin)
        item = _trainable(replace(item, split=item.split or "train"), notes)
        if form is not Form.UPRIGHT:
            boxes = [_in_form(box, form, keypoints, item, notes) for box in item.boxes]
            item = replace(item, boxes=Boxes.of(boxes))
        items.append(item)
    if all(item.split != "train" for item in items):
        notes.say("There is no train split, so images/train is empty.")
    for key, split in _split_folders(items).items():
        if key != split:
            notes.say(f"There is no {key} split, so data.yaml names the {split} images for it.")
    return replace(collection, items=with_unique_names(items, notes))


def write_yolo(collection: Collection, folder: Path, progress: Progress) -> None:
    (folder / "images" / "train").mkdir(parents=True, exist_ok=True)
    form, keypoints = _form_of(collection)
    pose: dict[str, object] = {"kpt_shape": [keypoints, 3]} if keypoints else {}
    if collection.pose.get("kpt_shape") in ([keypoints, 2], [keypoints, 3]):
        pose = collection.pose
    for item in tracked(collection.items, "Writing", progress):
        copy_image(item, folder / "images" / item.split / item.name)
        label_path = folder / "labels" / item.split / item.name.with_suffix(".txt")
        label_path.parent.mkdir(parents=True, exist_ok=True)
        if item.labelled:
            write_new(label_path, _label_text(item, pose.get("kpt_shape") != [keypoints, 2]))
    lines = [f"{key}: images/{split}" for key, split in _split_folders(collection.items).items()]
    lines += [f"task: {task}" for task, its_form in TASK_FORMS.items() if its_form is form]
    lines += [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in pose.items()]
    lines += [f"nc: {len(collection.names)}", "names:" if collection.names else "names: {}"]
    lines += [f"  {line}" for line in yaml_names(collection.names)]
    write_new(folder / "data.yaml", "\n".join(lines) + "\n")


def yaml_names(names: list[str]) -> list[str]:
    # A JSON string is YAML too, and its quotes keep a class called `no` or `007` a name.
    return [f"{index}: {json.dumps(printable(name), ensure_ascii=False)}" for index, name in enumerate(names)]


def _split_folders(items: list[LabelledImage]) -> dict[str, str]:
    """Ultralytics insists on train and val. Held-out images never stand in for train."""
    used = {item.split for item in items if item.image} or {item.split for item in items}
    present = {split: split for split in SPLIT_NAMES if split in used}
    return {"train": "train", "val": next(iter(present))} | present


def _form_of(collection: Collection) -> tuple[Form, int]:
    """The form of its lines, and how many keypoints most poses have."""
    arrays = (item.boxes.outlines for item in collection.items)
    outlines = [each for array in arrays if array is not None for each in array if each]
    forms = {each.form for each in outlines}
    counts = Counter(len(each.points) for each in outlines if each.form is Form.POSE)
    form = next((each for each in TASK_FORMS.values() if each in forms), Form.UPRIGHT)
    return form, max(counts, key=counts.__getitem__, default=0)


def _in_form(box: Box, form: Form, keypoints: int, item: LabelledImage, notes: Notes) -> Box:
    if form is not Form.POSE:
        if box.form is Form.UPRIGHT:
            kind = "polygons" if form is Form.POLYGON else "oriented boxes"
            notes.add(f"Upright boxes among {kind}, written as their four corners", item.origin)
        return box.outlined(form)
    points, visibility = np.zeros((keypoints, 2)), np.zeros(keypoints)
    if not box.outline:
        notes.add("Boxes among poses, given unlabelled keypoints", item.origin)
    elif box.form is not Form.POSE or len(box.outline.points) != keypoints:
        notes.add(LOST_OUTLINE[box.form], item.origin)
    else:
        points, visibility = np.array(box.outline.points), np.array(box.outline.visibility)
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


def _label_text(item: LabelledImage, with_visibility: bool) -> str:
    decimals = max(6, math.ceil(math.log10(max(item.size))) + 3)  # A thousandth of a pixel.
    width, height = item.size

    def pair(x: float, y: float) -> str:
        return f" {x / width:z.{decimals}f} {y / height:z.{decimals}f}"

    text = []
    for box in item.boxes:
        text.append(str(box.class_id))
        if box.form in (Form.UPRIGHT, Form.POSE):
            xc, yc, *sides = box.bounds.tolist()
            text += pair(xc, yc), pair(*sides)
        if outline := box.outline:
            for point, seen in zip_longest(outline.points, outline.visibility or ()):
                flag = f" {seen:g}" if with_visibility and seen is not None else ""
                text.append(
                    f" {UNLABELLED_COORDINATE}" * 2 if seen == 0 and not flag else pair(*point) + flag
                )
        text.append("\n")
    return "".join(text)
