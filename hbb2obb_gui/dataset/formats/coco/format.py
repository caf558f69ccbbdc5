"""Recognising, importing and exporting COCO."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from hbb2obb_gui.core.boxes import NO_TRACK, Box
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.formats.annotation import IS_CROWD, OWN_ID, TRACK, Details
from hbb2obb_gui.dataset.formats.base import (
    ANNOTATION_FOLDERS,
    Contents,
    Context,
    ImageEntry,
    Input,
    WriteOptions,
)
from hbb2obb_gui.dataset.formats.coco.file import CROWDS, UNLABELLED, CocoFile, coco_id, skeleton_fields
from hbb2obb_gui.dataset.formats.coco.labels import (
    ORIENTED,
    CocoLabels,
    Entry,
    coco_annotation,
    is_region,
    keypoint_fields,
    name_and_annotation,
    shape_fields,
    with_mask_and_keypoints,
)
from hbb2obb_gui.dataset.formats.collection import (
    Collection,
    LabelledImage,
    class_key,
    copy_image,
    with_unique_names,
    write_new,
)
from hbb2obb_gui.dataset.formats.json_text import text_from
from hbb2obb_gui.dataset.formats.shared import SharedFormat
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.text import head_and_tail, one_line

_DECIMALS = 3
_KEY = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')
_FIELD = re.compile(rb'"(file_name|coco_url|category_id)"\s*:|"annotations"\s*:\s*\[\s*\]')
_IMAGES = re.compile(rb'"images"\s*:\s*\[')
_ANNOTATIONS = re.compile(rb'"annotations"\s*:\s*(\[\s*\{)?')  # The group is for a list that has any.
_SHAPE = re.compile(rb'"(bbox|segmentation)"\s*:')
_STRAY_TEXT = re.compile(rb'(?!\[\s*[\[{"\d])[^{]+\{\s*"')
_WITHOUT_BOXES = ("captions_", "panoptic_", "image_info_")  # Datumaro writes them even if they are empty.


class Coco(SharedFormat):
    key = "coco"
    title = "COCO"
    export_title = "COCO JSON"
    suffixes = (".json",)
    folders = ANNOTATION_FOLDERS
    is_default_for_suffix = True
    labels = CocoLabels
    keeps_tracks = True
    own_options = ("by_split",)

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        """False for a list of a detector's results. Stray text doesn't count, so that `open` names it."""
        return bool(self._sample(path))

    def holds_labels(self, path: Path) -> bool:
        """Not for a task without boxes. With scores it is a detector's, unless its path denies it."""
        sample = self._sample(path) if self.has_suffix(path.name) else b""
        if sample and not _SHAPE.search(sample):
            sample += text_from(path, _ANNOTATIONS, self.max_bytes)
            annotations = _ANNOTATIONS.search(sample)
            if not annotations or path.name.startswith(_WITHOUT_BOXES):
                return False
            if annotations[1] and not _SHAPE.search(sample):
                return False
        is_so_called = re.search("annotation|instances", f"{path.parent.name}/{path.name}", re.IGNORECASE)
        is_panoptic = b'"segments_info"' in sample
        return bool(sample) and not is_panoptic and (bool(is_so_called) or b'"score"' not in sample)

    def _sample(self, path: Path) -> bytes:
        """Enough of the file to tell what it holds, wherever its lists are. Empty if it isn't COCO."""
        sample = head_and_tail(path)
        if not (sample.startswith(b"{") or (self.has_suffix(path.name) and _STRAY_TEXT.match(sample))):
            return b""
        if not (_KEY.search(sample) and _FIELD.search(sample)):
            sample += text_from(path, _IMAGES, self.max_bytes)
        return sample if _KEY.search(sample) and _FIELD.search(sample) else b""

    def open(self, content: bytes, context: Context) -> CocoFile:
        return CocoFile(self, content, context)

    def read(self, content: bytes, given: Input) -> Contents:
        file, notes = self.open(content, given.context), given.notes
        for key, category in file.categories.items():
            place = one_line(f"{given.file}, category {key}")
            notes.add("Categories without a name, called by their id", place, not category.is_named)
        for notice in file.notices:
            notes.say(notice)
        for key in file.unlisted_images:
            place = one_line(f"{given.file}, image {key}")
            notes.add("Boxes of an image that the file doesn't list, left out", place, len(file.lines(key)))
        keys = tracked(list(file.images), f"Reading {given.file}", given.progress)
        classes = {one_line(key): class_key(each.name, each.own_id) for key, each in file.categories.items()}
        return Contents((_imported(file, key) for key in keys), classes)

    def write(self, collection: Collection, folder: Path, options: WriteOptions, progress: Progress) -> None:
        """Images go into their split's folder, and a `file_name` starts from its annotations.json."""
        files: dict[str, list[tuple[PurePosixPath, LabelledImage]]] = {}
        for item in tracked(with_unique_names(collection.items, collection.notes), "Writing", progress):
            path = item.split / item.name
            copy_image(item, folder / path)
            split, file_name = (item.split, item.name) if options.by_split else ("", path)
            files.setdefault(split, []).append((file_name, item))
            unlabelled = "Unlabelled images, which COCO readers will take for empty ones"
            collection.notes.add(unlabelled, item.origin, not item.labelled)
        categories: list[Entry] = [{"id": n, "name": name} for n, name in enumerate(collection.names, 1)]
        for class_id in collection.ambiguous_classes():
            categories[class_id][OWN_ID] = class_id
        for class_id, skeleton in collection.skeletons.items():
            categories[class_id] |= skeleton_fields(skeleton)
        for split, named in files.items():
            entries = list(_entries([item for _, item in named], collection.skeletons, progress))
            regions = [each for each in entries if each[IS_CROWD]]
            would_mislead = regions and (len(regions) == len(entries) or not all(map(is_region, regions)))
            document = {
                **({CROWDS: True} if would_mislead else {}),
                "info": {},
                "licenses": [],
                "categories": categories,
                "images": [_image_entry(index, *pair) for index, pair in enumerate(named, 1)],
                "annotations": entries,
            }
            write_new(folder / split / "annotations.json", json.dumps(document) + "\n")


def _imported(file: CocoFile, key: str) -> ImageEntry:
    if file.images[key].name is None:
        raise InputError(one_line(f"{file.file}: image {key} has no file_name. Add it."))
    annotations = []
    for name, text in map(name_and_annotation, file.lines(key)):
        entry = json.loads(text)
        place = one_line(f"{file.file}, annotation {coco_id(entry.get('id', f'of image {key}'))}")
        category_id = coco_id(entry.get("category_id"))
        category = file.categories.get(category_id)
        if not category and entry.get("category_id") is not None:
            fault = f"category {one_line(category_id)} is not among the file's categories"
            raise InputError(f"{place}: {fault}. Add it there.")
        annotation = coco_annotation(name, entry, file.crowds)._replace(
            own_id=category and category.own_id, place=place
        )
        if entry.get(ORIENTED) is not True:
            annotation = annotation.straightened()
        annotations.append(with_mask_and_keypoints(annotation, entry, file.skeletons))
    return file.images[key]._replace(annotations=annotations)


def _image_entry(image_id: int, path: PurePosixPath, item: LabelledImage) -> Entry:
    entry = {"id": image_id, "file_name": str(path), "width": item.size[0], "height": item.size[1]}
    return entry if item.labelled else entry | {UNLABELLED: True}


def _entries(
    items: list[LabelledImage], skeletons: Mapping[int, Skeleton], progress: Progress
) -> Iterator[Entry]:
    count = 0  # Ids start at 1, since pycocotools takes a match with id 0 for none.
    for image_id, item in enumerate(tracked(items, "Writing annotations", progress), 1):
        for box, details in item.detailed_boxes():
            count += 1
            entry = {"id": count, "image_id": image_id, "category_id": box.class_id + 1} | _fields(
                box, details
            )
            if box.class_id in skeletons:  # pycocotools needs them in every annotation of such a category.
                entry |= keypoint_fields(box, len(skeletons[box.class_id].names), _DECIMALS)
            yield entry


def _fields(box: Box, details: Details) -> Entry:
    entry = shape_fields(box, _DECIMALS)
    # pycocotools can't evaluate without iscrowd, and a box that isn't marked is one object.
    entry[IS_CROWD] = int(details.marks.get(IS_CROWD, False))
    entry.setdefault("segmentation", [])
    entry |= {TRACK: box.track} if box.track > NO_TRACK else {}
    if details.mask:
        entry["segmentation"] = details.mask.stated
        entry.pop(ORIENTED, None)
    if details.area > 0:
        entry["area"] = details.area
    elif details.mask:
        entry["area"] = round(details.mask.area(), _DECIMALS) or entry["area"]
    if attributes := {mark: is_set for mark, is_set in details.marks.items() if mark != IS_CROWD}:
        entry["attributes"] = attributes  # Where CVAT and Datumaro keep them.
    return entry
