"""The one rule for which image a name means. Names are only compared with known paths, and never opened.

A name means the image whose path ends most like it: the same stem, then the most folders. Letter case,
Unicode form, percent-encoding, odd spaces, the suffix and folders such as `images` only break ties. If a tie
is left, it is ambiguous.
"""

import bisect
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.discovery.roots import IMAGE_FOLDERS, split_named, split_of_folder
from hbb2obb_gui.dataset.folders import fold, loose_stem, naturally_sorted, stem
from hbb2obb_gui.dataset.formats.base import ANNOTATION_FOLDERS, LABEL_FOLDERS
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.text import path_in_url, path_parts

KITTI_IMAGES = "image_2"  # The camera that KITTI labels.
# These say what a folder holds, not which images: Annotations/a/ and JPEGImages/a/ mean the same ones.
_GENERIC_FOLDERS = {*IMAGE_FOLDERS, KITTI_IMAGES, *LABEL_FOLDERS, *ANNOTATION_FOLDERS, "", ".", ".."}
_SUFFIXES = (*IMAGE_SUFFIXES, ".txt")  # Any other dot, as in t.001, is part of the stem.


class StatedIn(NamedTuple):
    """The annotation file that states a name. Its paths may be those of another machine."""

    file: Path
    split: str | None = None


class Score(NamedTuple):
    """How well a name fits an image. Greater is better, field by field."""

    folders: int  # How many of the last folders agree, leaving out the generic ones.
    same_suffix: bool  # Or the name has none.
    literal_folders: int  # The same count, with the generic ones.
    same_split: bool
    nearness: int  # How many folders lie above both the image and the annotation file.
    shared_words: int  # Between the paths of the image's folder and the annotation file, as in cam1.json.
    in_image_folder: bool
    wholeness: int  # 1 if the name has all of the image's folders, and 2 if the generic ones too.
    same_spelling: bool

    @property
    def by_name(self) -> tuple[int, bool, int, bool]:
        """Without the fields that only break ties by where the annotation file lies."""
        return self[:4]


class Match(NamedTuple):
    image: str
    score: Score


class Ambiguous(InputError):
    def __init__(self, text: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(text)
        self.candidates = candidates


class ImageIndex:
    """`images` are POSIX paths from `root`.

    `other_folders` hold images that aren't indexed, such as other splits'. `by_number` takes 7 for 007.
    """

    def __init__(
        self, root: Path, images: Iterable[str], other_folders: Iterable[str] = (), *, by_number: bool = False
    ) -> None:
        self._root, self._by_number = root.as_posix(), by_number
        self._folders = {part for folder in other_folders for part in _telling_parts(folder)}
        # Each row is a path backwards, then the image: "0/cam1/train/\0train/cam1/0.jpg". Sorted, the images
        # that end alike lie together, so a binary search finds them. This takes one string an image.
        self._rows = sorted(map(self._row, images))

    def add(self, image: str) -> None:
        if not self._starting_with(row := self._row(image)):
            bisect.insort(self._rows, row)

    def find(self, name: str, stated_in: StatedIn | None = None) -> Match | None:
        """None if no image fits. Raises `Ambiguous` if several fit equally."""
        matches = self.best_matches(name, stated_in)
        if len(matches) > 1:
            images = naturally_sorted([match.image for match in matches])
            raise Ambiguous(f"{name} could be {listed(images)}", images)
        return matches[0] if matches else None

    def at(self, path: Path) -> str | None:
        """The image at a path of this machine. Links to folders are followed, but links to files aren't."""
        folder = os.path.realpath(path.parent)
        for image in self.ending_like(path.name):
            own = Path(self._root, image)
            if own.name == path.name and os.path.realpath(own.parent) == folder:
                return image
        return None

    def best_matches(self, name: str, stated_in: StatedIn | None = None) -> list[Match]:
        """The images that fit best, all equally."""
        folder, _, file = "/".join(path_parts(name)).rpartition("/")
        shared, images = self._ending_like(folder, file)
        unshared = _telling_parts(folder)[shared:]
        matches = [
            Match(image, self._score(image, folder, file, shared, stated_in))
            for image in images
            if not (unshared and self._lies_elsewhere(image, shared, unshared[0], stated_in))
        ]
        if len(matches) < 2:
            return matches
        best = max(match.score for match in matches)
        return [match for match in dict.fromkeys(matches) if match.score == best]

    def lost_zeros(self, absent: Iterable[str]) -> str:
        """A sentence, if some of these names would mean an image with zeros before them."""
        for name in itertools.islice(filter(str.isdecimal, absent), 200):
            for image in (each for zeros in range(1, 20) for each in self.ending_like("0" * zeros + name)):
                return (
                    f"A spreadsheet may have dropped the zeros of names, as in {name} for "
                    f"{image.rpartition('/')[2]}. Put them back, and open that column as text."
                )
        return ""

    def ending_like(self, path: str) -> list[str]:
        """The paths with its stem that share the most folders with it, even none."""
        folder, _, file = path.replace("\\", "/").rpartition("/")
        return self._ending_like(folder, file)[1]

    def _ending_like(self, folder: str, file: str) -> tuple[int, list[str]]:
        folders, name_stem = _telling_parts(folder), self._stem(file)
        for shared in range(len(folders), -1, -1):
            if rows := self._starting_with("/".join((name_stem, *folders[:shared], ""))):
                return shared, [row.rpartition("\0")[2] for row in rows]
        return 0, []

    def _lies_elsewhere(self, image: str, shared: int, stated: str, stated_in: StatedIn | None) -> bool:
        """Whether the folder `stated`, at which the name parts from the image's path, rules the image out."""
        own = _telling_parts(_folder_of(image))
        has_another = shared < len(own)
        if has_another and not stated_in:
            return True
        if stated in own or (shared and not has_another):
            return False
        splits = set(map(split_named, own)) - {None}
        if splits and split_named(stated):
            return split_named(stated) not in splits
        # With cam1/0.jpg missing, its boxes must not land on cam2/0.jpg. An unknown folder says nothing.
        return stated in self._folders

    def _score(self, image: str, folder: str, file: str, shared: int, stated_in: StatedIn | None) -> Score:
        own_folder, _, own_file = image.replace("\\", "/").rpartition("/")
        has_suffix = file.lower().endswith(IMAGE_SUFFIXES)
        same_suffix = not has_suffix or fold(file.rpartition(".")[2]) == fold(own_file.rpartition(".")[2])
        same_spelling = own_file == file if has_suffix else stem(own_file) == _without_suffix(file)
        if self._by_number and self._stem(file).isdecimal():
            same_spelling = False  # The number 7 means 7.jpg no more than 007.jpg.
        place = _place_score(self._root, own_folder, folder, stated_in)
        return Score(shared, same_suffix, *place, same_spelling)

    def _row(self, image: str) -> str:
        folder, _, file = path_in_url(image).replace("\\", "/").rpartition("/")
        folders = _telling_parts(folder)
        self._folders.update(folders)
        return "/".join((self._stem(file), *folders, f"\0{image}"))

    def _stem(self, file: str) -> str:
        folded = loose_stem(_without_suffix(file.strip()))
        return (folded.lstrip("0") or "0") if self._by_number and folded.isdecimal() else folded

    def _starting_with(self, start: str) -> list[str]:
        first = bisect.bisect_left(self._rows, start)
        return self._rows[first : bisect.bisect_left(self._rows, start + chr(0x10FFFF), first)]


def _without_suffix(file: str) -> str:
    return stem(file) if file.lower().endswith(_SUFFIXES) else file


def _folder_of(image: str) -> str:
    return image.replace("\\", "/").rpartition("/")[0]


@functools.lru_cache(4096)
def _telling_parts(folder: str) -> tuple[str, ...]:
    """Folded, innermost first, and without the generic ones."""
    parts = map(loose_stem, reversed(folder.split("/")))
    return tuple(part for part in parts if part not in _GENERIC_FOLDERS)


@functools.lru_cache(4096)
def _place_score(
    root: str, folder: str, stated: str, stated_in: StatedIn | None
) -> tuple[int, bool, int, int, bool, int]:
    """The fields of a `Score` that are the same for all images of a folder."""
    path = fold(f"{root}/{folder}").rstrip("/").split("/")
    literal = _common_length(path[::-1], fold(stated).split("/")[::-1])
    wholeness = (_telling_parts(folder) == _telling_parts(stated)) + (fold(folder) == fold(stated))
    if not stated_in:
        return literal, False, 0, 0, False, wholeness
    splits = set(map(split_of_folder, folder.split("/"))) - {None} or {split_named(root.rpartition("/")[2])}
    file = fold(stated_in.file.as_posix()).split("/")
    nearness = _common_length(path, file[:-1])
    in_image_folder = path[-1] in (*IMAGE_FOLDERS, KITTI_IMAGES)
    own, theirs = (set(re.split(r"[\W_]+", "/".join(each[nearness:]))) for each in (path, file))
    shared_words = len(own & theirs - {""})
    return literal, (stated_in.split or None) in splits, nearness, shared_words, in_image_folder, wholeness


def _common_length(a: list[str], b: list[str]) -> int:
    differing = (n for n, (ours, theirs) in enumerate(zip(a, b, strict=False)) if ours != theirs)
    return next(differing, min(len(a), len(b)))


class NamesByImage:
    """The other direction: which of many names, such as a folder's prediction files, means an image."""

    def __init__(
        self,
        names: Iterable[str],
        index_images: Callable[[bool], ImageIndex],
        stated_in: StatedIn | None = None,
        *,
        by_number: bool = False,
    ) -> None:
        self._names = ImageIndex(Path(), names, by_number=by_number)
        self._index_images, self._stated_in, self._by_number = index_images, stated_in, by_number

    def name_of(self, image: str) -> str | None:
        """Raises `Ambiguous` if two names fit the image equally, or its name fits another image too."""
        names = self._names.ending_like(image)
        if len(names) == 1 and _is_path_of(names[0], image):
            return names[0]  # Listing all images would only confirm it.
        if not names:
            return None
        self._images.add(image)  # It may be new.
        matches = {name: self._images.best_matches(name, self._stated_in) for name in names}
        scores = {name: each.score for name in names for each in matches[name] if each.image == image}
        if not scores:
            return None
        top = max(scores.values())
        best = [name for name, score in scores.items() if score == top]
        if len(best) > 1:
            raise Ambiguous(
                f"{listed(best)} all fit this image; keep one, or name one of their folders", best
            )
        if len(matches[best[0]]) > 1:
            images = listed(naturally_sorted([each.image for each in matches[best[0]]]))
            raise Ambiguous(f"{best[0]} could be {images}; give it the image's subfolder", best)
        return best[0]

    def names_of(self, images: Iterable[str]) -> set[str]:
        """The names that mean one of `images`, or might."""
        found = set()
        for image in images:
            try:
                found.add(self.name_of(image) or "")
            except Ambiguous as error:
                found.update(error.candidates)
        return found

    @functools.cached_property
    def _images(self) -> ImageIndex:
        return self._index_images(self._by_number)


def _is_path_of(name: str, image: str) -> bool:
    return f"/{image}".endswith(f"/{name}") and (
        _telling_parts(_folder_of(name)) == _telling_parts(_folder_of(image))
    )
