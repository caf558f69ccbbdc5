"""Looking through a whole dataset for label files. This walks folders, so keep it off the GUI thread."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, Parts
from hbb2obb_gui.dataset.discovery.label_places import LabelPlaces
from hbb2obb_gui.dataset.discovery.roots import split_named
from hbb2obb_gui.dataset.folders import (
    Folders,
    Listing,
    fold,
    glance,
    is_text,
    naturally_sorted,
    same_file,
    stem,
    walk,
)
from hbb2obb_gui.dataset.labels.grammar import LineKind
from hbb2obb_gui.dataset.labels.sample import LabelSample, is_annotation_file
from hbb2obb_gui.dataset.names.choice import OTHERS_NAMES_FILES, TEXT_NAMES_FILES

_SEARCHED_FOLDERS = 2_000
_SAMPLED_FILES = 10


class LabelSearch:
    def __init__(self, tree: ImageTree, places: LabelPlaces, folders: Folders, map_path: Path | None) -> None:
        self.tree, self._places, self._folders = tree, places, folders
        self._reserved = {*TEXT_NAMES_FILES, *OTHERS_NAMES_FILES, map_path.name.lower() if map_path else ""}

    def is_reserved(self, name: str) -> bool:
        """Whether a file of this name is a names file, unless it holds boxes."""
        return name.lower() in self._reserved

    def labels_among(self, folder: Path, names: Iterable[str], images: list[Listing]) -> Iterator[Path]:
        """Leaves out names files, and notes such as README.txt."""
        for name in names:
            reserved = self.is_reserved(name)
            own = not reserved and any(listing.images_called(stem(name)) for listing in images)
            if own or is_annotation_file(folder / name, or_empty=not reserved):
                yield folder / name

    def label_files(self, orphans: bool = False) -> Iterator[Path]:
        owners: dict[Path, list[Parts]] = {}
        tops: dict[Path, bool] = {}
        for parts in self.tree.image_folders():
            place = self._places[parts]
            owners.setdefault(place.folder, []).append(parts)
            # A chosen folder may be the root, or hold it, with other things than labels below.
            deep = not place.beside and not self.tree.root.is_relative_to(place.top)
            tops[place.top if deep else place.folder] = deep
        seen = set()
        for top, deep in tops.items():
            for folder, listing in itertools.islice(walk(top), None if deep else 1):
                if (real := os.path.realpath(folder)) not in seen:
                    seen.add(real)
                    sharing = owners.get(folder, [])
                    names = [
                        name
                        for name in listing.texts
                        if not (orphans and self._is_used(folder, name, sharing))
                    ]
                    yield from self.labels_among(
                        folder, naturally_sorted(names), list(map(self.tree.listing, sharing))
                    )

    def _is_used(self, folder: Path, name: str, owners: list[Parts]) -> bool:
        return any(
            name == f"{stem(image)}.txt"
            or same_file(Path(self._places.label_path(parts, image)), folder / name)
            for parts in owners
            for image in self.tree.listing(parts).images_called(stem(name))
        )

    def likely_image(self, orphan: Path) -> str | None:
        """An unlabelled image whose name is the orphan's, but for a prefix, a suffix or its folder."""
        own = stem(orphan.name)
        cuts = [found.start() for found in re.finditer(r"[-_. (]", own)]
        stems = sorted(
            {own, *(own[:cut] for cut in cuts), *(own[cut + 1 :] for cut in cuts)}, key=len, reverse=True
        )
        for each in stems:
            for parts in self._image_folders:
                for name in self.tree.listing(parts).images_called(each):
                    if not os.path.lexists(self._places.label_path(parts, name)):
                        return "/".join((*parts, name))
        return None

    @cached_property
    def _image_folders(self) -> list[Parts]:
        return list(itertools.islice(self.tree.image_folders(), _SAMPLED_FILES * 10))

    def likeliest_folder(self) -> Path | None:
        mirrors: dict[str, Parts] = {}
        for parts in itertools.islice(self.tree.image_folders(), _SEARCHED_FOLDERS):
            names = self._folders[self.tree.root.joinpath(*parts)].images
            mirrors |= dict.fromkeys((fold(stem(name)) for name in names), self.tree.mirror(parts))
        counts: dict[Path, float] = {}
        for folder, listing in itertools.islice(walk(self.tree.root), _SEARCHED_FOLDERS):
            names = [name for name in listing.texts if fold(stem(name)) in mirrors]
            sample = LabelSample.of(folder / name for name in names[:_SAMPLED_FILES])
            if sample.shapes[LineKind.BOX]:
                inner = mirrors[fold(stem(names[0]))]
                top = (
                    folder.parents[len(inner) - 1]
                    if inner and folder.parts[-len(inner) :] == inner
                    else folder
                )
                # Files with a sixth field are likelier to be a detector's than a person's.
                counts[top] = counts.get(top, 0) + len(names) * (0.1 if sample.has_sixth_field else 1)
        return max(counts, key=counts.__getitem__, default=None)

    def other_folders(self, home: Path) -> list[Path]:
        ours = {path.parent for path in self.label_files()}
        found = [
            folder.parent if split_named(folder.name) and home not in (folder, folder.parent) else folder
            for folder, listing in itertools.islice(walk(home), _SEARCHED_FOLDERS)
            if folder not in ours
            and LabelSample.of(folder / name for name in listing.texts[:_SAMPLED_FILES]).holds_annotations
        ]
        return list(dict.fromkeys(found))

    def holds_labels(self, folder: Path) -> bool:
        root, folder = _real(self.tree.root), _real(folder)
        for parts in self.tree.image_folders():
            target = _real(self._folders.descend(folder, self.tree.mirror(parts)))
            for place in self._places.alternatives(parts):
                top = _real(place.top)
                if not place.beside and not root.is_relative_to(top) and folder.is_relative_to(top):
                    return True
                if any(same_file(path, _real(place.folder)) for path in (folder, target)):
                    return True
            if _looks_hand_drawn(target):
                return True
        return False


def _looks_hand_drawn(folder: Path) -> bool:
    """Such as a folder of oriented boxes, or a second annotator's: predictions have a confidence."""
    sample = LabelSample.of(folder / name for name in list(filter(is_text, glance(folder)))[:_SAMPLED_FILES])
    return sample.holds_annotations and not sample.has_sixth_field


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
