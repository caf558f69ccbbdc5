"""Where the labels of a dataset that seems to have none may be, and in which form."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.exchange.recognise import FORMAT_NAMES, IN_PLACE, glanced, sniffed
from hbb2obb_gui.dataset.folders import fold, is_text, stem, walk
from hbb2obb_gui.dataset.labels.formats import YOLO
from hbb2obb_gui.dataset.labels.sample import is_annotation_file
from hbb2obb_gui.dataset.text import ends_of

_SAMPLED_IMAGES, _SEARCHED_FOLDERS, _OPENED_FILES = 2_000, 500, 3
_GLANCED_IMAGES, _NAMED_SETS = 100, 3
_IMPORT = "run `hbb2obb-review import`"
_SUFFIXES = (".json", ".jsonl", ".xml", ".csv", ".txt", ".geojson")
_FOUR_NUMBERS = re.compile(r"(?:(?<![\w./-])\d+(?:\.\d+)?(?![\w./-])\D{1,24}){4}")


class Elsewhere(NamedTuple):
    text: str = ""  # Empty where nothing was found.
    folders: tuple[Path, ...] = ()  # What to pass as --hbb_dir: folders of labels, or COCO files.
    can_import: bool = False
    # All the labels are elsewhere. A file of unknown form never sets this: it may be a flight log, or EXIF.
    hides_all: bool = False


def labels_elsewhere(dataset: Dataset) -> Elsewhere:
    root = dataset.root
    if kind := _kind_of_own_files(dataset):
        text = f"The label files are {FORMAT_NAMES[kind]}'s, not YOLO's: {_IMPORT} on {root.name}."
        return Elsewhere(text, can_import=True, hides_all=True)
    if not dataset.lacks_labels:
        return Elsewhere()
    sets = {} if dataset.has_labels else dataset.other_label_sets()
    in_use = dataset.format.suffix if dataset.has_labels and dataset.format is not YOLO else ""
    kind, file = next((each for each in glanced(root) if each[1].suffix != in_use), (None, None))
    if kind and file and kind in IN_PLACE and IN_PLACE[kind] not in sets.values():
        sets[file if kind == "coco" else file.parent] = IN_PLACE[kind]
    found, folders = [], tuple(sets)[:_NAMED_SETS]
    for path in folders:
        form = sets[path]
        what = "box files named like them" if form is YOLO else f"{form.title} annotations"
        found.append(
            f"{root if path == root else dataset.relative(path)} holds {what}: pass it as --hbb_dir."
        )
    if kind and kind not in IN_PLACE:
        found.append(f"{root.name} holds {FORMAT_NAMES[kind]} annotations: {_IMPORT} on it.")
    elif not (kind or in_use) and (file := _unread_file(dataset)):
        found.append(f"{dataset.relative(file)} may hold labels in another form, which isn't read.")
    lead = (
        "Most of these images have no labels."
        if dataset.has_labels
        else "No labels were found for these images."
    )
    text = " ".join([lead, *found]) if found else ""
    return Elsewhere(
        text, folders, kind not in (None, *IN_PLACE), bool(folders or kind) and not dataset.has_labels
    )


def _kind_of_own_files(dataset: Dataset) -> str | None:
    """The format of the images' text files, if it is another tool's and not YOLO's."""
    images = itertools.islice(dataset.iter_images(), _GLANCED_IMAGES if dataset.has_labels else 0)
    files = (path for path in map(dataset.label_path, images) if is_text(path.name) and ends_of(path))
    kinds = set(map(sniffed, itertools.islice(files, _OPENED_FILES)))
    return kinds.pop() if len(kinds) == 1 else None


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
            text = fold(ends_of(path).decode(errors="replace"))
            is_own = fold(path.stem) in stems
            if is_own and path.suffix.lower() == ".txt" and is_annotation_file(path):
                continue
            if _FOUR_NUMBERS.search(text) and (is_own or any(name in text for name in names)):
                return path
    return None
