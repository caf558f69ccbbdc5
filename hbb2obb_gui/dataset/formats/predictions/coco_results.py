"""Predictions from a COCO results list, or from a whole COCO file whose annotations have scores."""

import contextlib
import json
from array import array
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, Boxes, Form, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Size
from hbb2obb_gui.core.messages import Message, Option, Place, advice
from hbb2obb_gui.core.outlines import bridged, polygon_outline, pose_outline, with_outlines
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.folders import naturally_sorted, some_entries, stem
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.coco.file import CocoFile, coco_id
from hbb2obb_gui.dataset.formats.coco.format import Coco
from hbb2obb_gui.dataset.formats.json_text import json_faults
from hbb2obb_gui.dataset.formats.numbers import LARGEST
from hbb2obb_gui.dataset.formats.predictions.layouts import (
    CENTRE,
    CORNERS,
    LEFT_TOP,
    Layout,
    closeness,
    labelled_sample,
)
from hbb2obb_gui.dataset.image_index import Ambiguous, NamesByImage, StatedIn
from hbb2obb_gui.dataset.text import decode, head_and_tail

_RESULT = object()  # Stands in the parsed document for a result that has been taken out of it.
_COCO_80 = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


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

    keeps_shapes: bool
    numbers: dict[str, "array[float]"] = field(default_factory=dict)  # By image: rows of six.
    shapes: dict[str, dict[int, _Shape]] = field(default_factory=dict)  # By image and row.
    faults: dict[str, int] = field(default_factory=dict)
    file_names: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, Size] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    largest: float = 0.0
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
        wanted = "poly" in record or (
            self.keeps_shapes and ("keypoints" in record or "segmentation" in record)
        )
        if (shape := _Shape.of(record) if wanted else None) and shape.form is Form.ORIENTED:
            record["bbox"] = [*shape.points.min(axis=0).tolist(), *np.ptp(shape.points, axis=0).tolist()]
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
            numbers.extend((category, x + w / 2, y + h / 2, w, h, score))
            self.largest = max(self.largest, x, y, w, h)
            self.scored = self.scored or "score" in record
            if isinstance(name := record.get("category_name"), str) and name.strip():
                self.names[int(category)] = name.strip()
        else:
            self.faults[image] = self.faults.get(image, 0) + 1
        return _RESULT


def _load(path: Path, codec: str | None, *, shapes: bool = False) -> _Document:
    format, document = Coco(), _Document(shapes)
    content = format.read_bytes(path) or b""
    no_results = InputError(
        f"{path} is no COCO results file: it needs a list of objects with image_id, category_id, "
        "bbox and score."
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
    categories = file.categories.items()
    has_numbered_classes = all(key.removeprefix("-").isdecimal() for key in file.categories)
    if not (has_numbered_classes and all(each.name for each in file.images.values())):
        raise InputError(
            f"{path}: every image needs an id and a file_name, and every category an id and a name."
        )
    document.lists_images = bool(file.images)
    document.file_names |= {key: each.name or "" for key, each in file.images.items()}
    document.sizes = {key: each.size for key, each in file.images.items() if each.size}
    document.names |= {int(key): each.name.strip() for key, each in categories}
    return document


def _coco_files(folder: Path, codec: str | None, but: Path | None = None) -> dict[Path, _Document]:
    documents = {}
    for path in [folder / name for name in some_entries(folder) if name.lower().endswith(".json")][:20]:
        if path != but:
            with contextlib.suppress(InputError):
                documents[path] = _load(path, codec)
    return documents


def results_file_in(folder: Path, codec: str | None) -> Path | None:
    found = [path for path, document in _coco_files(folder, codec).items() if document.scored]
    if len(found) > 1:
        raise InputError(
            f"{folder} holds several results files. Name one: {', '.join(p.name for p in found)}."
        )
    return found[0] if found else None


class CocoPredictions:
    layout = Layout(LEFT_TOP)

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self._path, self._codec = path, dataset.style.codec
        document = _load(path, self._codec, shapes=True)
        self.notices, self.read_once = list[str](), [path]
        self.is_unscored = not document.scored
        by_ultralytics = (
            not document.lists_images
            and bool(document.file_names)
            and all(_is_id_of(image, name) for image, name in document.file_names.items())
        )
        if not document.lists_images and not by_ultralytics:
            self._resolve_beside(document)
        self.names = dict(sorted(document.names.items()))
        self._boxes = {
            image: Boxes.from_rows(np.reshape(numbers, (-1, 6)))
            for image, numbers in document.numbers.items()
        }
        self._faults, self._sizes, self._shapes = document.faults, document.sizes, document.shapes
        if 0 < document.largest <= 1:
            raise InputError(f"The boxes in {path} look normalised. COCO boxes are in pixels: scale them.")
        self._name_images(document.file_names, dataset)
        if not document.file_names and self._boxes:
            self._resolve_by_fit(dataset)
        if not self.names:
            self._number_classes(dataset, by_ultralytics)

    def other_layouts(self) -> Sequence[Layout]:
        return Layout(CORNERS), Layout(CENTRE)

    def _name_images(self, file_names: dict[str, str], dataset: Dataset) -> None:
        self._ids = {file_names.get(image, image): image for image in (*file_names, *self._boxes)}
        self._names = NamesByImage(
            self._ids, dataset.index_images, StatedIn(self._path), by_number=not file_names
        )

    def _resolve_by_fit(self, dataset: Dataset) -> None:
        """Numbered ids may be the files' names, or come from an annotations file in the dataset."""
        if not all(image.isdecimal() for image in self._boxes):
            return
        sample = labelled_sample(dataset, bool)
        best, fits = None, closeness(sample, self.read).overlap
        if sample and fits >= sum(len(labelled) for _, _, labelled in sample) / 2:
            return
        folders = (
            dataset.root,
            *(dataset.root / name for name in some_entries(dataset.root) if name.lower().startswith("annot")),
        )
        for folder in folders:
            for path, other in self._files_listing(self._boxes.keys(), folder).items():
                self._name_images(other.file_names, dataset)
                if (overlap := closeness(sample, self.read).overlap) > fits:
                    best, fits = (path, other), overlap
        self._name_images(best[1].file_names if best else {}, dataset)
        if best:
            self.names = dict(sorted((best[1].names | self.names).items()))
            self.read_once.append(best[0])
            self.notices.append(
                f"The image ids in {self._path.name} are read by {dataset.relative(best[0])}."
            )
        elif sample:
            self.notices.append(
                f"The image ids in {self._path.name} are taken for file names, and fit the labels poorly. "
                "If they come from an annotations file, put that beside it."
            )

    def read(self, image: str, size: Size, stamp: object = None) -> tuple[Boxes | None, list[Message]]:
        try:
            entry = self._names.name_of(image)
        except Ambiguous as error:
            return None, [Message(f"its predictions are not used: {error}", Place(image))]
        if entry is None:
            return None, []
        key, messages = self._ids[entry], []
        width, height = self._sizes.get(key, size)
        if (width, height) != size:
            messages.append(f"it gives {image} as {width} × {height}, but that is {size[0]} × {size[1]}")
        if faults := self._faults.get(key):
            messages.append(
                f"{counted(faults, 'result')} for {image} left out: each needs a category_id, "
                "a bbox of x, y, width and height, and a score from 0 to 1"
            )
        found = self._boxes.get(key, NO_BOXES)
        if self.layout.shape != LEFT_TOP:
            rows = np.column_stack([found.classes, found.corners[:, :2], found.sides, found.scores])
            found = Boxes.of(list(filter(None, map(self.layout.box, rows.tolist()))))
        elif shapes := self._shapes.get(key):
            found = with_outlines(
                found, [each and each.outline for each in map(shapes.get, range(len(found)))]
            )
        found = found.by_falling_score()
        problems = [Message(message, Place(self._path.as_posix())) for message in messages]
        return None if faults and not len(found) else found, problems

    def stamp(self, image: str) -> object:
        found, problems = self.read(image, (0, 0))  # At size 0, a problem quotes the size in the file.
        if found is None and not problems:
            return None
        return None if found is None else found.to_bytes(), ascii(problems)

    def unmatched(self, images: Iterable[str]) -> list[str]:
        used = self._names.names_of(images)
        strays = [name for name, key in self._ids.items() if key in self._boxes and name not in used]
        return naturally_sorted(strays)

    def _files_listing(self, image_ids: Set[str], folder: Path) -> dict[Path, _Document]:
        """The folder's annotations files that list all of these images."""
        return {
            path: other
            for path, other in _coco_files(folder, self._codec, but=self._path).items()
            if other.lists_images and image_ids <= other.file_names.keys()
        }

    def _resolve_beside(self, results: _Document) -> None:
        """Take file and class names from the annotations file that the results were made for."""
        fitting = self._files_listing(results.numbers.keys(), self._path.parent)
        readings = {tuple(other.file_names[image] for image in results.numbers) for other in fitting.values()}
        if len(readings) > 1:
            raise InputError(
                f"The image ids in {self._path} fit {' and '.join(path.name for path in fitting)}, which "
                "name different images. Put the results in a folder with only their own annotations file."
            )
        if fitting:
            best = min(fitting.values(), key=lambda other: len(other.file_names))
            results.file_names, results.sizes = best.file_names, best.sizes
            results.names = best.names | results.names
            self.read_once += fitting

    def _number_classes(self, dataset: Dataset, by_ultralytics: bool) -> None:
        """Without names, ids are all there is, and COCO files usually count them from 1."""
        ids = {number for found in self._boxes.values() for number in found.classes.tolist()}
        known = dataset.names.by_id
        if not ids or 0 in ids:
            return
        if by_ultralytics:
            sparse = len(known) == len(_COCO_80) and known.get(0) == "person" and ids <= set(_COCO_80)
            for image, found in self._boxes.items():
                classes = np.searchsorted(_COCO_80, found.classes) if sparse else found.classes - 1
                self._boxes[image] = found.with_classes(classes)
            self.notices.append(
                f"{self._path.name} counts classes from 1, as Ultralytics does; 1 is read as 0."
            )
        elif not known or not ids <= known.keys():
            self.notices.append(
                advice(
                    f"{self._path.name} has no class names, and its ids may count from 1.",
                    "They are used as they are: put its annotations file beside it, or pair the classes with "
                    "{}.",
                    Option("class_map"),
                )
            )


def _is_id_of(image: str, file_name: str) -> bool:
    """Ultralytics' image id is the file's stem, as a number where it is one."""
    return image == file_name or image.lstrip("0") == stem(file_name).lstrip("0")
