"""Ultralytics' NDJSON: a line for the dataset, then one for each image. Its URLs are never fetched."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hbb2obb_gui.core.boxes import Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.formats.annotation import Annotation, Details, annotation_of, polygon
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import class_key
from hbb2obb_gui.dataset.formats.json_lines import object_in
from hbb2obb_gui.dataset.formats.numbers import number, stated_size
from hbb2obb_gui.dataset.formats.records import are_ids
from hbb2obb_gui.dataset.formats.shared import MAX_SHARED_BYTES
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.text import decode, split_lines

_KEYS = {"detect": "boxes", "segment": "segments", "pose": "pose", "obb": "obb"}  # By task.
_PERCENT = 100


class Ndjson(Format):
    key = "ndjson"
    title = "NDJSON"
    suffixes = (".ndjson", ".jsonl")
    sign = rb'^\{[^\n]*"type"\s*:\s*"dataset"|"annotations"\s*:\s*\{\s*"(?:boxes|segments|pose|obb)"'
    many_images = True
    max_bytes = MAX_SHARED_BYTES

    def read(self, content: bytes, given: Input) -> Contents:
        records = _records(content, given)
        dataset = next(records, ("", {}))[1]
        if "file" in dataset or not dataset:
            raise InputError(f"{given.file} doesn't start with the dataset's own line. Export it again.")
        if (task := str(dataset.get("task") or "detect").strip().lower()) not in _KEYS:
            raise InputError(f"{given.file} is for the task {task}, which has no boxes.")
        dataset["task"] = task
        stated = dataset.get("class_names") or dataset.get("names")
        pairs = (
            stated.items()
            if isinstance(stated, dict)
            else enumerate(stated if isinstance(stated, list) else ())
        )
        named = {int(key): class_name(name) for key, name in pairs if are_ids([str(key)])}
        names = {str(key): named.get(key) or str(key) for key in range(max(named, default=-1) + 1)}
        entries = (_entry(record, place, dataset, names, given) for place, record in records)
        return Contents(filter(None, entries), {key: class_key(name) for key, name in names.items()})


def _records(content: bytes, given: Input) -> Iterator[tuple[str, dict[str, Any]]]:
    lines = split_lines(decode(content, given.file, given.codec, guess=False)[0])
    for at, line in enumerate(tracked(lines, f"Reading {given.file}", given.progress), 1):
        try:
            if line.strip():
                yield f"{given.file}, line {at}", object_in(line, f"{given.file}, line {at}")
        except InputError as error:
            if at == 1:
                raise
            given.notes.add("Faulty lines, left out", str(error).partition(". ")[0])


def _entry(
    record: Mapping[str, Any], place: str, dataset: Mapping[str, Any], names: Mapping[str, str], given: Input
) -> ImageEntry | None:
    file, url, lists = record.get("file"), str(record.get("url") or ""), record.get("annotations") or {}
    if not (file or url) or not isinstance(lists, dict):
        given.notes.add("Faulty lines, left out", place)
        return None
    lists = {key: rows for key, rows in lists.items() if rows and isinstance(rows, list)}
    # An image may have the same objects in several shapes.
    key = next(filter(lists.__contains__, (_KEYS[dataset["task"]], *_KEYS.values())), "")
    for other in lists.keys() - {key}:
        given.notes.add(f"Annotations under “{other}”, left out", place, len(lists[other]))
    annotations = [_annotation(key, row, dataset, names)._replace(place=place) for row in lists.get(key, ())]
    size, split = stated_size(record.get("width"), record.get("height")), str(record.get("split") or "")
    return ImageEntry(
        str(file or url), size, bool(key or not lists), annotations, split, url, in_percent=True
    )


def _annotation(key: str, row: object, dataset: Mapping[str, Any], names: Mapping[str, str]) -> Annotation:
    class_id, *values = map(number, row if isinstance(row, list) and row else [None])
    name = (
        names.get(f"{class_id:.0f}", f"{class_id:.0f}") if class_id >= 0 and class_id.is_integer() else None
    )
    numbers = [value * _PERCENT for value in values]
    if key == "segments" and len(numbers) != 4:
        return annotation_of(name, polygon(numbers), {})
    if key == "obb":
        return annotation_of(
            name, Outline.of(numbers if len(numbers) == 8 else [math.nan] * 2, oriented=True), {}
        )
    is_whole = len(numbers) == 4 or (key == "pose" and len(numbers) > 4)
    annotation = annotation_of(name, Frame._make([*(numbers[:4] if is_whole else [math.nan] * 4), 0]), {})
    return _with_keypoints(annotation, values[4:], dataset) if annotation.box and values[4:] else annotation


def _with_keypoints(annotation: Annotation, values: list[float], dataset: Mapping[str, Any]) -> Annotation:
    shape = dataset.get("kpt_shape")
    has_flags = len(values) % 3 == 0 and set(values[2::3]) <= {0, 1, 2}
    width = shape[1] if isinstance(shape, list) and shape[1:] in ([2], [3]) else 3 if has_flags else 2
    if len(values) % width or not all(map(math.isfinite, values)) or not annotation.box:
        return annotation._replace(others=("keypoints",))
    table = np.reshape(values, (-1, int(width)))
    seen = table[:, 2] if width == 3 else np.where(table.min(axis=1) >= 0, 2.0, 0.0)
    points = Outline.of(np.where(seen[:, None] > 0, table[:, :2] * _PERCENT, 0), oriented=False)
    flip, names = dataset.get("flip_idx"), dataset.get("kpt_names")
    if isinstance(names, dict):  # By class.
        names = next(iter(names.values()), None) if len(names) == 1 else None
    is_order = isinstance(flip, list) and sorted(map(str, flip)) == sorted(map(str, range(len(table))))
    skeleton = Skeleton.of(names if isinstance(names, list) and len(names) == len(table) else None, None)
    skeleton = skeleton.padded(len(table))._replace(
        flip=tuple(map(int, flip or ())) if is_order else (), has_flags=width == 3
    )
    box = annotation.box._replace(outline=replace(points, visibility=tuple(seen.tolist())))
    return annotation._replace(box=box, details=Details(skeleton=skeleton))
