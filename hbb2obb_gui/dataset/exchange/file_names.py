"""Names for the files that we write, made from names that others chose."""

import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from hbb2obb_gui.dataset.discovery.roots import IMAGE_FOLDERS, LABEL_FOLDERS, split_named
from hbb2obb_gui.dataset.exchange.collection import LabelledImage, Notes
from hbb2obb_gui.dataset.folders import fold

# As subfolders, these would mislead Ultralytics, which swaps the last `images` of a path for `labels`.
STRUCTURAL = {*IMAGE_FOLDERS, *LABEL_FOLDERS, "annotations"}
_NO_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With `_` for each character that one line of XML or YAML can't hold."""
    return _NO_TEXT.sub("_", text)


def first_split(folders: Iterable[str]) -> str:
    return next(filter(None, map(split_named, folders)), "")


def split_of_file(file: Path, image_folders: Sequence[str] = ()) -> str:
    """By the file's name (`instances_val2017.json`), else its image's folders, else its own (`valid/`)."""
    words = re.findall(r"[a-z]+", file.stem.lower().replace("trainval", "train"))
    return first_split([*words, *image_folders, file.parent.name])


def inner_name(parts: Sequence[str], split: str) -> PurePosixPath:
    """A visible path below a split's folder, which can't lead out of it on any system."""
    *folders, name = parts
    kept = [part for part in folders if part.strip(".") and fold(part) not in STRUCTURAL]
    if own := next((part for part in kept if split_named(part) == split), None):
        kept.remove(own)
    return PurePosixPath(*(re.sub(r"^\.|^$|[\\/:]", "_", printable(part)) for part in (*kept, name)))


def stem_key(name: PurePosixPath) -> str:
    """Equal for two images that would share a label file on some file system."""
    return fold(str(name.with_suffix("")))


def with_unique_names(
    items: Sequence[LabelledImage],
    notes: Notes,
    scope: Callable[[LabelledImage], Hashable] = lambda item: item.split,
) -> list[LabelledImage]:
    """No two items of one scope share a stem: the later one is numbered."""
    natural = {(scope(item), stem_key(item.name)) for item in items}
    numbers: dict[Hashable, itertools.count[int]] = {}
    unique = []
    for item in items:
        key = scope(item), stem_key(item.name)
        if key in numbers:
            numbered = (item.name.with_stem(f"{item.name.stem}_{number}") for number in numbers[key])
            name = next(name for name in numbered if (scope(item), stem_key(name)) not in natural)
            notes.add("Images renamed, since another has the same stem", f"{item.origin} → {name}")
            item = replace(item, name=name)
        else:
            numbers[key] = itertools.count(2)
        unique.append(item)
    return unique
