"""Find and read the annotation files that are to be imported."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.discovery.roots import image_folder_in, split_named
from hbb2obb_gui.dataset.exchange import coco, cvat, label_studio, labelme, visdrone, voc
from hbb2obb_gui.dataset.exchange.collection import as_lines
from hbb2obb_gui.dataset.exchange.file_names import split_of_file
from hbb2obb_gui.dataset.exchange.recognise import ANNOTATION_SUFFIXES, FORMAT_NAMES, ROW_FORMATS, sniffed
from hbb2obb_gui.dataset.exchange.records import Contents, Input, Record, class_key
from hbb2obb_gui.dataset.exchange.rows import read_rows
from hbb2obb_gui.dataset.folders import Folders, fold, is_folder, naturally_sorted, walk
from hbb2obb_gui.dataset.image_index import KITTI_IMAGES, ImageIndex
from hbb2obb_gui.dataset.names.choice import REGION_NAMES, ClassNames, choose_names, names_files_in
from hbb2obb_gui.dataset.names.plain import without_gaps

LISTING_FORMATS = ("coco", "cvat", "label_studio")  # One file lists many images.
_READERS: dict[str, Callable[[Input], Contents]] = {
    "coco": coco.read_coco,
    "voc": voc.read_voc,
    "labelme": labelme.read_labelme,
    "cvat": cvat.read_cvat,
    "label_studio": label_studio.read_label_studio,
    **{kind: partial(read_rows, parse) for kind, parse in ROW_FORMATS.items()},
}
_BY_SUFFIX = {".json": "coco", ".xml": "voc"}  # These also go before the others in a folder of several.


@dataclass
class Foreign:
    kind: str
    records: list[Record]
    names: list[str]  # As `class_key` gives them.
    category_ids: dict[str, list[str]] = field(default_factory=dict)  # COCO's, by class name.
    splits: dict[str, str] = field(default_factory=dict)  # From ImageSets, by folded stem.


def read_foreign(given: Input, kind: str | None, images: ImageIndex) -> Foreign:
    """`given.file` is absolute: one file, or a folder that is searched."""
    path, notes = given.file, given.notes
    kind, files = _files_in(given, kind, images) if is_folder(path) else (kind or _kind_of(path), [path])
    top = path if is_folder(path) else path.parent
    if kind in LISTING_FORMATS:
        files.sort(key=lambda file: split_of_file(file) != "train")
    foreign, errors = Foreign(kind, [], []), []
    for file in tracked(files, "Reading", given.progress):
        try:
            records, names = _READERS[kind](given._replace(file=file, shown=file.relative_to(top).as_posix()))
        except InputError as error:
            errors.append(error)
            notes.add("Files that can't be read, whose labels are left out", str(error).rstrip("."))
            continue
        foreign.records += records
        for category, name in names.items():
            if category not in foreign.category_ids.setdefault(name, []):
                foreign.category_ids[name].append(category)
    if errors and len(errors) == len(files):
        raise errors[0]
    for name, categories in foreign.category_ids.items():
        if len(categories) > 1:
            notes.add("Names with several category ids, made one class", f"{name}: {', '.join(categories)}")
    used = {name for record in foreign.records for name in record.names}
    around = [] if kind in LISTING_FORMATS else _take_listed_splits(foreign, top, given.codec)
    known = list(visdrone.USUAL_NAMES if kind == "visdrone" else foreign.category_ids)
    known = known or _stated_names(around, used, top, given)
    # Regions come last, so that dropping them changes no other id.
    foreign.names = known + sorted(used.difference(known), key=lambda name: (name in REGION_NAMES, name))
    return foreign


def image_folders(given: Path) -> list[Path]:
    """The source's own folder, and the usual places around a folder of annotations."""
    top, folders = given if is_folder(given) else given.parent, Folders()
    if image_folder_in(top, folders):
        return [top]
    beside = [top.parent / name for name in folders[top.parent].folders if split_named(name)]
    if KITTI_IMAGES in folders[top.parent].folders:
        return [top, top.parent / KITTI_IMAGES]
    above = (image_folder_in(parent, folders) for parent in top.parents[:2])
    found = next(filter(None, above), None)
    return [top, *([found] if found else []), *(beside if fold(top.name).startswith("annot") else [])]


def _kind_of(file: Path) -> str:
    if kind := sniffed(file) or _BY_SUFFIX.get(file.suffix.lower()):
        return kind
    raise InputError(f"{file} is in no format that is imported. Unpack it, or choose with --format.")


def _files_in(given: Input, kind: str | None, images: ImageIndex) -> tuple[str, list[Path]]:
    top, notes = given.file, given.notes
    files: list[Path] = []
    for folder, listing in walk(top):
        given.progress("Looking for annotations")
        if listing.error:
            notes.add("Folders that can't be read", f"{folder}: {listing.error}")
        files += [
            folder / name
            for name in naturally_sorted(listing.others)
            if name.lower().endswith(ANNOTATION_SUFFIXES)
        ]
    looks = {file: sniffed(file) for file in tracked(files, "Looking for annotations", given.progress)}
    kind = _chosen_kind(given, kind, looks)
    homes = {(file.parent, file.suffix.lower()) for file in files if looks[file] == kind}
    suffixes, chosen = {suffix for _, suffix in homes}, []
    for file in files:
        is_among = (file.parent, file.suffix.lower()) in homes
        # An empty or damaged file looks like nothing, but is still some image's.
        is_own = (
            is_among
            and kind not in LISTING_FORMATS
            and not looks[file]
            and images.ending_like(f"{file.stem}.txt")
        )
        if is_own or looks[file] == kind:
            chosen.append(file)
        elif is_among if kind in ROW_FORMATS else file.suffix.lower() in suffixes:
            notes.add(f"Files passed over, as they hold no {FORMAT_NAMES[kind]} boxes", file.relative_to(top))
    return kind, chosen


def _chosen_kind(given: Input, wanted: str | None, looks: dict[Path, str | None]) -> str:
    examples = {kind: file.relative_to(given.file) for file, kind in reversed(looks.items())}
    found = [kind for kind in FORMAT_NAMES if kind in examples and wanted in (None, kind)]
    kinds = [kind for kind in found if kind in _BY_SUFFIX.values()] or found
    if not kinds:
        names = FORMAT_NAMES[wanted] if wanted else " or ".join(FORMAT_NAMES.values())
        cure = "Name the file, or the folder that holds them."
        if looks:
            cure = f"These don't look like any; name one to see why:{as_lines(list(looks), 3)}"
        raise InputError(f"Found no {names} annotations in {given.file}. {cure}")
    if len(kinds) > 1:
        several = as_lines([f"{examples[kind]} ({FORMAT_NAMES[kind]})" for kind in kinds])
        cure = "Choose with --format, or name one file or folder."
        raise InputError(f"{given.file} holds annotations in several formats:{several}\n{cure}")
    for kind in found[1:]:
        given.notes.say(
            f"{examples[kind]} holds {FORMAT_NAMES[kind]} annotations, which --format can choose."
        )
    return kinds[0]


def _take_listed_splits(foreign: Foreign, top: Path, codec: str | None) -> list[Path]:
    """Set the records' splits from ImageSets. Gives the folders in which a names file may lie."""
    folders = Folders()
    homes = {
        folder: _home(folder, top) for folder in dict.fromkeys(each.file.parent for each in foreign.records)
    }
    lists = {home: voc.listed_splits(home, folders, codec) for home in dict.fromkeys(homes.values())}
    for record in foreign.records:
        splits = lists[homes[record.file.parent]]
        keys = record.file.stem, record.wanted[0][-1]  # Some lists give the suffix too.
        record.split = next(filter(None, (splits.get(fold(key)) for key in keys)), record.split)
    foreign.splits = {key: split for each in lists.values() for key, split in each.items()}
    holds_images = folders[top].images or image_folder_in(top, folders)
    return list(dict.fromkeys([*homes, *lists, top, *([] if holds_images else [top.parent])]))


def _stated_names(around: list[Path], used: set[str], top: Path, given: Input) -> list[str]:
    stated = choose_names(
        [], [file for each in around[:20] for file in names_files_in(each)], top, given.codec
    )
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


def _home(folder: Path, top: Path) -> Path:
    """Where ImageSets and the names would be: above `Annotations`, else the source's folder."""
    within = (each for each in (folder, *folder.parents) if each.is_relative_to(top))
    return next((each.parent for each in within if fold(each.name) == "annotations"), top)
