"""One of our own datasets, read for export or merging."""

from collections.abc import Iterator
from pathlib import Path

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.exchange.collection import NO_AREA, LabelledImage, Notes
from hbb2obb_gui.dataset.exchange.elsewhere import labels_elsewhere
from hbb2obb_gui.dataset.exchange.file_names import inner_name
from hbb2obb_gui.dataset.exchange.objects import ObjectReader
from hbb2obb_gui.dataset.exchange.voc import split_finder
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.images import image_header
from hbb2obb_gui.dataset.labels.grammar import is_punctuated
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.labels.named import NamedLabels
from hbb2obb_gui.dataset.labels.yolo import YoloLabels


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
        raise InputError(f"{dataset.root}: {elsewhere.text}")
    if elsewhere.text:
        notes.say(elsewhere.text)
    lead = f"{title}/" if title else ""
    split_of = split_finder(dataset)
    images: list[str] = []
    for image in dataset.iter_images():
        progress("Listing images")
        if image in dataset.left_out:
            notes.add("Images that were left out in the review", lead + image)
        elif image in dataset.unfinished:
            notes.add("Images that aren't done, left out", lead + image)
        else:
            images.append(image)
    objects = ObjectReader(dataset)
    for image in tracked(images, f"Reading {dataset.root.name}", progress):
        path = dataset.image_path(image)
        if (header := header_or_note(path, notes)) is None:
            continue
        is_covered = not dataset.coco or dataset.coco.covers(image)
        file, content = dataset.label_content(image) if is_covered else ("", None)
        labels, split = dataset.parse_file(file, content, image if is_covered else None), split_of(image)
        boxes, details, unread = objects.read(image, labels, header.size)
        notes.add("Boxes with further fields, written without them", lead + file, unread)
        faultless = _note_lines(labels, lead + file, notes)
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
            labelled=bool(len(boxes)) or (is_seen and faultless and not shared),
            turned=header.orientation != 1,
            details=details,
            source=title,
        )
        yield item, labels
    for orphan in dataset.orphan_labels():
        notes.add("Label files without an image, left out", lead + dataset.relative(orphan))
    for notice in (*dataset.notices, *dataset.remarks()):
        notes.say(f"{title}: {notice}" if title else notice)


def without_empty_boxes(item: LabelledImage, notes: Notes) -> LabelledImage:
    solid = geometry.area(item.boxes.corners) > 0
    notes.add(NO_AREA, item.origin, int((~solid).sum()))
    return item.keeping(solid)


def _note_lines(labels: Labels, file: str, notes: Notes) -> bool:
    """Note what the file holds besides boxes. Gives whether no object in it is lost."""
    if isinstance(labels, NamedLabels):
        unboxed = sum(not item.box for item in labels.items if item)
        notes.add("Points, lines and faulty objects, left out", file, unboxed)
        for problem in labels.problems:
            notes.add("Problems in the label files", str(problem).rstrip("."))
        return not unboxed
    assert isinstance(labels, YoloLabels)
    faultless = True
    for problem in labels.problems:
        if problem.line is None:
            notes.add("Label files whose units are in doubt; check them", file)
        elif problem.line - 1 not in labels.box_lines:
            notes.add("Lines that are no boxes, left out", f"{file}, line {problem.line}")
            faultless = False
        elif not is_punctuated(labels.lines[problem.line - 1]):  # That one is written with spaces.
            notes.add("Problems in the label files", str(problem).rstrip("."))
    notes.add("Scores and other sixth fields, left out", file, labels.unread_fields())
    return faultless
