"""Find and read the annotation files that are to be imported."""

import os
import re
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hbb2obb_gui.core.boxes import NO_BOXES, NO_TRACK, Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, advice, remedy
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.discovery.image_tree import ImageTree
from hbb2obb_gui.dataset.discovery.locating import whole_dataset
from hbb2obb_gui.dataset.discovery.roots import Location, image_folder_in, root_of, split_in
from hbb2obb_gui.dataset.discovery.splits import (
    Splits,
    by_precedence,
    first_split,
    split_of_file,
    split_of_name,
    without_other_tasks,
)
from hbb2obb_gui.dataset.folders import Folders, is_folder, naturally_sorted, walk
from hbb2obb_gui.dataset.formats import annotation
from hbb2obb_gui.dataset.formats.annotation import NO_DETAILS, Details
from hbb2obb_gui.dataset.formats.base import EditableFormat, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import NO_AREA, Notes, class_key
from hbb2obb_gui.dataset.formats.columns import BoxForm
from hbb2obb_gui.dataset.formats.registry import (
    annotation_suffixes,
    import_formats,
    imported_format,
    shared_format,
)
from hbb2obb_gui.dataset.image_index import ImageIndex, StatedIn
from hbb2obb_gui.dataset.names.choice import REGION_NAMES, ClassNames, choose_names, names_files_in
from hbb2obb_gui.dataset.names.plain import without_gaps
from hbb2obb_gui.dataset.text import one_line, path_parts
from hbb2obb_gui.tasks.exchange.staging import as_lines

_FORMAT = Option("format", command="import")
_LABEL_FOLDER = re.compile(r"label|annot", re.IGNORECASE)
_FAULTS = {
    annotation.BAD_NUMBER: "Boxes with a missing or faulty number, left out",
    annotation.NEGATIVE: "Boxes of negative size, left out",
    annotation.NO_NAME: "Boxes with no category, left out",
    annotation.NO_SHAPE: "Objects without a box, left out",
    "": "Points and lines, left out",
}


@dataclass(slots=True)
class StatedImage:
    """An image as an annotation file states it, with the boxes that can be imported."""

    file: Path
    origin: str  # What messages call it.
    paths: list[list[str]]  # The image's possible paths, in parts, likeliest first. They are never opened.
    split: str
    entry: ImageEntry
    boxes: Boxes = NO_BOXES
    classes: list[str] = field(default_factory=list)  # Of each box, as `class_key` gives them.
    details: list[Details] = field(default_factory=list)
    found: Path | None = None  # The image's file, once it has been looked for.
    forms: tuple[BoxForm, ...] = ()  # This and the next are as in `Stated`.
    is_prescribed: bool = False
    other_splits: list[str] = field(default_factory=list)  # Those of further files that list it.


class Annotations(NamedTuple):
    format: Format
    images: list[StatedImage]
    classes: list[str]  # The new dataset's, as `class_key` gives them.
    own_ids: dict[str, list[str]]  # The files' ids for the classes that they list.


def read_annotations(
    path: Path, given: Input, format: Format | None, index: ImageIndex | None
) -> Annotations:
    """`path` is absolute: one file, or a folder that is searched. With no `index`, every image is there."""
    if is_folder(path):
        top, (format, files) = path, _files_in(path, given, format, index)
    else:
        top, format, files = path.parent, format or _format_of(path), [path]
    if format.many_images:
        wanted = without_other_tasks(files)
        for file in sorted(set(files).difference(wanted)):
            given.notes.add("Files for another task, passed over", file.relative_to(top))
        files = by_precedence(wanted)
    if index is not None:
        given = given._replace(has_image=lambda name: bool(index.best_matches(name, StatedIn(top))))
    images, own_ids, errors = list[StatedImage](), dict[str, list[str]](), []
    for file in tracked(files, "Reading", given.progress):
        this = given._replace(file=file.relative_to(top).as_posix(), path=file)
        try:
            entries, listed = format.read(format.read_bytes(file) or b"", this)
            images += [_stated_image(file, entry, format, this) for entry in entries]
        except InputError as error:
            errors.append(error)
            given.notes.add("Files that can't be read, whose labels are left out", str(error).rstrip("."))
            continue
        for own_id, name in listed.items():
            if own_id not in own_ids.setdefault(name, []):
                own_ids[name].append(own_id)
    if errors and len(errors) == len(files):
        raise errors[0]
    for name, ids in own_ids.items():
        if len(ids) > 1:
            given.notes.add("Names with several category ids, made one class", f"{name}: {', '.join(ids)}")
    used, known = {name for image in images for name in image.classes}, list(own_ids)
    if not format.many_images:
        _take_splits(images, top, given.codec)
    if not format.many_images or isinstance(format, EditableFormat):
        known = known or _stated_names(_names_files(images, top), used, top, given)
    names = {class_id: key.partition("\0")[0] for class_id, key in enumerate(known)}
    if (of_ids := format.names_of_ids(used, names, files[0])) is not None:
        every_id = range(max([-1, *of_ids, *map(int, used)]) + 1)
        known, used = [class_key(of_ids.get(each, str(each)), each) for each in every_id], set()
        for image in images:
            image.classes = [known[int(name)] for name in image.classes]
    # Regions come last, so that dropping them changes no other id.
    others = sorted(used.difference(known), key=lambda name: (name in REGION_NAMES, name))
    return Annotations(format, images, known + others, own_ids)


def _stated_image(file: Path, entry: ImageEntry, format: Format, given: Input) -> StatedImage:
    image = _listed(file, entry) if format.many_images else _named_like(file, given.file, entry)
    notes, boxes, labelled = given.notes, [], entry.labelled
    for each in entry.annotations:
        if forms := each.forms or each.prescribed:
            image.forms, image.is_prescribed = forms, bool(each.prescribed)
        if each.box is None or not all(each.box.bounds[2:].tolist()):
            fault = NO_AREA if each.box else _FAULTS.get(each.fault, "Shapes of an unknown type, left out")
            notes.add(fault, each.place)
            labelled = False
            continue
        boxes.append(
            each.box if each.is_surely_tracked or given.keeps_tracks else each.box._replace(track=NO_TRACK)
        )
        image.classes.append(sys.intern(class_key(each.name, each.own_id)))  # There may be millions.
        has_shape = each.details.mask or each.details.skeleton
        if given.keeps_tracks:  # The format that is written may hold its marks.
            image.details.append(each.details)
        else:
            image.details.append(each.details._replace(marks=NO_DETAILS.marks) if has_shape else NO_DETAILS)
            notes.lose_marks(each.details.marks, each.place)
        for key in each.others:
            notes.add(f"Values of {format.field_quotes.format(one_line(key))}, left out", each.place)
    image.boxes, image.entry = Boxes.of(boxes), entry._replace(annotations=(), labelled=labelled)
    return image


def _listed(file: Path, entry: ImageEntry) -> StatedImage:
    """For one of many images in a file."""
    paths = [path_parts(name) for name in (entry.name or "_", entry.other_name) if name]
    split = split_in(entry.split) or split_of_file(file) or ""
    return StatedImage(file, one_line(entry.name or ""), paths, split, entry)


def _named_like(file: Path, shown: str, entry: ImageEntry) -> StatedImage:
    """For a file of one image. The file's name is tried first, as renaming outdates the path in it."""
    own = PurePosixPath(shown)
    folders = list(own.parts[:-1])
    if entry.name is None:
        folders = [part for part in folders if not _LABEL_FOLDER.match(part)]
        paths = [[*folders, own.stem]]
    else:
        stated = path_parts(entry.name)
        paths = [[*folders, own.stem + (PurePosixPath(stated[-1]).suffix or ".jpg")], stated]
    return StatedImage(file, shown, paths, "", entry)


def _format_of(file: Path) -> Format:
    by_suffix = (
        each
        for each in import_formats().values()
        if each.is_default_for_suffix and each.has_suffix(file.name)
    )
    if format := imported_format(file) or next(by_suffix, None) or shared_format(file):
        return format
    raise InputError(
        f"{file} is in no format that is imported.", remedy("If it is in one, choose that with {}.", _FORMAT)
    )


def _files_in(
    top: Path, given: Input, asked: Format | None, index: ImageIndex | None
) -> tuple[Format, list[Path]]:
    files, suffixes = list[Path](), annotation_suffixes()
    for folder, listing in walk(top):
        given.progress("Looking for annotations")
        if listing.error:
            given.notes.add("Folders that can't be read", f"{folder}: {listing.error}")
        files += [
            folder / name for name in naturally_sorted(listing.others) if name.lower().endswith(suffixes)
        ]
    formats = {
        file: imported_format(file) for file in tracked(files, "Looking for annotations", given.progress)
    }
    format, chosen = _chosen_format(top, asked, formats, given.notes), []
    homes = {(file.parent, file.suffix.lower()) for file in files if formats[file] == format}
    own_suffixes = {suffix for _, suffix in homes} - {".txt"}  # Text files elsewhere are lists and notes.
    for file in files:
        is_among = (file.parent, file.suffix.lower()) in homes
        # An empty or damaged file looks like nothing, but is still some image's.
        may_be_damaged = is_among and not format.many_images and not formats[file]
        if formats[file] == format or (
            may_be_damaged and (index is None or index.ending_like(f"{file.stem}.txt"))
        ):
            chosen.append(file)
        elif is_among or file.suffix.lower() in own_suffixes:
            given.notes.add(f"Files passed over, as they hold no {format.title} boxes", file.relative_to(top))
    return format, chosen


def _chosen_format(
    top: Path, asked: Format | None, formats: dict[Path, Format | None], notes: Notes
) -> Format:
    examples = {format: file.relative_to(top) for file, format in reversed(formats.items())}
    allowed = [asked] if asked else list(import_formats().values())
    found = [each for each in allowed if each in examples]
    best = [each for each in found if each.is_default_for_suffix] or found
    if not best:
        hint = "Name the file, or the folder that holds them."
        if formats:
            hint = f"These don't look like any; name one to see why:{as_lines(list(formats), 3)}"
        kind = f"{asked.title} annotations" if asked else "annotations of a known format"
        raise InputError(f"Found no {kind} in {top}. {hint}")
    if len(best) > 1:
        several = as_lines([f"{examples[each]} ({each.title})" for each in best])
        choose = remedy("Choose with {}, or name one file or folder.", _FORMAT)
        raise InputError(f"{top} holds annotations in several formats:{several}\n", choose)
    for each in found:
        if each != best[0]:
            text = f"{examples[each]} holds {each.title} annotations."
            notes.say(advice(text, "To import those, choose them with {}.", _FORMAT))
    return best[0]


def _take_splits(images: list[StatedImage], top: Path, codec: str | None) -> None:
    """For files of one image: each is in the split that an image would be in its place."""
    root = top.parent if _LABEL_FOLDER.match(top.name) else top
    places = [image.file.relative_to(root).with_suffix(".jpg").as_posix() for image in images]
    splits = Splits(Location(root, (root,)), Folders(), codec, lambda: places)
    for image, place in zip(images, places, strict=True):
        image.split = splits.of(place) or ""


def settle_splits(images: list[StatedImage], codec: str | None) -> None:
    """Once their files are found, by the same rule and from the same root as in a review."""
    folders, found = Folders(), [(each, each.found) for each in images if each.found]
    for each in images:
        each.split = each.split if each.found else each.split or first_split(each.paths[0][:-1]) or ""
    if not found:
        return
    top = Path(os.path.commonpath({path.parent for _, path in found}))
    root = whole_dataset(root_of(top, folders), folders, codec)
    places = [(each, path.relative_to(root).as_posix()) for each, path in found]
    for each, place in places:
        each.split = each.split or split_of_name("/".join(each.paths[0]), place) or ""
    annotated = [
        (place, split) for each, place in places for split in (each.split, *each.other_splits) if split
    ]
    # The lists are judged by all the dataset's images, however few of them are imported.
    location, read = Location(root, (root,)), {each.file for each in images}
    names = cache(lambda: {*ImageTree(location, folders).images(), *(place for _, place in places)})
    splits = Splits(location, folders, codec, names, lambda: annotated, read)
    for each, place in places:
        each.split = splits.of(place) or ""


def _names_files(images: list[StatedImage], top: Path) -> list[Path]:
    """As in a review: those in the annotations' folders, and then in each folder up to the source's."""
    own, folders = dict.fromkeys(each.file.parent for each in images), Folders()
    above = dict.fromkeys(parent for each in own for parent in each.parents if parent.is_relative_to(top))
    searched = [*own, *sorted(above, key=lambda folder: -len(folder.parts))]
    if not (folders[top].images or image_folder_in(top, folders)):  # The dataset's root is then higher up.
        searched.append(top.parent)
    return [file for folder in dict.fromkeys(searched) for file in names_files_in(folder)]


def _stated_names(files: list[Path], used: set[str], top: Path, given: Input) -> list[str]:
    stated = choose_names([], files, top, given.codec)
    if stated.path and not stated.path.is_relative_to(top) and used.isdisjoint(stated.by_id.values()):
        stated = ClassNames()  # That names file belongs to another dataset.
    for notice in stated.notices:
        given.notes.say(notice)
    names = list(without_gaps(stated.by_id).values()) if max(stated.by_id, default=0) < 100_000 else []
    # Of two classes with one name, an object without an id of its own has the first.
    known: list[str] = []
    for class_id, name in enumerate(names):
        has_id = class_key(name, class_id) in used or class_key(name) in known
        known.append(class_key(name, class_id if has_id or class_key(name) not in used else None))
    return known
