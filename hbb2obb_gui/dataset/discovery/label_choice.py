"""Which of a dataset's labels are reviewed, where it has several formats or folders."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.dataset.discovery.image_tree import ImageTree
from hbb2obb_gui.dataset.discovery.label_places import LabelPlaces
from hbb2obb_gui.dataset.discovery.label_search import LabelSearch, split_of_file
from hbb2obb_gui.dataset.discovery.roots import Location
from hbb2obb_gui.dataset.folders import Folders
from hbb2obb_gui.dataset.formats.base import ORIENTED_FOLDER, EditableFormat
from hbb2obb_gui.dataset.formats.registry import per_image_formats, shared_formats


class FoundLabels(NamedTuple):
    format: EditableFormat
    search: LabelSearch
    files: list[Path]  # A sample of them; of those that hold many images, all.


class LabelChoice:
    """`chosen` is `--hbb_dir`."""

    def __init__(self, location: Location, folders: Folders, tree: ImageTree, map_path: Path | None) -> None:
        self._location, self._folders, self._tree, self._map_path = location, folders, tree, map_path

    def by_format(self, chosen: Path | None) -> Iterator[FoundLabels]:
        whole, searches = ImageTree(self._location.widened(), self._folders), []
        for_training = bool(self._location.data_file)
        for format in per_image_formats():
            places = LabelPlaces(whole, self._folders, chosen, format, for_training=for_training)
            searches.append(search := LabelSearch(whole, places, self._folders, self._map_path))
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
        """Whether `chosen` is all or part of the labels that would be found without --hbb_dir."""
        format, search, files = self.usual
        if not format.many_images:
            return any(chosen in search.places[parts][:2] for parts in search.sampled)
        first_of_splits = {split_of_file(path): path for path in reversed(files) if split_of_file(path)}
        return chosen in (files[0], files[0].parent, *first_of_splits.values())
