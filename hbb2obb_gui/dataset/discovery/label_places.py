"""Where each folder of images keeps its labels."""

import os
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, Parts, images_index
from hbb2obb_gui.dataset.discovery.roots import (
    LABEL_FOLDERS,
    data_file_in,
    image_folder_in,
    label_folder_in,
    split_named,
)
from hbb2obb_gui.dataset.folders import Folders, Listing, fold, glance, inside, is_folder, is_text, stem, walk
from hbb2obb_gui.dataset.formats.base import ORIENTED_FOLDER, EditableFormat
from hbb2obb_gui.dataset.names.choice import TEXT_NAMES_FILES


class Place(NamedTuple):
    folder: Path
    top: Path  # `labels` for `labels/train`; the root where labels lie beside their images.
    beside: bool = False  # The labels lie in the images' own folder.
    pooled: bool = False  # Other image folders may keep their labels here too.
    existed: bool = False  # The folder has been seen, so its absence is an error.


class LabelPlaces:
    def __init__(
        self,
        tree: ImageTree,
        folders: Folders,
        chosen: Path | None,
        format: EditableFormat,
        *,
        for_training: bool,
    ) -> None:
        self.format, self._suffix = format, format.suffix
        self._tree, self._folders, self._root, self._chosen = tree, folders, tree.root, chosen
        self._for_training = for_training
        self.known: dict[Parts, Place] = {}
        self._strays: dict[Parts, list[Path]] = {}

    def __getitem__(self, parts: Parts) -> Place:
        if parts not in self.known:
            place = self._find(parts)
            self.known.setdefault(parts, place._replace(existed=is_folder(place.folder)))
        return self.known[parts]

    def label_path(self, parts: Parts, image_name: str) -> str:
        folder, own = self[parts].folder, stem(image_name)
        exact = inside(folder, own + self._suffix)
        if os.path.lexists(exact):
            return exact
        for name in self._folders[folder].texts_called(own, self._suffix):
            namesakes = self._tree.listing(parts).images_called(own)
            # Where both A.jpg and a.jpg exist, a.txt is not A.jpg's.
            if stem(name) == own or stem(name) not in map(stem, namesakes):
                return inside(folder, name)
        return exact

    def stray_label_folder(self, parts: Parts, image_name: str) -> Path | None:
        """A renamed label folder, such as `labels/train_old`: it has this image's file, but no images."""
        place = self[parts]
        if place.folder == place.top:
            return None
        if parts not in self._strays:
            taken = self._tree.listing(parts[:-1]).folders
            names = set(Listing(place.folder.parent).folders).difference(taken)
            self._strays[parts] = [place.folder.with_name(name) for name in sorted(names)]
        return next(
            (each for each in self._strays[parts] if (each / (stem(image_name) + self._suffix)).exists()),
            None,
        )

    def alternatives(self, parts: Parts) -> list[Place]:
        """The place in use, and the others where text files would be taken for these images' labels."""
        images, index = self._root.joinpath(*parts), images_index(parts)
        places = [self[parts], Place(images, self._root, beside=True)]
        for name in LABEL_FOLDERS:
            top = self._folders.descend(self._root, (*parts[: index or 0], name))
            places.append(Place(self._folders.descend(top, parts[0 if index is None else index + 1 :]), top))
        return places

    def sharing(self, parts: Parts) -> list[Parts]:
        """The image folders whose labels lie in the same folder as this one's, itself included."""
        place = self[parts]
        return self._pools.get(place.folder, [parts]) if place.pooled else [parts]

    @cached_property
    def _pools(self) -> dict[Path, list[Parts]]:
        pools: dict[Path, list[Parts]] = {}
        for parts in self._tree.image_folders():
            pools.setdefault(self[parts].folder, []).append(parts)
        return pools

    def _find(self, parts: Parts) -> Place:
        images = self._root.joinpath(*parts)
        if self._chosen == images:
            return Place(images, images, beside=True)
        if self._chosen:
            inner = self._tree.mirror(parts)
            if inner and split_named(inner[0]) and inner[0] in self._chosen.parts[-2:]:
                return self._within(self._chosen, inner[1:], parts)  # It is that split's own folder.
            return self._within(self._chosen, inner, parts)
        if images_index(parts) is None and image_folder_in(images, self._folders):
            return Place(images, self._root, beside=True)  # The label folder here is for `images`.
        apart = self._separate_place(parts)
        if apart and fold(apart.top.name) != ORIENTED_FOLDER and self._has_files(apart.folder):
            return apart
        if self._tree.has_labels_beside(images, self._suffix):
            return Place(images, self._root, beside=True)
        return apart or self._new_place(parts)

    def _separate_place(self, parts: Parts) -> Place | None:
        index = images_index(parts)
        if index is not None and (top := self._label_folder_in(parts[:index])):
            return self._within(top, parts[index + 1 :], parts)
        for length in reversed(range(len(parts) + 1)):
            if top := self._label_folder_in(parts[:length]):
                inner = self._tree.mirror(parts) if length == 0 else parts[length:]
                return self._within(top, inner, parts)
        return None

    def _label_folder_in(self, parts: Parts) -> Path | None:
        home = self._root.joinpath(*parts)
        if not self.format.is_recognisable:
            return label_folder_in(home, self._folders)
        tops = filter(None, (self._folders.child(home, name) for name in self.format.folders))
        top = next((top for top in tops if self._has_files(top) or self._has_files_below(top)), None)
        return top and self._folders.respelled(top, home)  # Windows finds `Annotations` by any spelling.

    def _within(self, top: Path, inner: Parts, parts: Parts) -> Place:
        """`top / inner`, unless the labels of these images lie higher up, in a flatter folder."""
        mirrored = self._folders.descend(top, inner)
        if not is_folder(mirrored):
            listing = self._tree.listing(parts)
            outer = parts[: len(parts) - len(inner)]
            for dropped in range(1, len(inner) + 1):
                flatter = self._folders.descend(top, inner[dropped:])
                owner = self._tree.listing((*outer, *inner[dropped:]))
                if not owner.images and any(
                    self._folders[flatter].texts_called(stem(n), self._suffix) for n in listing.images
                ):
                    return Place(flatter, top, pooled=True)
        return Place(mirrored, top)

    def _new_place(self, parts: Parts) -> Place:
        """For images that have no labels yet. It follows the dataset's other folders, if any have labels."""
        images, index = self._root.joinpath(*parts), images_index(parts)
        names_beside = any(fold(name) in TEXT_NAMES_FILES for name in self._folders[images].texts)
        if self._precedent == "" or (names_beside and self._precedent is None):
            return Place(images, self._root, beside=True)
        training = (
            self._for_training or data_file_in(self._root, self._folders) or any(map(split_named, parts))
        )
        if training and index is None and not self.format.names_classes:  # Where Ultralytics looks for them.
            return Place(images, self._root, beside=True)
        name = self._precedent or ("labels" if training else "labels_hbb")
        top = self._root.joinpath(*parts[: index or 0], name)
        return Place(top.joinpath(*parts[0 if index is None else index + 1 :]), top)

    @cached_property
    def _precedent(self) -> str | None:
        """The name of the first label folder in use, "" for labels beside their images, None for none."""
        for parts in islice(self._tree.image_folders(), 200):
            if self._tree.has_labels_beside(self._root.joinpath(*parts), self._suffix):
                return ""
            if apart := self._separate_place(parts):
                return apart.top.name
        return None

    def _has_files(self, folder: Path) -> bool:
        names = [n for n in glance(folder) if self.format.has_suffix(n) and fold(n) not in TEXT_NAMES_FILES]
        return any(
            not self.format.is_recognisable or self.format.recognises(folder / name) for name in names[:10]
        )

    def _has_files_below(self, top: Path) -> bool:
        if any(map(is_text, glance(top))):  # Listing all of a folder of YOLO text would be slow.
            return False
        return any(self._has_files(folder) for folder, _ in islice(walk(top), 10))
