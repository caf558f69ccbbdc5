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
from hbb2obb_gui.core.geometry import Floats, Size
from hbb2obb_gui.core.progress import SILENT, Progress, tracked
from hbb2obb_gui.core.words import command_line, listed
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.exchange.collection import Collection, LabelledImage, Notes, Summary
from hbb2obb_gui.dataset.exchange.file_names import first_split, inner_name, printable
from hbb2obb_gui.dataset.exchange.foreign import LISTING_FORMATS, Foreign, image_folders, read_foreign
from hbb2obb_gui.dataset.exchange.poses import with_joined_skeletons
from hbb2obb_gui.dataset.exchange.reading import header_or_note
from hbb2obb_gui.dataset.exchange.records import Input, Record
from hbb2obb_gui.dataset.exchange.selection import USUAL_SELECTION, TrainingSelection
from hbb2obb_gui.dataset.exchange.staging import check_out, staged
from hbb2obb_gui.dataset.exchange.yolo import fit_yolo, write_yolo
from hbb2obb_gui.dataset.folders import fold, is_folder, naturally_sorted, stem, walk
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.image_index import Ambiguous, ImageIndex, Score, StatedIn
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import REGION_NAMES

Pairing = tuple[Record, Path | None]
_Move = Callable[[Floats], Floats]  # Takes points, with x and y on the last axis. Upright boxes stay upright.


_MASK_FOLDERS = ("segmentationclass", "segmentationobject")


class Match(NamedTuple):
    fit: tuple[bool, Score]  # Whether it is found by the record's first name, and how well.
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
                if real not in seen and fold(folder.name) not in _MASK_FOLDERS:
                    seen.add(real)
                    self.by_folder[folder] = listing.images
        folders = {folder.relative_to(self._root).parts: names for folder, names in self.by_folder.items()}
        self.index = ImageIndex(
            self._root, ("/".join((*parts, name)) for parts, names in folders.items() for name in names)
        )

    def find(self, record: Record) -> Match | None:
        for parts in record.wanted:
            try:
                match = self.index.find("/".join(parts), StatedIn(record.file, record.split))
            except Ambiguous as error:
                images = listed([str(self._root / image) for image in error.candidates], 3)
                raise InputError(
                    f"{record.origin} could be {images}. Name the right images folder with --images."
                ) from None
            if match:
                return Match((parts == record.wanted[0], match.score), self._root / match.image)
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
    """`kind` is a key of FORMAT_NAMES, and is needed only where `source` holds several."""
    source, notes = absolute(source), Notes()
    if images and not is_folder(images):
        raise InputError(f"--images must name the folder of the images, but {images} is no folder.")
    check_out(out, [images] if images else [])
    if not os.path.lexists(source):
        raise InputError(f"{source} doesn't exist. Name a file of annotations, or a folder that holds them.")
    finder = _Images([absolute(images)] if images else image_folders(source), progress)
    foreign = read_foreign(Input(source, "", notes, progress, encoding, voc_inclusive), kind, finder.index)
    pairs = _paired(foreign.records, finder, notes, progress)
    if foreign.kind in LISTING_FORMATS or is_folder(source):
        pairs += _unmentioned(foreign, pairs, finder, notes)
    class_ids = {name: index for index, name in enumerate(foreign.names)}
    read = (
        _item(record, path, class_ids, notes) for record, path in tracked(pairs, "Checking images", progress)
    )
    items = [item for item in read if item]
    if not items:
        raise InputError("\n".join([f"{source} has no image to import.", *notes.lines()]))
    if not any(item.image for item in items):
        notes.say("No image was found, so this is labels alone. Name the images' folder with --images.")
    collection = Collection(
        [printable(key.rpartition("\0")[0] or key) for key in foreign.names], items, notes
    )
    collection = fit_yolo(with_joined_skeletons(collection), replace(selection, sets_aside=True), progress)
    with staged(out) as folder:
        write_yolo(collection, folder, progress)
    _note_regions(collection, out)
    return Summary(collection.summary(), notes.lines(), _class_table(collection, foreign))


def _note_regions(collection: Collection, out: Path) -> None:
    for name in filter(collection.names.__contains__, REGION_NAMES):
        kept = [class_id for class_id, other in enumerate(collection.names) if other not in REGION_NAMES]
        class_map = ",".join(f"{old}={new}" for new, old in enumerate(kept))
        cure = command_line(["hbb2obb-review", "remap", out, "--class_map", class_map, "--drop_unlisted"])
        collection.notes.say(
            f"A review takes the boxes of “{name}” for regions to ignore, but a trainer would learn them "
            f"as a class. Before training, drop them: {cure}"
        )


def _paired(records: list[Record], finder: _Images, notes: Notes, progress: Progress) -> list[Pairing]:
    matches = [finder.find(record) for record in tracked(records, "Finding images", progress)]
    best: dict[Path, tuple[Match, Record]] = {}
    for record, match in zip(records, matches, strict=True):
        if match and (match.path not in best or match.fit > best[match.path][0].fit):
            best[match.path] = match, record
    pairs: list[Pairing] = []
    claims: dict[Path, list[Record]] = {}
    for record, match in zip(records, matches, strict=True):
        if match is None or _is_namesake(record, match, *best[match.path]):
            pairs.append((record, None))
            continue
        is_first_name, score = match.fit
        if not (is_first_name and score.same_suffix):
            notes.add("Images found under another name or suffix", f"{record.origin} → {match.path.name}")
        if record.split and first_split(reversed(match.path.parts[-3:-1])) not in ("", record.split):
            notes.add("Images found in another split's folder; check them", f"{record.origin} → {match.path}")
        if not _joined(record, claims.setdefault(match.path, []), match.path, notes):
            claims[match.path].append(record)
            pairs.append((record, match.path))
    return pairs


def _is_namesake(record: Record, match: Match, best: Match, owner: Record) -> bool:
    """Whether the match is another record's image: a missing cam1/0.jpg must not become cam2/0.jpg."""
    return match.fit < best.fit and (record.wanted[0], record.split) != (owner.wanted[0], owner.split)


def _joined(record: Record, earlier: list[Record], image: Path, notes: Notes) -> bool:
    """Whether `record` went into an earlier one for the same image."""
    for other in earlier:
        if other.file == record.file and other.wanted == record.wanted:
            notes.add("Images listed twice, whose boxes were joined", record.origin)
            other.names += record.names
            other.boxes += record.boxes
            other.details += record.details
            return True
        if other.file == record.file:
            raise InputError(
                f"{record.file} lists {other.origin} and {record.origin}, and both would be {image}. "
                "Name the folder that holds their subfolders with --images."
            )
        if not (other.split and record.split and other.split != record.split):
            raise InputError(f"{other.file} and {record.file} both label {image}. Import one of them.")
        notes.add("Images that are in two splits", record.origin)
    return False


def _unmentioned(foreign: Foreign, pairs: list[Pairing], finder: _Images, notes: Notes) -> Iterator[Pairing]:
    """Other images in the same folders: they are unlabelled, unless the format lists all of its own."""
    file = "an XML file" if foreign.kind == "voc" else "a label file"
    used = {path for _, path in pairs if path}
    for folder in sorted({path.parent for path in used}):
        for name in naturally_sorted(finder.by_folder[folder]):
            if folder / name in used:
                continue
            if foreign.kind in LISTING_FORMATS:
                notes.add("Images that the annotations don't list, left out", name)
                continue
            notes.add(f"Images without {file}, imported as unlabelled", name)
            split = foreign.splits.get(fold(stem(name))) or first_split(reversed(folder.parts[-2:]))
            yield Record(folder, name, [[name]], split, None, labelled=False), folder / name


def _item(record: Record, path: Path | None, class_ids: dict[str, int], notes: Notes) -> LabelledImage | None:
    boxes = Boxes.of(record.boxes).with_classes([class_ids[name] for name in record.names])
    details = record.details
    labelled = bool(record.names) or (record.labelled and not record.lost_boxes)
    *folders, name = record.wanted[0]
    folders = folders if record.folders is None else record.folders
    if path:
        if (header := header_or_note(path, notes)) is None:
            return None
        size = header.size
        if len(boxes) and (move := _to_upright_image(record, header, notes)):
            boxes = _mapped(boxes, move)
            details = [each._replace(mask=each.mask and each.mask.moved(move)) for each in details]
        # Of the stated folders, those that the image really lies in. The rest are another machine's.
        name, folders = path.name, _shared_folders(folders, path)
        split = record.split or first_split([path.parent.name])
    elif record.size:
        notes.add("Images not found, whose labels were written without them", record.origin)
        size, split = record.size, record.split
        name, folders = name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}.jpg", folders[-1:]
    else:
        notes.add("Images not found and of unknown size, left out with their boxes", record.origin)
        return None
    inner = inner_name([*folders, name], split)
    return LabelledImage(record.origin, path, inner, split, size, boxes, labelled, details=details)


def _shared_folders(stated: list[str], path: Path) -> list[str]:
    real = {fold(part) for part in path.parts[-len(stated) - 2 : -1]}
    return [folder for folder in stated if fold(folder) in real]


def _to_upright_image(record: Record, header: Header, notes: Notes) -> _Move | None:
    """How the boxes must move, if at all. The stated size tells which pixels they were drawn on."""
    stated, (width, height) = record.size, header.size
    if record.in_percent:
        return lambda points: points * header.size / 100
    if stated is None or stated == header.size:
        if header.orientation != 1 and (stated is None or header.stored_size == header.size):
            notes.add(
                "Images with an EXIF orientation, whose boxes were taken as drawn upright", record.origin
            )
        return None
    if stated == header.stored_size:
        notes.add("Images labelled without their EXIF orientation, whose boxes were turned", record.origin)
        return lambda points: _turned(points, header)
    sizes = f"{record.origin} is {width}×{height}, not {stated[0]}×{stated[1]}"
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


def _class_table(collection: Collection, foreign: Foreign) -> list[list[str]]:
    counts = collection.class_counts()
    rows = [["id", "class", "boxes", "COCO id"]]
    for index, name in enumerate(collection.names):
        coco_ids = ", ".join(foreign.category_ids.get(foreign.names[index], []))
        rows.append([str(index), name, f"{counts[index]:,}", coco_ids])
    return rows if foreign.kind == "coco" else [row[:-1] for row in rows]
