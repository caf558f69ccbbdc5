"""Predictions, or a second annotator's labels, read by any format of the registry."""

import copy
import functools
import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Message, Option, Place, advice
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import split_named
from hbb2obb_gui.dataset.discovery.splits import split_of_file
from hbb2obb_gui.dataset.folders import naturally_sorted, shown_from, stem
from hbb2obb_gui.dataset.formats.base import EditableFormat, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import Notes
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, BoxForm, Columns
from hbb2obb_gui.dataset.formats.placement import Placement
from hbb2obb_gui.dataset.formats.predictions.base import COLUMNS, Found, Predictions, in_pixels, not_used
from hbb2obb_gui.dataset.formats.predictions.layouts import Layout, surest_of
from hbb2obb_gui.dataset.formats.predictions.text import names_files_for
from hbb2obb_gui.dataset.formats.readings import form_among
from hbb2obb_gui.dataset.formats.yolo.grammar import class_in
from hbb2obb_gui.dataset.formats.yolo.labels import MAX_LISTED_PROBLEMS
from hbb2obb_gui.dataset.image_index import NamesByImage, StatedIn
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.names.choice import ClassNames, choose_names, names_files_in, with_names

_SAMPLED_FILES, _SAMPLED_IMAGES = 30, 1_000
_WATCHED_FILES = 100


class _Stated(NamedTuple):
    """What a file says of one image, packed, since there may be millions of boxes."""

    file: str
    entry: ImageEntry  # Without its annotations.
    boxes: Boxes
    classes: list[str]
    forms: tuple[BoxForm, ...]
    faults: list[str]

    @classmethod
    def of(cls, file: str, entry: ImageEntry) -> "_Stated":
        kept = [each for each in entry.annotations if each.box and not each.is_crowd]
        return cls(
            file,
            entry._replace(annotations=()),
            Boxes.of([each.box for each in kept if each.box]),
            [sys.intern(class_name(each.name)) for each in kept],
            next((each.forms for each in kept if each.forms), ()),
            [f"{each.place} {each.fault}, and is left out" for each in entry.annotations if each.fault],
        )


class AnnotatedPredictions(Predictions):
    _sample: list[_Stated]

    def __init__(
        self, format: Format, top: Path, files: list[str], dataset: Dataset, columns: Columns | None
    ) -> None:
        """`files` are paths from the folder `top`."""
        super().__init__()
        self._format, self._top, self._dataset = format, top, dataset
        self._files = [top / name for name in files]
        self._paths = dict(zip(map(stem, files), self._files, strict=True))
        self._index_images, self.layout = functools.cache(dataset.index_images), Layout(columns)
        self._find()
        self.layout = Layout(columns, self._surest())
        self._forms = next((each.forms for each in self._sample if each.forms), ())
        stated = {name for each in self._sample for name in each.classes}
        are_known = format.names_classes and stated <= set(dataset.names.by_id.values())
        self._has_ids = None not in map(class_in, stated) and not are_known
        self.names_only_those_found = not self._has_ids
        homes = [*names_files_in(self._files[0].parent), *names_files_for(top)]
        self._listed = choose_names([], list(dict.fromkeys(homes)), top.parent, dataset.style.codec)
        self.read_once += filter(None, [self._listed.path])

    @abstractmethod
    def _find(self) -> None:
        """Get ready to look images up, and fill the sample."""

    @abstractmethod
    def _stated(self, image: str, stamp: object) -> list[_Stated]: ...

    @abstractmethod
    def _class_names(self) -> Iterable[str]: ...

    @functools.cached_property
    def names(self) -> dict[int, str]:  # type: ignore[override]
        """A names file gives the first ids, as for labels: their own, or else the dataset's."""
        if self._has_ids:
            return self._listed.by_id
        known = ClassNames(self._listed.by_id or self._dataset.names.in_file)
        return with_names(known, sorted(self._class_names()), {}).by_id

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {class_name(name): key for key, name in reversed(self.names.items())}

    @property
    def is_unscored(self) -> bool:
        is_scored = any(np.isfinite(each.boxes.scores).any() for each in self._sample)
        return self._format.can_import and not is_scored

    def other_layouts(self) -> Iterator[Layout]:
        return (self.layout._replace(columns=Columns(form.value)) for form in self._forms[1:])

    def check_usual_layout(self) -> None:
        """Many negative sizes rule a form out, even where the detector is too weak to fit the labels."""
        numbers = [bounds for each in self._sample if each.forms for bounds in each.boxes.bounds.tolist()]
        faults = {form: sum(min(form.frame(each)[2:4]) < 0 for each in numbers) for form in self._forms}
        form = next((form for form in faults if faults[form] <= len(numbers) / 10), None)
        if form and form is not self._forms[0]:
            self.layout = self.layout._replace(columns=Columns(form.value))
            text = (
                f"The predictions in {self._top.name} are read as {form}, since as {self._forms[0]} many "
                "would have a negative size."
            )
            self.notices.append(advice(text, "If that is wrong, set {}.", Option(COLUMNS)))

    def _surest(self) -> int:
        return surest_of(score for each in self._sample for score in each.boxes.scores)

    def read(self, image: str, size: Size, stamp: object = None) -> Found:
        try:
            parts = self._stated(image, stamp)
        except InputError as error:
            return not_used(image, error)
        problems = list[Message]()
        found = Boxes.joined([self._boxes(each, image, size, problems) for each in parts])
        is_empty = any(each.entry.labelled and not (each.faults or each.classes) for each in parts)
        return found.by_falling_score() if found or is_empty else None, problems[:MAX_LISTED_PROBLEMS]

    def _boxes(self, stated: _Stated, image: str, size: Size, problems: list[Message]) -> Boxes:
        boxes, entry, columns = stated.boxes, stated.entry, self.layout.columns
        if stated.forms:
            form = form_among(stated.forms, columns.form if columns else None)
            bounds = np.array(form.frame(list(boxes.bounds.T))[:4]).T
            boxes = replace(
                boxes, bounds=np.where([[bool(each.border)] for each in boxes], boxes.bounds, bounds)
            )
        if entry.in_percent:
            boxes = Boxes.of(list(map(Placement((100, 100), size).box, boxes)))
        is_negative = (boxes.sides < 0).any(axis=1)
        boxes, faults = in_pixels(boxes, entry.size, size, self._dataset.image_path(image))
        id_of = class_in if self._has_ids else self._ids.get
        classes = [-1 if each is None else each for each in map(id_of, stated.classes)]
        # Among labels, a box with no score was drawn by hand.
        scores = np.nan_to_num(boxes.scores / self.layout.surest, nan=1 if self._format.can_import else -1)
        boxes = replace(boxes.with_classes(classes), scores=scores)
        unfit = {
            "a class that is new; open the dataset again to use it": boxes.classes < 0,
            "no confidence from 0 to 1": (scores < 0) | (scores > 1),
            "a negative size": is_negative,
        }
        faults += [
            f"{counted(each.sum(), 'box', 'boxes')} left out, with {cause}"
            for cause, each in unfit.items()
            if each.any()
        ]
        problems += [*map(Message, stated.faults), *(Message(each, Place(stated.file)) for each in faults)]
        return boxes[~np.any(list(unfit.values()), axis=0)]

    def _shown(self, path: Path) -> str:
        return shown_from(self._dataset.root, path)

    def _input(self, file: str) -> Input:
        codec, columns = self._dataset.style.codec, self.layout.columns
        return Input(file, codec, Notes(), SILENT, columns=columns, as_predictions=True)

    def _parsed(self, file: str, content: bytes) -> tuple[list[_Stated], Iterable[str], list[str]]:
        """Its images, the classes that it lists, and words for what else it has that isn't read."""
        given = self._input(file)
        entries, classes = self._format.read(content, given)
        stated = [_Stated.of(file, entry) for entry in entries]
        return stated, classes.values(), [line for line in given.notes.lines() if ", left out" in line]


class FilePerImage(AnnotatedPredictions):
    """A file is read when its image is, so a change shows at once."""

    def _find(self) -> None:
        stated_in = StatedIn(self._top / "_", split_of_file(self._top / "_"))
        self._by_image = NamesByImage(self._paths, self._index_images, stated_in)
        self._sample = list(self._all_in(self._files[:: len(self._files) // _SAMPLED_FILES + 1]))

    def _all_in(self, paths: Sequence[Path]) -> Iterator[_Stated]:
        errors = []  # Each is reported with its image.
        for path in paths:
            try:
                yield from self._parsed(self._shown(path), self._format.read_bytes(path) or b"")[0]
            except InputError as error:
                errors.append(error)
        if len(errors) == len(paths):
            raise errors[0]

    @property
    def names_other_images(self) -> bool:
        """Whether the files aren't named like their images, but name them."""
        if not any(each.entry.name for each in self._sample):
            return False
        index, files = self._dataset.index_images(whole=True), {each.file for each in self._sample}
        return len(files) < len(self._sample) or not any(map(index.ending_like, self._paths))

    def other_layouts(self) -> Iterator[Layout]:
        """Rows of text may also have their confidence at the other end."""
        yield from super().other_layouts()
        for form in self._forms if self._format.has_suffix(".txt") and not self.is_unscored else ():
            for words in ((CLASS, CONFIDENCE, *form.value), (CLASS, *form.value, CONFIDENCE)):
                trial = copy.copy(self)
                trial.layout = Layout(Columns(words))
                trial._find()
                yield Layout(Columns(words), trial._surest())

    def _class_names(self) -> Iterable[str]:
        if isinstance(self._format, EditableFormat):
            return self._format.names_in(self._files, self._input("").context)
        return {name for each in self._all_in(self._files) for name in each.classes}

    def stamp(self, image: str) -> object:
        try:
            return self._content(image)
        except InputError as error:
            return str(error)

    def _content(self, image: str) -> tuple[str, bytes] | None:
        path = self._paths.get(self._by_image.name_of(image) or "")
        content = self._format.read_bytes(path) if path else None
        return (self._shown(path), content) if path and content is not None else None

    def _stated(self, image: str, stamp: object) -> list[_Stated]:
        if not (content := stamp if isinstance(stamp, tuple) else self._content(image)):
            return []
        parts, _, lost = self._parsed(*content)
        if len(parts) > 1:
            raise InputError(f"{content[0]} is named like one image, but holds {len(parts)} results.")
        return [each if each.entry.labelled else each._replace(faults=each.faults + lost) for each in parts]

    def unmatched(self, images: Sequence[str]) -> list[str]:
        used = self._by_image.names_of(images)
        return [self._shown(path) for name, path in self._paths.items() if name not in used]


class ImagesInFiles(AnnotatedPredictions):
    """Files that name their images. Several may each hold a split, or a class."""

    def _find(self) -> None:
        self._classes, self.read_once = set[str](), self._files[:_WATCHED_FILES]
        by_split: dict[str | None, dict[str, list[_Stated]]] = {}
        errors = []
        for path in self._files:
            try:
                parts, classes, lost = self._parsed(self._shown(path), self._format.read_bytes(path) or b"")
            except InputError as error:
                errors.append(error)
                continue
            self._classes.update(map(class_name, classes), *(each.classes for each in parts))
            self.notices += lost
            for each in parts:
                split = split_named(each.entry.split) or split_of_file(path)
                by_name = by_split.setdefault(split, {})
                self._add(each, by_name.setdefault(self._name_of(each.entry, path), []))
        if len(errors) == len(self._files):
            raise errors[0]
        if self.notices and not by_split:
            raise InputError(f"{self._top} holds no boxes. {self.notices[0]}")
        self.notices += [error.message.after("Not used as predictions: ") for error in errors[:3]]
        self._groups = [
            (NamesByImage(parts, self._index_images, StatedIn(self._files[0], split)), parts)
            for split, parts in by_split.items()
        ]
        everything = (each for group in by_split.values() for parts in group.values() for each in parts)
        self._sample = list(islice(everything, _SAMPLED_IMAGES))

    def _name_of(self, entry: ImageEntry, path: Path) -> str:
        names = list(filter(None, (entry.name, entry.other_name))) or [path.stem]
        if len(names) > 1 and not self._index_images(False).ending_like(names[0]):
            return names[1]
        return names[0]

    def _add(self, stated: _Stated, earlier: list[_Stated]) -> None:
        for other in earlier:
            if other.file != stated.file and not set(other.classes).isdisjoint(stated.classes):
                files = listed([other.file, stated.file])
                raise InputError(f"{self._top} holds several files for the same images. Name one: {files}.")
        earlier.append(stated)

    def _class_names(self) -> Iterable[str]:
        return self._classes

    def stamp(self, image: str) -> object:
        try:
            parts = self._stated(image, None)
        except InputError as error:
            return str(error)
        return [
            (each.boxes.to_bytes(), ascii([each.file, each.entry, each.classes, each.forms, each.faults]))
            for each in parts
        ] or None

    def _stated(self, image: str, stamp: object) -> list[_Stated]:
        return [each for names, parts in self._groups for each in parts.get(names.name_of(image) or "", ())]

    def unmatched(self, images: Sequence[str]) -> list[str]:
        strays = (parts.keys() - names.names_of(images) for names, parts in self._groups)
        return naturally_sorted(list(set[str]().union(*strays)))


def read_by(
    format: Format, top: Path, files: list[str], dataset: Dataset, columns: Columns | None
) -> AnnotatedPredictions:
    if not format.many_images:
        predictions = FilePerImage(format, top, files, dataset, columns)
        if not predictions.names_other_images:
            return predictions
    return ImagesInFiles(format, top, files, dataset, columns)
