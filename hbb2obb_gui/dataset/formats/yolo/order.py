"""Rows whose fields are in another order than class xc yc w h, or mean something else."""

import math

from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, Columns
from hbb2obb_gui.dataset.formats.yolo.grammar import (
    BOX_FORM,
    Row,
    RowKind,
    field_spans,
    line_fields,
    number_in,
    read_line,
)
from hbb2obb_gui.dataset.text import excerpt


def box_places(columns: Columns) -> list[int]:
    return list(map(columns.words.index, columns.form.value))


def class_first(line: str, columns: Columns | None) -> str:
    """Only the class, the box's four numbers and any confidence, with the row's own punctuation."""
    if not columns:
        return line
    spans, fields, place = field_spans(line), line_fields(line), columns.place_of(CLASS)
    kept = ["0" if place is None else fields[place], *(fields[at] for at in box_places(columns))]
    kept += [fields[at] for at, word in enumerate(columns.words) if word == CONFIDENCE]
    return line[: spans[0][0]] + line[spans[0][1] : spans[1][0]].join(kept) + line[spans[-1][1] :]


def read_row(line: str, columns: Columns | None) -> Row:
    """As `read_line`. A box's sixth number is its confidence, or infinite if it has only other fields."""
    if not columns or not (fields := line_fields(line)):
        return read_line(line)
    if all(number_in(field) is None for field in fields):
        return Row(RowKind.WORDS, fault=f"{excerpt(line)} is text, not a box")
    if len(fields) < len(columns.words):
        return Row(RowKind.FAULT, fault=f"{excerpt(line)} has only {len(fields)} of the fields {columns}")
    row = read_line(class_first(line, columns))
    if row.kind is not RowKind.BOX:
        return Row(RowKind.FAULT, fault=row.fault.replace(BOX_FORM, str(columns)))
    bounds = columns.form.frame(row.numbers[1:5])[:4]
    if min(bounds[2:]) < 0:
        return Row(RowKind.FAULT, fault=f"the box has a negative size; a box is {columns}")
    others = [math.inf] * (len(fields) > 4 + (CLASS in columns.words))
    return Row(RowKind.BOX, (row.numbers[0], *bounds, *(row.numbers[5:] or others)))
