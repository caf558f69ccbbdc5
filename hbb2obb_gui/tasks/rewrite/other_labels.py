"""Find the dataset's other YOLO labels whose class ids get their meaning from our names file.

This walks the whole dataset, so keep it off the GUI thread.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import real_path
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset, open_dataset
from hbb2obb_gui.dataset.folders import fold, stem, walk
from hbb2obb_gui.dataset.formats.registry import imported_format
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, YoloLabels, parse_labels, read_label_bytes
from hbb2obb_gui.dataset.formats.yolo.sample import LabelSample, is_annotation_file
from hbb2obb_gui.dataset.labels.interface import Units
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, names_files_in, read_names
from hbb2obb_gui.review.label_sets import label_sets_in_store
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.settings import MAP_PATH

_FOLDERS_OUTSIDE = 2_000  # A names file outside the dataset may lie in somebody's home folder.
_SAMPLED_FILES = 10
# Folders of a detector's output or of regions, whose rows may look just like labels.
_NOT_LABELS = re.compile(r"(runs|dets?|detections?|preds?|predict|predictions?|results?|ignore)([\W_\d].*)?")


class CountedFile(NamedTuple):
    file: str
    content: bytes
    classes: tuple[int, ...]


@dataclass
class SharingLabels:
    folders: list[Path] = field(default_factory=list)
    files: list[CountedFile] = field(default_factory=list)
    classes: set[int] = field(default_factory=set)
    unnamed: list[Path] = field(default_factory=list)  # Folders of boxes whose ids the names don't explain.
    obstacles: list[str] = field(default_factory=list)  # Why they can't all be renumbered.


def yolo_labels(dataset: Dataset, file: str, content: bytes) -> YoloLabels:
    """For reading and changing class ids alone, whatever the format of the open labels."""
    return parse_labels(content, file, NewFileStyle(Units.PIXELS, codec=dataset.style.codec))


def find_other_labels(review: Review, names_files: Collection[Path], progress: Progress) -> SharingLabels:
    """`names_files` are about to change. The first is the open labels' own, which may be yet to be made."""
    search = _Search(review, list(names_files), progress)
    for folder, paths in search.folders_of_boxes():
        if search.is_detectors(folder, paths):
            if not (search.is_source(folder) or search.own_names(folder)):
                search.found.unnamed.append(folder)
        elif search.reads_our_names(folder):
            search.take(folder, paths)
        elif not search.own_names(folder):
            search.found.unnamed.append(folder)
    return search.found


class _Search:
    def __init__(self, review: Review, names_files: list[Path], progress: Progress) -> None:
        self._review, self._dataset, self._progress = review, review.dataset, progress
        self._names_files, self.found = names_files, SharingLabels()
        names = label_sets_in_store(review.store) - {USUAL_LABELS}
        self._reviewed = [self._dataset.path_of(name) for name in sorted(names)]
        self._chosen: dict[tuple[Path, ...], Path | None] = {}

    def folders_of_boxes(self) -> Iterator[tuple[Path, list[Path]]]:
        """Those with a file that is named like an image, each with its label files that aren't ours."""
        dataset, stems, texts = self._dataset, set[str](), dict[Path, list[str]]()
        homes = [dataset.root, *self._reviewed, *(path.parent for path in self._names_files)]
        for home in dict.fromkeys(homes):
            if home == dataset.root or not home.is_relative_to(dataset.root):
                for folder, listing in islice(walk(home), None if home == dataset.root else _FOLDERS_OUTSIDE):
                    self._progress("Looking for other labels")
                    stems.update(fold(stem(name)) for name in listing.images)
                    texts[folder] = sorted(listing.texts)
        seen = set(map(real_path, dataset.iter_label_files()))  # Two links to one file are one file.
        for folder, names in texts.items():
            paths = {real_path(folder / name): folder / name for name in names}
            fresh = [path for real, path in paths.items() if real not in seen]
            seen.update(paths)
            of_images = (path for path in fresh if fold(stem(path.name)) in stems)
            first = next(filter(is_annotation_file, of_images), None)
            # VisDrone's lines start with a number too, but with no class.
            if first and not imported_format(first):
                labels = [
                    path for path in fresh if fold(stem(path.name)) in stems or is_annotation_file(path)
                ]
                yield folder, labels

    def is_source(self, folder: Path) -> bool:
        predictions = self._review.settings.predictions
        return bool(predictions and real_path(folder).is_relative_to(predictions))

    def is_detectors(self, folder: Path, paths: list[Path]) -> bool:
        """A detector keeps its ids, and gets a class map. Hand-drawn labels may have scores too."""
        if any(map(folder.is_relative_to, self._reviewed)):
            return False
        parts = fold(self._dataset.relative(folder)).split("/")
        if any(map(_NOT_LABELS.fullmatch, parts)):
            return True
        sample = LabelSample.of(islice(filter(is_annotation_file, paths), _SAMPLED_FILES))
        if not sample.has_sixth_field or sample.sixth_is_other:
            return False
        return self.is_source(folder) or not any(name.startswith("label") for name in parts[:2])

    def own_names(self, folder: Path) -> tuple[Path, ...]:
        """The names files in the folder and above it, short of the root, that aren't about to change."""
        root = self._dataset.root
        between = [folder, *(each for each in folder.parents if each.is_relative_to(self._home_of(folder)))]
        found = (path for each in between if each != root for path in names_files_in(each))
        return tuple(path for path in found if not self._is_changing(path))

    def reads_our_names(self, folder: Path) -> bool:
        if not self._names_files:
            return False
        dataset, ours, own = self._dataset, self._names_files[0], self.own_names(folder)
        if not folder.is_relative_to(dataset.root) and not any(map(folder.is_relative_to, self._reviewed)):
            return not own
        theirs = self._names_file_of(folder)
        if not ours.exists():  # The file to be made is YAML, which comes before a text file.
            return theirs is None or theirs.suffix.lower() not in YAML_SUFFIXES
        if (
            theirs is None
        ):  # They get a file that was named on the command line, but not one among our labels.
            is_among_our_labels = (
                dataset.label_folder != dataset.root and dataset.label_folder in ours.parents
            )
            return MAP_PATH.get(self._review.store) == dataset.relative(ours) or not is_among_our_labels
        return self._is_changing(theirs)

    def take(self, folder: Path, paths: list[Path]) -> None:
        dataset, found = self._dataset, self.found
        files, obstacles, counts = [], list[str](), Counter[int]()
        for path in tracked(paths, "Reading other labels", self._progress):
            try:
                file, content = dataset.relative(path), read_label_bytes(path) or b""
                classes = Counter(
                    each for each in yolo_labels(dataset, file, content).line_classes() if each is not None
                )
            except InputError as error:
                obstacles.append(error.message)
            else:
                files.append(CountedFile(file, content, tuple(classes)))
                counts.update(classes)
        named = sum(counts[each] for each in dataset.names.written)
        if dataset.names.path and 2 * named < counts.total():  # Their first field is something else.
            return found.unnamed.append(folder)
        name = dataset.relative(folder)
        if not folder.is_relative_to(dataset.root):
            obstacles.append(f"{name} lies outside the dataset. Give this dataset a names file of its own.")
        for path in self.own_names(folder):
            with suppress(InputError):
                if read_names(path, dataset.style.codec) not in ({}, dataset.names.written):
                    obstacles.append(f"{dataset.relative(path)} gives {name} other names. Mend or remove it.")
        found.folders.append(folder)
        found.files += files
        found.classes.update(counts)
        found.obstacles += obstacles

    def _home_of(self, folder: Path) -> Path:
        homes = (self._dataset.root, *(path.parent for path in self._names_files))
        return next(filter(folder.is_relative_to, homes), folder)

    def _is_changing(self, names_file: Path) -> bool:
        return real_path(names_file) in map(real_path, self._names_files)

    def _names_file_of(self, folder: Path) -> Path | None:
        """The one that a review of this folder would choose. Folders under the same files choose alike."""
        dataset = self._dataset
        above = (each for each in (folder, *folder.parents) if each == folder or dataset.root in each.parents)
        key = tuple(path for each in above for path in names_files_in(each))
        if key not in self._chosen:  # Not `with_label_folder`, which would pass our names file on to them.
            self._chosen[key] = open_dataset(
                dataset.root, hbb_dir=folder, encoding=dataset.style.codec
            ).names.path
        return self._chosen[key]
