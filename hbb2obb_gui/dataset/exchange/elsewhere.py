"""Where the labels of a dataset that seems to have none may be, and in which form."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.exchange.recognise import ends_of, foreign_format, unread_format
from hbb2obb_gui.dataset.folders import fold, stem, walk
from hbb2obb_gui.dataset.labels.sample import is_annotation_file

_SAMPLED_IMAGES, _SEARCHED_FOLDERS, _OPENED_FILES = 2_000, 500, 3
_SUFFIXES = (".json", ".jsonl", ".xml", ".csv", ".txt", ".geojson")
_FOUR_NUMBERS = re.compile(r"(?:(?<![\w./-])\d+(?:\.\d+)?(?![\w./-])\D{1,24}){4}")


class Elsewhere(NamedTuple):
    text: str = ""  # Empty where nothing was found.
    folder: Path | None = None  # Of box files.
    can_import: bool = False
    is_certain: bool = False  # Numbers beside an image's name may also be a flight log, or EXIF.


def labels_elsewhere(dataset: Dataset) -> Elsewhere:
    if not dataset.lacks_labels:
        return Elsewhere()
    folder, foreign, root = dataset.suggest_label_folder(), foreign_format(dataset.root), dataset.root
    found = (
        [f"{dataset.relative(folder)} holds box files named like them: pass it as --hbb_dir."]
        if folder
        else []
    )
    form = foreign
    if foreign:
        found.append(f"{root.name} holds {foreign} annotations: run `hbb2obb-review import` on it.")
    elif file := _unread_file(dataset):
        form = unread_format(file)
        holds = f"seems to hold labels in {form}" if form else "may hold labels in another form"
        found.append(f"{dataset.relative(file)} {holds}, which isn't read.")
    lead = (
        "Most of these images have no labels."
        if dataset.has_labels
        else "No labels were found for these images."
    )
    return Elsewhere(" ".join([lead, *found]) if found else "", folder, bool(foreign), bool(folder or form))


def _unread_file(dataset: Dataset) -> Path | None:
    """One that is named like an image, or that names one beside several numbers."""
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
            if unread_format(path) or (
                _FOUR_NUMBERS.search(text) and (is_own or any(name in text for name in names))
            ):
                return path
    return None
