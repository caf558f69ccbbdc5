"""COCO JSON, in and out. A `bbox` is left, top, width and height in pixels."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from hbb2obb_gui.core.boxes import Box, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.exchange.collection import IS_CROWD, Collection, Details, LabelledImage
from hbb2obb_gui.dataset.exchange.file_names import printable, split_of_file, with_unique_names
from hbb2obb_gui.dataset.exchange.masks import Segmentation
from hbb2obb_gui.dataset.exchange.records import (
    Contents,
    Input,
    Record,
    class_key,
    needing_ids,
    straightened,
)
from hbb2obb_gui.dataset.exchange.skeletons import Skeleton
from hbb2obb_gui.dataset.exchange.staging import copy_image, write_new
from hbb2obb_gui.dataset.labels.coco import ORIENTED, coco_item, name_and_annotation
from hbb2obb_gui.dataset.labels.coco_file import MAX_COCO_BYTES, UNLABELLED, CocoFile, coco_id
from hbb2obb_gui.dataset.labels.named import OWN_ID, Item, class_name, number, path_parts

_Entry = dict[str, Any]


def read_coco(given: Input) -> Contents:
    shown, notes = given.shown, given.notes
    given.progress(f"Reading {shown}")
    coco = CocoFile(given.content("a COCO file", MAX_COCO_BYTES), given.source)
    given.note_guess(coco.text.encoding)
    for key, category in coco.categories.items():
        is_named = class_name(json.loads(coco.items["categories"][category.place]).get("name"))
        notes.add(
            "Categories without a name, called by their id",
            printable(f"{shown}, category {key}"),
            not is_named,
        )
    for key in coco.unlisted_images:
        place = printable(f"{shown}, image {key}")
        notes.add("Boxes of an image that the file doesn't list, left out", place, len(coco.lines(key)))
    skeletons, keys = coco_skeletons(coco), tracked(list(coco.images), f"Reading {shown}", given.progress)
    records = [_record(coco, key, skeletons, given) for key in keys]
    return records, {
        printable(key): class_key(each.name, each.own_id) for key, each in coco.categories.items()
    }


def _record(coco: CocoFile, key: str, skeletons: dict[str, Skeleton], given: Input) -> Record:
    image = coco.images[key]
    if image.file_name is None:
        raise InputError(printable(f"{given.shown}: image {key} has no file_name. Add it."))
    parts = path_parts(image.file_name)
    split = split_of_file(given.file, parts[:-1])
    record = Record(
        given.file, printable(image.file_name), [parts], split, image.size, labelled=image.labelled
    )
    for name, text in map(name_and_annotation, coco.lines(key)):
        entry = json.loads(text)
        place = printable(f"{given.shown}, annotation {coco_id(entry.get('id', f'of image {key}'))}")
        category = coco.categories.get(category_id := coco_id(entry.get("category_id")))
        if not category and entry.get("category_id") is not None:
            fault = f"category {printable(category_id)} is not among the file's categories"
            raise InputError(f"{place}: {fault}. Add it there.")
        item = coco_item(name, entry)._replace(own_id=category and category.own_id)
        item = item if entry.get(ORIENTED) is True else straightened(item)
        item, details = with_mask_and_keypoints(item, entry, skeletons)
        record.add(item, place, given.notes, details=details)
    return record


def coco_skeletons(coco: CocoFile) -> dict[str, Skeleton]:
    """By category id, for the categories that name keypoints."""
    entries = {key: coco.category_entry(key) for key in coco.categories}
    found = {key: Skeleton.of(each.get("keypoints"), each.get("skeleton")) for key, each in entries.items()}
    return {key: skeleton for key, skeleton in found.items() if skeleton.names}


def with_mask_and_keypoints(
    item: Item, entry: _Entry, skeletons: dict[str, Skeleton]
) -> tuple[Item, Details]:
    """Takes them out of the item's `others`. The keypoints become its box's outline."""
    box, others = item.box, list(item.others)
    mask = skeleton = None
    if "segmentation" in others:
        mask = Segmentation(entry["segmentation"])
        others.remove("segmentation")
    pose = _pose(entry.get("keypoints"))
    if box and pose and not box.outline:
        others = [key for key in others if key not in ("keypoints", "num_keypoints")]
        if any(pose.visibility or ()):  # Tools give every box a list of zeros, in datasets of boxes too.
            box = box._replace(outline=pose)
            skeleton = skeletons.get(coco_id(entry.get("category_id")), Skeleton(())).padded(len(pose.points))
    area = number(entry.get("area")) if mask or skeleton else math.nan
    return item._replace(box=box, others=tuple(others)), Details(mask=mask, skeleton=skeleton, area=area)


def _pose(stated: object) -> Outline | None:
    if not isinstance(stated, list) or not stated or len(stated) % 3:
        return None
    table = np.array(list(map(number, stated))).reshape(-1, 3)
    table[~np.isfinite(table).all(axis=1) | (table[:, 2] <= 0)] = 0
    return replace(Outline.of(table[:, :2], oriented=False), visibility=tuple(table[:, 2].tolist()))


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
    categories: list[_Entry] = [{"id": index, "name": name} for index, name in enumerate(collection.names, 1)]
    for class_id in needing_ids(collection.names):
        categories[class_id][OWN_ID] = class_id
    for class_id, skeleton in collection.skeletons.items():
        categories[class_id] |= {"keypoints": skeleton.written_names(), "skeleton": skeleton.edges}
    for split, named in files.items():
        document = {
            "info": {},
            "licenses": [],
            "categories": categories,
            "images": [_image_entry(index, *pair) for index, pair in enumerate(named, 1)],
            "annotations": list(_annotations([item for _, item in named], collection.skeletons, progress)),
        }
        write_new(folder / split / "annotations.json", json.dumps(document) + "\n")


def _image_entry(image_id: int, path: PurePosixPath, item: LabelledImage) -> _Entry:
    entry = {"id": image_id, "file_name": str(path), "width": item.size[0], "height": item.size[1]}
    return entry if item.labelled else entry | {UNLABELLED: True}


def _annotations(
    items: list[LabelledImage], skeletons: dict[int, Skeleton], progress: Progress
) -> Iterator[_Entry]:
    count = 0  # Ids start at 1, since pycocotools takes a match with id 0 for none.
    for image_id, item in enumerate(tracked(items, "Writing annotations", progress), 1):
        for box, details in item.detailed_boxes():
            count += 1
            entry = {"id": count, "image_id": image_id, "category_id": box.class_id + 1} | _shape(
                box, details
            )
            if box.class_id in skeletons:  # pycocotools needs them in every annotation of such a category.
                entry |= _keypoints(box, len(skeletons[box.class_id].names))
            yield entry


def _shape(box: Box, details: Details) -> _Entry:
    """An oriented box is a polygon, as hbb2obb writes it: any reader then finds a true `bbox`."""
    xc, yc, width, height = box.bounds.tolist()
    bbox = _rounded([xc - width / 2, yc - height / 2, width, height])
    # pycocotools can't evaluate without iscrowd, and a box that isn't marked is one object.
    entry: _Entry = {
        "bbox": bbox,
        "area": round(bbox[2] * bbox[3], 3),
        IS_CROWD: int(details.marks.get(IS_CROWD, False)),
        "segmentation": [],
    }
    if box.border:
        entry["segmentation"] = [_rounded(itertools.chain(*box.border.points))]
        entry["area"] = round(box.border.area, 3)
    if details.mask:
        entry["segmentation"] = details.mask.stated
    elif box.border and box.border.oriented:
        entry[ORIENTED] = True
    if details.area > 0:
        entry["area"] = details.area
    elif details.mask:
        entry["area"] = round(details.mask.area(), 3) or entry["area"]
    if attributes := {mark: is_set for mark, is_set in details.marks.items() if mark != IS_CROWD}:
        entry["attributes"] = attributes  # Where CVAT and Datumaro keep them.
    return entry


def _keypoints(box: Box, count: int) -> _Entry:
    triples: list[list[float]] = [[0, 0, 0]] * count
    if box.outline and box.outline.visibility:
        for place, seen in enumerate(box.outline.visibility):
            if seen:
                triples[place] = [*_rounded(box.outline.points[place]), math.ceil(seen)]
    labelled = sum(seen > 0 for _, _, seen in triples)
    return {"keypoints": list(itertools.chain(*triples)), "num_keypoints": labelled}


def _rounded(values: Iterable[float]) -> list[float]:
    return [round(value, 3) + 0.0 for value in values]
