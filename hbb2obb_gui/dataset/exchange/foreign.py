"""Find and read the annotation files of a COCO or VOC source."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from hbb2obb_gui.dataset.discovery.roots import image_folder_in, split_named
from hbb2obb_gui.dataset.exchange import coco, voc
from hbb2obb_gui.dataset.exchange.collection import Notes, as_lines, tracked
from hbb2obb_gui.dataset.exchange.recognise import FORMAT_NAMES, format_by_suffix, sniffed, split_of_file
from hbb2obb_gui.dataset.exchange.records import Record, class_key, class_name
from hbb2obb_gui.dataset.folders import Folders, fold, is_folder, naturally_sorted, walk
from hbb2obb_gui.dataset.names.choice import ClassNames, choose_names, names_files_in
from hbb2obb_gui.dataset.names.plain import without_gaps
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.progress import Progress

# COCO's own download holds these beside instances_*.json, for the same images.
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_")


@dataclass
class Foreign:
    kind: str
    records: list[Record]
    names: list[str]  # As `class_key` gives them.
    category_ids: dict[str, list[str]] = field(default_factory=dict)  # COCO's, by class name.
    splits: dict[str, str] = field(default_factory=dict)  # VOC's, by folded stem.


def read_foreign(
    source: Path, kind: str | None, inclusive: bool, notes: Notes, progress: Progress, codec: str | None
) -> Foreign:
    """`source` is absolute: one file, or a folder that is searched."""
    kind, files = _annotation_files(source, kind, notes, progress)
    top = source if is_folder(source) else source.parent
    shown = {file: file.relative_to(top).as_posix() for file in files}
    return (
        _read_coco(shown, notes, progress, codec)
        if kind == "coco"
        else _read_voc(shown, top, inclusive, notes, progress, codec)
    )


def image_folders(source: Path) -> list[Path]:
    """The source's own folder, and the usual places around a folder of annotations."""
    top, folders = source if is_folder(source) else source.parent, Folders()
    if image_folder_in(top, folders):
        return [top]
    beside = [top.parent / name for name in folders[top.parent].folders if split_named(name)]
    above = (image_folder_in(parent, folders) for parent in top.parents[:2])
    found = next(filter(None, above), None)
    return [top, *([found] if found else []), *(beside if fold(top.name).startswith("annot") else [])]


def _annotation_files(
    source: Path, kind: str | None, notes: Notes, progress: Progress
) -> tuple[str, list[Path]]:
    if not os.path.lexists(source):
        raise InputError(
            f"{source} doesn't exist. Name a COCO file, a VOC file, or a folder that holds them."
        )
    if not is_folder(source):
        if kind := kind or format_by_suffix(source):
            return kind, [source]
        raise InputError(f"{source} is neither a .json nor an .xml file. Unpack it, or choose with --format.")
    files: list[Path] = []
    for folder, listing in walk(source):
        progress("Looking for annotations")
        if listing.error:
            notes.add("Folders that can't be read", f"{folder}: {listing.error}")
        files += filter(format_by_suffix, (folder / name for name in naturally_sorted(listing.others)))
    looks = {file: sniffed(file) for file in tracked(files, "Looking for annotations", progress)}
    kinds = [each for each in FORMAT_NAMES if each in looks.values() and kind in (None, each)]
    if not kinds:
        wanted = FORMAT_NAMES[kind] if kind else "COCO or Pascal VOC"
        cure = "Name the file, or the folder that holds them."
        if files:
            cure = f"These don't look like any; name one to see why:{as_lines(files, 3)}"
        raise InputError(f"Found no {wanted} annotations in {source}. {cure}")
    if len(kinds) > 1:
        examples = [next(file for file in files if looks[file] == each).relative_to(source) for each in kinds]
        raise InputError(
            f"{source} holds both COCO and Pascal VOC annotations:{as_lines(examples)}\n"
            "Choose with --format, or name one file or folder."
        )
    chosen = []
    for file in files:
        if looks[file] == kinds[0] and not (kinds[0] == "coco" and file.name.startswith(_OTHER_TASKS)):
            chosen.append(file)
        elif format_by_suffix(file) == kinds[0]:
            notes.add(
                f"Files passed over, as they hold no {FORMAT_NAMES[kinds[0]]} boxes", file.relative_to(source)
            )
    return kinds[0], chosen


def _read_coco(files: dict[Path, str], notes: Notes, progress: Progress, codec: str | None) -> Foreign:
    records: list[Record] = []
    ids: dict[str, list[str]] = {}
    for file in sorted(files, key=lambda file: split_of_file(file) != "train"):
        found, names = coco.read_coco(file, files[file], notes, progress, codec)
        records += found
        for category, name in names.items():
            if category not in ids.setdefault(name, []):
                ids[name].append(category)
    for name, categories in ids.items():
        if len(categories) > 1:
            notes.add("Names with several category ids, made one class", f"{name}: {', '.join(categories)}")
    return Foreign("coco", records, list(ids), category_ids=ids)


def _read_voc(
    files: dict[Path, str], top: Path, inclusive: bool, notes: Notes, progress: Progress, codec: str | None
) -> Foreign:
    records = [
        voc.read_voc(file, files[file], notes, inclusive, codec)
        for file in tracked(list(files), "Reading", progress)
    ]
    folders = Folders()
    homes = {folder: _home(folder, top) for folder in dict.fromkeys(file.parent for file in files)}
    lists = {home: voc.listed_splits(home, folders) for home in dict.fromkeys(homes.values())}
    for record in records:
        splits = lists[homes[record.file.parent]]
        keys = record.file.stem, record.wanted[0][-1]  # Some lists give the suffix too.
        record.split = next(filter(None, (splits.get(fold(key)) for key in keys)), record.split)
    used = {name for record in records for name in record.names}
    holds_images = folders[top].images or image_folder_in(top, folders)
    around = dict.fromkeys([*homes, *lists, top, *([] if holds_images else [top.parent])])
    stated = choose_names(
        [], [file for folder in list(around)[:20] for file in names_files_in(folder)], top, codec
    )
    if stated.path and not stated.path.is_relative_to(top) and used.isdisjoint(stated.by_id.values()):
        stated = ClassNames()  # Another dataset's.
    for notice in stated.notices:
        notes.say(notice)
    names = list(without_gaps(stated.by_id).values()) if max(stated.by_id, default=0) < 100_000 else []
    # Of two classes with one name, an object without an id of its own has the first.
    known: list[str] = []
    for class_id, name in enumerate(names):
        has_id = class_key(name, class_id) in used or class_name(name) in known
        known.append(class_key(name, class_id if has_id or class_name(name) not in used else None))
    splits = {key: split for each in lists.values() for key, split in each.items()}
    return Foreign("voc", records, known + sorted(used.difference(known)), splits=splits)


def _home(folder: Path, top: Path) -> Path:
    """Where ImageSets and the names would be: above `Annotations`, else the source's folder."""
    within = (each for each in (folder, *folder.parents) if each.is_relative_to(top))
    return next((each.parent for each in within if fold(each.name) == "annotations"), top)
