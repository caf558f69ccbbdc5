"""A text file for each image, whose rows are a class name and four numbers, perhaps with a confidence.

The scripts that compute mAP take these, and OIDv4 Toolkit writes them. A name may have spaces and numbers.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Frame
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Message, Option, advice
from hbb2obb_gui.dataset.formats.annotation import BAD_NUMBER, Annotation, annotation_of
from hbb2obb_gui.dataset.formats.base import Contents, ImageEntry, Input
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, OTHER, BoxForm, Columns
from hbb2obb_gui.dataset.formats.named import NamedFormat, NamedLabels
from hbb2obb_gui.dataset.formats.numbers import are_whole, number, spelt
from hbb2obb_gui.dataset.formats.yolo.grammar import Span, field_spans, number_in, with_fields
from hbb2obb_gui.dataset.formats.yolo.labels import LARGEST_NORMALIZED, read_label_bytes
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.labels.objects import Field, FieldPath, Key, Role
from hbb2obb_gui.dataset.text import decode, excerpt, head_and_tail, line_end, split_lines, usual_line_end

_SCORE, _REST = ("score",), ("last fields",)
_SNIFFED_LINES, _JUDGED_LINES = 20, 200
_LONGEST_LINE, _MOST_WORDS, _MOST_NUMBERS = 1_000, 8, 7  # More are a caption, an outline or KITTI's row.
_HASH_IN_WORD = re.compile(r"(?<=\S)#")
_WHOLE = re.compile(r"[+-]?[0-9]+")
_FILE_NAME = re.compile(r"[\\/].*\.|\.(jpe?g|png|bmp|webp|tiff?)$", re.IGNORECASE)
_BOX = ("a", "b", "c", "d")  # Four numbers, whichever form they have.
_ROLES = {_SCORE[0]: Role.DERIVED, **dict.fromkeys(_BOX, Role.BOX)}
# What follows the name.
_PLAIN, _SCORED, _SCORED_LAST, _WITH_MORE = _BOX, (CONFIDENCE, *_BOX), (*_BOX, CONFIDENCE), (*_BOX, OTHER)


class _Cut(NamedTuple):
    """A row's fields, and which of them are its first run of four or more numbers after a name."""

    spans: list[Span]
    fields: list[str]
    run: range

    @classmethod
    def of(cls, line: str) -> "_Cut":
        spans = field_spans(_HASH_IN_WORD.sub("_", line[:_LONGEST_LINE]))
        fields = [line[start:end] for start, end in spans]
        kinds = "".join("w" if number_in(field) is None else "n" for field in fields)
        found = re.compile("n{4,}").search(kinds, 1) if len(line) <= _LONGEST_LINE else None
        return cls(spans, fields, range(*found.span()) if found else range(0))


def _seeming_order(texts: Sequence[str]) -> tuple[str, ...]:
    """What a run of numbers seems to be. Whole ones at its start may end the name."""
    if not 4 < len(texts) <= _MOST_NUMBERS:
        return _PLAIN
    values, whole = list(map(_value, texts)), [bool(_WHOLE.fullmatch(each)) for each in texts]
    is_small = 0 <= values[4] <= 1 and min(values[2:4]) > LARGEST_NORMALIZED  # No box in pixels ends so.
    if is_small and not (0 < values[0] < 1 and whole[4]):
        return _WITH_MORE if whole[4] else _SCORED_LAST
    if whole[4] and not any(whole[:4]):
        return _WITH_MORE
    return _seeming_order(texts[1:]) if whole[0] else _SCORED


class _Row(NamedTuple):
    name: Span
    box: list[Span]
    score: Span | None
    rest: Span  # All after those, but for the line's end.
    others: list[Span]  # Fields among them that aren't read.


class NamedRowLabels(NamedLabels):
    """Every line has its own line end."""

    def _read(self, content: bytes | None) -> tuple[str, ...]:
        template = self.context.template if isinstance(self.context.template, NamedRowLabels) else None
        text, self._encoding = decode(content or b"", self.context.file, self.context.codec)
        self._line_end: str = usual_line_end(text, template._line_end if template else "\n")
        self._ends_bare = bool(text) and not line_end(text)
        lines = tuple(split_lines(text + self._line_end * self._ends_bare))
        self._order: tuple[str, ...] = _order_of(lines, self.context.style.columns)
        if template and not text.strip() and not self.context.style.columns:
            self._order = template._order
        return lines

    def to_bytes(self) -> bytes:
        text = "".join(self.lines)
        if not text and self._as_read:
            return b""
        return self._encoding.encode(text.removesuffix(line_end(text)) if self._ends_bare else text)

    def _row(self, line: str) -> _Row | None:
        cut, order = _Cut.of(line), self._order
        if not 4 <= len(cut.run) <= max(_MOST_NUMBERS, len(order)):
            return None
        while len(cut.run) < len(order):  # Only some rows have a confidence or an id.
            last = max(at for at, word in enumerate(order) if word in (CONFIDENCE, OTHER))
            order = order[:last] + order[last + 1 :]
        start = cut.run.start  # Whole numbers that are to spare end the name, as in "speed limit 30".
        while cut.run.stop - start > len(order) and _WHOLE.fullmatch(cut.fields[start]):
            if order[-1] in (CONFIDENCE, OTHER) and _seeming_order(cut.fields[start : start + 5]) != _PLAIN:
                break
            start += 1
        columns, spans = self.context.style.columns, cut.spans[start : start + len(order)]
        places = dict(zip(order, spans, strict=True))
        box = [places[word] for word in (_BOX if _BOX[0] in order or not columns else columns.form.value)]
        while order[-1] == OTHER:
            order, spans = order[:-1], spans[:-1]
        end = spans[-1][1] + line.startswith('"', spans[-1][1])
        others = [span for word, span in zip(order, spans, strict=True) if word == OTHER]
        name = cut.spans[0][0], cut.spans[start - 1][1]
        return _Row(name, box, places.get(CONFIDENCE), (end, len(line) - len(line_end(line))), others)

    def _annotation(self, line: str) -> Annotation | None:
        if not (row := self._row(line)):
            fields = _Cut.of(line).fields
            if _is_header(fields):
                return None
            return Annotation("", None, "is not a class name and four numbers") if fields else None
        numbers = [_value(line[slice(*span)]) for span in row.box]
        rest = _Cut.of(line[slice(*row.rest)]).fields
        stated = {
            "difficult": "difficult" in rest or None,
            "score": row.score and _value(line[slice(*row.score)]),
            "further fields": bool(row.others or set(rest) - {"difficult"}),
        }
        annotation = annotation_of(line[slice(*row.name)], Frame(0, 0, 0, 0, 0), stated)
        if not annotation.box or not all(map(math.isfinite, numbers)):
            return annotation._replace(box=None, fault=annotation.fault or BAD_NUMBER)
        box = annotation.box._replace(bounds=np.array(numbers))
        forms = BoxForm.CORNERS, BoxForm.LEFT_TOP, BoxForm.CENTRE
        if columns := self.context.style.columns:  # The numbers are in its form's order by now.
            return annotation._replace(box=box, forms=(columns.form,))
        return annotation._replace(
            box=box, forms=forms[::-1] if max(numbers) <= LARGEST_NORMALIZED else forms
        )

    def _named(self, line: str, name: str) -> str:
        row = self._row(line)
        assert row
        line = with_fields(line, {row.name: name})
        if not (row := self._row(line)) or class_name(line[slice(*row.name)]) != class_name(name):
            raise InputError(f"A row of text can't hold the class name {excerpt(name)}. Rename the class.")
        return line

    def _placed(self, line: str, old: Box, new: Box) -> str:
        row = self._row(line)
        assert row
        texts = [line[slice(*span)] for span in row.box]
        point, values = "," if "," in "".join(texts) else ".", new.bounds.tolist()
        if are_whole(each.replace(",", ".") for each in texts):
            values = [math.floor(value + 0.5) for value in values]
        spellings = (spelt(value, each.replace(",", ".")) for value, each in zip(values, texts, strict=True))
        return with_fields(
            line, {span: each.replace(".", point) for span, each in zip(row.box, spellings, strict=True)}
        )

    def _new(self, like: str | None, box: Box) -> str:
        if not (like and (row := self._row(like))):
            numbers = ("1.0" if word == CONFIDENCE else "0" for word in self._order)
            return self._placed(f"object {' '.join(numbers)}{self._line_end}", box, box)
        # A last number is a flag or an id, which every row needs. A word such as "difficult" is left out.
        last = re.match(r"([\s,;]+)(-?[0-9]+)(?!\S)", like[slice(*row.rest)])
        rest = last[1] + ("0" if last[2] in ("0", "1") else "-1") if last else ""
        fields = dict.fromkeys(row.others, "-1") | {row.rest: rest}
        if row.score:
            fields[row.score] = "1,0" if "," in like[slice(*row.score)] else "1.0"
        line = with_fields(like, fields).rstrip("\r\n") + self._line_end
        return self._placed(line, box, box)

    def _spans(self, line: str) -> dict[FieldPath, Span]:
        """Of all but the name."""
        if not (row := self._row(line)):
            return {("line",): (0, len(line) - len(line_end(line)))}
        spans: dict[FieldPath, Span] = {(word,): span for word, span in zip(_BOX, row.box, strict=True)}
        spans |= {(f"further field {n}",): span for n, span in enumerate(row.others, 1)}
        return spans | {_REST: row.rest} | ({_SCORE: row.score} if row.score else {})

    def _details(self, line: str) -> dict[Key, Field]:
        texts = {path: " ".join(line[slice(*span)].split()) for path, span in self._spans(line).items()}
        return {path: Field(text, _ROLES.get(path[0], Role.PLAIN)) for path, text in texts.items() if text}

    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        own, theirs = (self._spans(each).get(path) for each in (line, source or ""))
        if not own or not (theirs or path == _REST):
            return line
        return with_fields(line, {own: source[slice(*theirs)] if source and theirs else ""})

    def place_of(self, line: int) -> str:
        return f"line {line + 1}"

    @property
    def problems(self) -> list[Message]:
        numbered = [name for name in self.names if name.rpartition(" ")[2].isdecimal() and " " in name]
        if self.context.style.columns or not 2 < len(set(numbered)) == len(self.names):
            return super().problems
        doubt = advice(
            f"the numbers in names such as {excerpt(numbered[0])} are read as parts of them.",
            "If they are ids or confidences, say what the fields are with {}.",
            Option("columns"),
        )
        return [*super().problems, doubt.at(self.context.file)]


def _value(field: str) -> float:
    return number(number_in(field))


def _is_header(fields: Sequence[str]) -> bool:
    return len(fields) in (5, 6) and all(number_in(field) is None for field in fields)


def _order_of(lines: Sequence[str], columns: Columns | None) -> tuple[str, ...]:
    """What a file's rows have after their names. Stated columns of a box alone leave room for the rest."""
    stated = tuple(word for word in columns.words if word != CLASS) if columns else _BOX
    if len(stated) > 4:
        return stated
    cuts = map(_Cut.of, lines[:_JUDGED_LINES])
    seen = Counter(_seeming_order(cut.fields[cut.run.start : cut.run.stop]) for cut in cuts)
    # A confidence of 1, or a whole left edge, makes a row seem to have a number in its name.
    order = max((_SCORED, _SCORED_LAST, _WITH_MORE), key=seen.__getitem__)
    names = dict(zip(_BOX, stated, strict=True))
    return tuple(names.get(word, word) for word in (order if seen[order] else _PLAIN))


class NamedRows(NamedFormat):
    key = "named_rows"
    title = "text with class names"
    suffixes = (".txt",)
    folders = (
        *("labels", "label", "ground-truth", "ground_truth", "groundtruth"),
        *("groundtruths", "ground-truths", "ground_truths", "gt", "gts", "annotations"),
    )
    labels = NamedRowLabels
    name_pattern = rb"(?<![^\r\n])(?:[^\r\n]{1,200}?(?=(?: [0-9.]++){4}(?![^\r\n]))|[^\r\n]+)"

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        """Most rows have a short name that is no number and no image's, and then a box's numbers."""
        text = head_and_tail(path).decode("utf-8", "replace")
        cuts = map(_Cut.of, split_lines(text)[:_SNIFFED_LINES])
        rows = [cut for cut in cuts if cut.fields and not _is_header(cut.fields)]
        if not text:
            return or_empty and path.is_file()
        return 2 * sum(map(_is_named_box, rows)) > len(rows)

    def read_bytes(self, path: Path | str) -> bytes | None:
        return read_label_bytes(path)

    def read(self, content: bytes, given: Input) -> Contents:
        labels = self.parse(content, given.context)
        annotations = [
            each._replace(place=f"{given.file}, line {line}")
            for line, each in enumerate(labels.annotations, 1)
            if each
        ]
        return Contents([ImageEntry(None, annotations=annotations)])


def _is_named_box(cut: _Cut) -> bool:
    name, rest = cut.fields[: cut.run.start], cut.fields[cut.run.stop :]
    return (
        4 <= len(cut.run) <= _MOST_NUMBERS
        and len(name) <= _MOST_WORDS
        and len(rest) <= 1
        and any(number_in(word) is None and word.lower() not in ("nan", "none") for word in name)
        and sum(number_in(word) is not None for word in name) < 3
        and not _FILE_NAME.search(name[0])
    )
