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
    others: tuple[Path, ...] = ()  # More folders with these images' labels, such as one for each split.


class LabelPlaces:
    """`chosen` is the label folder that the user has named. `by_yaml` is whether DATA was a YAML file."""

    def __init__(self, tree: ImageTree, chosen: Path | None, format: EditableFormat, by_yaml: bool) -> None:
        self.tree, self.format, self._suffix = tree, format, format.suffix
        self._folders, self._root, self._chosen, self._by_yaml = tree.folders, tree.root, chosen, by_yaml
        self.known: dict[Parts, Place] = {}
        self._strays: dict[Parts, list[Path]] = {}

    def adopt(self, parts: Parts, folders: list[Path]) -> None:
        """These images' labels lie in folders that no layout has."""
        is_own = folders[0] == self._root.joinpath(*parts)
        top = self._root if is_own else self.tree.top_of(folders[0], parts)
        self.known[parts] = Place(folders[0], top, is_own, not is_own, True, tuple(folders[1:]))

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
        for each in (folder, *self[parts].others):
            for name in self._folders[each].called(own, self._suffix):
                # Where both A.jpg and a.png exist, neither a.txt nor a.png.txt is A.jpg's.
                namesakes = self.tree.listing(parts).images_called(own)
                if stem(name) in (own, image_name) or stem(name) not in (*namesakes, *map(stem, namesakes)):
                    return inside(each, name)
        return exact

    def stray_label_folder(self, parts: Parts, image_name: str) -> Path | None:
        """A renamed label folder, such as `labels/train_old`: it has this image's file, but no images."""
        place = self[parts]
        if place.folder == place.top or place.others:
            return None
        if parts not in self._strays:
            taken = self.tree.listing(parts[:-1]).folders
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
        for parts in self.tree.image_folders():
            pools.setdefault(self[parts].folder, []).append(parts)
        return pools

    def _find(self, parts: Parts) -> Place:
        """The layouts, by precedence."""
        if self._chosen:
            return self._in_chosen_folder(self._chosen, parts)
        folder = self._root.joinpath(*parts)
        if images_index(parts) is None and image_folder_in(folder, self._folders):
            return self._beside(parts)  # They lie next to `images`, so the label folder there is not theirs.
        apart = self._in_label_folder(parts)
        if apart and fold(apart.top.name) != ORIENTED_FOLDER and self._has_files(apart.folder):
            return apart
        return self._beside_images(parts) or apart or self._new_place(parts)

    def _in_chosen_folder(self, chosen: Path, parts: Parts) -> Place:
        if chosen == self._root.joinpath(*parts):
            return Place(chosen, chosen, beside=True)
        inner = self.tree.mirror(parts)
        if inner and split_named(inner[0]) and inner[0] in chosen.parts[-2:]:
            inner = inner[1:]  # It is that split's own folder.
        return self._within(chosen, inner, parts)

    def _beside_images(self, parts: Parts) -> Place | None:
        return self._beside(parts) if self.tree.listing(parts).has_labels_beside(self._suffix) else None

    def _in_label_folder(self, parts: Parts) -> Place | None:
        """The one next to `images`, else the nearest one above."""
        index = images_index(parts)
        if index is not None and (top := self._label_folder_in(parts[:index])):
            return self._within(top, parts[index + 1 :], parts)
        for length in reversed(range(len(parts) + 1)):
            if top := self._label_folder_in(parts[:length]):
                return self._within(top, parts[length:] if length else self.tree.mirror(parts), parts)
        return None

    def _new_place(self, parts: Parts) -> Place:
        """For images that have no labels yet. They follow the dataset's other images, if those have any."""
        is_for_training = (
            self._by_yaml or data_file_in(self._root, self._folders) or any(map(split_named, parts))
        )
        if is_for_training and images_index(parts) is None and not self.format.names_classes:
            return self._beside(parts)  # Ultralytics looks there, if the path has no `images` to replace.
        if first := self._first_place:
            return self._beside(parts) if first.beside else self._swapped(parts, first.top.name)
        if any(fold(name) in TEXT_NAMES_FILES for name in self.tree.listing(parts).texts):
            return self._beside(parts)
        return self._swapped(parts, "labels" if is_for_training else "labels_hbb")

    def _beside(self, parts: Parts) -> Place:
        return Place(self._root.joinpath(*parts), self._root, beside=True)

    def _swapped(self, parts: Parts, name: str) -> Place:
        """With `name` in place of `images`, or in the root if the path has no `images`."""
        index = images_index(parts)
        outer, inner = ((), parts) if index is None else (parts[:index], parts[index + 1 :])
        top = self._folders.descend(self._root, (*outer, name))
        return Place(self._folders.descend(top, inner), top)

    @cached_property
    def _first_place(self) -> Place | None:
        """That of the first folder of images which has one already."""
        folders = islice(self.tree.image_folders(), SAMPLED_FOLDERS)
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
            listing = self.tree.listing(parts)
            outer = parts[: len(parts) - len(inner)]
            for dropped in range(1, len(inner) + 1):
                flatter = self._folders.descend(top, inner[dropped:])
                owner = self.tree.listing((*outer, *inner[dropped:]))
                if not owner.images and any(
                    self._folders[flatter].called(stem(n), self._suffix) for n in listing.images
                ):
                    return Place(flatter, top, pooled=True)
        if not inner and not self._has_files(top):  # The labels may be in splits, though the images are not.
            splits = (top / name for name in some_entries(top) if split_named(name))
            apart = [each for each in splits if not self.tree.listing((*parts, each.name)).files]
            if apart := list(filter(self._has_files, apart)):
                return Place(apart[0], top, others=tuple(apart[1:]))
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
