"""Pascal VOC XML, in and out.

A box's numbers are its edges, counted from 0, so its width is `xmax - xmin`. With `inclusive` they are
its first and last pixels, counted from 1, so `xmin` and `ymin` are one higher for the same box.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from hbb2obb_gui.core.boxes import Form, Outline
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.exchange.collection import (
    LOST_MASK,
    LOST_OUTLINE,
    SPLIT_NAMES,
    Collection,
    LabelledImage,
    Notes,
)
from hbb2obb_gui.dataset.exchange.file_names import printable, with_unique_names
from hbb2obb_gui.dataset.exchange.records import Contents, Input, needing_ids
from hbb2obb_gui.dataset.exchange.staging import copy_image, write_new
from hbb2obb_gui.dataset.exchange.yolo import yaml_names
from hbb2obb_gui.dataset.folders import Folders, fold
from hbb2obb_gui.dataset.labels.formats import VOC
from hbb2obb_gui.dataset.labels.named import OWN_ID, path_parts
from hbb2obb_gui.dataset.labels.voc import EDGE_TAGS, FRAME_TAGS, VocLabels, items_of
from hbb2obb_gui.dataset.labels.yolo import MAX_LABEL_BYTES
from hbb2obb_gui.dataset.names.plain import quoted
from hbb2obb_gui.dataset.text import decode, read_bytes

_FLAGS = ("truncated", "occluded", "difficult")
_USUAL_MARKS = {"truncated": False, "difficult": False}  # Readers fail without them.
_FIRST_PIXEL = np.array([-0.5, -0.5, 1, 1])
# Loaders open an XML file for every name under Main, so unlabelled images are listed apart.
_LISTS = {True: "Main", False: "Unlabelled"}
_SPLIT_OF_LIST = {name: name for name in SPLIT_NAMES} | {
    "valid": "val",
    "trainval": "train",
}  # The first wins.


def read_voc(given: Input) -> Contents:
    labels, notes = VocLabels(given.content("a VOC file"), given.source), given.notes
    given.note_guess(labels.encoding)
    record = given.own_record(labels.root.value("filename") or "", labels.stated_size)
    notes.add(
        "Images with masks (segmented), which are left out",
        given.shown,
        labels.root.value("segmented") == "1",
    )
    for index, node in enumerate(labels.root.all("object"), 1):
        for item in items_of(node):
            if given.voc_inclusive and item.box and not item.box.outline:
                item = item._replace(box=item.box._replace(bounds=item.box.bounds + _FIRST_PIXEL))
            record.add(item, f"{given.shown}, object {index}", notes, quoting="<{}>")
    return [record], {}


def listed_splits(home: Path, folders: Folders, codec: str | None) -> dict[str, str]:
    """By folded image stem, from the lists in `home/ImageSets`."""
    splits: dict[str, str] = {}
    for kind in (*([name] for name in _LISTS.values()), []):  # KITTI's are in no subfolder.
        for name, split in _SPLIT_OF_LIST.items():
            path = folders.descend(home, ("ImageSets", *kind)) / f"{name}.txt"
            text = decode(read_bytes(path, MAX_LABEL_BYTES, "a list of images") or b"", str(path), codec)[0]
            for line in filter(None, map(str.strip, text.splitlines())):
                splits.setdefault(fold(path_parts(line)[-1]), split)
    return splits


def split_finder(dataset: Dataset) -> Callable[[str], str]:
    """As `Dataset.split_of`, and it knows a VOC dataset's lists too. An image in no split gets ""."""
    listed = listed_splits(dataset.root, Folders(), dataset.style.codec) if dataset.format is VOC else {}
    return lambda image: dataset.split_of(image) or listed.get(fold(PurePosixPath(image).stem), "")


def write_voc(collection: Collection, folder: Path, progress: Progress, *, inclusive: bool = False) -> None:
    notes, with_ids = collection.notes, needing_ids(collection.names)
    has_angles = any(item.boxes.oriented.any() for item in collection.items)
    flat = []
    for item in collection.items:
        name = PurePosixPath("_".join(item.name.parts))
        if name != item.name:
            notes.add("Images named after their subfolder, since VOC has none", f"{item.origin} → {name}")
        flat.append(replace(item, name=name))
    lists: dict[Path, list[str]] = {}
    (folder / "Annotations").mkdir()
    for item in tracked(with_unique_names(flat, notes, scope=lambda item: ""), "Writing", progress):
        copy_image(item, folder / "JPEGImages" / item.name)
        if item.labelled:
            xml = _annotation(item, collection.names, with_ids, inclusive, has_angles, notes)
            write_new(folder / "Annotations" / item.name.with_suffix(".xml"), xml)
        else:
            notes.add("Unlabelled images, which get no XML file", item.origin)
        listing = folder / "ImageSets" / _LISTS[item.labelled] / f"{item.split or 'default'}.txt"
        lists.setdefault(listing, []).append(item.name.stem)
    lists[folder / "classes.txt"] = [quoted(printable(name)) for name in collection.names]
    lists[folder / "classes.yaml"] = yaml_names(collection.names) or ["{}"]  # hbb2obb reads its ids here.
    for path, lines in lists.items():
        write_new(path, "".join(f"{line}\n" for line in lines))


def _annotation(
    item: LabelledImage, names: list[str], with_ids: set[int], inclusive: bool, has_angles: bool, notes: Notes
) -> str:
    corners = item.boxes.corners
    edges = np.floor(corners.round(3) + 0.5)
    thin = edges[:, 2:] <= edges[:, :2]
    notes.add("Boxes under a pixel wide or high, widened to one", item.origin, int(thin.any(axis=1).sum()))
    middle = np.floor((corners[:, :2] + corners[:, 2:]) / 2)
    edges = np.where(np.tile(thin, 2), np.hstack([middle, middle + 1]), edges)
    edges[:, :2] += inclusive

    root = Element("annotation")
    _fill(root, folder="JPEGImages", filename=item.name)
    _fill(SubElement(root, "size"), width=item.size[0], height=item.size[1], depth=3)
    _fill(root, segmented=0)
    for (box, details), whole in zip(item.detailed_boxes(), edges.astype(int).tolist(), strict=True):
        element = SubElement(root, "object")
        if has_angles:  # roLabelImg needs it on every object.
            _fill(element, type="robndbox" if box.form is Form.ORIENTED else "bndbox")
        _fill(element, name=printable(names[box.class_id]), pose=printable(details.view) or "Unspecified")
        marks = _USUAL_MARKS | dict(details.marks)
        _fill(element, **{mark: int(marks[mark]) for mark in _FLAGS if mark in marks})
        notes.lose_marks(marks, item.origin, kept=_FLAGS)
        notes.add(LOST_MASK, item.origin, bool(details.mask and not details.mask.is_just(box)))
        if box.class_id in with_ids:
            _fill(element, **{OWN_ID: box.class_id})
        _fill(SubElement(element, "bndbox"), **dict(zip(EDGE_TAGS, whole, strict=True)))
        if box.outline and box.outline.oriented:
            _add_rotated(element, box.outline, item.origin, notes)
        elif box.outline:
            notes.add(LOST_OUTLINE[box.form], item.origin)
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _add_rotated(element: Element, outline: Outline, place: str, notes: Notes) -> None:
    frame = outline.frame
    values = *(round(value, 4) for value in frame[:4]), round(frame.angle % math.pi, 6)
    _fill(SubElement(element, "robndbox"), **dict(zip(FRAME_TAGS, values, strict=True)))
    apart = np.linalg.norm(np.array(outline.points)[:, None] - frame.outline.points, axis=2)
    notes.add("Oriented boxes that are no rectangles, made such", place, int(apart.min(axis=1).max() > 1))


def _fill(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
