"""The one rule for which split an image is in: train, val, test or none."""

import contextlib
import filecmp
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from functools import cached_property
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.discovery import roots
from hbb2obb_gui.dataset.discovery.roots import (
    SETTINGS_FOLDERS,
    Location,
    one_split_each,
    split_among,
    split_in,
    split_of_folder,
)
from hbb2obb_gui.dataset.discovery.split_lists import listed_images, lists_for
from hbb2obb_gui.dataset.folders import Folders, shown_from
from hbb2obb_gui.dataset.image_index import ImageIndex
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, names_files_in
from hbb2obb_gui.dataset.text import path_parts

_OTHER_TASKS = ("person_keypoints_", "stuff_")
_MOST_COPIES = 3  # More images of one name are frames of several cameras.


def split_of_file(path: Path) -> str | None:
    """For an annotation file of many images: `instances_val2017.json`, or any file in `valid/`."""
    return split_in(path.stem) or split_of_folder(path.parent.name)


def by_precedence(files: Iterable[Path]) -> list[Path]:
    """Of annotation files that list one image, the first has its labels: a split's before `trainval.json`."""

    def rank(path: Path) -> tuple[bool, bool, bool]:
        is_union = bool(re.search("train.?val", path.name, re.IGNORECASE))
        return (
            path.name.startswith(_OTHER_TASKS),
            is_union or not split_in(path.stem),
            split_of_file(path) != "train",
        )

    return sorted(files, key=rank)


def without_other_tasks(files: list[Path]) -> list[Path]:
    """COCO's own download has large files for other tasks beside each instances_*.json, for its images."""
    instances = {path for path in files if path.name.startswith("instances_")}
    twins = {
        path.with_name(path.name.replace("instances_", task, 1))
        for path in instances
        for task in _OTHER_TASKS
    }
    return [path for path in files if path not in twins]


def first_split(folders: Iterable[str]) -> str | None:
    return next(filter(None, map(split_of_folder, folders)), None)


def split_of_name(name: str, image: str) -> str | None:
    """As an annotation file's path for an image has it, unless the image now lies in a split's folder."""
    return None if first_split(image.split("/")[:-1]) else first_split(path_parts(name)[-4:-1])


class Splits:
    """Images are paths from the root.

    `annotated` gives images with the splits that their annotation files state, and `read` are those files.
    `yaml_files` are tried for a YAML file that gives the splits, besides those in the root.
    """

    def __init__(
        self,
        location: Location,
        folders: Folders,
        codec: str | None,
        images: Callable[[], Iterable[str]],
        annotated: Callable[[], Iterable[tuple[str, str]]] = tuple,
        read: Container[Path] = (),
        yaml_files: Iterable[Path] = (),
    ) -> None:
        self._root, self._folders, self._codec = location.part_of or location.root, folders, codec
        self._own_images, self._annotated, self._read = images, annotated, read
        self._lead = f"{shown_from(self._root, location.root)}/" if location.part_of else ""
        in_root = names_files_in(self._root, folders[self._root].others)
        further_in = (file for name in SETTINGS_FOLDERS for file in names_files_in(self._root / name))
        files = [roots.data_file_in(self._root, folders), *yaml_files, *in_root, *further_in]
        stated = location if location.splits or location.lists else self._first_stated(files)
        self.stated = stated or roots.yaml_above(self._root, folders, codec) or location
        self._yaml_lists = set[tuple[Path, str]]()
        self._by_yaml, self._yaml_holds_out = dict[str, str](), False
        self._take_yaml(self.stated)
        around = self._root.parent  # As where val.zip has a folder around its content.
        is_wrapped = split_of_folder(around.name) and folders[around].folders == [self._root.name]
        self._of_root = split_of_folder(self._root.name) or split_of_folder(around.name if is_wrapped else "")
        self._known: dict[str, tuple[str | None, str | None]] = {}

    def of(self, image: str) -> str | None:
        """By a YAML file, else by lists and annotation files, else by its folders."""
        image = self._lead + image
        by_yaml, by_name = self._of_folder(posixpath.dirname(image))
        by_yaml = self._by_yaml.get(image) or by_yaml
        if by_yaml and (by_yaml != "train" or self._yaml_holds_out):
            return by_yaml
        # A lone train.txt or train.json may well list the images of all splits.
        by_list, holds_out = self._by_lists[0].get(image), self._by_lists[1]
        is_trial = holds_out and self._of_root == "test"  # A folder of that name, with splits of its own.
        by_root = None if is_trial else self._of_root
        return (by_list if holds_out else None) or by_name or by_list or by_yaml or by_root

    def may_have(self, image: str) -> bool:
        """Whether the image may be in a split. Unlike `of`, this never walks the dataset."""
        image = self._lead + image
        return bool(
            any(self._of_folder(posixpath.dirname(image)))
            or self._by_yaml
            or self._yaml_lists
            or any(lists_for(self._root / home, self._folders, self._codec) for home in _above(image))
        )

    def _images(self) -> Iterable[str]:
        return (self._lead + image for image in self._own_images())

    def _by_name(self, image: str) -> str | None:
        return self._of_folder(posixpath.dirname(image))[1]

    def _of_folder(self, path: str) -> tuple[str | None, str | None]:
        """As a YAML file has it, and by the outermost folder that has a split's name."""
        if path not in self._known:
            parent, _, name = path.rpartition("/")
            by_yaml, by_name = self._of_folder(parent) if path else (self._by_yaml.get("."), None)
            if path and (inner := self._first_stated([roots.data_file_in(self._root / path, self._folders)])):
                self._take_yaml(inner)
            by_name = by_name or split_among(name, self._folders[self._root / parent].folders)
            self._known[path] = self._by_yaml.get(path) or by_yaml, by_name
        return self._known[path]

    def _take_yaml(self, location: Location) -> None:
        self._by_yaml = {
            shown_from(self._root, path): split for path, split in location.splits
        } | self._by_yaml
        self._yaml_lists.update(location.lists)
        self._yaml_holds_out |= any(split != "train" for _, split in location.splits)

    def _first_stated(self, files: Iterable[Path | None]) -> Location | None:
        for file in dict.fromkeys(files):
            if file and file.suffix.lower() in YAML_SUFFIXES:
                with contextlib.suppress(InputError):  # The names' notices report a broken file.
                    location = roots.locate_by_yaml(file, self._folders, self._codec)
                    if location.splits or location.lists:
                        return location
        return None

    @cached_property
    def _by_lists(self) -> tuple[dict[str, str], bool]:
        """Each listed image's split, and whether any is held out."""
        members = defaultdict[str, set[str]](set)
        for image, split in self._listed():
            members[split].add(image)
        for split, images in list(members.items()):  # Such as smoke_test.txt: with all, it holds none out.
            is_mixed = len(set(map(self._by_name, images)) - {None}) > 1
            if split != "train" and is_mixed and images.issuperset(self._images()):
                del members[split]
        for image, split in self._annotated():
            members[split].add(self._lead + image)
        listed = set[str]().union(*members.values())
        # A list may name the copy in `test`, while the labelled one is in `obj`.
        for split in ("val", "test"):
            members[split] |= {copy for image in members[split] for copy in self._copies_of(image)} - listed
        splits = one_split_each(members)
        # Where each split numbers its images from 0, a list of absent test images names training ones.
        twice = members["train"] & members["test"] - members["val"]
        splits |= {image: "train" for image in twice if self._by_name(image) == "train"}
        return splits, any(split != "train" for split in splits.values())

    def _copies_of(self, image: str) -> Iterable[str]:
        """Its namesakes of the same content, in folders that have no split's name."""
        namesakes = self._index.ending_like(posixpath.basename(image))
        for each in namesakes if len(namesakes) <= _MOST_COPIES else ():
            with contextlib.suppress(OSError):
                if (
                    each != image
                    and not self._by_name(each)
                    and filecmp.cmp(self._root / each, self._root / image, shallow=False)
                ):
                    yield each

    def _listed(self) -> Iterable[tuple[str, str]]:
        for file, stated in sorted(self._yaml_lists):
            for split, matches in listed_images(file, stated, self._codec, self._index):
                yield from ((each.image, split) for each in matches)
        one_in_each_folder = {posixpath.dirname(image): image for image in self._images()}.values()
        for home in sorted({home for image in one_in_each_folder for home in _above(image)}):
            for file, its_split in lists_for(self._root / home, self._folders, self._codec).items():
                if file in self._read or self._index.ending_like(f"{file.stem}.txt"):
                    continue  # It is one image's label file, such as train_0001.txt.
                for split, matches in listed_images(file, its_split, self._codec, self._index):
                    images = [each.image for each in matches if each.image.startswith(home)]
                    # KITTI's val list means the images in `training`, and not their namesakes in `testing`.
                    free = [each for each in images if self._by_name(each) in (None, "train")]
                    yield from ((image, split) for image in free or images)

    @cached_property
    def _index(self) -> ImageIndex:
        return ImageIndex(self._root, self._images())


def _above(image: str) -> list[str]:
    """The folders above it, each with a final slash. The root is empty."""
    return ["", *(image[: at + 1] for at, letter in enumerate(image) if letter == "/")]
