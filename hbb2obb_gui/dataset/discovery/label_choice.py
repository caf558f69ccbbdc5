"""Choosing among a dataset's formats and label folders."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, parts_of
from hbb2obb_gui.dataset.discovery.label_places import SAMPLED_FOLDERS, LabelPlaces
from hbb2obb_gui.dataset.discovery.label_search import LabelSearch
from hbb2obb_gui.dataset.discovery.roots import Location, split_of_folder
from hbb2obb_gui.dataset.discovery.splits import by_precedence, first_split, split_of_file
from hbb2obb_gui.dataset.discovery.survey import LabelSource, Survey
from hbb2obb_gui.dataset.formats.base import ORIENTED_FOLDER, EditableFormat
from hbb2obb_gui.dataset.formats.registry import per_image_formats, shared_formats

_OPENED_FILES = 10


class FoundLabels(NamedTuple):
    format: EditableFormat
    search: LabelSearch
    files: list[Path]  # A sample of them; of those that hold many images, all.
    has_unusual_place: bool = False


class LabelChoice:
    """`chosen` is the label folder or file that the user has named, if any."""

    def __init__(self, location: Location, tree: ImageTree, map_path: Path | None) -> None:
        self._location, self._tree, self._map_path = location, tree, map_path
        self._whole = ImageTree(location.widened(), tree.folders)
        self.survey = Survey(tree.root, tree.folders, self._whole.images)

    def find(self, chosen: Path | None) -> FoundLabels:
        """The labels of the first format that has any. `labels_obb` is made from others, so it comes last."""
        found = self._by_format(chosen)
        text = next(found)  # It takes any text file that is named like an image, such as a caption.
        is_own = self._is_own(text, chosen)
        with_files = itertools.chain([text] * is_own, (each for each in found if each.files))
        if first := next(with_files, None):
            # Where the splits differ in format, the one that is opened has its own.
            is_whole = chosen or self._location.scopes == (self._tree.root,)
            of_part = () if is_whole else filter(self._is_for_part, itertools.chain([first], with_files))
            return next(iter(of_part), first)
        if chosen or text.files:
            return text
        return self._in_unusual_place() or self._outside_root() or text

    def _is_own(self, text: FoundLabels, chosen: Path | None) -> bool:
        """Whether most of these text files are in the format that has found them."""
        opened = text.files[:_OPENED_FILES]
        votes = [sum(map(each.holds_labels, opened)) for each in per_image_formats()]
        if votes[0] < max(votes) or not any(text.format.recognises(path, or_empty=True) for path in opened):
            return False
        return bool(chosen) or not opened[0].is_relative_to(self._tree.root / ORIENTED_FOLDER)

    def _is_for_part(self, found: FoundLabels) -> bool:
        folders = list(itertools.islice(self._tree.image_folders(), SAMPLED_FOLDERS))
        if not found.format.many_images:
            places = (found.search.places[parts] for parts in folders)
            return any(found.files[0].parent in (place.folder, *place.others) for place in places)
        splits, own = {first_split(parts) for parts in folders} - {None}, set(map("/".join, folders))
        if not splits.isdisjoint(map(split_of_file, found.files)):
            return True
        sources = (LabelSource(path, found.format, [path]) for path in found.files)
        return any(own & self.survey.image_folders(each) for each in sources)

    @cached_property
    def usual(self) -> FoundLabels:
        return self.find(None)

    def is_usual(self, chosen: Path) -> bool:
        """Of files of many images, only the first of each split is known to be, without reading them."""
        format, search, files, _ = self.usual
        if not format.many_images:
            return any(chosen in (each.folder, each.top, *each.others) for each in search.sampled_places)
        first_of_splits = {split_of_file(path): path for path in reversed(files) if split_of_file(path)}
        return chosen in (files[0], files[0].parent, *first_of_splits.values())

    def _by_format(self, chosen: Path | None) -> Iterator[FoundLabels]:
        searches = []
        for format in per_image_formats():
            searches.append(search := self._search(format, chosen))
            yield FoundLabels(format, search, search.sample(self._tree))
        for shared in shared_formats():
            yield FoundLabels(shared, searches[0], searches[0].shared_files(shared, chosen))

    def _search(self, format: EditableFormat, chosen: Path | None = None) -> LabelSearch:
        places = LabelPlaces(self._whole, chosen, format, by_yaml=bool(self._location.data_file))
        return LabelSearch(places, self.survey, self._map_path)

    def _in_unusual_place(self) -> FoundLabels | None:
        """Labels under a name such as `gt`, if no others could be meant."""
        by_folder = defaultdict[str, list[LabelSource]](list)
        for source in self.survey.known_sources():
            if isinstance(source.format, EditableFormat) and not source.is_detectors:
                for folder in self.survey.image_folders(source):
                    by_folder[folder].append(source)
        sources = [source for each in by_folder.values() for source in each]
        if len({each.format for each in sources}) != 1 or not all(map(_go_together, by_folder.values())):
            return None
        format = sources[0].format
        assert isinstance(format, EditableFormat)
        if not all(self.survey.is_called_labels(each.path) for each in sources if each.is_folder):
            return None  # It may be another person's folder, or a detector's that has no scores.
        if format.many_images:
            search = self._search(per_image_formats()[0])
            search.sample(self._tree)
            folders = dict.fromkeys(each.path.parent for each in sources)
            files = by_precedence(path for folder in folders for path in search.shared_files(format, folder))
        else:
            search = self._search(format)
            for folder, its_sources in by_folder.items():
                search.places.adopt(parts_of(folder), [each.path for each in its_sources])
            files = search.sample(self._tree)
        return FoundLabels(format, search, files, True) if files else None

    def unread(self, found: FoundLabels, chosen: Path | None) -> list[LabelSource]:
        """What else may hold labels for the images under review. `found` are the usual labels, or a part."""
        shared = (self.usual if chosen else found).files if found.format.many_images else []
        sources = found.search.unread(self._tree, shared)
        if self._outer and not found.files:
            above = (
                each for each in self._outer.survey.known_sources() if self._outer.survey.images_of(each)
            )
            sources += [each for each in above if not each.path.is_relative_to(self._tree.root)]
        return sources

    @cached_property
    def _outer(self) -> "LabelChoice | None":
        """For a part that is opened apart: the same images, as seen from their dataset's root."""
        if not self._location.part_of:
            return None
        location = Location(self._location.part_of, (self._tree.root,), parts=(self._tree.root,))
        return LabelChoice(location, ImageTree(location, self._tree.folders), self._map_path)

    def _outside_root(self) -> FoundLabels | None:
        if not self._outer:
            return None
        root, outer, whole = self._tree.root, self._outer, self._outer.usual
        search = self._search(per_image_formats()[0] if whole.format.many_images else whole.format)
        if whole.format.many_images:
            search.sample(self._tree)
            split = split_of_folder(root.name)
            files = [path for path in whole.files if not split or split_of_file(path) in (None, split)]
            files = [path for path in files if outer._is_for_part(whole._replace(files=[path]))]
        else:
            for parts in self._tree.image_folders():
                place = whole.search.places[(*root.relative_to(outer._tree.root).parts, *parts)]
                search.places.adopt(parts, [place.folder, *place.others])
            files = search.sample(self._tree)
        return FoundLabels(whole.format, search, files, True) if files else None


def _go_together(sources: list[LabelSource]) -> bool:
    """Whether they are parts of one set of labels: the files in one folder, or a folder for each split."""
    if not sources[0].is_folder:
        return len({each.path.parent for each in sources}) == 1
    splits = {split_of_folder(each.path.name) for each in sources} - {None}
    return len(sources) in (1, len(splits))
