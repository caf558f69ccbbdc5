"""Which of a dataset's labels are reviewed, where it has several formats or folders."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.dataset.coco_files import split_of_coco
from hbb2obb_gui.dataset.discovery.image_tree import ImageTree
from hbb2obb_gui.dataset.discovery.label_places import LabelPlaces
from hbb2obb_gui.dataset.discovery.label_search import LabelSearch
from hbb2obb_gui.dataset.discovery.roots import Location
from hbb2obb_gui.dataset.folders import Folders
from hbb2obb_gui.dataset.labels.formats import COCO, ONE_FILE_AN_IMAGE, ORIENTED_FOLDER, Format


class FoundLabels(NamedTuple):
    format: Format
    search: LabelSearch
    files: list[Path]  # A sample of them; for COCO, all.


class LabelChoice:
    """`chosen` is `--hbb_dir`."""

    def __init__(self, location: Location, folders: Folders, tree: ImageTree, map_path: Path | None) -> None:
        self._location, self._folders, self._tree, self._map_path = location, folders, tree, map_path

    def by_format(self, chosen: Path | None) -> Iterator[FoundLabels]:
        whole, searches = ImageTree(self._location.widened(), self._folders), []
        for_training = bool(self._location.data_file)
        for form in ONE_FILE_AN_IMAGE:
            places = LabelPlaces(whole, self._folders, chosen, form, for_training=for_training)
            searches.append(search := LabelSearch(whole, places, self._folders, self._map_path))
            yield FoundLabels(form, search, search.sample(self._tree))
        yield FoundLabels(COCO, searches[0], searches[0].coco_files(chosen))

    def find(self, chosen: Path | None) -> FoundLabels:
        """The labels of the first format that has any. `labels_obb` is made from others, so it comes last."""
        found = self.by_format(chosen)
        yolo = next(found)
        if yolo.files and (chosen or not yolo.files[0].is_relative_to(self._tree.root / ORIENTED_FOLDER)):
            return yolo
        return next((each for each in found if each.files), yolo)

    @cached_property
    def usual(self) -> FoundLabels:
        return self.find(None)

    def is_usual(self, chosen: Path) -> bool:
        """Whether `chosen` is all or part of the labels that would be found without --hbb_dir."""
        form, search, files = self.usual
        if form != COCO:
            return any(chosen in search.places[parts][:2] for parts in search.sampled)
        first_of_splits = {split_of_coco(path): path for path in reversed(files) if split_of_coco(path)}
        return chosen in (files[0], files[0].parent, *first_of_splits.values())
