"""Formats with a text file for each image and a row for each box: DOTA, KITTI and VisDrone."""

import contextlib
import itertools
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from hbb2obb_gui.core.boxes import Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, advice
from hbb2obb_gui.dataset.formats.annotation import Annotation, annotation_of, frame_between
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.yolo.grammar import line_fields, number_in
from hbb2obb_gui.dataset.text import decode, excerpt, head_and_tail, split_lines

_SNIFFED_LINES = 6
_THOUSANDS = re.compile(r"[1-9][.,][0-9]{3}")


class RowFormat(Format, ABC):
    suffixes = (".txt", ".dota")  # The second is hbb2obb's.
    usual_names: ClassVar[tuple[str, ...]] = ()  # The classes that come first, used or not.

    @abstractmethod
    def row(self, fields: list[str]) -> Annotation | None:
        """None for a header. Raises InputError with the cause."""

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        """A box of under a pixel is more likely some normalised YOLO line."""
        for line in head_and_tail(path).splitlines()[:_SNIFFED_LINES]:
            with contextlib.suppress(InputError):
                row = self._row_of(line.decode("latin-1"))  # Only its digits matter.
                if row and row.box and row.box.bounds[2:].max() > 1:
                    return True
        return False

    def read(self, content: bytes, given: Input) -> Contents:
        text, encoding = decode(content, given.file, given.codec)
        guessed = advice(
            f"Files that aren't UTF-8, read as {encoding.codec};",
            "if names look wrong, choose another encoding ({})",
            Option("encoding"),
        )
        given.notes.add(guessed, given.file, not (given.codec or encoding.is_unicode))
        annotations, is_whole = [], True
        for index, line in enumerate(split_lines(text), 1):
            place = f"{given.file}, line {index}"
            try:
                if row := self._row_of(line):
                    annotations.append(row._replace(place=place))
            except InputError as error:
                given.notes.add("Lines that can't be read, left out", f"{place}: {error}")
                is_whole = False
        classes = {name: name for name in self.usual_names}
        return Contents([ImageEntry(None, None, is_whole, annotations)], classes)

    def _row_of(self, line: str) -> Annotation | None:
        fields = line_fields(line)
        return self.row(fields) if fields else None


class Dota(RowFormat):
    """Four corners in pixels, a class name, and 1 or 2 for a difficult box."""

    key = "dota"
    title = "DOTA"

    def row(self, fields: list[str]) -> Annotation | None:
        if fields[0].lower().startswith(("imagesource", "gsd", "acquisition")):
            return None
        corners, words = fields[:8], fields[8:]
        difficult = number_in(words[-1]) if len(words) > 1 else None
        if not words or number_in(words[0]) is not None:
            raise InputError("a DOTA row is eight numbers, a class name and perhaps a difficulty")
        name = " ".join(words if difficult is None else words[:-1])
        stated = {"score": difficult} if difficult and difficult % 1 else {"difficult": bool(difficult)}
        return annotation_of(name, Outline.of(_numbers(corners), oriented=True), stated)


class Kitti(RowFormat):
    """A class name, truncation, occlusion, alpha, the box's edges, seven 3D values and perhaps a score."""

    key = "kitti"
    title = "KITTI"

    def row(self, fields: list[str]) -> Annotation:
        words = list(itertools.takewhile(lambda field: number_in(field) is None, fields))
        values = _numbers(fields[len(words) :])
        if not words or len(values) not in (14, 15):
            raise InputError("a KITTI row is a class name and 14 or 15 numbers")
        marks = {"truncated": values[0] > 0, "occluded": values[1] in (1, 2)}  # 3 is "unknown".
        others = {"3D box": values[7] > 0, "score": values[14] if values[14:] else None}
        return annotation_of(" ".join(words), frame_between(values[3:7]), marks | others)


class VisDrone(RowFormat):
    """Left, top, width, height, score, category, truncation and occlusion."""

    key = "visdrone"
    title = "VisDrone"
    # Categories 1 to 10, in the order that gives them Ultralytics' ids.
    usual_names = (
        *("pedestrian", "people", "bicycle", "car", "van"),
        *("truck", "tricycle", "awning-tricycle", "bus", "motor"),
    )
    _names = ("ignored regions", *usual_names, "others")

    def row(self, fields: list[str]) -> Annotation:
        if len(fields) != 8:
            raise InputError(f"a VisDrone row is 8 numbers, not {len(fields)}")
        x, y, width, height, score, category, truncation, occlusion = _numbers(fields)
        if category not in range(len(self._names)) or not 0 <= score <= 1:
            raise InputError(
                "the fifth number should be a score from 0 to 1, and the sixth a category up to 11"
            )
        if score % 1 == 0 and (odd := next(filter(_THOUSANDS.fullmatch, fields), None)):
            raise InputError(f"“{odd}” should be whole pixels, without a mark for thousands")
        name = self._names[int(category)]
        is_ignored = score == 0 and name in self.usual_names  # As VisDrone's evaluation has it.
        confidence = score % 1 or None  # Labels have 0 or 1 here.
        stated = {"truncated": truncation, "occluded": occlusion, "score": confidence, "category": is_ignored}
        return annotation_of(
            self._names[0] if is_ignored else name, frame_between((x, y, x + width, y + height)), stated
        )


def _numbers(fields: Sequence[str]) -> list[float]:
    values = [number(number_in(field)) for field in fields]
    for field, value in zip(fields, values, strict=True):
        if math.isnan(value):
            raise InputError(f"{excerpt(field)} should be a number")
    return values
