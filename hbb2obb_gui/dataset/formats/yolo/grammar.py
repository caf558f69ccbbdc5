"""The grammar of one line of a label file: where its fields are, and what they mean."""

import math
import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from hbb2obb_gui.dataset.formats.numbers import LARGEST
from hbb2obb_gui.dataset.text import excerpt, line_end

BOX_FORM = "class xc yc w h"
LONGEST_LINE = 1_000_000  # A polygon of 25,000 points.

Span = tuple[int, int]
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_PLAIN_BOX = re.compile(r"[0-9]{1,9}(?=([ \t]))(?:\1+[0-9]{1,8}(?:\.[0-9]*)?){4,5}[ \r\n]*")
_PLAIN_POINTS = re.compile(r"[0-9]{1,9}(?: -?[0-9]{1,8}+(?:\.[0-9]*+)?){6,}+[ \r\n]*")
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]?,[0-9]{3}")
# Joined files have byte-order marks in the middle, and pasted text has zero-width spaces.
_SPACE = r"\s\ufeff\u200b\x1a"
_BETWEEN_SPACES = re.compile(rf'"([^"]*)"|([^{_SPACE};]+)')
_BETWEEN_COMMAS = re.compile(rf'"([^"]*)"|([^{_SPACE};,]+)')
_BETWEEN_SPACED_COMMAS = re.compile(rf'"([^"]*)"|([^{_SPACE};,]+(?:,[0-9]+)?)')
_SPACED_THOUSANDS = re.compile(r"(?<=[;\t])[0-9]{1,2}[ \xa0\u202f][0-9]{3}(?:[.,][0-9]+)?(?=[;\t\r\n])")
_SEPARATING_COMMA = re.compile(r",(?![0-9])|,[0-9.]*,|\.[0-9]*,")
_EMPTY_CELL = re.compile(r'[,;]\s*[,;]|""')
PUNCTUATION = re.compile(r'[,;"]')
_COLUMNS = (
    r"(class|cls|label|category|cat|object|obj|c|id)(class)?(id|idx|index|no|number)?",
    r"(box|bbox|norm)?(x|cx|xc|xcent(er|re)?|cent(er|re)x|xmid|midx)(n|norm|px)?",
    r"(box|bbox|norm)?(y|cy|yc|ycent(er|re)?|cent(er|re)y|ymid|midy)(n|norm|px)?",
    r"(box|bbox|norm|b)?(w|width)(n|norm|px)?",
    r"(box|bbox|norm|b)?(h|height)(n|norm|px)?",
)
_OTHER_COLUMN = re.compile(r"[xy](min|max|[0-9])|(min|max)[xy]|left|top|right|bottom|conf(idence)?|score")


class RowKind(Enum):
    BOX = auto()
    NOTHING = auto()  # Blank, a comment, or a header that names the usual columns.
    POINTS = auto()  # A class and more than five numbers, which `shapes` tells apart.
    DOTA = auto()
    KITTI = auto()
    VISDRONE = auto()
    WORDS = auto()  # Could be a header in another language.
    FAULT = auto()


# The rows that stand for an object, but that aren't read.
UNREAD = {
    RowKind.POINTS: "rows of an unknown form",
    RowKind.DOTA: "oriented boxes in DOTA's form",
    RowKind.KITTI: "boxes in KITTI's form",
    RowKind.VISDRONE: "boxes in VisDrone's form",
}


class Row(NamedTuple):
    kind: RowKind
    numbers: tuple[float, ...] = ()  # A box's sixth is infinite where that field is no number.
    fault: str = ""


def field_spans(line: str) -> list[Span]:
    """Where the fields are, without their quotes, and before any comment."""
    body = line[:LONGEST_LINE].partition("#")[0]
    pattern = _BETWEEN_SPACES
    if "," in body and ";" not in body and (_SEPARATING_COMMA.search(body) or len(body.split()) == 1):
        spaced = "." not in body and body.count(", ") >= 4
        pattern = _BETWEEN_SPACED_COMMAS if spaced else _BETWEEN_COMMAS
    spans = (found.span(found.lastindex or 0) for found in pattern.finditer(body))
    return [span for span in spans if span[0] < span[1]]


def line_fields(line: str) -> list[str]:
    return [line[start:end] for start, end in field_spans(line)]


def is_punctuated(line: str) -> bool:
    return bool(PUNCTUATION.search(line.partition("#")[0]))


def number_in(field: str) -> float | None:
    return float(field.replace(",", ".")) if _NUMBER.fullmatch(field.strip()) else None


def class_in(field: str) -> int | None:
    number = number_in(field)
    return int(number) if number is not None and 0 <= number < LARGEST and number.is_integer() else None


def read_line(line: str) -> Row:
    if _PLAIN_BOX.fullmatch(line) and "\t\t" not in line:  # The quick way.
        return Row(RowKind.BOX, tuple(map(float, line.split())))
    if len(line) > LONGEST_LINE:
        return _fault(f"the line has over {LONGEST_LINE:,} characters")
    if _PLAIN_POINTS.fullmatch(line):
        return _points(tuple(map(float, line.split())))
    spans = field_spans(line)
    if not spans:
        return Row(RowKind.NOTHING)
    fields = [line[start:end] for start, end in spans]
    parsed = [number_in(field) for field in fields]
    if all(number is None for number in parsed):
        return _words(line, fields)
    if _is_dota(fields):
        return Row(RowKind.DOTA, fault="an oriented box in DOTA's form, which isn't read")
    if len(fields) in (15, 16) and parsed[0] is None and None not in parsed[1:]:
        return Row(RowKind.KITTI, fault="a box in KITTI's form, which isn't read")
    if len(fields) == 6 and parsed[5] is None:
        parsed[5] = math.inf
    numbers = tuple(number for number in parsed if number is not None)
    if len(fields) < 5:
        return _fault(f"{excerpt(line)} has {len(fields)} of the 5 fields of a box, {BOX_FORM}")
    needed = spans[:5] if len(spans) <= 6 else spans
    if _EMPTY_CELL.search(line, 0, needed[-1][0]) or _lacks_first_field(line) or _skips_a_tab(line, needed):
        return _fault(f"a field is empty; a box is {BOX_FORM}")
    if len(fields) > 5 and max(map(line.count, ";\t")) >= 4 and (grouped := _SPACED_THOUSANDS.search(line)):
        return _fault(f"{excerpt(grouped[0])} may be one number or two; leave out the space")
    if class_in(fields[0]) is None:
        return _fault(f"the class {excerpt(fields[0])} is not a whole number from 0 up")
    if None in parsed:
        field = fields[parsed.index(None)]
        kind = "a finite number" if _NOT_FINITE.fullmatch(field) else "a number"
        return _fault(f"{excerpt(field)} is not {kind}; a box is {BOX_FORM}")
    if (
        6 < len(fields) <= 11
        and line.count(",") >= len(fields) - 1
        and not re.search("[.,]", "".join(fields))
    ):
        return _only_commas(len(fields))
    if "," in line and (doubt := _doubtful_comma(fields[1 : len(needed)])):
        return _fault(f"the comma in {excerpt(doubt)} may mark decimals or thousands; use a decimal point")
    if max(map(abs, numbers[1 : len(needed)])) >= LARGEST:
        return _fault("a coordinate is too large for any image")
    if len(fields) > 6:
        return _points(numbers)
    if min(numbers[3:5]) < 0:
        return _fault(f"the box has a negative size ({fields[3]} × {fields[4]}); a box is {BOX_FORM}")
    return Row(RowKind.BOX, numbers)


def _fault(message: str) -> Row:
    return Row(RowKind.FAULT, fault=message)


def _is_dota(fields: list[str]) -> bool:
    """Four corners, a class's name, and perhaps a difficulty."""
    return len(fields) in (9, 10) and number_in(fields[8]) is None and None not in map(number_in, fields[:8])


def _skips_a_tab(line: str, spans: list[Span]) -> bool:
    """An empty cell would shift the numbers after it. Equally many tabs throughout are only wide gaps."""
    return len({line.count("\t", a[1], b[0]) for a, b in pairwise(spans)} - {0}) > 1


def _lacks_first_field(line: str) -> bool:
    return line.lstrip().startswith((",", ";", '""'))


def _doubtful_comma(fields: list[str]) -> str | None:
    with_comma = [field for field in fields if "," in field]
    if with_comma and (all(map(_MAYBE_THOUSANDS.fullmatch, with_comma)) or any("." in f for f in fields)):
        return with_comma[0]
    return None


def _only_commas(count: int) -> Row:
    hint = "this may be VisDrone's form, which isn't read. Otherwise, " if count == 8 else ""
    message = f"{count} fields are no box; {hint}if some commas mark decimals, use decimal points"
    return Row(RowKind.VISDRONE if hint else RowKind.FAULT, fault=message)


def _points(numbers: tuple[float, ...]) -> Row:
    """The fault is shown only if `shapes` can't read the row either."""
    return Row(RowKind.POINTS, numbers, f"these {len(numbers)} fields are no box, polygon or pose")


def _words(line: str, fields: list[str]) -> Row:
    words = [re.sub(r"[\W_]", "", field.lower()) for field in fields]
    if line.startswith("sep=") or (len(words) >= 5 and all(map(re.fullmatch, _COLUMNS, words))):
        return Row(RowKind.NOTHING)
    if len(words) >= 5 and (
        any(map(_OTHER_COLUMN.fullmatch, words[:5])) or _known_column_out_of_place(words[:5])
    ):
        return _fault(f"the header {excerpt(line)} names other columns, but lines are read as {BOX_FORM}")
    could_be_header = len(words) in (5, 6) and any(re.fullmatch(_COLUMNS[1], word) for word in words)
    return Row(
        RowKind.WORDS if could_be_header else RowKind.FAULT, fault=f"{excerpt(line)} is text, not a box"
    )


def _known_column_out_of_place(words: list[str]) -> bool:
    return any(
        re.fullmatch(column, word) and place != proper
        for place, word in enumerate(words)
        for proper, column in enumerate(_COLUMNS[1:3], start=1)
    )


def class_of(line: str) -> int | None:
    """The class of a line that starts with one: a box, a polygon, an oriented box or a faulty box."""
    fields = [line[start:end] for start, end in field_spans(line)[:11]]
    numeric = len(fields) >= 5 and any(number_in(field) is not None for field in fields[1:5])
    return class_in(fields[0]) if numeric and not (_lacks_first_field(line) or _is_dota(fields)) else None


def with_class(line: str, class_id: int) -> str:
    """`line` with only its class field changed; "2.0" becomes "3.0"."""
    old = class_of(line)
    if old is None:
        raise ValueError(f"The line {line!r} has no class.")
    if old == class_id:
        return line
    span = field_spans(line)[0]
    field = line[slice(*span)]
    tail = "" if "e" in field.lower() else field.lstrip("+- 0123456789")
    return with_fields(line, {span: f"{int(class_id)}{tail}"})


def with_fields(line: str, fields: dict[Span, str]) -> str:
    for (start, end), text in sorted(fields.items(), reverse=True):
        line = line[:start] + text + line[end:]
    return line


def with_numbers(line: str, wanted: Sequence[str]) -> str:
    """With these fields after its class. A number that stays keeps its spelling, and the space around it."""
    first, *spans = field_spans(line)
    own = [line[start:end] for start, end in spans]
    point = "," if "," in "".join(own) else "."
    changes = {
        span: _with_point(new, point)
        for span, old, new in zip(spans, own, wanted, strict=False)
        if not _is_same_number(old, new)
    }
    if len(wanted) != len(own):
        shared, separator = min(len(wanted), len(own)), line[spans[0][1] : spans[1][0]]
        added = "".join(separator + _with_point(each, point) for each in wanted[shared:])
        changes[spans[shared - 1][1], spans[-1][1]] = added
    edited = with_fields(line, changes)
    if read_line(edited).numbers and len(field_spans(edited)) == 1 + len(wanted):
        return edited
    # The new decimal commas would be misread among the line's other commas, so it takes the plain form.
    fields = " ".join(_with_point(each, ".") for each in (line[slice(*first)], *wanted))
    return f"{fields} {line[line.index('#') :]}" if "#" in line else fields + line_end(line)


def with_number(old: str, new: str) -> str:
    """The field `new` in place of `old`, whose spelling stays if its number does."""
    return old if _is_same_number(old, new) else new


def _is_same_number(old: str, new: str) -> bool:
    """Float arithmetic changes the last digits of a number that has 17."""
    a, b = number_in(old), number_in(new)
    return a is not None and b is not None and abs(a - b) < 1e-9


def _with_point(field: str, point: str) -> str:
    return field if number_in(field) is None else re.sub("[.,]", point, field)
