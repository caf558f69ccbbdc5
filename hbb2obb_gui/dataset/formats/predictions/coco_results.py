"""Predictions from a COCO results list, or from a whole COCO file whose annotations have scores."""

import contextlib
import functools
import json
import math
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from hbb2obb_gui.core.boxes import NO_BOXES, NO_TRACK, Boxes, Form, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Size
from hbb2obb_gui.core.messages import Message, Option, Place, advice
from hbb2obb_gui.core.outlines import bridged, polygon_outline, pose_outline, with_outlines
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.splits import split_of_file
from hbb2obb_gui.dataset.folders import naturally_sorted, some_entries, stem
from hbb2obb_gui.dataset.formats.annotation import TRACK, score_in, track_in
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.coco.file import CocoFile, coco_id
from hbb2obb_gui.dataset.formats.coco.format import Coco
from hbb2obb_gui.dataset.formats.columns import ANY_FORM, Columns
from hbb2obb_gui.dataset.formats.json_text import json_faults
from hbb2obb_gui.dataset.formats.masks import Segmentation
from hbb2obb_gui.dataset.formats.numbers import LARGEST
from hbb2obb_gui.dataset.formats.predictions.base import Found, Predictions, in_pixels
from hbb2obb_gui.dataset.formats.predictions.class_ids import COCO_80, has_coco_80, reviewed_categories
from hbb2obb_gui.dataset.formats.predictions.layouts import Layout, closeness, labelled_sample
from hbb2obb_gui.dataset.formats.readings import Stated
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.image_index import NamesByImage, StatedIn
from hbb2obb_gui.dataset.text import MEGABYTE, decode, head_and_tail

_RESULT = object()  # Stands in the parsed document for a result that has been taken out of it.
_TRACKED = {TRACK, "tracker_id", "tracking_id", "instance_id", "attributes"}
_MOST_FILES, _QUICK_BYTES = 20, 32 * MEGABYTE
_BY_CHANCE = 0.1  # The share of the labels that another image's results may fit.


class _Shape(NamedTuple):
    form: Form
    points: Floats

    @classmethod
    def of(cls, record: dict[str, Any]) -> "_Shape | None":
        """None for a run-length mask or malformed points too, so the box stands alone."""
        shape = None
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if "poly" in record:  # Ultralytics' oriented box.
                shape = cls(Form.ORIENTED, np.array(record["poly"], np.float64).reshape(4, 2))
            elif record.get("keypoints"):
                shape = cls(Form.POSE, np.array(record["keypoints"], np.float64).reshape(-1, 3))
            elif isinstance(rings := record.get("segmentation"), list) and rings:
                shape = cls(Form.POLYGON, bridged(rings))
        return shape if shape and (np.abs(shape.points) < LARGEST).all() else None

    @property
    def outline(self) -> Outline | None:
        if self.form is Form.ORIENTED:
            return Outline.of(self.points, oriented=True)
        return pose_outline(self.points) if self.form is Form.POSE else polygon_outline(self.points)


@dataclass
class _Document:
    """Results are packed into arrays as they are parsed: two million dictionaries would take gigabytes.

    The labels' reader, `coco_annotation`, takes five times as long, since it keeps every other field.
    """

    numbers: dict[str, "array[float]"] = field(default_factory=dict)  # By image: rows of six.
    shapes: dict[str, dict[int, _Shape]] = field(default_factory=dict)  # By image and row.
    tracks: dict[str, dict[int, int]] = field(default_factory=dict)  # By image and row.
    faults: dict[str, int] = field(default_factory=dict)
    file_names: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, Size] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    scored: bool = False
    lists_images: bool = False

    def take(self, record: dict[str, Any]) -> object:
        if "image_id" not in record:
            return record
        image = coco_id(record["image_id"])
        name = record.get("file_name")
        if isinstance(name, str) and self.file_names.setdefault(image, name) != name:
            image = self.file_names[name] = name  # Ultralytics gives 1.jpg and 01.jpg one id.
        numbers = self.numbers.setdefault(image, array("d"))
        wanted = "poly" in record or "keypoints" in record or "segmentation" in record
        if (shape := _Shape.of(record) if wanted else None) and shape.form is Form.ORIENTED:
            record["bbox"] = [*shape.points.min(axis=0).tolist(), *np.ptp(shape.points, axis=0).tolist()]
        elif "bbox" not in record and (rings := Segmentation(record.get("segmentation")).rings()):
            points = np.concatenate(rings)
            record["bbox"] = [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]
        if "score" not in record and not math.isnan(other := score_in(record)):
            record["score"] = other
        try:
            category, x, y, w, h, score = map(
                float, (record["category_id"], *record["bbox"], record.get("score", 1))
            )
        except (KeyError, TypeError, ValueError, OverflowError):
            valid = False
        else:
            finite = abs(x) + abs(y) + w + h + category < LARGEST
            valid = finite and min(category, w, h) >= 0 and category.is_integer() and 0 <= score <= 1
        if valid:
            if shape:
                self.shapes.setdefault(image, {})[len(numbers) // 6] = shape
            if not _TRACKED.isdisjoint(record) and (track := track_in(record)[1]) > NO_TRACK:
                self.tracks.setdefault(image, {})[len(numbers) // 6] = track
            numbers.extend((category, x + w / 2, y + h / 2, w, h, score))
            self.scored = self.scored or "score" in record
            if isinstance(name := record.get("category_name"), str) and name.strip():
                self.names[int(category)] = name.strip()
        else:
            self.faults[image] = self.faults.get(image, 0) + 1
        return _RESULT


def _load(path: Path, codec: str | None) -> _Document:
    format, document = Coco(), _Document()
    content = format.read_bytes(path) or b""
    no_results = InputError(
        f"{path} is no COCO results file, which is a list of objects with image_id, category_id, "
        "bbox and score, nor in any other format that is read."
    )

    def take(entry: object) -> None:
        if not isinstance(entry, dict) or document.take(entry) is not _RESULT:
            raise no_results

    if head_and_tail(path).startswith(b"["):
        with json_faults(str(path)):
            results = json.loads(decode(content, str(path), codec, guess=False)[0], object_hook=document.take)
        if any(result is not _RESULT for result in results):
            raise no_results
        return document
    file = CocoFile(format, content, Context(str(path), codec), take)
    if not file.items.keys() & {"images", "annotations"}:
        raise no_results
    has_numbered_classes = all(key.removeprefix("-").isdecimal() for key in file.categories)
    if not (has_numbered_classes and all(each.name for each in file.images.values())):
        raise InputError(
            f"{path}: every image needs an id and a file_name, and every category an id and a name."
        )
    document.file_names |= (own := _Annotations.of(path, file)).file_names
    document.names |= own.names
    document.lists_images, document.sizes = bool(file.images), own.sizes
    return document


class _Annotations(Struct):
    """What the file that some results were made for says of their ids. With no path, the ids are names."""

    path: Path | None = None
    file_names: dict[str, str] = {}
    sizes: dict[str, Size] = {}
    names: dict[int, str] = {}

    @classmethod
    def of(cls, path: Path, file: CocoFile) -> "_Annotations":
        return cls(
            path,
            {key: each.name for key, each in file.images.items() if each.name},
            {key: each.size for key, each in file.images.items() if each.size},
            {int(key): each.name.strip() for key, each in file.categories.items() if key.isdecimal()},
        )


class CocoPredictions(Predictions):
    def __init__(self, path: Path, dataset: Dataset, columns: Columns | None) -> None:
        super().__init__()
        self.layout = Layout(columns)
        self._path, self._dataset, self.read_once = path, dataset, [path]
        self._index_images = functools.cache(dataset.index_images)
        document = _load(path, dataset.style.codec)
        self._is_scored, self.names = document.scored, dict(sorted(document.names.items()))
        self._boxes = {
            image: Boxes.from_rows(np.reshape(numbers, (-1, 6)))
            for image, numbers in document.numbers.items()
        }
        for image, tracks in document.tracks.items():
            ids = [tracks.get(row, NO_TRACK) for row in range(len(self._boxes[image]))]
            self._boxes[image] = replace(self._boxes[image], tracks=np.array(ids, np.intp))
        self._faults, self._shapes = document.faults, document.shapes
        own = _Annotations(path if document.file_names else None, document.file_names, document.sizes)
        are_stems = all(_is_id_of(image, name) for image, name in own.file_names.items())
        by_ultralytics = bool(own.file_names) and are_stems and not document.lists_images
        source = own if document.lists_images or by_ultralytics else self._annotations_for(own)
        self._name_images(source)
        if not self.names:
            self._name_classes(source.names or reviewed_categories(dataset), by_ultralytics)
        elif source.names:
            self.names = dict(sorted((source.names | self.names).items()))

    @property
    def is_unscored(self) -> bool:
        return not self._is_scored

    def other_layouts(self) -> Sequence[Layout]:
        return [Layout(Columns(form.value)) for form in ANY_FORM[1:]]

    def _name_images(self, source: _Annotations) -> None:
        listed = source.file_names
        if source.path and source.path.parent != self._path.parent and 2 * len(self._boxes) < len(listed):
            listed = {}  # The detector saw only a part of the dataset.
        self._ids = {source.file_names.get(image, image): image for image in (*listed, *self._boxes)}
        file, self._sizes = source.path or self._path, source.sizes
        stated_in = StatedIn(file, split_of_file(file))
        self._names = NamesByImage(self._ids, self._index_images, stated_in, by_number=not source.path)

    def _annotations_for(self, own: _Annotations) -> _Annotations:
        """Image ids may be the files' names, or come from annotations beside them or in the dataset."""
        dataset, ids = self._dataset, self._boxes.keys()
        if beside := self._files_listing(self._path.parent):
            readings = {tuple(map(each.file_names.get, ids)) for each in beside}
            best, fit = self._best_of(beside) if len(beside) > 1 else (beside[0], None)
            if len(readings) > 1 and (fit or 0) < _BY_CHANCE:
                files = " and ".join(each.path.name for each in beside if each.path)
                raise InputError(
                    f"The image ids in {self._path} fit {files}, which name different images. Put the "
                    "results in a folder with only their own annotations file."
                )
        elif own.path or not ids:
            return own
        elif (best := self._annotations_in_dataset()).path:
            self.notices.append(f"The ids in {self._path.name} are read by {dataset.relative(best.path)}.")
        if best.path and best.path not in dataset.files.shared:  # Each save changes those.
            self.read_once.append(best.path)
        return best

    def _annotations_in_dataset(self) -> _Annotations:
        root, ids, by_name = self._dataset.root, self._boxes.keys(), _Annotations()
        parsed = self._dataset.files.parsed().items()
        reviewed = [_Annotations.of(path, file) for path, file in parsed if isinstance(file, CocoFile)]
        reviewed.sort(key=lambda each: len(each.file_names))
        whole = [each for each in reviewed if ids <= each.file_names.keys()]
        partly = [each for each in reviewed if 0 < len(ids & each.file_names.keys()) < len(ids)]
        best, fit = self._best_of([*whole, by_name, *partly[:_MOST_FILES]])
        is_good = (fit or 0) >= 0.5
        if (best.path and is_good) or not all(map(str.isdecimal, ids)):
            return best
        folders = [root, *(root / name for name in some_entries(root) if name.lower().startswith("annot"))]
        limit = _QUICK_BYTES if is_good else math.inf
        others = [each for folder in folders for each in self._files_listing(folder, limit)]
        others = [each for each in others if each not in reviewed]
        if others:
            best, fit = self._best_of([best, *others] if best.path else [*others, best])
        is_poor = fit is not None and fit < 0.5
        if not best.path and (is_poor or whole):
            how_well = "poorly" if is_poor else "better than by the annotations' ids"
            self.notices.append(
                f"The image ids in {self._path.name} are taken for file names, and fit the labels "
                f"{how_well}. If they come from an annotations file, put that beside it."
            )
        return best

    def _best_of(self, sources: Sequence[_Annotations]) -> tuple[_Annotations, float | None]:
        """With the share of the labels that it fits. None where it names no labelled image under review."""
        fits = []
        for source in sources:
            self._name_images(source)
            found = closeness(labelled_sample(self._dataset, self.stamp), self.read)
            fits.append(found.overlap / found.boxes if found.boxes else None)
        # A fit that may be chance says nothing. The first may be another split's file, with the same ids.
        ranks = [fit if fit and fit >= _BY_CHANCE else 0 for fit in fits]
        if fits[0] is None and sources[0].path:
            ranks[0] = _BY_CHANCE
        best = ranks.index(max(ranks))
        return sources[best], fits[best]

    def _files_listing(self, folder: Path, most_bytes: float = math.inf) -> list[_Annotations]:
        """The folder's annotations files that list all the results' images, the smallest first."""
        format, parsed, ids, found = Coco(), self._dataset.files.parsed(), self._boxes.keys(), []
        for path in [folder / name for name in some_entries(folder) if format.has_suffix(name)][:_MOST_FILES]:
            with contextlib.suppress(InputError):
                if path != self._path and format.recognises(path) and path.stat().st_size < most_bytes:
                    context = Context(str(path), self._dataset.style.codec)
                    file = parsed.get(path) or CocoFile(format, format.read_bytes(path) or b"", context, id)
                    if isinstance(file, CocoFile) and file.images and ids <= file.images.keys():
                        found.append(_Annotations.of(path, file))
        return sorted(found, key=lambda each: len(each.file_names))

    def _name_classes(self, categories: dict[int, str], by_ultralytics: bool) -> None:
        """Results have only ids, which are usually those of the annotations' categories."""
        ids = {number for found in self._boxes.values() for number in found.classes.tolist()}
        known = self._dataset.names.by_id
        if by_ultralytics and ids and 0 not in ids:
            sparse = has_coco_80(known) and ids <= set(COCO_80)
            for image, found in self._boxes.items():
                classes = np.searchsorted(COCO_80, found.classes) if sparse else found.classes - 1
                self._boxes[image] = found.with_classes(classes)
            self.notices.append(
                f"{self._path.name} counts classes from 1, as Ultralytics does; 1 is read as 0."
            )
        elif categories and not by_ultralytics:
            if 0 in ids and 0 not in categories:
                categories = dict(enumerate(name for _, name in sorted(categories.items())))
                self.notices.append(
                    f"{self._path.name} has the id 0, so its ids are taken to count the categories from 0."
                )
            self.names = dict(sorted(({each: str(each) for each in ids} | categories).items()))
            self.are_names_assumed = True
        elif ids and 0 not in ids and not ids <= known.keys():
            self.notices.append(
                advice(
                    f"{self._path.name} has no class names, and its ids may count from 1.",
                    "Put its annotations file beside it, or pair the classes with {}.",
                    Option("class_map"),
                )
            )

    def _read(self, image: str, size: Size, stamp: object) -> Found:
        if (key := self._id_of(image)) is None:
            return None, []
        found = self._boxes.get(key, NO_BOXES)
        if shapes := self._shapes.get(key):
            outlines = [each and each.outline for each in map(shapes.get, range(len(found)))]
            found = with_outlines(found, outlines)
        written = Stated(found, self._sizes.get(key), Header("", size), ANY_FORM, is_prescribed=True)
        found, messages = in_pixels(written, self.layout.columns, self._dataset.image_path(image))
        if faults := self._faults.get(key):
            messages.append(
                f"{counted(faults, 'result')} for {image} left out: each needs a category_id, "
                "a bbox of x, y, width and height, and a score from 0 to 1"
            )
        problems = [Message(message, Place(self._path.as_posix())) for message in messages]
        return None if faults and not len(found) else found.by_falling_score(), problems

    def _id_of(self, image: str) -> str | None:
        return self._ids.get(self._names.name_of(image) or "")

    def _stamp(self, image: str) -> object:
        if (key := self._id_of(image)) is None:
            return None
        shapes = [(row, each.points.tobytes()) for row, each in self._shapes.get(key, {}).items()]
        return self._boxes.get(key, NO_BOXES).to_bytes(), shapes, self._sizes.get(key), self._faults.get(key)

    def unmatched(self, images: Iterable[str]) -> list[str]:
        used = self._names.names_of(images)
        strays = [name for name, key in self._ids.items() if key in self._boxes and name not in used]
        return naturally_sorted(strays)


def _is_id_of(image: str, file_name: str) -> bool:
    """Ultralytics' image id is the file's stem, as a number where it is one."""
    return image == file_name or image.lstrip("0") == stem(file_name).lstrip("0")
