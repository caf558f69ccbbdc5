"""Formats with a text file for each image and a row for each box: DOTA, KITTI and VisDrone."""

import contextlib
import math
import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.discovery.roots import split_in, split_named
from hbb2obb_gui.dataset.exchange.records import Contents, Input, Record
from hbb2obb_gui.dataset.labels.grammar import line_fields, number_in
from hbb2obb_gui.dataset.labels.named import Item, number
from hbb2obb_gui.dataset.text import excerpt, split_lines

_LABEL_FOLDER = re.compile(r"label|annot", re.IGNORECASE)
Parse = Callable[[list[str]], Item | None]  # None for a header. Raises InputError with the cause.


def numbers(fields: Sequence[str]) -> list[float]:
    values = [number(number_in(field)) for field in fields]
    for field, value in zip(fields, values, strict=True):
        if math.isnan(value):
            raise InputError(f"{excerpt(field)} should be a number")
    return values


def is_row(parse: Parse, line: str) -> bool:
    """A box of under a pixel is more likely some normalised YOLO line."""
    with contextlib.suppress(InputError):
        row = _row(parse, line)
        return bool(row and row.box and row.box.bounds[2:].max() > 1)
    return False


def read_rows(parse: Parse, given: Input) -> Contents:
    own, notes = PurePosixPath(given.shown), given.notes
    folders = [part for part in own.parts[:-1] if not _LABEL_FOLDER.match(part)]
    above = given.file.parts[-3 if _LABEL_FOLDER.match(given.file.parent.name) else -2 : -1]
    split = next(filter(None, map(_split_of_folder, (*folders, *above))), "")
    record = Record(given.file, given.shown, [[*folders, own.stem]], split, None)
    record.folders = [part for part in folders if not _split_of_folder(part)]
    for index, line in enumerate(split_lines(given.text("a label file")), 1):
        place = f"{given.shown}, line {index}"
        try:
            row = _row(parse, line)
        except InputError as error:
            record.lose_box("Lines that can't be read, left out", f"{place}: {error}", notes)
            continue
        if row:
            record.add(row, place, notes)
    return [record], {}


def _row(parse: Parse, line: str) -> Item | None:
    fields = line_fields(line)
    return parse(fields) if fields else None


def _split_of_folder(name: str) -> str | None:
    return split_in(name) if name.lower().startswith("visdrone") else split_named(name)
