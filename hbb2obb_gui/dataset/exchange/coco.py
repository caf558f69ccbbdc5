"""COCO JSON, in and out. A `bbox` is left, top, width and height in pixels."""

import json
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from hbb2obb_gui.dataset.coco_json import coco_id, load_coco
from hbb2obb_gui.dataset.exchange.collection import Collection, LabelledImage, Notes, tracked
from hbb2obb_gui.dataset.exchange.file_names import printable, with_unique_names
from hbb2obb_gui.dataset.exchange.recognise import split_of_file, unread_format
from hbb2obb_gui.dataset.exchange.records import (
    BAD_BOX,
    OWN_ID,
    Record,
    class_key,
    needing_ids,
    number,
    path_parts,
    stated_size,
)
from hbb2obb_gui.dataset.exchange.staging import copy_image, write_new
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.progress import Progress

UNLABELLED = "unlabelled"  # Our own key in an image's entry: COCO can't tell "not seen" from "nothing here".
_UNDERSTOOD = {"id", "image_id", "category_id", "bbox", "area"}
_LOSSES = {
    "segmentation": "Masks (segmentation) left out, their boxes kept",
    "iscrowd": "Crowd regions (iscrowd) kept as ordinary boxes",
    "keypoints": "Sets of keypoints left out, their boxes kept",
}
_Entry = dict[str, Any]


def read_coco(
    file: Path, shown: str, notes: Notes, progress: Progress, codec: str | None
) -> tuple[list[Record], dict[str, str]]:
    """The file's images, and its class names by category id, in the order of the ids."""
    document = _load(file, shown, notes, progress, codec)
    names = _category_names(document, shown, notes)
    records: dict[str, Record] = {}
    for image_id, entry in _by_id(document, "images", shown).items():
        stated = entry.get("file_name") or entry.get("coco_url")
        if not isinstance(stated, str):
            raise InputError(f"{shown}: image {image_id} has no file_name. Add it.")
        parts = path_parts(stated)
        split = split_of_file(file, parts[:-1])
        size = stated_size(entry.get("width"), entry.get("height"))
        labelled = entry.get(UNLABELLED) is not True
        records[image_id] = Record(file, printable(stated), [parts], split, size, labelled=labelled)
    annotations = _entries(document, "annotations", shown)
    for index, entry in enumerate(tracked(annotations, f"Reading {shown}", progress)):
        place = f"{shown}, annotation {_id(entry['id']) if 'id' in entry else f'number {index + 1}'}"
        record, name = records.get(_id(entry.get("image_id"))), names.get(_id(entry.get("category_id")))
        if record is None:
            notes.add("Boxes of an image that the file doesn't list, left out", place)
            continue
        if entry.get("category_id") is None:
            record.lose_box("Boxes with no category, left out", place, notes)
            continue
        if name is None:
            category = _id(entry.get("category_id"))
            raise InputError(
                f"{place}: category {category} is not among the file's categories. Add it there."
            )
        _add_annotation(record, name, entry, place, notes)
    return list(records.values()), names


def _add_annotation(record: Record, name: str, entry: _Entry, place: str, notes: Notes) -> None:
    box = entry.get("bbox")
    if not isinstance(box, list) or len(box) != 4:
        record.lose_box(BAD_BOX if box else "Annotations without a bbox, left out", place, notes)
        return
    x, y, width, height = map(number, box)
    attributes = entry.get("attributes")
    if isinstance(attributes, dict) and (degrees := number(attributes.pop("rotation", 0))) % 180 > 0:
        cos, sin = (abs(each(math.radians(degrees))) for each in (math.cos, math.sin))
        wide, high = width * cos + height * sin, width * sin + height * cos
        x, y, width, height = x + (width - wide) / 2, y + (height - high) / 2, wide, high
        notes.add("Rotated boxes, written as the upright box around each", place)
    record.add_box(name, (x, y, x + width, y + height), place, notes)
    for key, value in entry.items():
        if key not in _UNDERSTOOD and _says_something(value):
            notes.add(_LOSSES.get(key) or f"Values of “{printable(key)}”, left out", place)


def _says_something(value: object) -> bool:
    """CVAT gives every box `"attributes": {"occluded": false}`, which is nothing to lose."""
    return any(value.values()) if isinstance(value, dict) else value != "0" and bool(value)


def _load(file: Path, shown: str, notes: Notes, progress: Progress, codec: str | None) -> _Entry:
    def slim(entry: _Entry) -> _Entry:
        """Masks are most of a file's memory. A call into Python also lets the window's thread run."""
        progress(f"Reading {shown}", 0, 0)
        if "segmentation" in entry:
            entry["segmentation"] = entry["segmentation"] != [[]] and bool(entry["segmentation"])
        return entry

    document = load_coco(file, shown, slim, codec, notes.say)
    if not (isinstance(document, dict) and "images" in document) and (form := unread_format(file)):
        raise InputError(f"{shown} is {form}, which isn't read. Convert it to COCO, VOC or YOLO.")
    if isinstance(document, list):
        raise InputError(
            f"{shown} is a list, like a detector's results, and not a COCO dataset. "
            "Import the file that lists the images, and review with --predictions."
        )
    if not isinstance(document, dict) or "images" not in document:
        raise InputError(f"{shown} is not a COCO dataset: it has no “images”. Name the annotations file.")
    return document


def _entries(document: _Entry, key: str, shown: str) -> list[_Entry]:
    entries = document.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{shown}: “{key}” must be a list of objects. Export the file again.")
    return entries


def _by_id(document: _Entry, key: str, shown: str) -> dict[str, _Entry]:
    found: dict[str, _Entry] = {}
    for index, entry in enumerate(_entries(document, key, shown), 1):
        if entry.get("id") is None:
            raise InputError(f"{shown}: entry {index} of “{key}” has no id. Add it.")
        if found.setdefault(_id(entry["id"]), entry) != entry:
            raise InputError(f"{shown}: two “{key}” have the id {_id(entry['id'])}. Give each its own.")
    return found


def _id(value: object) -> str:
    return printable(coco_id(value))


def _category_names(document: _Entry, shown: str, notes: Notes) -> dict[str, str]:
    entries = _by_id(document, "categories", shown)
    numbered = all(key.removeprefix("-").isdecimal() and len(key) < 30 for key in entries)
    names = {}
    for key in sorted(entries, key=int) if numbered else entries:
        stated = entries[key].get("name")
        name = class_key("" if stated is None else str(stated), entries[key].get(OWN_ID))
        notes.add("Categories without a name, called by their id", f"{shown}, category {key}", not name)
        names[key] = name or key
    return names


def write_coco(collection: Collection, folder: Path, progress: Progress, *, by_split: bool = False) -> None:
    """Images go into their split's folder, and a `file_name` starts from its annotations.json."""
    files: dict[str, list[tuple[PurePosixPath, LabelledImage]]] = {}
    for item in tracked(with_unique_names(collection.items, collection.notes), "Writing", progress):
        path = item.split / item.name
        copy_image(item, folder / path)
        files.setdefault(item.split if by_split else "", []).append((item.name if by_split else path, item))
        if not item.labelled:
            collection.notes.add(
                "Unlabelled images, which COCO readers will take for empty ones", item.origin
            )
    categories = [
        {"id": index, "name": name, "supercategory": ""} for index, name in enumerate(collection.names, 1)
    ]
    for class_id in needing_ids(collection.names):
        categories[class_id][OWN_ID] = class_id
    for split, named in files.items():
        document = {
            "info": {},
            "licenses": [],
            "categories": categories,
            "images": [_image_entry(index, *pair) for index, pair in enumerate(named, 1)],
            "annotations": list(_annotations([item for _, item in named], progress)),
        }
        write_new(folder / split / "annotations.json", json.dumps(document) + "\n")


def _image_entry(image_id: int, path: PurePosixPath, item: LabelledImage) -> _Entry:
    entry = {"id": image_id, "file_name": str(path), "width": item.size[0], "height": item.size[1]}
    return entry if item.labelled else entry | {UNLABELLED: True}


def _annotations(items: list[LabelledImage], progress: Progress) -> Iterator[_Entry]:
    count = 0  # Ids start at 1, since pycocotools takes a match with id 0 for none.
    for image_id, item in enumerate(tracked(items, "Writing annotations", progress), 1):
        for class_id, (x1, y1, x2, y2) in zip(item.classes.tolist(), item.corners.tolist(), strict=True):
            count += 1
            box = [round(value, 3) + 0.0 for value in (x1, y1, x2 - x1, y2 - y1)]
            yield {
                "id": count,
                "image_id": image_id,
                "category_id": class_id + 1,
                "bbox": box,
                "area": round(box[2] * box[3], 3),
                "iscrowd": 0,
                "segmentation": [],
            }
