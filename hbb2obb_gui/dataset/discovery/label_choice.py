"""Choosing among a dataset's formats and label folders."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, parts_of
from hbb2obb_gui.dataset.discovery.label_places import LabelPlaces
from hbb2obb_gui.dataset.discovery.label_search import LabelSearch
from hbb2obb_gui.dataset.discovery.roots import Location, split_of_folder
from hbb2obb_gui.dataset.discovery.splits import by_precedence, split_of_file
from hbb2obb_gui.dataset.discovery.survey import NEARBY_FOLDERS, LabelSource, Survey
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
        first = next(found)  # It takes any text file that is named like an image, such as a caption.
        opened = first.files[:_OPENED_FILES]
        votes = [sum(map(each.holds_labels, opened)) for each in per_image_formats()]
        is_own = votes[0] == max(votes) and any(
            first.format.recognises(path, or_empty=True) for path in opened
        )
        if is_own and (chosen or not first.files[0].is_relative_to(self._tree.root / ORIENTED_FOLDER)):
            return first
        other = next((each for each in found if each.files), None)
        return other or (not (chosen or first.files) and self._in_unusual_place()) or first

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
        for source in self.survey.sources(most_folders=NEARBY_FOLDERS):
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


def _go_together(sources: list[LabelSource]) -> bool:
    """Whether they are parts of one set of labels: the files in one folder, or a folder for each split."""
    if not sources[0].is_folder:
        return len({each.path.parent for each in sources}) == 1
    return len(sources) == 1 or len({split_of_folder(each.path.name) for each in sources} - {None}) == len(
        sources
    )
