"""Finding a dataset's label files of one format. This walks folders."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from hbb2obb_gui.core.files import real_path
from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, Parts, parts_of
from hbb2obb_gui.dataset.discovery.label_places import SAMPLED_FOLDERS, LabelPlaces, Place
from hbb2obb_gui.dataset.discovery.roots import split_in, split_named
from hbb2obb_gui.dataset.discovery.splits import by_precedence, without_other_tasks
from hbb2obb_gui.dataset.discovery.survey import LabelSource, Survey
from hbb2obb_gui.dataset.folders import (
    Listing,
    is_folder,
    is_text,
    naturally_sorted,
    same_file,
    some_entries,
    stem,
    walk,
)
from hbb2obb_gui.dataset.formats.base import ORIENTED_FOLDER, EditableFormat
from hbb2obb_gui.dataset.formats.yolo.sample import SAMPLED_FILES, LabelSample
from hbb2obb_gui.dataset.names.choice import OTHERS_NAMES_FILES, TEXT_NAMES_FILES

_TRIED_FILES = 100
_OPENED_FILES = 10  # Enough to tell what a folder holds.


class LabelSearch:
    """For one format. `tree` is the whole dataset, of which only a part may be under review."""

    def __init__(self, places: LabelPlaces, survey: Survey, map_path: Path | None) -> None:
        self.survey = survey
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
                for folder in (place.folder, *place.others):
                    names = images.ending_in(self.format.suffix) if place.beside else some_entries(folder)
                    yield from self.labels_among(folder, filter(self.format.has_suffix, names), [images])

    def image_of(self, sampled_file: Path) -> Path | None:
        for parts in self.sampled:
            if self.places[parts].folder == sampled_file.parent:
                for name in self.tree.listing(parts).images_called(stem(sampled_file.name)):
                    return self.tree.root.joinpath(*parts, name)
        return None

    def names_folders(self, label_folder: Path) -> list[Path]:
        """Where a names file may lie: from the labels' folder up to the root, then in the splits' own."""
        root = self.tree.root
        upward = [label_folder, *(each for each in label_folder.parents if each.is_relative_to(root))]
        inner = [place.folder for place in self.sampled_places]
        inner += [label_folder / name for name in some_entries(label_folder) if split_named(name)]
        images = [root.joinpath(*parts) for parts in self.sampled[:20]]
        outside = [] if label_folder.is_relative_to(root) else [label_folder.parent]
        if split_in(root.name) and any(name.endswith(".data") for name in some_entries(root.parent)):
            outside.append(root.parent)  # It is one split of a darknet or CVAT export.
        return list(dict.fromkeys([*upward, root, *inner[:20], *images, *outside]))

    def shared_files(self, format: EditableFormat, chosen: Path | None) -> list[Path]:
        """Those in or above the images' folders, or in `annotations` there. Splits' come first."""
        if chosen and not is_folder(chosen):
            return [chosen] if format.recognises(chosen) else []
        if chosen:
            return by_precedence(self._shared_in(format, chosen))
        files = self._shared_near(format, self.sampled)
        if len(files) > 1 and len(self.sampled) >= SAMPLED_FOLDERS:  # Each folder may have its own.
            files = self._shared_near(format, self.tree.image_folders())
        return by_precedence(files)

    def _shared_near(self, format: EditableFormat, image_folders: Iterable[Parts]) -> list[Path]:
        root, folders = self.tree.root, self.tree.folders
        homes = dict.fromkeys(
            root.joinpath(*parts[:n]) for parts in image_folders for n in range(len(parts) + 1)
        )
        beside = [each for home in homes for name in format.folders if (each := folders.child(home, name))]
        of_splits = [each / name for each in beside for name in folders[each].folders if split_named(name)]
        near = dict.fromkeys([*beside, *of_splits, *homes])
        return [path for folder in near for path in self._shared_in(format, folder)]

    def _shared_in(self, format: EditableFormat, folder: Path) -> list[Path]:
        listing = self.tree.folders[folder]
        names = [name for suffix in format.suffixes for name in listing.ending_in(suffix)]
        own = [name for name in names if listing.images_called(stem(name))]
        others = sorted(set(names).difference(own))
        paths = list[Path]()
        for group in (others, sorted(own)):  # Among thousands of another format's files, a few are tried.
            tried = group[: _TRIED_FILES if group is others else _OPENED_FILES]
            found = [folder / name for name in tried if format.holds_labels(folder / name)]
            rest = (folder / name for name in group[len(tried) :]) if found else ()
            paths += [*found, *filter(format.holds_labels, rest)]
        return without_other_tasks(paths)

    def label_files(self, orphans: bool = False) -> Iterator[Path]:
        owners: dict[Path, list[Parts]] = {}  # By label folder, the image folders that use it.
        tops: dict[Path, bool] = {}  # The folders to search, and whether their subfolders too.
        for parts in self.tree.image_folders():
            place = self.places[parts]
            for folder in (place.folder, *place.others):
                owners.setdefault(folder, []).append(parts)
                tops.update({} if folder.is_relative_to(place.top) else {folder: False})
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
            for image in self.survey.index.ending_like(f"{each}.txt"):
                *parts, name = image.split("/")
                if not os.path.lexists(self.places.label_path(tuple(parts), name)):
                    return image
        return None

    def label_sets(self) -> dict[Path, EditableFormat]:
        """Each file of many images, and each folder of files named like images, the likeliest first."""
        counts, formats = Counter[Path](), dict[Path, EditableFormat]()
        for source in self.survey.sources():
            folders = self.survey.image_folders(source) if source.is_folder else {""}
            if isinstance(source.format, EditableFormat) and folders:
                top = (
                    self.tree.top_of(source.path, parts_of(min(folders))) if source.is_folder else source.path
                )
                counts[top] += source.is_folder * source.file_count * (1 if source.is_detectors else 10)
                formats.setdefault(top, source.format)
        return dict(sorted(formats.items(), key=lambda pair: (-counts[pair[0]], pair[1].names_classes)))

    def unread(self, part: ImageTree, shared: list[Path]) -> list[LabelSource]:
        """What may hold labels for `part`, besides the `shared` files or, with none, this format's own."""
        places = [] if shared else [self.places[parts] for parts in self.tree.image_folders()]
        folders = {folder for place in places for folder in (place.folder, *place.others)}
        # `labels_obb` is made from the labels. Files in a label folder that no image has are orphans.
        tops = {place.top for place in places if not place.beside}
        read, scope = set(shared), set(map("/".join, part.image_folders()))

        def unread_among(folder: Path, names: list[str]) -> list[str]:
            if folder.is_relative_to(self.tree.root / ORIENTED_FOLDER):
                return []
            if folder in folders or not tops.isdisjoint((folder, *folder.parents)):
                return [name for name in names if not self.format.has_suffix(name)]
            return [name for name in names if folder / name not in read]

        sources = ((each, self.survey.image_folders(each)) for each in self.survey.sources(unread_among))
        return [each for each, its_folders in sources if not its_folders or its_folders & scope]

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
