"""Finding a dataset's label files, and choosing among its formats and folders. This walks folders."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.files import real_path
from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, Parts
from hbb2obb_gui.dataset.discovery.label_places import SAMPLED_FOLDERS, LabelPlaces, Place
from hbb2obb_gui.dataset.discovery.roots import Location, split_in
from hbb2obb_gui.dataset.discovery.splits import split_of_file
from hbb2obb_gui.dataset.folders import (
    Listing,
    fold,
    is_folder,
    is_text,
    naturally_sorted,
    same_file,
    some_entries,
    stem,
    walk,
)
from hbb2obb_gui.dataset.formats.base import ORIENTED_FOLDER, EditableFormat
from hbb2obb_gui.dataset.formats.registry import per_image_formats, shared_formats
from hbb2obb_gui.dataset.formats.yolo.sample import SAMPLED_FILES, LabelSample
from hbb2obb_gui.dataset.image_index import ImageIndex
from hbb2obb_gui.dataset.names.choice import OTHERS_NAMES_FILES, TEXT_NAMES_FILES

_SEARCHED_FOLDERS = 2_000
_SEARCHED_IMAGES = 200_000
_OPENED_FILES = 10  # Enough to tell what a folder holds.


class LabelSearch:
    """For one format. `tree` is the whole dataset, of which only a part may be under review."""

    def __init__(self, places: LabelPlaces, map_path: Path | None) -> None:
        self.tree, self.places, self.format = places.tree, places, places.format
        self.sampled: list[Parts] = []
        self._reserved = {*TEXT_NAMES_FILES, *OTHERS_NAMES_FILES, map_path.name.lower() if map_path else ""}

    @property
    def sampled_places(self) -> list[Place]:
        return [self.places[parts] for parts in self.sampled]

    def is_reserved(self, name: str) -> bool:
        """Whether a file of this name is a names file, unless it holds boxes."""
        return name.lower() in self._reserved

    def labels_among(self, folder: Path, names: Iterable[str], images: list[Listing]) -> Iterator[Path]:
        """Leaves out names files, and notes such as README.txt."""
        for name in names:
            reserved = self.is_reserved(name)
            own = not reserved and any(listing.images_called(stem(name)) for listing in images)
            if own or self.format.recognises(folder / name, or_empty=not reserved):
                yield folder / name

    def sample(self, part: ImageTree) -> list[Path]:
        """Label files of the part under review, then of the rest, which a new split should follow."""
        paths = list(itertools.islice(self._from_each_folder(part), SAMPLED_FILES))
        is_ours = not self.format.is_recognisable or any(map(self.format.recognises, paths[:_OPENED_FILES]))
        return paths if is_ours else []

    def _from_each_folder(self, part: ImageTree) -> Iterator[Path]:
        for parts in itertools.islice(
            itertools.chain(part.image_folders(), self.tree.image_folders()), SAMPLED_FOLDERS
        ):
            if parts not in self.sampled:
                self.sampled.append(parts)
                place, images = self.places[parts], self.tree.listing(parts)
                names = (
                    images.ending_in(self.format.suffix)
                    if place.beside
                    else filter(self.format.has_suffix, some_entries(place.folder))
                )
                yield from self.labels_among(place.folder, names, [images])

    def shared_files(self, format: EditableFormat, chosen: Path | None) -> list[Path]:
        """Those in or above the sampled images' folders, or in `annotations` there. Splits' come first."""
        if chosen and not is_folder(chosen):
            return [chosen] if format.recognises(chosen) else []
        homes = dict.fromkeys(
            self.tree.root.joinpath(*parts[:n]) for parts in self.sampled for n in range(len(parts) + 1)
        )
        beside = filter(
            None, (self.tree.folders.child(home, name) for home in homes for name in format.folders)
        )
        files = [
            path
            for folder in ([chosen] if chosen else [*beside, *homes])
            for path in self._shared_in(format, folder)
        ]
        return sorted(files, key=lambda path: not split_in(path.stem))

    def _shared_in(self, format: EditableFormat, folder: Path) -> list[Path]:
        listing = self.tree.folders[folder]
        names = (n for n in listing.ending_in(format.suffix) if not listing.images_called(stem(n)))
        paths = (folder / name for name in sorted(itertools.islice(names, 2 * _OPENED_FILES)))
        return list(filter(format.holds_labels, paths))

    def label_files(self, orphans: bool = False) -> Iterator[Path]:
        owners: dict[Path, list[Parts]] = {}  # By label folder, the image folders that use it.
        tops: dict[Path, bool] = {}  # The folders to search, and whether their subfolders too.
        for parts in self.tree.image_folders():
            place = self.places[parts]
            owners.setdefault(place.folder, []).append(parts)
            # A chosen folder that is the root, or holds it, has more than labels in its subfolders.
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
                        for name in listing.ending_in(self.format.suffix)
                        if not (orphans and self._is_used(folder, name, sharing))
                    ]
                    yield from self.labels_among(
                        folder, naturally_sorted(names), list(map(self.tree.listing, sharing))
                    )

    def _is_used(self, folder: Path, name: str, owners: list[Parts]) -> bool:
        return any(
            name == stem(image) + self.format.suffix
            or same_file(Path(self.places.label_path(parts, image)), folder / name)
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
            for image in self._images.ending_like(f"{each}.txt"):
                *parts, name = image.split("/")
                if not os.path.lexists(self.places.label_path(tuple(parts), name)):
                    return image
        return None

    @cached_property
    def _images(self) -> ImageIndex:
        return ImageIndex(self.tree.root, itertools.islice(self.tree.images(), _SEARCHED_IMAGES))

    def label_sets(self) -> dict[Path, EditableFormat]:
        """Each file of many images, and each folder of files named like images, the likeliest first."""
        mirrors: dict[str, Parts] = {}
        for parts in itertools.islice(self.tree.image_folders(), _SEARCHED_FOLDERS):
            names = self.tree.listing(parts).images
            mirrors |= dict.fromkeys((fold(stem(name)) for name in names), self.tree.mirror(parts))
        counts, formats = Counter[Path](), dict[Path, EditableFormat]()
        for folder, listing in itertools.islice(walk(self.tree.root), _SEARCHED_FOLDERS):
            for shared in shared_formats():
                formats |= dict.fromkeys(self._shared_in(shared, folder), shared)
            for format in per_image_formats():
                names = [name for name in listing.ending_in(format.suffix) if fold(stem(name)) in mirrors]
                paths = [folder / name for name in names[:_OPENED_FILES]]
                if not any(map(format.recognises, paths)):
                    continue
                inner, top = mirrors[fold(stem(names[0]))], folder
                if inner and folder.parts[-len(inner) :] == inner:
                    top = folder.parents[len(inner) - 1]
                # Files with a sixth field are likelier to be a detector's than a person's.
                weight = 1 if not format.names_classes and LabelSample.of(paths).has_sixth_field else 10
                counts[top] += len(names) * weight
                formats.setdefault(top, format)
        return dict(sorted(formats.items(), key=lambda pair: (-counts[pair[0]], pair[1].names_classes)))

    def holds_labels(self, folder: Path) -> bool:
        root, folder = real_path(self.tree.root), real_path(folder)
        for parts in self.tree.image_folders():
            target = real_path(self.tree.folders.descend(folder, self.tree.mirror(parts)))
            for place in self.places.alternatives(parts):
                top = real_path(place.top)
                if not place.beside and not root.is_relative_to(top) and folder.is_relative_to(top):
                    return True
                if any(same_file(path, real_path(place.folder)) for path in (folder, target)):
                    return True
            if _looks_hand_drawn(target):
                return True
        return False


def _looks_hand_drawn(folder: Path) -> bool:
    """Whether it holds boxes without confidences, such as oriented boxes or a second annotator's."""
    names = list(filter(is_text, some_entries(folder)))[:_OPENED_FILES]
    sample = LabelSample.of(folder / name for name in names)
    return sample.holds_annotations and not sample.has_sixth_field


class FoundLabels(NamedTuple):
    format: EditableFormat
    search: LabelSearch
    files: list[Path]  # A sample of them; of those that hold many images, all.


class LabelChoice:
    """`chosen` is the label folder or file that the user has named, if any."""

    def __init__(self, location: Location, tree: ImageTree, map_path: Path | None) -> None:
        self._location, self._tree, self._map_path = location, tree, map_path

    def by_format(self, chosen: Path | None) -> Iterator[FoundLabels]:
        whole, searches = ImageTree(self._location.widened(), self._tree.folders), []
        for format in per_image_formats():
            places = LabelPlaces(whole, chosen, format, by_yaml=bool(self._location.data_file))
            searches.append(search := LabelSearch(places, self._map_path))
            yield FoundLabels(format, search, search.sample(self._tree))
        for shared in shared_formats():
            yield FoundLabels(shared, searches[0], searches[0].shared_files(shared, chosen))

    def find(self, chosen: Path | None) -> FoundLabels:
        """The labels of the first format that has any. `labels_obb` is made from others, so it comes last."""
        found = self.by_format(chosen)
        first = next(found)
        if first.files and (chosen or not first.files[0].is_relative_to(self._tree.root / ORIENTED_FOLDER)):
            return first
        return next((each for each in found if each.files), first)

    @cached_property
    def usual(self) -> FoundLabels:
        return self.find(None)

    def is_usual(self, chosen: Path) -> bool:
        """Whether `chosen` is all or part of the labels that would be found if none were named."""
        format, search, files = self.usual
        if not format.many_images:
            return any(chosen in (place.folder, place.top) for place in search.sampled_places)
        first_of_splits = {split_of_file(path): path for path in reversed(files) if split_of_file(path)}
        return chosen in (files[0], files[0].parent, *first_of_splits.values())
