"""Recognising, importing and exporting MOT. Its pixels are taken as they are written, as CVAT takes them."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Box
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.folders import fold, naturally_sorted
from hbb2obb_gui.dataset.formats.annotation import IS_CROWD, TRACK, Annotation, Details
from hbb2obb_gui.dataset.formats.base import Contents, Context, ImageEntry, Input, WriteOptions
from hbb2obb_gui.dataset.formats.collection import (
    LOST_MASK,
    LOST_OUTLINE,
    Collection,
    LabelledImage,
    class_key,
    copy_image,
    with_unique_names,
    write_new,
)
from hbb2obb_gui.dataset.formats.columns import BoxForm
from hbb2obb_gui.dataset.formats.mot.file import REMEMBERED_ROWS, MotFile
from hbb2obb_gui.dataset.formats.mot.frames import frame_numbers, frames_folder
from hbb2obb_gui.dataset.formats.mot.rows import FLAG, FRAME, ID, NEW_OBJECT, VISIBILITY, Cells
from hbb2obb_gui.dataset.formats.numbers import LARGEST, number, spelt
from hbb2obb_gui.dataset.formats.records import ONLY_CLASS, SCORE, RecordLabels, part_of
from hbb2obb_gui.dataset.formats.shared import SharedFormat
from hbb2obb_gui.dataset.labels.tracks import track_id
from hbb2obb_gui.dataset.names.choice import REGION_NAMES
from hbb2obb_gui.dataset.names.plain import quoted, without_gaps
from hbb2obb_gui.dataset.text import MEGABYTE, head_and_tail, one_line

_SNIFFED_BYTES, _SNIFFED_ROWS = 4096, 20
_TRUTH = re.compile(r"(?<![a-z])gt(?![a-z])|ground.?truth|^annotations/")
_FRAMES, _RENAMED = "img1", "Images named after their frame"
_QUICK = msgspec.json.Decoder(tuple[str | None, list[float], Any, dict[str, float], Any], strict=False)
_IGNORED = {IS_CROWD: True}
_NO_BOX = [-1, 0, 0, 0, 0]  # The id and the box of a row that only stands in for a deleted one.


class MotLabels(RecordLabels):
    plain = NEW_OBJECT
    ends_at_edge = False  # MOT's boxes hold the whole object, also where it is outside the image.

    def _annotation(self, line: str) -> Annotation:
        return _usual_annotation(line) or super()._annotation(line)

    @cached_property
    def _tracked_example(self) -> str:
        return NEW_OBJECT.line


class Mot(SharedFormat):
    key = "mot"
    title = "MOT"
    export_title = "MOT (MOTChallenge)"
    suffixes = (".txt",)
    folders = ("gt", "annotations")
    max_bytes = 512 * MEGABYTE
    labels = MotLabels
    object_noun = "row"
    keeps_tracks = offers_opening = True
    ends_at_edge = MotLabels.ends_at_edge

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        """Also a detector's or a tracker's results."""
        is_so_called = path.name.lower() in ("gt.txt", "det.txt")
        if is_so_called and path.parent.name == path.stem and path.is_file() and not head_and_tail(path):
            return True
        if not self.has_suffix(path.name):
            return False
        start = head_and_tail(path)[:_SNIFFED_BYTES].decode("latin-1")
        rows = _first_rows(start)
        # Eight numbers are VisDrone's box. Six or seven are YOLO's, which has no commas.
        widths = (7, 9, 10) if "," in start else (9, 10)
        fit = [
            row
            for row in rows
            if (_is_row(row) or row[ID:FLAG] == _NO_BOX) and (is_so_called or len(row) in widths)
        ]
        is_next = (
            a[FRAME] == b[FRAME] or b[FRAME] - a[FRAME] in range(31) for a, b in itertools.pairwise(fit)
        )
        return 2 * len(fit) > len(rows) and (is_so_called or 2 * sum(is_next) >= len(fit) - 1)

    def holds_labels(self, path: Path) -> bool:
        """By its name too, since a tracker's results may look the same. Beside gt.txt lie its halves."""
        if not (_TRUTH.search(fold(f"{path.parent.name}/{path.name}")) and self.recognises(path)):
            return False
        return path.name.lower() == "gt.txt" or not path.with_name("gt.txt").exists()

    def image_folder(self, path: Path) -> Path | None:
        return frames_folder(path)

    def names_of_ids(self, found: Set[str], names: dict[int, str], file: Path) -> dict[int, str]:
        return names

    def open(self, content: bytes, context: Context) -> MotFile:
        return MotFile(self, content, context)

    def read(self, content: bytes, given: Input) -> Contents:
        file = self.open(content, given.context)
        for notice in file.notices:
            given.notes.say(notice)
        scored = given.as_predictions and file.dialect.is_scored
        records = {key: file.records(key, scored=scored) for key in file.images}
        if scored:
            _rescale([record.fields for own in records.values() for record in own])

        def entries() -> Iterator[ImageEntry]:
            for key in tracked(list(records), f"Reading {given.file}", given.progress):
                labels = self.parse(part_of(record.line for record in records.pop(key)), file.context)
                yield file.images[key]._replace(annotations=self._entry_of(labels, given).annotations)

        names = without_gaps(file.dialect.names).values() if max(file.usual_names, default=0) < 10_000 else ()
        return Contents(
            entries(), {str(at + file.dialect.first_class): class_key(n) for at, n in enumerate(names)}
        )

    def write(self, collection: Collection, folder: Path, options: WriteOptions, progress: Progress) -> None:
        """Each folder of images is a sequence."""
        sequences = defaultdict[PurePosixPath, dict[str, LabelledImage]](dict)
        for item in with_unique_names(collection.items, collection.notes):
            home = item.name.parent.parent if item.name.parent.name == _FRAMES else item.name.parent
            sequences[item.split / home][str(item.name)] = item
        names = "".join(f"{quoted(one_line(name))}\n" for name in collection.names)
        for home, by_name in sequences.items():
            items = [by_name[name] for name in naturally_sorted(list(by_name))]
            frames, rows = frame_numbers([item.name.name for item in items]), list[str]()
            unused = itertools.count(max(int(item.boxes.track_ids.max(initial=0)) for item in items) + 1)
            for frame, item in zip(frames, tracked(items, "Writing", progress), strict=True):
                name = f"{frame:06}{item.name.suffix}"
                collection.notes.add(_RENAMED, f"{item.origin} → {name}", name != item.name.name)
                copy_image(item, folder / home / _FRAMES / name)
                rows += _rows(frame, item, unused, collection)
            facts = {"name": home.name or "sequence", "imDir": _FRAMES, "seqLength": max(frames)}
            facts |= {
                "imWidth": items[0].size[0],
                "imHeight": items[0].size[1],
                "imExt": items[0].name.suffix,
            }
            write_new(
                folder / home / "seqinfo.ini",
                "".join(["[Sequence]\n", *(f"{k}={v}\n" for k, v in facts.items())]),
            )
            write_new(folder / home / "gt" / "gt.txt", "".join(rows))
            write_new(folder / home / "gt" / "labels.txt", names)


@lru_cache(REMEMBERED_ROWS)
def _usual_annotation(line: str) -> Annotation | None:
    """The quick way, since a crowded frame has hundreds of rows. None for a faulty one."""
    with suppress(ValueError):
        name, (x, y, width, height), _, fields, _ = _QUICK.decode(line)
        if name != "" and min(width, height) >= 0 and abs(x) + abs(y) + width + height < LARGEST:
            bounds = np.array((x + width / 2, y + height / 2, width, height))
            box = Box(0, bounds, fields.get(SCORE, math.nan), None, track_id(fields.get(TRACK, NO_TRACK)))
            details = Details(_IGNORED if IS_CROWD in fields else {}, visibility=fields.get(VISIBILITY, 1))
            return Annotation(name or ONLY_CLASS, box, details=details, track_field=(TRACK,))
    return None


def _first_rows(start: str) -> list[list[float]]:
    lines = start.splitlines()[:_SNIFFED_ROWS]
    lines = [line for line in lines if line.lstrip(' "')[:1].isdecimal()]
    cells = Cells("".join(lines[:1]))
    return [list(map(number, cells.of(line))) for line in lines]


def _is_row(row: list[float]) -> bool:
    """Only a detection, whose id is -1, may have a confidence over 1."""
    if not 6 <= len(row) <= 10 or row[FRAME] % 1 != 0 or row[ID] % 1 != 0 or not min(row[4:6]) > 1:
        return False
    return row[ID] == NO_TRACK or all(each <= 1 for each in row[FLAG : FLAG + 1])


def _rescale(results: list[dict[str, str]]) -> None:
    """Old detectors' scores have any range, such as DPM's -0.5 to 4. They keep their order."""
    scores = [number(each[SCORE]) for each in results]
    low, high = min(0, *scores), max(1, *scores)
    for each, score in zip(results, scores, strict=True) if (low, high) != (0, 1) else ():
        each[SCORE] = str((score - low) / (high - low))


def _rows(frame: int, item: LabelledImage, unused: Iterator[int], collection: Collection) -> Iterator[str]:
    notes = collection.notes
    notes.add(
        "Unlabelled images, which MOT's readers will take for empty ones", item.origin, not item.labelled
    )
    taken = {NO_TRACK}
    for box, details in item.detailed_boxes():
        is_ignored = details.marks.get(IS_CROWD, False) or collection.names[box.class_id] in REGION_NAMES
        notes.lose_marks(details.marks, item.origin, kept=[IS_CROWD])
        notes.add(LOST_MASK, item.origin, bool(details.mask and details.mask.is_more_than(box)))
        if box.outline:
            notes.add(LOST_OUTLINE[box.form], item.origin)
        if box.track in taken:
            notes.add("Boxes with no track id of their own, each given one", item.origin, not is_ignored)
            box = box._replace(track=next(unused))
        taken.add(box.track)
        numbers = (spelt(each, "0") for each in BoxForm.LEFT_TOP.numbers(box.bounds.tolist()))
        cells = frame, box.track, *numbers, int(not is_ignored), box.class_id + 1, f"{details.visibility:g}"
        yield ",".join(map(str, cells)) + "\n"
