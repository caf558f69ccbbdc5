"""The one rule for which split an image is in: train, val, test or none."""

import contextlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.discovery import roots
from hbb2obb_gui.dataset.discovery.roots import Location, split_in, split_named, split_of_folder
from hbb2obb_gui.dataset.folders import Folders, fold, shown_from, stem
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, names_files_in
from hbb2obb_gui.dataset.text import MAX_LABEL_BYTES, decode, path_parts, read_bytes

# Both by precedence. KITTI's lists are in no subfolder, and `Unlabelled` is our own.
_IMAGE_SET_FOLDERS = (("Main",), ("Unlabelled",), ())
_IMAGE_SETS = {"train": "train", "val": "val", "test": "test", "valid": "val", "trainval": "train"}


def split_of_file(path: Path) -> str | None:
    """For an annotation file of many images: `instances_val2017.json`, or any file in `valid/`."""
    return split_in(path.stem) or split_of_folder(path.parent.name)


def first_split(folders: Iterable[str]) -> str | None:
    return next(filter(None, map(split_of_folder, folders)), None)


class _Folder(NamedTuple):
    """What is said of the images in a folder."""

    by_yaml: str | None = None
    by_name: str | None = None  # Of the outermost folder that has a split's name.
    by_stem: Mapping[str, str] = {}  # From the nearest `ImageSets`.


class Splits:
    """`yaml_files` are tried for a YAML file that gives the splits, besides those in the root."""

    def __init__(
        self, location: Location, folders: Folders, codec: str | None, yaml_files: Iterable[Path] = ()
    ) -> None:
        self._root, self._folders, self._codec = location.root, folders, codec
        self.stated = location if location.data_file else self._first_stated(yaml_files) or location
        self._by_yaml = {shown_from(self._root, path): split for path, split in self.stated.splits}
        self._known: dict[str, _Folder] = {}

    def of(self, image: str, by_annotations: str | None = None) -> str | None:
        """`image` is a path from the root. `by_annotations` is what its annotation file says."""
        path, _, name = image.rpartition("/")
        folder = self._folder(path)
        if stated := self._by_yaml.get(image) or folder.by_yaml or by_annotations:
            return stated
        list_name = self._lists.get(image, "")
        by_image_sets = folder.by_stem.get(fold(stem(name)))
        if folder.by_name == "train":  # A list may hold images out, but only with a name like val.txt.
            return split_named(list_name) or by_image_sets or "train"
        return folder.by_name or (split_in(list_name) if list_name else by_image_sets)

    def _folder(self, path: str) -> _Folder:
        if path not in self._known:
            parent, _, name = path.rpartition("/")
            above = self._folder(parent) if path else _Folder()
            by_name, by_stem = above.by_name or split_of_folder(name), above.by_stem
            siblings = self._folders[self._root / parent].folders if by_stem else []
            if split_of_folder(name) and "val" in map(split_of_folder, siblings):
                by_stem = {}  # The images have been sorted into folders since those lists were made.
            by_yaml = self._by_yaml.get(path) or above.by_yaml
            self._known[path] = _Folder(by_yaml, by_name, self._image_sets(self._root / path) or by_stem)
        return self._known[path]

    def _first_stated(self, more: Iterable[Path]) -> Location | None:
        in_root = names_files_in(self._root, self._folders[self._root].others)
        for file in dict.fromkeys([roots.data_file_in(self._root, self._folders), *more, *in_root]):
            if file and file.suffix.lower() in YAML_SUFFIXES:
                with contextlib.suppress(InputError):  # The names' notices report a broken file.
                    location = roots.locate_by_yaml(file, self._folders, self._codec)
                    if location.splits:
                        return location
        return None

    @cached_property
    def _lists(self) -> dict[str, str]:
        """By image, the name of the list in the root that has it, such as darknet's `valid`."""
        if self._by_yaml:
            return {}
        listing, lists = self._folders[self._root], dict[str, str]()
        names = [name for name in listing.texts if split_in(name) and not listing.images_called(stem(name))]
        # Train is read first, so that val or test wins an image that is in both.
        for name in sorted(names, key=lambda name: split_in(name) != "train"):
            with contextlib.suppress(InputError):
                images = roots.listed_images(self._root / name, [], self._codec)
                lists |= {shown_from(self._root, image): stem(name) for image in images}
        return lists

    def _image_sets(self, home: Path) -> dict[str, str]:
        """By folded stem, from the lists in `home/ImageSets`, as in VOC and KITTI."""
        splits: dict[str, str] = {}
        for inner in _IMAGE_SET_FOLDERS if self._folders.child(home, "ImageSets") else ():
            for list_name, split in _IMAGE_SETS.items():
                path = self._folders.descend(home, ("ImageSets", *inner)) / f"{list_name}.txt"
                content = read_bytes(path, MAX_LABEL_BYTES, "a list of images") or b""
                for line in filter(str.strip, decode(content, str(path), self._codec)[0].splitlines()):
                    name = fold(path_parts(line)[-1])
                    splits.setdefault(stem(name) if name.endswith(IMAGE_SUFFIXES) else name, split)
        return splits
