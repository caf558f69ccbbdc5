"""Predictions, or a second annotator's labels, read by any format of the registry."""

import functools
import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Message, Option, Place, advice
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.core.sampling import spread
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import split_named
from hbb2obb_gui.dataset.discovery.splits import split_of_file
from hbb2obb_gui.dataset.folders import naturally_sorted, stem
from hbb2obb_gui.dataset.formats.base import EditableFormat, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import Notes
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, BoxForm, Columns
from hbb2obb_gui.dataset.formats.mot.frames import frames_folder_among
from hbb2obb_gui.dataset.formats.placement import Placement
from hbb2obb_gui.dataset.formats.predictions.base import COLUMNS, Found, Predictions, in_pixels, without
from hbb2obb_gui.dataset.formats.predictions.files import ImageFiles, names_files_for
from hbb2obb_gui.dataset.formats.predictions.layouts import Layout, surest_of
from hbb2obb_gui.dataset.formats.readings import Stated
from hbb2obb_gui.dataset.formats.yolo.grammar import class_in
from hbb2obb_gui.dataset.formats.yolo.labels import MAX_LISTED_PROBLEMS
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.image_index import NamesByImage, StatedIn
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.names.choice import ClassNames, choose_names, names_files_in, with_names

_SAMPLED_FILES, _SAMPLED_IMAGES = 30, 1_000
_WATCHED_FILES = 100
_TELLING_IMAGES = 10


class _Predicted(NamedTuple):
    """What a file says of one image, packed, since there may be millions of boxes."""

    file: str
    entry: ImageEntry  # Without its annotations.
    boxes: Boxes
    classes: list[str]
    forms: tuple[BoxForm, ...]
    faults: list[str]

    @classmethod
    def of(cls, file: str, entry: ImageEntry) -> "_Predicted":
        kept = [each for each in entry.annotations if each.box and not each.is_crowd]
        return cls(
            file,
            entry._replace(annotations=()),
            Boxes.of(
                [e.box if e.is_surely_tracked else e.box._replace(track=NO_TRACK) for e in kept if e.box]
            ),
            [sys.intern(class_name(each.name)) for each in kept],
            next((each.forms for each in kept if each.forms), ()),
            [f"{each.place} {each.fault}, and is left out" for each in entry.annotations if each.fault],
        )


class _File(NamedTuple):
    images: list[_Predicted]
    classes: Iterable[str]  # Those that it lists.
    lost: list[str]  # Words for what else it has that isn't read.


def _layout_of(columns: Columns | None, sample: list[_Predicted]) -> Layout:
    return Layout(columns, surest_of(score for each in sample for score in each.boxes.scores))


class AnnotatedPredictions(Predictions):
    def __init__(
        self, format: Format, top: Path, files: list[str], dataset: Dataset, columns: Columns | None
    ) -> None:
        """`files` are paths from the folder `top`."""
        super().__init__()
        self._format, self._top, self._dataset = format, top, dataset
        self._files = ImageFiles(format, top, files, dataset, StatedIn(top / "_", split_of_file(top / "_")))
        self._sample = self._load(columns)
        self._forms = next((each.forms for each in self._sample if each.forms), ())
        if not columns and self._names_end_in_percentages():
            columns = Columns((CLASS, CONFIDENCE, *self._forms[0].value))
            self._sample = self._load(columns)
        self.layout = _layout_of(columns, self._sample)
        stated = {name for each in self._sample for name in each.classes}
        are_known = format.names_classes and not stated.isdisjoint(dataset.names.by_id.values())
        self._has_ids = None not in map(class_in, stated) and not are_known
        self.names_only_those_found, self.counts_from_zero = not self._has_ids, not format.names_classes
        homes = [*names_files_in((top / files[0]).parent), *names_files_for(top)]
        self._listed = choose_names([], list(dict.fromkeys(homes)), top.parent, dataset.style.codec)
        self.read_once += filter(None, [self._listed.path])
        self.are_ids_made_up = not (self._has_ids or self._listed.by_id)

    def _names_end_in_percentages(self) -> bool:
        """In a row of text, the whole number of “cat 88” passes for a part of the name."""
        known = set(map(class_name, self._dataset.names.by_id.values()))
        parts = [name.rpartition(" ") for each in self._sample for name in each.classes if name not in known]
        is_text = self._format.has_suffix(".txt") and self._forms and self.is_unscored
        return bool(is_text and known.intersection(each[0] for each in parts)) and all(
            each[2].isdecimal() for each in parts
        )

    @abstractmethod
    def _load(self, columns: Columns | None) -> list[_Predicted]:
        """Gets ready to look images up, and gives a sample of them."""

    @abstractmethod
    def _stated(self, image: str, stamp: object) -> list[_Predicted]: ...

    @abstractmethod
    def _class_names(self) -> Iterable[str]: ...

    @functools.cached_property
    def names(self) -> dict[int, str]:  # type: ignore[override]
        """A names file gives the first ids, as for labels: their own, or else the dataset's."""
        if self._has_ids:
            return self._listed.by_id
        known, found = ClassNames(self._listed.by_id or self._dataset.names.in_file), set(self._class_names())
        names = with_names(known, sorted(found), {}).by_id
        if self._listed.by_id or self.is_unscored:  # An annotator knew all the dataset's classes.
            return names
        if len(self._sample) < _TELLING_IMAGES:  # In so few, a class may well be absent by chance.
            return with_names(ClassNames(names), self._dataset.names.by_id.values(), {}).by_id
        found = set(map(class_name, found))
        return {key: name for key, name in names.items() if class_name(name) in found}

    def use_names(self, names: dict[int, str]) -> None:
        self.names = names
        vars(self).pop("_ids", None)

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {class_name(name): key for key, name in reversed(self.names.items())}

    @property
    def is_unscored(self) -> bool:
        is_scored = any(np.isfinite(each.boxes.scores).any() for each in self._sample)
        return self._format.can_import and not is_scored

    def other_layouts(self) -> Iterator[Layout]:
        return (self.layout._replace(columns=Columns(form.value)) for form in self._forms[1:])

    def check_layout(self) -> None:
        if not self.layout.columns:
            self._rule_out_negative_sizes()
        elif not self._forms and self._is_alike_without_columns():
            text = f"The predictions are read as {self._format.title}."
            self.notices.append(advice(text, "{} makes no difference to them.", Option(COLUMNS)))

    def _is_alike_without_columns(self) -> bool:
        name = self._files.names[0]
        try:
            stated, usual = (self._parsed(name, each).images for each in (self.layout.columns, None))
        except InputError:
            return False
        return [each.boxes.to_bytes() for each in stated] == [each.boxes.to_bytes() for each in usual]

    def _rule_out_negative_sizes(self) -> None:
        """This works even where the detector is too weak to fit the labels."""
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

    def _read(self, image: str, size: Size, stamp: object) -> Found:
        parts = self._stated(image, stamp)
        problems = list[Message]()
        found = Boxes.joined([self._boxes(each, image, size, problems) for each in parts])
        is_empty = any(each.entry.labelled and not (each.faults or each.classes) for each in parts)
        return found.by_falling_score() if found or is_empty else None, problems[:MAX_LISTED_PROBLEMS]

    def _boxes(self, stated: _Predicted, image: str, size: Size, problems: list[Message]) -> Boxes:
        boxes, entry = stated.boxes, stated.entry
        if entry.in_percent:
            boxes = Boxes.of(list(map(Placement((100, 100), size).box, boxes)))
        id_of = class_in if self._has_ids else self._ids.get
        classes = [-1 if each is None else each for each in map(id_of, stated.classes)]
        # Among labels, a box with no score was drawn by hand.
        scores = np.nan_to_num(boxes.scores / self.layout.surest, nan=1 if self._format.can_import else -1)
        boxes = replace(boxes.with_classes(classes), scores=scores)
        written = Stated(boxes, entry.size, Header("", size), stated.forms)
        boxes, faults = in_pixels(written, self.layout.columns, self._dataset.image_path(image))
        boxes = without(boxes, boxes.classes < 0, "a new class; open the dataset again to use it", faults)
        boxes = without(boxes, (boxes.scores < 0) | (boxes.scores > 1), "no confidence from 0 to 1", faults)
        problems += [*map(Message, stated.faults), *(Message(each, Place(stated.file)) for each in faults)]
        return boxes

    def _input(self, file: str, columns: Columns | None) -> Input:
        given = Input(file, self._dataset.style.codec, Notes(), SILENT, columns=columns, as_predictions=True)
        return given._replace(frames_of=self._frames_of)

    def _frames_of(self, file: Path) -> Path | None:
        folders, path = self._dataset.image_folders(), self._dataset.path_of(str(file))
        return frames_folder_among(path, folders, is_alone=len(self._files.names) == 1)

    def _parsed(self, name: str, columns: Columns | None) -> _File:
        return self._parse(*self._files.read(name) or (name, b""), columns)

    def _parse(self, file: str, content: bytes, columns: Columns | None) -> _File:
        given = self._input(file, columns)
        entries, classes = self._format.read(content, given)
        images = [_Predicted.of(file, entry) for entry in entries]
        return _File(images, classes.values(), [line for line in given.notes.lines() if ", left out" in line])

    def _readable(
        self, names: list[str], columns: Columns | None, errors: list[InputError]
    ) -> Iterator[tuple[str, _File]]:
        """The others' faults go into `errors`. If there are only such, the first is raised."""
        for name in names:
            try:
                yield name, self._parsed(name, columns)
            except InputError as error:
                errors.append(error)
        if len(errors) == len(names):
            raise errors[0]


class FilePerImage(AnnotatedPredictions):
    """A file is read when its image is, so a change shows at once, and so does a fault."""

    def _load(self, columns: Columns | None) -> list[_Predicted]:
        return list(self._images_in(spread(self._files.names, _SAMPLED_FILES), columns))

    def _images_in(self, names: list[str], columns: Columns | None) -> Iterator[_Predicted]:
        return (each for _, file in self._readable(names, columns, []) for each in file.images)

    @property
    def names_other_images(self) -> bool:
        """Whether the files aren't named like their images, but name them."""
        if not any(each.entry.name for each in self._sample):
            return False
        if len({each.file for each in self._sample}) < len(self._sample):
            return True
        index = self._dataset.index_images(whole=True)
        return not any(index.ending_like(stem(name)) for name in self._files.names)

    def other_layouts(self) -> Iterator[Layout]:
        """Rows of text may also have their confidence at the other end."""
        yield from super().other_layouts()
        for form in self._forms if self._format.has_suffix(".txt") and not self.is_unscored else ():
            for words in ((CLASS, CONFIDENCE, *form.value), (CLASS, *form.value, CONFIDENCE)):
                yield _layout_of(Columns(words), self._load(Columns(words)))

    def _class_names(self) -> Iterable[str]:
        names, columns = self._files.names, self.layout.columns
        if isinstance(self._format, EditableFormat):
            return self._format.names_in(map(self._top.joinpath, names), self._input("", columns).context)
        return {name for each in self._images_in(names, columns) for name in each.classes}

    def _stamp(self, image: str) -> tuple[str, bytes] | None:
        return self._files.read_for(image)

    def _stated(self, image: str, stamp: object) -> list[_Predicted]:
        if not (file := stamp if isinstance(stamp, tuple) else self._stamp(image)):
            return []
        name, content = file
        parts, _, lost = self._parse(name, content, self.layout.columns)
        if len(parts) > 1:
            raise InputError(f"{name} is named like one image, but holds {len(parts)} results.")
        return [each if each.entry.labelled else each._replace(faults=each.faults + lost) for each in parts]

    def unmatched(self, images: Sequence[str]) -> list[str]:
        return list(map(self._files.shown, naturally_sorted(self._files.unmatched(images))))


class ImagesInFiles(AnnotatedPredictions):
    """Files that name their images. Several may each hold a split, or a class."""

    def _load(self, columns: Columns | None) -> list[_Predicted]:
        names, errors = self._files.names, list[InputError]()
        self._classes, self.read_once = set[str](), [self._top / name for name in names[:_WATCHED_FILES]]
        self._index_images = functools.cache(self._dataset.index_images)
        by_split: dict[str | None, dict[str, list[_Predicted]]] = {}
        for name, file in self._readable(names, columns, errors):
            self._classes.update(map(class_name, file.classes), *(each.classes for each in file.images))
            self.notices += file.lost
            split, file_stem = split_of_file(self._top / name), Path(name).stem
            for each in file.images:
                by_name = by_split.setdefault(split_named(each.entry.split) or split, {})
                self._add(each, by_name.setdefault(self._name_of(each.entry) or file_stem, []))
        if self.notices and not by_split:
            raise InputError(f"{self._top} holds no boxes. {self.notices[0]}")
        self.notices += [error.message.after("Not used as predictions: ") for error in errors[:3]]
        self._groups = [
            (NamesByImage(parts, self._index_images, StatedIn(self._top / names[0], split)), parts)
            for split, parts in by_split.items()
        ]
        everything = (each for group in by_split.values() for parts in group.values() for each in parts)
        return list(islice(everything, _SAMPLED_IMAGES))

    def _name_of(self, entry: ImageEntry) -> str:
        if entry.name and (not entry.other_name or self._index_images(False).ending_like(entry.name)):
            return entry.name
        return entry.other_name

    def _add(self, stated: _Predicted, earlier: list[_Predicted]) -> None:
        for other in earlier:
            if other.file != stated.file and not set(other.classes).isdisjoint(stated.classes):
                files = listed([other.file, stated.file])
                raise InputError(f"{self._top} holds several files for the same images. Name one: {files}.")
        earlier.append(stated)

    def _class_names(self) -> Iterable[str]:
        return self._classes

    def _stamp(self, image: str) -> object:
        return [
            (each.boxes.to_bytes(), ascii([each.file, each.entry, each.classes, each.forms, each.faults]))
            for each in self._stated(image, None)
        ] or None

    def _stated(self, image: str, stamp: object) -> list[_Predicted]:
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
