"""One of our own datasets, read for export or merging."""

import os
from collections.abc import Iterator
from pathlib import Path

from hbb2obb_gui import geometry
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.exchange.collection import LabelledImage, Notes, tracked
from hbb2obb_gui.dataset.exchange.elsewhere import labels_elsewhere
from hbb2obb_gui.dataset.exchange.file_names import inner_name
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.images import image_header
from hbb2obb_gui.dataset.labels.grammar import is_punctuated
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.progress import Progress

NO_AREA = "Boxes of no area, left out"


def header_or_note(path: Path, notes: Notes) -> Header | None:
    try:
        return image_header(path)
    except InputError as error:
        notes.add("Images that can't be read, left out with their boxes", str(error).rstrip("."))
        return None


def read_items(
    dataset: Dataset, notes: Notes, progress: Progress, title: str = ""
) -> Iterator[tuple[LabelledImage, Labels]]:
    """Each readable image, with every box of its label file. `title` leads the paths in messages."""
    _check_labels_were_found(dataset, notes)
    lead = f"{title}/" if title else ""
    images: list[str] = []
    for image in dataset.iter_images():
        progress("Listing images")
        images.append(image)
    for image in tracked(images, f"Reading {dataset.root.name}", progress):
        path, label_path = dataset.image_path(image), dataset.label_path(image)
        if (header := header_or_note(path, notes)) is None:
            continue
        labels = dataset.read_labels(image)
        boxes, split = labels.boxes(header.size), dataset.split_of(image) or ""
        faultless = _note_lines(labels, lead + dataset.relative(label_path), notes)
        shared = dataset.clash(image)
        if shared and len(boxes):
            notes.add("Images that share one label file, and each get its boxes", lead + image)
        item = LabelledImage(
            lead + image,
            path,
            inner_name([*dataset.mirrored(image).split("/")[:-1], path.name], split),
            split,
            header.size,
            boxes.classes,
            boxes.corners,
            labelled=bool(len(boxes)) or (faultless and not shared and os.path.lexists(label_path)),
            turned=header.orientation != 1,
        )
        yield item, labels
    for orphan in dataset.orphan_labels():
        notes.add("Label files without an image, left out", lead + dataset.relative(orphan))
    for notice in (*dataset.notices, *dataset.remarks()):
        notes.say(f"{title}: {notice}" if title else notice)


def without_empty_boxes(item: LabelledImage, notes: Notes) -> LabelledImage:
    solid = geometry.area(item.corners) > 0
    notes.add(NO_AREA, item.origin, int((~solid).sum()))
    return item.keeping(solid)


def _note_lines(labels: Labels, file: str, notes: Notes) -> bool:
    """Whether every line that matters is a box."""
    faultless = True
    for problem in labels.problems:
        if (
            problem.line
            and is_punctuated(labels.lines[problem.line - 1])
            and problem.line - 1 in labels.box_lines
        ):
            continue  # It is written with spaces.
        if problem.line is None or problem.line - 1 in labels.box_lines:
            notes.add("Label files whose units are in doubt; check them", file)
        else:
            notes.add("Lines that are no boxes (polygons, say), left out", f"{file}, line {problem.line}")
            faultless = False
    notes.add("Scores and other sixth fields, left out", file, labels.unread_fields())
    return faultless


def _check_labels_were_found(dataset: Dataset, notes: Notes) -> None:
    """A copy without the labels that lie in plain sight would help nobody."""
    found = labels_elsewhere(dataset)
    if found.is_certain and not dataset.has_labels:
        raise InputError(f"{dataset.root}: {found.text}")
    if found.text:
        notes.say(found.text)
