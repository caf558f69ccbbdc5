"""Where the labels of a dataset that seems to have none may be, and in which form."""

import itertools
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.messages import Command, Option, advice, joined
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.folders import fold, is_folder, is_text, some_entries, stem, walk
from hbb2obb_gui.dataset.formats.base import EditableFormat, Format
from hbb2obb_gui.dataset.formats.registry import YOLO, annotation_suffixes, imported_format
from hbb2obb_gui.dataset.text import head_and_tail

_RECOGNISED_FOLDERS, _RECOGNISED_FILES = 40, 5  # Where known formats are looked for, and per folder.
_SAMPLED_IMAGES, _SEARCHED_FOLDERS, _OPENED_FILES = 2_000, 500, 3
_NAMED_SETS = 3
_SUFFIXES = (".json", ".jsonl", ".xml", ".csv", ".txt", ".geojson")
_FOUR_NUMBERS = re.compile(r"(?:(?<![\w./-])\d+(?:\.\d+)?(?![\w./-])\D{1,24}){4}")


class UnreadLabels(NamedTuple):
    text: str = ""  # Empty where nothing was found.
    folders: tuple[Path, ...] = ()  # What could be the `hbb_dir`: folders of labels, or COCO files.
    can_import: bool = False
    # All the labels are elsewhere. A file of unknown form never sets this: it may be a flight log, or EXIF.
    hides_all: bool = False


def labels_elsewhere(dataset: Dataset) -> UnreadLabels:
    root = dataset.root
    if own := _format_of_own_files(dataset):
        cause = f"The label files are {own.title}'s, not YOLO's:"
        return UnreadLabels(
            advice(cause, "run {} on {}.", Command("import"), root.name), can_import=True, hides_all=True
        )
    if not dataset.lacks_labels:
        return UnreadLabels()
    sets = {} if dataset.has_labels else dataset.other_label_sets()
    in_use = dataset.format.suffix if dataset.has_labels and dataset.format.names_classes else ""
    format, file = next((each for each in _recognised_files(root) if each[1].suffix != in_use), (None, None))
    if isinstance(format, EditableFormat) and file and format not in sets.values():
        sets[file if format.many_images else file.parent] = format
    found, folders = list[str](), tuple(sets)[:_NAMED_SETS]
    for path in folders:
        what = f"{sets[path].title} annotations" if sets[path].names_classes else "box files named like them"
        place = root if path == root else dataset.relative(path)
        found.append(advice(f"{place} holds {what}:", "choose it as {}.", Option("hbb_dir")))
    needs_import = format is not None and not isinstance(format, EditableFormat)
    if format and needs_import:
        found.append(
            advice(f"{root.name} holds {format.title} annotations:", "run {} on it.", Command("import"))
        )
    elif not (format or in_use) and (file := _unread_file(dataset)):
        found.append(f"{dataset.relative(file)} may hold labels in another form, which isn't read.")
    lead = (
        "Most of these images have no labels."
        if dataset.has_labels
        else "No labels were found for these images."
    )
    text = joined(" ", [lead, *found]) if found else ""
    return UnreadLabels(text, folders, needs_import, bool(folders or format) and not dataset.has_labels)


def foreign_format(path: Path) -> str | None:
    """The title of the format that `path` is or holds, of those that can be imported."""
    return next((format.title for format, _ in _recognised_files(path)), None)


def _recognised_files(path: Path) -> Iterator[tuple[Format, Path]]:
    """Annotation files with their formats, from a look into a few folders."""
    if not is_folder(path):
        if format := imported_format(path):
            yield format, path
        return
    pending = deque([path])
    for _ in range(_RECOGNISED_FOLDERS):
        if not pending:
            break
        folder = pending.popleft()
        names = some_entries(folder)
        for suffix in annotation_suffixes():
            for name in [name for name in names if name.lower().endswith(suffix)][:_RECOGNISED_FILES]:
                if format := imported_format(folder / name):
                    yield format, folder / name
        # Asking each of 2,000 images whether it is a folder would be slow on a share.
        for name in [name for name in names if not re.search(r"\.[A-Za-z]\w{2,3}$", name)][
            :_RECOGNISED_FOLDERS
        ]:
            if is_folder(folder / name):
                (pending.appendleft if name.lower().startswith("annot") else pending.append)(folder / name)


def _format_of_own_files(dataset: Dataset) -> Format | None:
    """The format of the images' text files, if it is another tool's and not the one that they are read in."""
    files = (path for path in dataset.files.sample if is_text(path.name) and head_and_tail(path))
    formats = set(map(imported_format, itertools.islice(files, _OPENED_FILES)))
    return formats.pop() if len(formats) == 1 and dataset.format not in formats else None


def _unread_file(dataset: Dataset) -> Path | None:
    """A file that may hold labels: one named like an image, or that names one beside several numbers."""
    names = {
        fold(image.rpartition("/")[2]) for image in itertools.islice(dataset.iter_images(), _SAMPLED_IMAGES)
    }
    stems = set(map(stem, names)) | names
    for folder, listing in itertools.islice(walk(dataset.root), _SEARCHED_FOLDERS):
        files = [name for name in listing.others if name.lower().endswith(_SUFFIXES)]
        files.sort(key=lambda name: fold(stem(name)) not in stems)
        for path in (folder / name for name in files[: 2 * _OPENED_FILES]):
            text = fold(head_and_tail(path).decode(errors="replace"))
            is_own = fold(path.stem) in stems
            if is_own and YOLO.holds_labels(path):
                continue
            if _FOUR_NUMBERS.search(text) and (is_own or any(name in text for name in names)):
                return path
    return None
