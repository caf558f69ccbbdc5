"""One of our own datasets, read for export or merging."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import (
    joined,
)
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import IMAGE_FOLDERS, split_named
from hbb2obb_gui.dataset.folders import fold
from hbb2obb_gui.dataset.formats.base import LABEL_FOLDERS
from hbb2obb_gui.dataset.formats.collection import NO_AREA, LabelledImage, Notes
from hbb2obb_gui.dataset.image_header import Header, image_header
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.text import one_line
from hbb2obb_gui.dataset.unread_labels import labels_elsewhere

# As subfolders, these would mislead Ultralytics, which swaps the last `images` of a path for `labels`.
_STRUCTURAL = {*IMAGE_FOLDERS, *LABEL_FOLDERS, "annotations"}


def inner_name(parts: Sequence[str], split: str) -> PurePosixPath:
    """A visible path below a split's folder, which can't lead out of it on any system."""
    *folders, name = parts
    kept = [part for part in folders if part.strip(".") and fold(part) not in _STRUCTURAL]
    if own := next((part for part in kept if split_named(part) == split), None):
        kept.remove(own)
    return PurePosixPath(*(re.sub(r"^\.|^$|[\\/:]", "_", one_line(part)) for part in (*kept, name)))


def header_or_note(path: Path, notes: Notes) -> Header | None:
    try:
        return image_header(path)
    except InputError as error:
        notes.add("Images that can't be read, left out with their boxes", str(error).rstrip("."))
        return None


def read_items(
    dataset: Dataset, notes: Notes, progress: Progress, title: str = ""
) -> Iterator[tuple[LabelledImage, Labels]]:
    """Each readable image, with every box of its label file, and then its crowd regions.

    `title` leads the paths in messages.
    """
    elsewhere = labels_elsewhere(dataset)
    if elsewhere.hides_all:  # The copy would have none of the dataset's labels.
        raise InputError(joined(": ", [str(dataset.root), elsewhere.text]))
    if elsewhere.text:
        notes.say(elsewhere.text)
    lead = f"{title}/" if title else ""
    images: list[str] = []
    for image in dataset.iter_images():
        progress("Listing images")
        if image in dataset.left_out:
            notes.add("Images that were left out in the review", lead + image)
        elif image in dataset.unfinished:
            notes.add("Images that aren't done, left out", lead + image)
        else:
            images.append(image)
    skeleton_of = dataset.format.skeleton_finder(dataset)
    for image in tracked(images, f"Reading {dataset.root.name}", progress):
        path = dataset.image_path(image)
        if (header := header_or_note(path, notes)) is None:
            continue
        is_covered, split = dataset.files.covers(image), dataset.split_of(image) or ""
        file, content = dataset.label_content(image) if is_covered else ("", None)
        labels = dataset.parse_file(file, content, image if is_covered else None)
        boxes, details, is_whole = dataset.format.exported(
            labels, header.size, lead + file, notes, skeleton_of
        )
        is_seen = content is not None or image in dataset.checked_empty
        shared = dataset.clash(image)
        if shared and len(boxes):
            notes.add("Images that share one label file, and each get its boxes", lead + image)
        item = LabelledImage(
            lead + image,
            path,
            inner_name([*dataset.mirrored(image).split("/")[:-1], path.name], split),
            split,
            header.size,
            boxes,
            labelled=bool(len(boxes)) or (is_seen and is_whole and not shared),
            turned=header.orientation != 1,
            details=details,
            source=title,
        )
        yield item, labels
    for orphan in dataset.orphan_labels():
        notes.add("Label files without an image, left out", lead + dataset.relative(orphan))
    for notice in (*dataset.notices, *dataset.remarks()):
        notes.say(joined(": ", [title, notice]) if title else notice)


def without_empty_boxes(item: LabelledImage, notes: Notes) -> LabelledImage:
    solid = geometry.area(item.boxes.corners) > 0
    notes.add(NO_AREA, item.origin, int((~solid).sum()))
    return item.keeping(solid)
