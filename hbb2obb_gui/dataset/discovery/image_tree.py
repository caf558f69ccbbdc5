"""Which images belong to a dataset, in which order, and what they are called in a mirror folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from hbb2obb_gui.core.files import real_path
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.dataset.discovery.roots import (
    IMAGE_FOLDERS,
    Location,
    image_folder_in,
    split_named,
)
from hbb2obb_gui.dataset.folders import Folders, Listing, fold, is_folder, leads_above, naturally_sorted
from hbb2obb_gui.dataset.formats.base import LABEL_FOLDERS
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES

Parts = tuple[str, ...]  # A folder, relative to the root.


def parts_of(folder: str) -> Parts:
    return tuple(folder.split("/")) if folder else ()


def images_index(parts: Parts) -> int | None:
    """Where the last `images` is: the part that Ultralytics replaces with `labels`."""
    return next((i for i in reversed(range(len(parts))) if fold(parts[i]) in IMAGE_FOLDERS), None)


class ImageTree:
    def __init__(self, location: Location, folders: Folders) -> None:
        self.root, self.folders = location.root, folders
        self._paths: dict[Parts, Path] = {}
        self._mirrors: dict[Parts, Parts] = {}
        self._whole: set[Parts] = set()
        self._single: dict[Parts, set[str]] = {}
        for scope in location.scopes:
            parts = scope.parts[len(self.root.parts) :]
            if scope.name.lower().endswith(IMAGE_SUFFIXES):
                self._single.setdefault(parts[:-1], set()).add(parts[-1])
            else:
                self._whole.add(parts)
        if start := location.start_image:
            self._single.setdefault(start.parent.parts[len(self.root.parts) :], set()).add(start.name)
        self._towards_scopes: dict[Parts, set[str]] = {}  # Per folder, the subfolders that lead to a scope.
        for parts in (*self._whole, *self._single):
            for depth, name in enumerate(parts):
                self._towards_scopes.setdefault(parts[:depth], set()).add(name)

    def listing(self, parts: Parts) -> Listing:
        if parts not in self._paths:
            self._paths[parts] = self.root.joinpath(*parts)
        return self.folders[self._paths[parts]]

    def images(self) -> Iterator[str]:
        for parts, names in self._runs((), False, set(), ordered=True):
            prefix = "".join(f"{part}/" for part in parts)
            for name in names:
                yield prefix + name

    def image_folders(self) -> Iterator[Parts]:
        return (parts for parts, _ in self._runs((), False, set(), ordered=False))

    def passed_over(self) -> list[str]:
        """Pictures of the types that aren't read."""
        files = (
            "/".join((*parts, name)) for parts in self.image_folders() for name in self.listing(parts).others
        )
        return [file for file in files if file.lower().endswith(UNREAD_SUFFIXES)]

    def folders_with_stores(self) -> list[str]:
        """Those below the root that have been opened as datasets of their own."""
        above = {parts[:depth] for parts in self.image_folders() for depth in range(1, len(parts) + 1)}
        return sorted("/".join(each) for each in above if is_folder(self.root.joinpath(*each, STORE_FOLDER)))

    def _runs(
        self, parts: Parts, included: bool, seen: set[str], *, ordered: bool
    ) -> Iterator[tuple[Parts, list[str]]]:
        """Runs of images of one folder. Unless `ordered`, a folder's images are one unsorted run."""
        folder = self.root.joinpath(*parts)
        real = os.path.realpath(folder)
        if real in seen:
            return
        seen.add(real)
        included = included or parts in self._whole
        names, inner = self._content(parts) if included else ([], [])
        if parts in self._single:
            names = list(self._single[parts].union(names))
        wanted = {name for name in inner if not self._is_redundant_link(folder / name, real)}
        children = naturally_sorted(list(wanted.union(self._towards_scopes.get(parts, ()))))
        entries = [*names, *(f"{name}/" for name in children)]
        entries = naturally_sorted(entries) if ordered else entries
        start = 0
        subfolders = [index for index, entry in enumerate(entries) if entry[-1] == "/"] if children else []
        for index in subfolders:
            if index > start:
                yield parts, entries[start:index]
            start, name = index + 1, entries[index][:-1]
            yield from self._runs((*parts, name), name in wanted, seen, ordered=ordered)
        if start < len(entries):
            yield parts, entries[start:]

    def _is_redundant_link(self, folder: Path, real_parent: str) -> bool:
        """A link up, or to a sibling: following it would leave the dataset, or rename its images."""
        if not folder.is_symlink():
            return False
        target = real_path(folder)
        sibling = str(target.parent) == real_parent and target.name[0] != "."
        return leads_above(folder, real_parent) or (sibling and images_index((folder.name,)) is None)

    def _content(self, parts: Parts) -> tuple[list[str], list[str]]:
        """A folder's images and subfolders. Beside `images/` lie plots and previews, which are left out."""
        folder = self.root.joinpath(*parts)
        listing = self.folders[folder]
        inner = [name for name in listing.folders if fold(name) not in LABEL_FOLDERS]
        if images_index(parts) is not None:
            return listing.images, inner

        def has_images(name: str) -> bool:
            return image_folder_in(folder / name, self.folders) is not None

        splits = [name for name in inner if split_named(name) and has_images(name)]
        if images := image_folder_in(folder, self.folders):
            inner = [images.name, *splits]
        elif splits:
            inner = list(filter(has_images, inner))
        else:
            return listing.images, inner
        return listing.images if listing.has_labels_beside(".txt") else [], inner

    def mirror(self, parts: Parts) -> Parts:
        """The folder's path without its `images` part, unless that would be another image folder's too."""
        if parts not in self._mirrors:
            mirror, index = parts, images_index(parts)
            if index is not None:
                short = parts[:index] + parts[index + 1 :]
                rivals = [short, *((*short[:at], parts[index], *short[at:]) for at in range(index))]
                if not any(self._has_images(rival) for rival in rivals):
                    mirror = short
            self._mirrors[parts] = mirror
        return self._mirrors[parts]

    def top_of(self, label_folder: Path, parts: Parts) -> Path:
        """`gt` for the folder `gt/train`, if that has the labels of `images/train`."""
        inner = self.mirror(parts)
        return (
            label_folder.parents[len(inner) - 1]
            if inner and label_folder.parts[-len(inner) :] == inner
            else label_folder
        )

    def _has_images(self, parts: Parts) -> bool:
        return is_folder(self.root.joinpath(*parts)) and bool(self._content(parts)[0])
