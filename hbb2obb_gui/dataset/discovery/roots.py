"""What folders' names and a YAML file say of a dataset's root and its splits."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import typed_path
from hbb2obb_gui.dataset.folders import Folders, fold, is_text, same_file, some_entries, stem
from hbb2obb_gui.dataset.formats.base import ANNOTATION_FOLDERS, LABEL_FOLDERS
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import (
    DATA_FILES,
    YAML_SUFFIXES,
    names_files_in,
    text_list,
    yaml_settings,
)
from hbb2obb_gui.dataset.text import MEGABYTE, decode, read_bytes

IMAGE_FOLDERS = ("images", "jpegimages", "imgs")
SETTINGS_FOLDERS = ("cfg", "config", "configs")
SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
_SPLIT_WORDS = SPLITS | {"trainval": "train", "minival": "val", "eval": "val", "evaluation": "val"}
_SPLITS_IF_ALONE = {"dev": "val", "holdout": "test", "heldout": "test"}  # Not as in test-dev.
_PLAIN_WORDS = {*IMAGE_FOLDERS, *LABEL_FOLDERS, *ANNOTATION_FOLDERS, "image", "img", "label"}
_PLAIN_WORDS |= {"set", "list", "split", "data", "dev", "instances"}
_T = TypeVar("_T")


class Location(NamedTuple):
    root: Path
    scopes: tuple[Path, ...]  # The folders, or single images, to review.
    start_image: Path | None = None
    data_file: Path | None = None
    label_folder: Path | None = None
    splits: tuple[tuple[Path, str], ...] = ()  # As a data.yaml gives them.
    notices: tuple[str, ...] = ()  # Of what is opened, if the YAML file is.
    trainer_notices: tuple[str, ...] = ()  # Of what a trainer will read, however the dataset is opened.
    parts: tuple[Path, ...] = ()  # The roots that a YAML file joins; the rest of `root` may be unrelated.
    part_of: Path | None = (
        None  # A folder above with its labels, lists or other splits, which isn't its root.
    )
    lists: tuple[tuple[Path, str], ...] = ()  # A YAML file's annotation files, and lists without paths.

    def widened(self) -> "Location":
        """The whole dataset, of which the user may have named one split."""
        return Location(self.root, (*(self.parts or (self.root,)), *self.scopes))


def absolute(path: Path) -> Path:
    """Links stay unresolved: `images` may be a link to another disk, with the labels beside the link."""
    return Path(os.path.abspath(typed_path(path)))  # noqa: PTH100


def split_named(name: str) -> str | None:
    return SPLITS.get(name.lower().rstrip("0123456789"))


def split_in(name: str) -> str | None:
    """The one split that a file's name mentions: `obj_valid_data` or `2007_test`, but not `val_test`."""
    splits = set(map(_SPLIT_WORDS.get, words_in(name))) - {None}
    if splits == {"train", "val"}:
        return "train"
    return splits.pop() if len(splits) == 1 else _SPLITS_IF_ALONE.get(name.lower())


def split_of_folder(name: str) -> str | None:
    """The split that a name is, but for words such as `images`. Also VisDrone's `VisDrone2019-DET-val`."""
    if name.lower().startswith(("obj_", "visdrone")):
        return split_in(name)
    words = [word for word in words_in(name) if word not in _PLAIN_WORDS]
    return SPLITS.get(words[0]) if len(words) == 1 else None


def split_among(name: str, siblings: Iterable[str]) -> str | None:
    """A folder's split. `WIDER_val` is one beside `WIDER_train`, though `crash_test` alone is none."""
    split = split_in(name)
    twins = (each for each in siblings if split_in(each) not in (None, split))
    has_twin = split and any(_other_words(each) == _other_words(name) for each in twins)
    return split if has_twin else split_of_folder(name)


def _other_words(name: str) -> list[str]:
    return [word for word in words_in(name) if not split_in(word)]


def words_in(name: str) -> list[str]:
    return re.findall(
        "[a-z]+", re.sub("(?<=[a-z])(?=[A-Z]|(?:set|list|images|labels)\\b)", " ", name).lower()
    )


def one_split_each(members: Mapping[str, set[_T]]) -> dict[_T, str]:
    """From each split's members. A held-out one never goes to train, unless its split is a copy of train."""
    train = members.get("train", set())
    splits = dict.fromkeys(train, "train")
    for split in ("test", "val"):
        held_out = members.get(split, set())
        splits |= dict.fromkeys(held_out - train if train <= held_out else held_out, split)
    return splits


def image_folder_in(folder: Path, folders: Folders) -> Path | None:
    by_name = {fold(name): name for name in reversed(folders[folder].folders)}
    return next((folder / by_name[name] for name in IMAGE_FOLDERS if name in by_name), None)


def label_folder_in(folder: Path, folders: Folders) -> Path | None:
    return next(filter(None, (folders.child(folder, name) for name in LABEL_FOLDERS)), None)


def data_file_in(folder: Path, folders: Folders) -> Path | None:
    by_name = {name.lower(): name for name in folders[folder].files if name[-1] in "lL"}
    return next((folder / by_name[name] for name in DATA_FILES if name in by_name), None)


def root_of(folder: Path, folders: Folders) -> Path:
    """The folder that holds `images` or `labels`, or the one above that if it is one of several splits."""
    root = folder
    if not image_folder_in(folder, folders) and not label_folder_in(folder, folders):
        root = _above_images(folder, folders) or folder
    if split_named(root.name) and not data_file_in(root, folders) and _holds_splits(root, folders):
        return root.parent
    return root


def _above_images(folder: Path, folders: Folders) -> Path | None:
    """For a folder in or below `images`, or one of any name whose labels lie in `labels` beside it."""
    for ancestor in (folder, *folder.parents):
        if fold(ancestor.name) not in IMAGE_FOLDERS:
            continue
        # ~/Images/holiday is a dataset of its own, unless labels beside ~/Images say otherwise.
        direct = ancestor == folder or (ancestor == folder.parent and split_named(folder.name))
        if direct or label_folder_in(ancestor.parent, folders) or data_file_in(ancestor.parent, folders):
            return ancestor.parent
    listing, labels = folders[folder], label_folder_in(folder.parent, folders)
    if labels and not image_folder_in(folder.parent, folders):
        stems = (stem(name) for name in some_entries(labels) if is_text(name))
        if folders.child(labels, folder.name) or any(map(listing.images_called, stems)):
            return folder.parent
    return None


def _holds_splits(split: Path, folders: Folders) -> bool:
    """Whether `split`'s parent is a dataset of splits. A lone folder called `test` isn't a split."""
    parent = split.parent
    if data_file_in(parent, folders):
        return True
    others = [name for name in folders[parent].folders if name != split.name]
    if not others:
        return fold(split.name) == "train" and bool(image_folder_in(split, folders))
    splits = (parent / name for name in others if split_named(name))
    return bool(image_folder_in(split, folders)) and any(image_folder_in(other, folders) for other in splits)


def locate_by_yaml(file: Path, folders: Folders, codec: str | None = None) -> Location:
    settings = yaml_settings(file, codec, ["path", *SPLITS])

    def texts(key: str) -> list[str]:
        """A key has one path, or a list of them."""
        return list(filter(None, text_list([settings[key]]) or text_list(settings[key])))

    stated = map(_path, texts("path"))
    bases = [absolute(above / path) for path in stated for above in (file.parent, file.parent.parent)]
    members = defaultdict[str, set[Path]](set)
    notices, trainer_notices, lists = [], [], list[tuple[Path, str]]()
    for key, split in SPLITS.items():
        for text in texts(key):
            path = _path(text)
            # A copied dataset's `path` still names the original, so the file's own folder comes first.
            found = _existing(path, [file.parent, *bases], folders)
            scopes = [found] if found else []
            if found and found.is_file() and found.suffix.lower() not in IMAGE_SUFFIXES:
                scopes = _listed_paths(found, bases, codec) if is_text(found.name) else []
                lists += [] if scopes else [(found, split)]
            if not scopes and key != split and members[split]:
                continue  # Such as a setting `validation: true`.
            if not scopes and split != "test":  # Most files name a test split that was never made.
                fault = "doesn't exist" if found is None else "lists no image that exists"
                notices.append(f"{file.name} names {text}, which {fault}.")
            elif path.is_absolute() and found != path and os.path.lexists(path):
                notices.append(f"{file.name} names {text}, but the copy beside it is opened: {found}.")
            elif found and (other := _same_path_elsewhere(found, path, bases)):
                trainer_notices.append(
                    f"{file.name} has the path {other}, which is another dataset. The one beside the file "
                    "is opened, but a trainer will read the other. Mend the path."
                )
            members[split].update(scopes)
    has_train = any(some_entries(each) or each.is_file() for each in members["train"])
    if not has_train and members["val"] == members["test"]:
        del members["val"]  # A trainer insists on one, so the test images stand in for it.
    splits = one_split_each(members)
    stated_as = partial(Location, data_file=file, splits=tuple(splits.items()), lists=tuple(lists))
    # The paths are another machine's, or those of annotation files, so they don't lead to the images.
    if not splits or not all(is_text(path.name) for path, _ in lists):
        home = file.parent.parent if fold(file.parent.name) in SETTINGS_FOLDERS and lists else file.parent
        return stated_as(root_of(home, folders), (home,))
    homes = {scope.parent if scope.suffix.lower() in IMAGE_SUFFIXES else scope for scope in splits}
    if file.name.lower() in DATA_FILES and all(home.is_relative_to(file.parent) for home in homes):
        parts = {file.parent}
    else:
        parts = {root_of(home, folders) for home in homes}
    try:
        root = Path(os.path.commonpath(parts))
    except ValueError:
        raise InputError(f"{file} names folders on different drives. Open them one by one.") from None
    return stated_as(
        root,
        tuple(sorted(splits)),
        notices=tuple(dict.fromkeys(notices)),
        trainer_notices=tuple(dict.fromkeys(trainer_notices)),
        parts=tuple(sorted(parts)),
    )


def yaml_above(root: Path, folders: Folders, codec: str | None) -> Location | None:
    """By a YAML file a little above `root` that names a split in it."""
    files = (file for parent in root.parents[:2] for file in names_files_in(parent))
    for file in (each for each in files if each.suffix.lower() in YAML_SUFFIXES):
        with contextlib.suppress(InputError):
            location = locate_by_yaml(file, folders, codec)
            if any(path.is_relative_to(root) for path, _ in location.splits):
                return location
    return None


def _path(text: str) -> Path:
    return typed_path(text.strip().replace("\\", "/"))


def _existing(path: Path, bases: list[Path], folders: Folders) -> Path | None:
    # Roboflow writes ../train/images for a folder that lies beside its data.yaml.
    inside = tuple(part for part in path.parts if part != "..")
    if path.is_absolute():
        candidates = [*_copies_of(path, bases[0]), path]
    else:
        candidates = [c for base in bases for c in (folders.descend(base, inside), absolute(base / path))]
    return next(filter(os.path.exists, candidates), None)


def _same_path_elsewhere(found: Path, path: Path, bases: list[Path]) -> Path | None:
    """The base under which a trainer finds `path`, if that isn't where we `found` it."""
    there = [base for base in bases if os.path.exists(base / path)]  # noqa: PTH110
    return None if any(same_file(base / path, found) for base in there) else next(iter(there), None)


def _copies_of(path: Path, home: Path) -> list[Path]:
    """Where an absolute path would lie, had its dataset been copied to `home`. Edits belong in the copy."""
    if path.is_relative_to(home):
        return []
    return [home.joinpath(*path.parts[start:]) for start in range(1, len(path.parts) - 1)]


def _listed_paths(file: Path, bases: list[Path], codec: str | None) -> list[Path]:
    """The images that a split's text file lists, one a line."""
    text, _ = decode(read_bytes(file, 256 * MEGABYTE, "a list of images") or b"", str(file), codec)
    paths = [_path(line) for line in text.splitlines() if line.strip().lower().endswith(IMAGE_SUFFIXES)]
    copies = _copies_of(paths[0], file.parent) if paths and paths[0].is_absolute() else []
    if copy := next(filter(os.path.lexists, copies), None):
        old = paths[0].parents[len(copy.relative_to(file.parent).parts) - 1]
        paths = [path.relative_to(old) if path.is_relative_to(old) else path for path in paths]
    for base in (file.parent, *bases, file.parent.parent):
        if any(os.path.lexists(base / path) for path in paths[:20]):
            return [absolute(base / path) for path in paths]
    for start in range(1, len(paths[0].parts)) if paths else ():  # Darknet's lists start in its own folder.
        if os.path.lexists(file.parent.joinpath(*paths[0].parts[start:])):
            return [file.parent.joinpath(*path.parts[start:]) for path in paths]
    return []
