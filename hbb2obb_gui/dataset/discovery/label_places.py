"""Where each folder of images keeps its labels."""

import os
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, Parts, images_index
from hbb2obb_gui.dataset.discovery.roots import (
    data_file_in,
    image_folder_in,
    label_folder_in,
    split_named,
)
from hbb2obb_gui.dataset.folders import (
    Folders,
    Listing,
    fold,
    inside,
    is_folder,
    is_text,
    some_entries,
    stem,
    walk,
)
from hbb2obb_gui.dataset.formats.base import LABEL_FOLDERS, ORIENTED_FOLDER, EditableFormat
from hbb2obb_gui.dataset.names.choice import TEXT_NAMES_FILES

SAMPLED_FOLDERS = 200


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
            place = next(filter(None, (layout(self, parts) for layout in self._LAYOUTS)))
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
        return [self[parts], self._beside(parts), *(self._swapped(parts, name) for name in LABEL_FOLDERS)]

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

    def _in_chosen_folder(self, parts: Parts) -> Place | None:
        if not self._chosen:
            return None
        if self._chosen == self._root.joinpath(*parts):
            return Place(self._chosen, self._chosen, beside=True)
        inner = self._tree.mirror(parts)
        if inner and split_named(inner[0]) and inner[0] in self._chosen.parts[-2:]:
            inner = inner[1:]  # It is that split's own folder.
        return self._within(self._chosen, inner, parts)

    def _beside_strays(self, parts: Parts) -> Place | None:
        """For images that lie next to `images`: the label folder there is not theirs."""
        if images_index(parts) is None and image_folder_in(self._root.joinpath(*parts), self._folders):
            return self._beside(parts)
        return None

    def _in_filled_label_folder(self, parts: Parts) -> Place | None:
        place = self._in_label_folder(parts)
        is_filled = place and fold(place.top.name) != ORIENTED_FOLDER and self._has_files(place.folder)
        return place if is_filled else None

    def _beside_images(self, parts: Parts) -> Place | None:
        has_labels = self._tree.has_labels_beside(self._root.joinpath(*parts), self._suffix)
        return self._beside(parts) if has_labels else None

    def _in_label_folder(self, parts: Parts) -> Place | None:
        """The one next to `images`, else the nearest one above."""
        index = images_index(parts)
        if index is not None and (top := self._label_folder_in(parts[:index])):
            return self._within(top, parts[index + 1 :], parts)
        for length in reversed(range(len(parts) + 1)):
            if top := self._label_folder_in(parts[:length]):
                return self._within(top, parts[length:] if length else self._tree.mirror(parts), parts)
        return None

    def _like_the_others(self, parts: Parts) -> Place | None:
        """For images that have no labels yet, in a dataset that has some."""
        if self._first_place is None:
            return None
        if self._first_place.beside or self._trainer_looks_beside(parts):
            return self._beside(parts)
        return self._swapped(parts, self._first_place.top.name)

    def _in_new_dataset(self, parts: Parts) -> Place:
        texts = self._folders[self._root.joinpath(*parts)].texts
        if any(fold(name) in TEXT_NAMES_FILES for name in texts) or self._trainer_looks_beside(parts):
            return self._beside(parts)
        return self._swapped(parts, "labels" if self._is_for_training(parts) else "labels_hbb")

    # A folder of images has its labels in the first of these that gives a place.
    _LAYOUTS = (
        _in_chosen_folder,
        _beside_strays,
        _in_filled_label_folder,
        _beside_images,
        _in_label_folder,
        _like_the_others,
        _in_new_dataset,
    )

    def _beside(self, parts: Parts) -> Place:
        return Place(self._root.joinpath(*parts), self._root, beside=True)

    def _swapped(self, parts: Parts, name: str) -> Place:
        """With `name` in place of `images`, or in the root if the path has no `images`."""
        index = images_index(parts)
        outer, inner = ((), parts) if index is None else (parts[:index], parts[index + 1 :])
        top = self._folders.descend(self._root, (*outer, name))
        return Place(self._folders.descend(top, inner), top)

    def _is_for_training(self, parts: Parts) -> bool:
        has_yaml = self._for_training or data_file_in(self._root, self._folders)
        return bool(has_yaml) or any(map(split_named, parts))

    def _trainer_looks_beside(self, parts: Parts) -> bool:
        """Ultralytics does, for images with no `images` in their path."""
        return images_index(parts) is None and not self.format.names_classes and self._is_for_training(parts)

    @cached_property
    def _first_place(self) -> Place | None:
        """That of the first folder of images which has one already."""
        folders = islice(self._tree.image_folders(), SAMPLED_FOLDERS)
        return next(filter(None, (self._beside_images(f) or self._in_label_folder(f) for f in folders)), None)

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

    def _has_files(self, folder: Path) -> bool:
        names = [
            n for n in some_entries(folder) if self.format.has_suffix(n) and fold(n) not in TEXT_NAMES_FILES
        ]
        if not self.format.is_recognisable:
            return bool(names)
        return any(self.format.recognises(folder / name) for name in names[:10])

    def _has_files_below(self, top: Path) -> bool:
        if any(map(is_text, some_entries(top))):  # Listing all of a folder of YOLO text would be slow.
            return False
        return any(self._has_files(folder) for folder, _ in islice(walk(top), 10))
