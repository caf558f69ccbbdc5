"""Class names: which file gives them, what it says, and its content after a change."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hbb2obb_gui.dataset.folders import glance, is_text
from hbb2obb_gui.dataset.labels.sample import is_annotation_file
from hbb2obb_gui.dataset.names.plain import TextNames
from hbb2obb_gui.dataset.text import MEGABYTE, Encoding, decode, excerpt, read_bytes
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.words import listed

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.names.yaml_file import YamlNames

MAX_NAMES_BYTES = MEGABYTE
YAML_SUFFIXES = (".yaml", ".yml")
DATA_FILES = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
TEXT_NAMES_FILES = ("classes.txt", "names.txt")
_BY_PRECEDENCE = (*DATA_FILES, "classes.yaml", "classes.yml", *TEXT_NAMES_FILES)
_MOST_UNNAMED_IDS = 100_000


@dataclass(frozen=True)
class ClassNames:
    by_id: dict[int, str] = field(default_factory=dict)
    path: Path | None = None
    notices: list[str] = field(default_factory=list)
    as_read: dict[int, str] | None = None  # Where this launch has changed them, and not yet written that.

    @property
    def written(self) -> dict[int, str]:
        return self.by_id if self.as_read is None else self.as_read

    def label(self, class_id: int) -> str:
        return self.by_id.get(int(class_id), str(int(class_id)))


def read_names(path: Path) -> dict[int, str]:
    return dict(sorted(_parse(read_names_text(path)[0], path).names.items()))


def read_names_text(path: Path) -> tuple[str, Encoding]:
    content = read_bytes(path, MAX_NAMES_BYTES, "a names file")
    if content is None:
        raise InputError(f"The names file {path} doesn't exist. Check the path.")
    return decode(content, str(path))


def renamed_bytes(path: Path, names: dict[int, str], moved: dict[int, int] | None = None) -> bytes:
    """What the file at `path` should hold to give `names`. It need not exist, and nothing is written.

    `moved` maps old ids to new ones, so that comments follow their class. In a file where a name's
    place is its id, and in a data.yaml, an id without a name is called by its number.
    """
    for class_id, name in names.items():
        if class_id < 0 or not name.strip() or len(name.splitlines()) > 1 or name != name.strip():
            raise InputError(f"Class {class_id} can't be called {excerpt(name)}: give it one line of text.")
    if max(names, default=0) > len(names) + _MOST_UNNAMED_IDS:
        raise InputError(f"The class id {max(names):,} is too far beyond the others. Choose a lower one.")
    text, encoding = read_names_text(path) if os.path.lexists(path) else ("", Encoding())
    old, moved = _parse(text, path), moved or {}
    sources = {class_id: class_id for class_id in old.names if class_id not in moved}
    sources |= {new: source for source, new in sorted(moved.items(), reverse=True)}
    if isinstance(old, TextNames):
        new_text = old.renamed(names, sources)
    else:
        new_text = old.renamed(names, sources, keyed=path.stem.lower() != "classes")
    try:
        faithful = names.items() <= _parse(new_text, path).names.items()
    except InputError:
        faithful = False
    if not faithful:
        raise InputError(f"{path} can't hold these names in its present form. Edit it by hand.")
    return encoding.encode(new_text)


def is_names_file(name: str) -> bool:
    return name.lower() in _BY_PRECEDENCE or name.lower().endswith(".names")


def names_files_in(folder: Path, listed: Iterable[str] | None = None) -> list[Path]:
    """A large folder isn't listed just for this: the usual names are asked for instead."""
    usual = (name for name in _BY_PRECEDENCE if os.path.lexists(folder / name))
    seen = filter(is_names_file, glance(folder) if listed is None else listed)
    paths = (folder / name for name in sorted({name.lower(): name for name in (*usual, *seen)}.values()))
    # An image may be called classes.jpg.
    return [path for path in paths if not (is_text(path.name) and is_annotation_file(path))]


def choose_names(named: Sequence[Path], found: Iterable[Path], root: Path) -> ClassNames:
    """The names from the first of the files that the user `named`, else from the best of those `found`.

    Among found files of one kind, the earlier wins.
    """

    def shown(path: Path) -> str:
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    notices: list[str] = []
    candidates = _by_precedence(found)
    readings: dict[Path, TextNames | YamlNames] = {}
    encodings: dict[Path, Encoding] = {}
    for path in dict.fromkeys([*named, *candidates]):
        try:
            text, encodings[path] = read_names_text(path)
            reading = _parse(text, path, shown(path))
        except InputError as error:
            if path in named:
                raise
            notices.append(f"{error} Its names are not used.")
        else:
            if reading.names:
                readings[path] = reading
    if not readings:
        return ClassNames(notices=notices)
    (best, reading), *others = readings.items()
    if not encodings[best].is_unicode:
        notices.append(
            f"{shown(best)} is not UTF-8, and is read as {encodings[best].codec}. "
            "If its names look wrong, save it as UTF-8."
        )
    rivals = [path for path, other in others if _differ(other.names, reading.names)]
    if best.suffix.lower() == ".names" and best not in named:
        beside = [best, *(path for path in rivals if path.parent == best.parent)]
        if len(beside) > 1:
            files = listed([shown(path) for path in beside])
            return ClassNames(notices=[*notices, f"{files} disagree, so ids are shown. Pass --map_path."])
    if rivals:
        files = listed([shown(rival) for rival in rivals], 4)
        other = readings[rivals[0]].names
        class_id = _differ(other, reading.names)[0]
        ours, theirs = (excerpt(n[class_id]) if class_id in n else "unnamed" for n in (reading.names, other))
        notices.append(
            f"Class names come from {shown(best)}. They disagree with {files}: class {class_id} is "
            f"{ours}, not {theirs}. Pass --map_path to use another file."
        )
    return ClassNames(dict(sorted(reading.names.items())), best, notices + reading.doubts)


def _by_precedence(paths: Iterable[Path]) -> list[Path]:
    ranks = {name: rank for rank, name in enumerate(_BY_PRECEDENCE)}
    return sorted(paths, key=lambda path: ranks.get(path.name.lower(), len(ranks)))


def _differ(a: dict[int, str], b: dict[int, str]) -> list[int]:
    def form(names: dict[int, str], class_id: int) -> str:
        return unicodedata.normalize("NFC", names.get(class_id, ""))

    return [class_id for class_id in sorted(a.keys() | b.keys()) if form(a, class_id) != form(b, class_id)]


def _parse(text: str, path: Path, shown: str = "") -> "TextNames | YamlNames":
    if path.suffix.lower() not in (*YAML_SUFFIXES, ".json"):
        return TextNames(text, shown or str(path))
    from hbb2obb_gui.dataset.names.yaml_file import YamlNames

    return YamlNames(text, shown or str(path))
