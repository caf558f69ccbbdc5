"""Another tool's annotations in, an Ultralytics dataset out."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.boxes import Boxes, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Indices, Size
from hbb2obb_gui.core.messages import Command, Option, advice, joined, remedy
from hbb2obb_gui.core.progress import SILENT, Progress, tracked
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.discovery.roots import Location, absolute, split_of_folder
from hbb2obb_gui.dataset.discovery.splits import Splits, first_split
from hbb2obb_gui.dataset.folders import Folders, fold, is_folder, naturally_sorted, walk
from hbb2obb_gui.dataset.formats.base import ImageEntry, Input, WriteOptions
from hbb2obb_gui.dataset.formats.collection import Collection, LabelledImage, Notes
from hbb2obb_gui.dataset.formats.registry import YOLO
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.image_index import Ambiguous, ImageIndex, Score, StatedIn
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import REGION_NAMES
from hbb2obb_gui.dataset.text import one_line
from hbb2obb_gui.tasks.exchange.reading import header_or_note, inner_name
from hbb2obb_gui.tasks.exchange.selection import (
    USUAL_SELECTION,
    TrainingSelection,
    prepared,
    with_joined_skeletons,
)
from hbb2obb_gui.tasks.exchange.sources import Sources, Wanted, image_folders, read_sources
from hbb2obb_gui.tasks.exchange.staging import Summary, check_out, staged

Pairing = tuple[Wanted, Path | None]
_Move = Callable[[Floats], Floats]  # Takes points, with x and y on the last axis. Upright boxes stay upright.
_MASK_FOLDERS = ("segmentationclass", "segmentationobject")


class Match(NamedTuple):
    fit: tuple[bool, Score]  # Whether it is found by the entry's first name, and how well.
    path: Path


class _Images:
    """The images in the searched folders. A file can't make us read from anywhere else."""

    def __init__(self, tops: list[Path], codec: str | None, progress: Progress) -> None:
        self._root = Path(os.path.commonpath(tops))
        self._splits = Splits(Location(self._root, (self._root,)), Folders(), codec)
        self.by_folder: dict[Path, list[str]] = {}
        seen = set()
        for top in tops:
            for folder, listing in walk(top):
                progress("Looking for images")
                real = os.path.realpath(folder)
                if real not in seen and fold(folder.name) not in _MASK_FOLDERS:
                    seen.add(real)
                    self.by_folder[folder] = listing.images
        folders = {folder.relative_to(self._root).parts: names for folder, names in self.by_folder.items()}
        self.index = ImageIndex(
            self._root, ("/".join((*parts, name)) for parts, names in folders.items() for name in names)
        )

    def split_of(self, path: Path, by_annotations: str | None = None) -> str | None:
        return self._splits.of(path.relative_to(self._root).as_posix(), by_annotations)

    def find(self, wanted: Wanted) -> Match | None:
        for parts in wanted.paths:
            try:
                match = self.index.find("/".join(parts), StatedIn(wanted.file, wanted.split))
            except Ambiguous as error:
                images = listed([str(self._root / image) for image in error.candidates], 3)
                raise InputError(
                    f"{wanted.origin} could be {images}.",
                    remedy("Name the right images folder with {}.", Option("images", command="import")),
                ) from None
            if match:
                return Match((parts == wanted.paths[0], match.score), self._root / match.image)
        return None


def import_dataset(
    source: Path,
    out: Path,
    *,
    kind: str | None = None,
    images: Path | None = None,
    selection: TrainingSelection = USUAL_SELECTION,
    voc_inclusive: bool = False,
    encoding: str | None = None,
    progress: Progress = SILENT,
) -> Summary:
    """`kind` is a format's key, and is needed only where `source` holds several."""
    source, notes = absolute(source), Notes()
    if images and not is_folder(images):
        raise InputError(
            f"{images} is no folder.",
            remedy("Name the folder of the images with {}.", Option("images", command="import")),
        )
    check_out(out, [images] if images else [])
    if not os.path.lexists(source):
        raise InputError(f"{source} doesn't exist. Name a file of annotations, or a folder that holds them.")
    finder = _Images([absolute(images)] if images else image_folders(source), encoding, progress)
    sources = read_sources(source, Input("", encoding, notes, progress, voc_inclusive), kind, finder.index)
    pairs = _paired(sources.wanted, finder, notes, progress)
    if sources.format.many_images or is_folder(source):
        pairs += _unmentioned(sources, pairs, finder, notes)
    for wanted, path in pairs:
        if path:
            split = finder.split_of(path, wanted.split if sources.format.many_images else None)
            wanted.split = split or wanted.split or first_split(reversed(path.parts[-3:-1])) or ""
    ids = {name: index for index, name in enumerate(sources.names)}
    class_ids = np.array([ids[name] for name in sources.used], np.intp)
    read = (
        _item(wanted, path, class_ids, notes) for wanted, path in tracked(pairs, "Checking images", progress)
    )
    items = [item for item in read if item]
    if not items:
        raise InputError(joined("\n", [f"{source} has no image to import.", *notes.lines()]))
    if not any(item.image for item in items):
        notes.say(
            advice(
                "No image was found, so this is labels alone.",
                "Name the images' folder with {}.",
                Option("images", command="import"),
            )
        )
    collection = Collection([one_line(key.rpartition("\0")[0] or key) for key in sources.names], items, notes)
    collection = prepared(
        with_joined_skeletons(collection), YOLO, replace(selection, sets_aside=True), progress
    )
    with staged(out) as folder:
        YOLO.write(collection, folder, WriteOptions(), progress)
    _note_regions(collection, out)
    return Summary(collection.summary(), notes.lines(), _class_table(collection, sources))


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


def _paired(all_wanted: list[Wanted], finder: _Images, notes: Notes, progress: Progress) -> list[Pairing]:
    matches = [finder.find(wanted) for wanted in tracked(all_wanted, "Finding images", progress)]
    best: dict[Path, tuple[Match, Wanted]] = {}
    for wanted, match in zip(all_wanted, matches, strict=True):
        if match and (match.path not in best or match.fit > best[match.path][0].fit):
            best[match.path] = match, wanted
    pairs: list[Pairing] = []
    claims: dict[Path, list[Wanted]] = {}
    for wanted, match in zip(all_wanted, matches, strict=True):
        if match is None or _is_namesake(wanted, match, *best[match.path]):
            pairs.append((wanted, None))
            continue
        is_first_name, score = match.fit
        if not (is_first_name and score.same_suffix):
            notes.add("Images found under another name or suffix", f"{wanted.origin} → {match.path.name}")
        if wanted.split and first_split(reversed(match.path.parts[-3:-1])) not in (None, wanted.split):
            notes.add("Images found in another split's folder; check them", f"{wanted.origin} → {match.path}")
        if not _joined(wanted, claims.setdefault(match.path, []), match.path, notes):
            claims[match.path].append(wanted)
            pairs.append((wanted, match.path))
    return pairs


def _is_namesake(wanted: Wanted, match: Match, best: Match, owner: Wanted) -> bool:
    """Whether the match is another entry's image: a missing cam1/0.jpg must not become cam2/0.jpg."""
    is_of_other_split = bool(wanted.split and owner.split) and wanted.split != owner.split
    return match.fit < best.fit and (wanted.paths[0] != owner.paths[0] or is_of_other_split)


def _joined(wanted: Wanted, earlier: list[Wanted], image: Path, notes: Notes) -> bool:
    """Whether `wanted` went into an earlier one for the same image."""
    for other in earlier:
        if other.file == wanted.file and other.paths == wanted.paths:
            notes.add("Images listed twice, whose boxes were joined", wanted.origin)
            other.boxes = Boxes.joined([other.boxes, wanted.boxes])
            other.details += wanted.details
            return True
        if other.file == wanted.file:
            raise InputError(
                f"{wanted.file} lists {other.origin} and {wanted.origin}, and both would be {image}.",
                remedy(
                    "Name the folder that holds their subfolders with {}.", Option("images", command="import")
                ),
            )
        if not (other.split and wanted.split and other.split != wanted.split):
            raise InputError(f"{other.file} and {wanted.file} both label {image}. Import one of them.")
        notes.add("Images that are in two splits", wanted.origin)
    return False


def _unmentioned(sources: Sources, pairs: list[Pairing], finder: _Images, notes: Notes) -> Iterator[Pairing]:
    """Other images in the same folders: they are unlabelled, unless the format lists all of its own."""
    used = {path for _, path in pairs if path}
    for folder in sorted({path.parent for path in used}):
        for name in naturally_sorted(finder.by_folder[folder]):
            if folder / name in used:
                continue
            if sources.format.many_images:
                notes.add("Images that the annotations don't list, left out", name)
                continue
            notes.add(f"Images without {sources.format.file_noun}, imported as unlabelled", name)
            yield Wanted(folder, name, [[name]], "", ImageEntry(name, labelled=False)), folder / name


def _item(wanted: Wanted, path: Path | None, class_ids: Indices, notes: Notes) -> LabelledImage | None:
    boxes, details = wanted.boxes.with_classes(class_ids[wanted.boxes.classes]), wanted.details
    labelled = bool(len(boxes)) or wanted.entry.labelled
    *folders, name = wanted.paths[0]
    if wanted.entry.name is None:  # The folders are the label file's own.
        folders = [each for each in folders if not split_of_folder(each)]
    if path:
        if (header := header_or_note(path, notes)) is None:
            return None
        size = header.size
        if len(boxes) and (move := _to_upright_image(wanted, header, notes)):
            boxes = _mapped(boxes, move)
            details = [each._replace(mask=each.mask and each.mask.moved(move)) for each in details]
        # Of the stated folders, those that the image really lies in. The rest are another machine's.
        name, folders = path.name, _shared_folders(folders, path)
    elif wanted.entry.size:
        notes.add("Images not found, whose labels were written without them", wanted.origin)
        size = wanted.entry.size
        name, folders = name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}.jpg", folders[-1:]
    else:
        notes.add("Images not found and of unknown size, left out with their boxes", wanted.origin)
        return None
    inner = inner_name([*folders, name], wanted.split)
    return LabelledImage(wanted.origin, path, inner, wanted.split, size, boxes, labelled, details=details)


def _shared_folders(stated: list[str], path: Path) -> list[str]:
    real = {fold(part) for part in path.parts[-len(stated) - 2 : -1]}
    return [folder for folder in stated if fold(folder) in real]


def _to_upright_image(wanted: Wanted, header: Header, notes: Notes) -> _Move | None:
    """How the boxes must move, if at all. The stated size tells which pixels they were drawn on."""
    stated, (width, height) = wanted.entry.size, header.size
    if wanted.entry.in_percent:
        return lambda points: points * header.size / 100
    if stated is None or stated == header.size:
        if header.orientation != 1 and (stated is None or header.stored_size == header.size):
            notes.add(
                "Images with an EXIF orientation, whose boxes were taken as drawn upright", wanted.origin
            )
        return None
    if stated == header.stored_size:
        notes.add("Images labelled without their EXIF orientation, whose boxes were turned", wanted.origin)
        return lambda points: _turned(points, header)
    sizes = f"{wanted.origin} is {width}×{height}, not {stated[0]}×{stated[1]}"
    if _is_resized(stated, header.size):
        notes.add("Images resized since they were labelled, whose boxes were scaled", sizes)
        return lambda points: points * header.size / stated
    notes.add("Images of another shape than stated, whose boxes keep their pixels; check them", sizes)
    return None


def _is_resized(stated: Size, real: Size) -> bool:
    return abs(stated[0] * real[1] - stated[1] * real[0]) <= max(*stated, *real)  # To a pixel's rounding.


def _mapped(boxes: Boxes, move: _Move) -> Boxes:
    corners = np.sort(move(boxes.corners.reshape(-1, 2, 2)), axis=1).reshape(-1, 4)
    outlines = boxes.outlines
    if outlines is not None:
        moved = [
            each and replace(each, points=Outline.of(move(np.array(each.points)), oriented=False).points)
            for each in outlines
        ]
        outlines = np.array(moved, object)
    return Boxes(boxes.classes, geometry.to_centres(corners), boxes.scores, outlines)


def _turned(points: Floats, header: Header) -> Floats:
    """From stored pixels to upright ones, for the orientations 5 to 8 that swap width and height."""
    mirrored = header.orientation in (6, 7), header.orientation in (7, 8)
    return np.where(mirrored, header.size - points[..., ::-1], points[..., ::-1])


def _class_table(collection: Collection, sources: Sources) -> list[list[str]]:
    counts = collection.class_counts()
    rows = [["id", "class", "boxes", f"{sources.format.title} id"]]
    for index, name in enumerate(collection.names):
        own_ids = ", ".join(sources.own_ids.get(sources.names[index], []))
        rows.append([str(index), name, f"{counts[index]:,}", own_ids])
    has_ids = any(ids != [name] for name, ids in sources.own_ids.items())
    return rows if has_ids else [row[:-1] for row in rows]
