"""Write an Ultralytics dataset: normalised, five fields, and a data.yaml with relative paths."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from hbb2obb_gui import geometry
from hbb2obb_gui.dataset.exchange.collection import SPLIT_NAMES, Collection, LabelledImage, Notes, tracked
from hbb2obb_gui.dataset.exchange.file_names import printable, with_unique_names
from hbb2obb_gui.dataset.exchange.staging import copy_image, write_new
from hbb2obb_gui.geometry import Floats, Mask
from hbb2obb_gui.progress import Progress

# Ultralytics ignores a whole image for one field 0.01 outside 0–1. This leaves room for rounding.
_TOLERANCE = 0.0099


def fit_yolo(collection: Collection) -> Collection:
    """The collection as `write_yolo` needs it, with a note of every change."""
    notes = collection.notes
    some_are_split = any(item.split for item in collection.items)
    items = []
    for item in collection.items:
        if some_are_split and not item.split:
            notes.add("Images of no split, put in train", item.origin)
        items.append(_trainable(replace(item, split=item.split or "train"), notes))
    if all(item.split != "train" for item in items):
        notes.say("There is no train split, so images/train is empty.")
    for key, split in _split_folders(items).items():
        if key != split:
            notes.say(f"There is no {key} split, so data.yaml names the {split} images for it.")
    return Collection(collection.names, with_unique_names(items, notes), notes)


def write_yolo(collection: Collection, folder: Path, progress: Progress) -> None:
    (folder / "images" / "train").mkdir(parents=True, exist_ok=True)
    for item in tracked(collection.items, "Writing", progress):
        copy_image(item, folder / "images" / item.split / item.name)
        label_path = folder / "labels" / item.split / item.name.with_suffix(".txt")
        label_path.parent.mkdir(parents=True, exist_ok=True)
        if item.labelled:
            write_new(label_path, _label_text(item))
    lines = [f"{key}: images/{split}" for key, split in _split_folders(collection.items).items()]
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


def _normalised(item: LabelledImage) -> Floats:
    return geometry.to_centres(item.corners) / (*item.size, *item.size)


def _trainable(item: LabelledImage, notes: Notes) -> LabelledImage:
    """A box over the edge stays as it was drawn, unless Ultralytics would refuse it."""
    clipped = geometry.clip(item.corners, item.size)
    inside = geometry.area(clipped) > 0
    refused: Mask = np.abs(_normalised(item) - 0.5).max(axis=1) > 0.5 + _TOLERANCE
    notes.add("Boxes outside their image, left out", item.origin, int((~inside).sum()))
    notes.add(
        "Boxes too far over the edge for Ultralytics, clipped", item.origin, int((refused & inside).sum())
    )
    return replace(item, corners=np.where(refused[:, None], clipped, item.corners)).keeping(inside)


def _label_text(item: LabelledImage) -> str:
    decimals = max(6, math.ceil(math.log10(max(item.size))) + 3)  # A thousandth of a pixel.
    return "".join(
        f"{class_id} " + " ".join(f"{value:z.{decimals}f}" for value in box) + "\n"
        for class_id, box in zip(item.classes.tolist(), _normalised(item).tolist(), strict=True)
    )
