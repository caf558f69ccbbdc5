"""The fields of a YOLO row: its class, its shape, perhaps a score or an id, and a comment."""

import math
import re
from collections.abc import Collection, Sequence

from hbb2obb_gui.dataset.formats.yolo.grammar import (
    Span,
    field_spans,
    number_in,
    read_line,
    with_class,
    with_fields,
)
from hbb2obb_gui.dataset.formats.yolo.shapes import Table, Task, table_of
from hbb2obb_gui.dataset.labels.objects import CLASS, SHAPE, Field, Fields, Key, LabelObject, Role
from hbb2obb_gui.dataset.text import line_end

LAST_FIELD, _COMMENT, _VISIBILITY = ("last field",), ("comment",), ("visibility",)


def row_fields(task: Task, has_ids: bool, line: str) -> Fields:
    table = _table(task, line)
    if not len(table.box_lines):
        return {("line",): Field(" ".join(line.split()))}
    fields: dict[Key, Field] = {CLASS: Field(int(table.numbers[0, 0]))}
    if table.outlines is not None and table.outlines[0].visibility:
        fields[_VISIBILITY] = Field(list(table.outlines[0].visibility), Role.ATTACHED)
    if last := _last_field(table, line):
        number = number_in(last)
        is_score = not has_ids and number is not None and 0 <= number <= 1
        fields[LAST_FIELD] = Field(
            last if number is None else number, Role.DERIVED if is_score else Role.PLAIN
        )
    if comment := line.partition("#")[2].strip():
        fields[_COMMENT] = Field(comment)
    return fields


def shape_fields(task: Task, line: str) -> list[str]:
    return [line[start:end] for start, end in _shape_spans(line, _last_field(_table(task, line), line))]


def row_with_fields(
    task: Task, line: str, source: LabelObject, keys: Collection[Key], shape: Sequence[str]
) -> str:
    """As `Labels.with_fields`. `shape` is the source's, in the units of `line`."""
    own_last = _last_field(_table(task, line), line)
    spans = _shape_spans(line, own_last)
    own = [line[start:end] for start, end in spans]
    separator, point = line[spans[0][1] : spans[1][0]], "," if "," in "".join(own) else "."
    last = _last_field(_table(task, source.line), source.line) if LAST_FIELD in keys else own_last
    wanted = [*(shape if SHAPE in keys or _VISIBILITY in keys else own), *filter(None, [last])]
    spans = field_spans(line)[1:]
    own = [line[start:end] for start, end in spans]
    wanted = [each if number_in(each) is None else re.sub("[.,]", point, each) for each in wanted]
    # A number that stays keeps its spelling, and so does the space around it.
    changes = {
        span: new
        for span, old, new in zip(spans, own, wanted, strict=False)
        if number_in(old) != number_in(new) or number_in(new) is None
    }
    if len(wanted) != len(own):
        shared = min(len(wanted), len(own))
        changes[spans[shared - 1][1], spans[-1][1]] = "".join(separator + each for each in wanted[shared:])
    line = with_fields(line, changes)
    if _COMMENT in keys:
        comment = source.line.partition("#")[2].rstrip()
        line = line.partition("#")[0].rstrip() + (f" #{comment}" if comment else "") + line_end(line)
    return with_class(line, source.fields[CLASS].value) if CLASS in keys else line


def _table(task: Task, line: str) -> Table:
    return table_of([read_line(line)], task)


def _last_field(table: Table, line: str) -> str:
    """The field after the shape, if there is one."""
    if math.isnan(table.numbers[0, 5]):
        return ""
    return line[slice(*field_spans(line)[-1])]


def _shape_spans(line: str, last_field: str) -> list[Span]:
    return field_spans(line)[1 : -1 if last_field else None]
