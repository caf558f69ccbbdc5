"""Ultralytics' NDJSON: a line for the dataset, then one for each image. Its URLs are never fetched."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hbb2obb_gui.core.boxes import Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.formats.annotation import BAD_NUMBER, Annotation, Details, annotation_of, polygon
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import Notes, class_key
from hbb2obb_gui.dataset.formats.json_text import object_in
from hbb2obb_gui.dataset.formats.numbers import number, stated_size
from hbb2obb_gui.dataset.formats.records import are_ids
from hbb2obb_gui.dataset.formats.shared import MAX_SHARED_BYTES
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.text import decode, split_lines

_KEYS = {"detect": "boxes", "segment": "segments", "pose": "pose", "obb": "obb"}  # By task.
_PERCENT = 100
_FAULTY = "Faulty lines, left out"
_Record = dict[str, Any]


class Ndjson(Format):
    key = "ndjson"
    title = "NDJSON"
    suffixes = (".ndjson", ".jsonl")
    sign = rb'^\{[^\n]*"type"\s*:\s*"dataset"|"annotations"\s*:\s*\{\s*"(?:boxes|segments|pose|obb)"'
    many_images = True
    max_bytes = MAX_SHARED_BYTES

    def read(self, content: bytes, given: Input) -> Contents:
        records = _records(content, given)
        _, dataset = next(records, ("", {}))
        if "file" in dataset or not dataset:
            raise InputError(f"{given.file} doesn't start with the dataset's own line. Export it again.")
        task = str(dataset.get("task") or "detect").strip().lower()
        if task not in _KEYS:
            raise InputError(f"{given.file} is for the task {task}, which has no boxes.")
        dataset |= {"task": task, "class_names": _class_names(dataset)}
        entries = (_entry(record, place, dataset, given.notes) for place, record in records)
        classes = {key: class_key(name) for key, name in dataset["class_names"].items()}
        return Contents(filter(None, entries), classes)


def _records(content: bytes, given: Input) -> Iterator[tuple[str, _Record]]:
    lines = split_lines(decode(content, given.file, given.codec, guess=False)[0])
    for at, line in enumerate(tracked(lines, f"Reading {given.file}", given.progress), 1):
        try:
            if line.strip():
                yield f"{given.file}, line {at}", object_in(line, given.file, at)
        except InputError as error:
            if at == 1:
                raise
            given.notes.add(_FAULTY, str(error).partition(". ")[0])


def _class_names(dataset: _Record) -> dict[str, str]:
    """By id, with no gaps."""
    stated = dataset.get("class_names") or dataset.get("names")
    if not isinstance(stated, dict):
        stated = dict(enumerate(stated)) if isinstance(stated, list) else {}
    named = {int(key): class_name(name) for key, name in stated.items() if are_ids([str(key)])}
    return {str(key): named.get(key) or str(key) for key in range(max(named, default=-1) + 1)}


def _entry(record: _Record, place: str, dataset: _Record, notes: Notes) -> ImageEntry | None:
    file, url, lists = record.get("file"), str(record.get("url") or ""), record.get("annotations") or {}
    if not (file or url) or not isinstance(lists, dict):
        notes.add(_FAULTY, place)
        return None
    lists = {key: rows for key, rows in lists.items() if rows and isinstance(rows, list)}
    # An image may have the same objects in several shapes.
    key = next((each for each in (_KEYS[dataset["task"]], *_KEYS.values()) if each in lists), "")
    for other in lists.keys() - {key}:
        notes.add(f"Annotations under “{other}”, left out", place, len(lists[other]))
    annotations = [_annotation(key, row, dataset)._replace(place=place) for row in lists.get(key, ())]
    size, split = stated_size(record.get("width"), record.get("height")), str(record.get("split") or "")
    is_labelled = bool(key or not lists)
    return ImageEntry(str(file or url), size, is_labelled, annotations, split, url, in_percent=True)


def _annotation(key: str, row: object, dataset: _Record) -> Annotation:
    class_id, *values = map(number, row if isinstance(row, list) and row else [None])
    name = str(int(class_id)) if class_id >= 0 and class_id.is_integer() else None
    name, numbers = dataset["class_names"].get(name, name), [value * _PERCENT for value in values]
    if key == "obb" and len(numbers) == 8:
        return annotation_of(name, Outline.of(numbers, oriented=True), {})
    if key == "segments" and len(numbers) != 4:
        return annotation_of(name, polygon(numbers), {})
    if len(numbers) < 4 or key == "obb" or (len(numbers) > 4 and key != "pose"):
        return Annotation(name or "", None, BAD_NUMBER)
    annotation = annotation_of(name, Frame._make([*numbers[:4], 0]), {})
    return _with_keypoints(annotation, values[4:], dataset) if values[4:] else annotation


def _with_keypoints(annotation: Annotation, values: list[float], dataset: _Record) -> Annotation:
    shape = dataset.get("kpt_shape")
    has_flags = len(values) % 3 == 0 and set(values[2::3]) <= {0, 1, 2}
    if isinstance(shape, list) and len(shape) == 2:
        has_flags = shape[1] == 3
    width = 3 if has_flags else 2
    if len(values) % width or not all(map(math.isfinite, values)) or not annotation.box:
        return annotation._replace(others=("keypoints",))
    table = np.reshape(values, (-1, width))
    seen = table[:, 2] if has_flags else 2.0 * ((table.min(axis=1) >= 0) & table.any(axis=1))
    points = Outline.of(np.where(seen[:, None] > 0, table[:, :2] * _PERCENT, 0), oriented=False)
    box = annotation.box._replace(outline=replace(points, visibility=tuple(seen.tolist())))
    skeleton = _skeleton(dataset, len(table))._replace(has_flags=has_flags)
    return annotation._replace(box=box, details=Details(skeleton=skeleton))


def _skeleton(dataset: _Record, count: int) -> Skeleton:
    flip, names = dataset.get("flip_idx"), dataset.get("kpt_names")
    if isinstance(names, dict) and len(names) == 1:  # By class.
        (names,) = names.values()
    skeleton = Skeleton.of(names if isinstance(names, list) and len(names) == count else None, None)
    if isinstance(flip, list) and sorted(map(str, flip)) == sorted(map(str, range(count))):
        return skeleton.padded(count)._replace(flip=tuple(map(int, flip)))
    return skeleton.padded(count)
