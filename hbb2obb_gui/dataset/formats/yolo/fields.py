"""The fields of a YOLO row: its class, its shape, perhaps a score or an id, and a comment."""

import math
from collections.abc import Collection, Sequence

from hbb2obb_gui.dataset.formats.yolo.grammar import (
    line_fields,
    number_in,
    read_line,
    with_class,
    with_numbers,
)
from hbb2obb_gui.dataset.formats.yolo.shapes import Task, table_of
from hbb2obb_gui.dataset.labels.objects import CLASS, SHAPE, Field, Fields, Key, LabelObject, Role
from hbb2obb_gui.dataset.text import line_end

LAST_FIELD, _COMMENT, _VISIBILITY = ("last field",), ("comment",), ("visibility",)


def row_fields(task: Task, has_ids: bool, line: str) -> Fields:
    table = table_of([read_line(line)], task)
    if not len(table.box_lines):
        return {("line",): Field(" ".join(line.split()))}
    fields: dict[Key, Field] = {CLASS: Field(int(table.numbers[0, 0]))}
    if table.outlines is not None and table.outlines[0].visibility:
        fields[_VISIBILITY] = Field(list(table.outlines[0].visibility), Role.ATTACHED)
    if not math.isnan(table.numbers[0, 5]):
        last = line_fields(line)[-1]
        number = number_in(last)
        is_score = not has_ids and number is not None and 0 <= number <= 1
        fields[LAST_FIELD] = Field(
            last if number is None else number, Role.DERIVED if is_score else Role.PLAIN
        )
    if comment := line.partition("#")[2].strip():
        fields[_COMMENT] = Field(comment)
    return fields


def shape_and_rest(task: Task, line: str) -> tuple[list[str], list[str]]:
    """The fields after the class: those of the shape, and the one that may follow it."""
    fields = line_fields(line)[1:]
    is_all_shape = math.isnan(table_of([read_line(line)], task).numbers[0, 5])
    return (fields, []) if is_all_shape else (fields[:-1], fields[-1:])


def row_with_fields(
    task: Task, line: str, source: LabelObject, keys: Collection[Key], shape: Sequence[str]
) -> str:
    """As `Labels.with_fields`. `shape` is the source's, in the units of `line`."""
    own_shape, own_rest = shape_and_rest(task, line)
    shape = shape if SHAPE in keys or _VISIBILITY in keys else own_shape
    rest = shape_and_rest(task, source.line)[1] if LAST_FIELD in keys else own_rest
    line = with_numbers(line, [*shape, *rest])
    if _COMMENT in keys:
        comment = source.line.partition("#")[2].rstrip()
        line = line.partition("#")[0].rstrip() + (f" #{comment}" if comment else "") + line_end(line)
    return with_class(line, source.fields[CLASS].value) if CLASS in keys else line
