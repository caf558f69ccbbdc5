"""Another tool's annotations in, an Ultralytics dataset out."""

import os
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Command, Option, advice, joined, remedy
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.locating import locate
from hbb2obb_gui.dataset.discovery.roots import (
    absolute,
    data_file_in,
    image_folder_in,
    split_named,
    split_of_folder,
)
from hbb2obb_gui.dataset.discovery.splits import first_split
from hbb2obb_gui.dataset.folders import Folders, fold, is_folder, naturally_sorted, walk
from hbb2obb_gui.dataset.formats.base import Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import Collection, LabelledImage, Notes
from hbb2obb_gui.dataset.formats.mot.frames import frames_folder_among
from hbb2obb_gui.dataset.formats.registry import YOLO, format_for_frames, import_formats, imported_format
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.image_index import KITTI_IMAGES, Ambiguous, ImageIndex, Score, StatedIn
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import REGION_NAMES
from hbb2obb_gui.dataset.text import one_line
from hbb2obb_gui.dataset.unread_labels import foreign_format, labels_elsewhere
from hbb2obb_gui.dataset.video import is_video
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.exchange.annotation_files import (
    Annotations,
    StatedImage,
    read_annotations,
    settle_splits,
)
from hbb2obb_gui.tasks.exchange.archives import Unpacked, is_archive, unpacked
from hbb2obb_gui.tasks.exchange.exporting import folders_of, header_or_note, inner_name, read_dataset
from hbb2obb_gui.tasks.exchange.imported_boxes import ImportedBoxes
from hbb2obb_gui.tasks.exchange.staging import Summary, check_out
from hbb2obb_gui.tasks.exchange.video_import import import_video
from hbb2obb_gui.tasks.exchange.writing import NewDataset
from hbb2obb_gui.tasks.exchange.yolo_source import yolo_dataset
from hbb2obb_gui.tasks.options import ImportOptions
from hbb2obb_gui.tasks.training_data import training_dataset

_TRIED_FILES = 3
_IMAGES = Option("images", command="import")


class _Match(NamedTuple):
    quality: tuple[bool, Score]  # Whether it is found by the entry's first name, and how well.
    path: Path


class _Images:
    """The images in the searched folders. A file can't make us read from anywhere else."""

    def __init__(self, tops: list[Path], progress: Progress) -> None:
        self._root = Path(os.path.commonpath(tops))
        self.by_folder: dict[Path, list[str]] = {}
        seen = set()
        for top in tops:
            for folder, listing in walk(top):
                progress("Looking for images")
                real = os.path.realpath(folder)
                if real not in seen:
                    seen.add(real)
                    self.by_folder[folder] = listing.images
        folders = {folder.relative_to(self._root).parts: names for folder, names in self.by_folder.items()}
        self.index = ImageIndex(
            self._root, ("/".join((*parts, name)) for parts, names in folders.items() for name in names)
        )

    def find(self, stated: StatedImage) -> _Match | None:
        for parts in stated.paths:
            try:
                match = self.index.find("/".join(parts), StatedIn(stated.file, stated.split))
            except Ambiguous as error:
                images = listed([str(self._root / image) for image in error.candidates], 3)
                how = remedy("Name the right images folder with {}.", _IMAGES)
                raise InputError(f"{stated.origin} could be {images}.", how) from None
            if match:
                return _Match((parts == stated.paths[0], match.score), self._root / match.image)
        return None


def import_dataset(options: ImportOptions, progress: Progress) -> Summary:
    archives = list[Unpacked]()
    if is_video(options.source) and options.images:
        raise InputError("A video has its own images.", remedy("Leave {} out.", _IMAGES))
    if not is_video(options.source) and (options.labels or options.every > 1):
        sentence = "{} and {} are for a video. Name one as the source, or leave them out."
        raise InputError(
            "", remedy(sentence, *(Option(name, command="import") for name in ("every", "labels")))
        )
    with ExitStack() as stack:

        def opened(path: Path, purpose: str) -> Path:
            if not is_archive(path := absolute(path)):
                return path
            archives.append(
                stack.enter_context(unpacked(path, options.out, purpose, options.encoding, progress))
            )
            return archives[-1].folder

        source, images = (
            opened(options.source, ".source"),
            options.images and opened(options.images, ".images"),
        )
        labels = options.labels and opened(options.labels, ".labels")
        run = import_video if is_video(options.source) else _import
        outcome = run(replace(options, source=source, images=images, labels=labels), progress)
    for each in archives:
        outcome = outcome._replace(warnings=[*each.notes.lines(), *map(each.in_own_names, outcome.warnings)])
    return outcome


def _import(options: ImportOptions, progress: Progress) -> Summary:
    source, folder, notes = absolute(options.source), options.images, Notes()
    if folder and not is_folder(folder):
        raise InputError(f"{folder} is no folder.", remedy("Name the folder of the images with {}.", _IMAGES))
    check_out(options.out, [folder] if folder else [])
    if not os.path.lexists(source):
        raise InputError(f"{source} doesn't exist. Name a file of annotations, or a folder that holds them.")
    if dataset := _as_part_of_dataset(source, options, progress) or yolo_dataset(source, options, progress):
        check_out(options.out, folders_of([dataset]))
        collection = read_dataset(dataset, progress)
        new = NewDataset(collection, _target(collection, options), options, progress)
        return new.write(options.out, progress)
    finder = _Images([absolute(folder)] if folder else _image_folders(source), progress)
    given = Input("", options.encoding, notes, progress, options.voc_inclusive, options.columns)
    given = given._replace(keeps_tracks=options.keep_tracks)
    if folder:
        folders = [path for path, names in finder.by_folder.items() if names]
        given = given._replace(frames_of=partial(frames_folder_among, folders=folders, is_alone=True))
    annotations = read_annotations(source, given, import_formats().get(options.format or ""), finder.index)
    format = annotations.format
    images = _with_files(annotations.images, format, finder, notes, progress)
    if format.many_images or is_folder(source):
        images += _unmentioned(images, format, finder, notes)
    settle_splits(images, options.encoding)
    class_ids, items = {name: class_id for class_id, name in enumerate(annotations.classes)}, []
    placed = ImportedBoxes(images, annotations.format, options, notes)
    for stated in tracked(images, "Checking images", progress):
        if item := _item(stated, class_ids, placed, notes):
            items.append(item)
    if options.columns and 2 * sum(len(each.boxes) for each in items) < sum(
        len(each.boxes) for each in images if each.found
    ):
        cure = remedy("Correct {}, or leave it out.", Option("columns", command="import"))
        raise InputError(f"Read as {options.columns}, most boxes would have no area.", cure)
    if zeros := finder.index.lost_zeros(each.origin for each in images if not each.found):
        notes.say(zeros)
    if not items:
        raise InputError(joined("\n", [f"{source} has no image to import.", *notes.lines()]))
    if not any(item.image for item in items):
        text = "No image was found, so this is labels alone."
        notes.say(advice(text, "Name the images' folder with {}.", _IMAGES))
    names = [one_line(key.rpartition("\0")[0] or key) for key in annotations.classes]
    collection = Collection(names, items, notes)
    new = NewDataset(collection, _target(collection, options), options, progress)
    new.table = _class_table(new.collection, annotations)
    _note_regions(new.collection, options.out)
    return new.write(options.out, progress)


def _target(collection: Collection, options: ImportOptions) -> Format:
    if options.keep_tracks:
        return format_for_frames(collection)
    if any(item.boxes.tracks is not None for item in collection.items):
        keep = Option("keep_tracks", command="import")
        collection.notes.say(advice("", "To review these labels with their track ids, choose {}.", keep))
    return YOLO


def _as_part_of_dataset(source: Path, options: ImportOptions, progress: Progress) -> Dataset | None:
    """For a folder of images, a split or a list, whose labels a review finds elsewhere in its dataset."""
    if options.format or options.images or data_file_in(source, Folders()) or foreign_format(source):
        return None
    request = Request(source, units=options.units, encoding=options.encoding, columns=options.columns)
    try:
        location = locate(source, Folders(), options.encoding)
        is_one_file = location.start_image or (location.label_folder == source and not is_folder(source))
        is_inner = location.root != source or location.part_of
        dataset = request.dataset() if is_inner and not is_one_file else None
    except InputError:  # The search for annotations gives the better cause.
        return None
    if dataset and (dataset.has_labels or labels_elsewhere(dataset).hides_all):  # Reading it names them.
        return training_dataset(request, progress.notice, progress)
    return None


def _image_folders(given: Path) -> list[Path]:
    """The source's own folder, and the usual places around a folder of annotations."""
    top, folders = given if is_folder(given) else given.parent, Folders()
    if image_folder_in(top, folders):
        return [top]
    files = [top / name for name in folders[top].others[:_TRIED_FILES]] if top == given else [given]
    formats = ((file, imported_format(file)) for file in files)
    if numbered := [each for file, format in formats if format and (each := format.image_folder(file))]:
        return [numbered[0]] if len(files) == 1 else [top, numbered[0].parent]
    beside = [top.parent / name for name in folders[top.parent].folders if split_named(name)]
    if KITTI_IMAGES in folders[top.parent].folders:
        return [top, top.parent / KITTI_IMAGES]
    above = (image_folder_in(parent, folders) for parent in top.parents[:2])
    found = next(filter(None, above), None)
    return [top, *([found] if found else []), *(beside if fold(top.name).startswith("annot") else [])]


def _split_by_folder(image: Path) -> str | None:
    return first_split(reversed(image.parts[-3:-1]))


def _note_regions(collection: Collection, out: Path) -> None:
    for name in filter(collection.names.__contains__, REGION_NAMES):
        kept = [class_id for class_id, other in enumerate(collection.names) if other not in REGION_NAMES]
        class_map = ",".join(f"{old}={new}" for new, old in enumerate(kept))
        remap = Command(
            "remap",
            (str(out), Option("class_map", class_map, "remap"), Option("drop_unlisted", command="remap")),
        )
        text = f"A review takes the boxes of “{name}” for regions to ignore, but a trainer would learn them."
        collection.notes.say(advice(text, "Before training, drop them from the result: {}", remap))


def _with_files(
    images: list[StatedImage], format: Format, finder: _Images, notes: Notes, progress: Progress
) -> list[StatedImage]:
    """Find each one's file. Entries that list one image twice become one."""
    matches = [finder.find(stated) for stated in tracked(images, "Finding images", progress)]
    best: dict[Path, tuple[_Match, StatedImage]] = {}
    for stated, match in zip(images, matches, strict=True):
        if match and (match.path not in best or match.quality > best[match.path][0].quality):
            best[match.path] = match, stated
    result, by_file = [], defaultdict[Path, list[StatedImage]](list)
    for stated, match in zip(images, matches, strict=True):
        if match and not _is_namesake(stated, match, *best[match.path]):
            (is_first_name, score), path = match
            if not (is_first_name and score.same_suffix):
                notes.add("Images found under another name or suffix", f"{stated.origin} → {path.name}")
            if stated.split and _split_by_folder(path) not in (None, stated.split):
                notes.add("Images found in another split's folder; check them", f"{stated.origin} → {path}")
            if _joined(stated, by_file[path], path, notes, format.many_images):
                continue
            stated.found = path
            by_file[path].append(stated)
        result.append(stated)
    return result


def _is_namesake(stated: StatedImage, match: _Match, best: _Match, owner: StatedImage) -> bool:
    """Whether the match is another entry's image: a missing cam1/0.jpg must not become cam2/0.jpg."""
    is_apart = stated.file.parent != owner.file.parent
    is_of_other_split = is_apart and bool(stated.split and owner.split) and stated.split != owner.split
    return match.quality < best.quality and (stated.paths[0] != owner.paths[0] or is_of_other_split)


def _joined(
    stated: StatedImage, earlier: list[StatedImage], image: Path, notes: Notes, is_shared: bool
) -> bool:
    """Whether `stated` went into an earlier one for the same image."""
    for other in earlier:
        if other.file == stated.file and other.paths == stated.paths:
            notes.add("Images listed twice, whose boxes were joined", stated.origin)
            other.boxes = Boxes.joined([other.boxes, stated.boxes])
            other.classes += stated.classes
            other.details += stated.details
            return True
        if other.file == stated.file:
            raise InputError(
                f"{stated.file} lists {other.origin} and {stated.origin}, and both would be {image}.",
                remedy("Name the folder that holds their subfolders with {}.", _IMAGES),
            )
        if not (is_shared and other.split):
            raise InputError(f"{other.file} and {stated.file} both label {image}. Import one of them.")
        notes.add(
            f"Images in {stated.file.name} whose labels are taken from {other.file.name}", stated.origin
        )
        other.other_splits.append(stated.split)
        return True
    return False


def _unmentioned(
    images: list[StatedImage], format: Format, finder: _Images, notes: Notes
) -> list[StatedImage]:
    """Other images in the same folders: they are unlabelled, unless the format lists all of its own."""
    used, others = {each.found for each in images if each.found}, []
    for folder in sorted({path.parent for path in used}):
        for name in naturally_sorted(finder.by_folder[folder]):
            if folder / name in used:
                continue
            if format.many_images:
                notes.add("Images that the annotations don't list, left out", name)
            else:
                notes.add(f"Images without {format.file_noun}, imported as unlabelled", name)
                entry = ImageEntry(name, labelled=False)
                others.append(StatedImage(folder, name, [[name]], "", entry, found=folder / name))
    return others


def _item(
    stated: StatedImage, class_ids: dict[str, int], placed: ImportedBoxes, notes: Notes
) -> LabelledImage | None:
    path = stated.found
    *folders, name = stated.paths[0]
    if stated.entry.name is None:  # The folders are the label file's own.
        folders = [each for each in folders if not split_of_folder(each)]
    if path:
        if (header := header_or_note(path, notes)) is None:
            return None
        # Of the stated folders, those that the image really lies in. The rest are another machine's.
        real = {fold(part) for part in path.parts[-len(folders) - 2 : -1]}
        name, folders = path.name, [each for each in folders if fold(each) in real]
    elif stated.entry.size:
        notes.add("Images not found, whose labels were written without them", stated.origin)
        header = Header("", stated.entry.size)
        name, folders = name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}.jpg", folders[-1:]
    else:
        notes.add("Images not found and of unknown size, left out with their boxes", stated.origin)
        return None
    inner = inner_name([*folders, name], stated.split)
    boxes, details = placed.of(stated, [class_ids[name] for name in stated.classes], header)
    labelled = bool(len(boxes)) or (stated.entry.labelled and not len(stated.boxes))
    return LabelledImage(
        stated.origin, path, inner, stated.split, header.size, boxes, labelled, details=details
    )


def _class_table(collection: Collection, annotations: Annotations) -> list[list[str]]:
    counts, own_ids = collection.class_counts(), annotations.own_ids
    rows = [["id", "class", "boxes", f"{annotations.format.title} id"]]
    for at, (name, key) in enumerate(zip(collection.names, annotations.classes, strict=True)):
        rows.append([str(at), name, f"{counts[at]:,}", ", ".join(own_ids.get(key, []))])
    has_ids = any(ids != [name] for name, ids in own_ids.items())
    return rows if has_ids else [row[:-1] for row in rows]
