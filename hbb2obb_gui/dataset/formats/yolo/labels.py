"""YOLO text: its lines as they are, the boxes among them, and new lines in the same convention."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from hbb2obb_gui.core.boxes import NO_TRACK, Box, Boxes, Form, Outline, same_shape
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Indices, Size, clip, to_centres
from hbb2obb_gui.core.messages import Message, Option, Place, advice, as_message
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.yolo.fields import LAST_FIELD, row_fields, row_with_fields, shape_and_rest
from hbb2obb_gui.dataset.formats.yolo.grammar import (
    PUNCTUATION,
    UNREAD,
    Row,
    RowKind,
    class_of,
    field_spans,
    is_punctuated,
    line_fields,
    read_line,
    with_class,
    with_fields,
    with_numbers,
)
from hbb2obb_gui.dataset.formats.yolo.notation import SCORE_DECIMALS, Notation, scale_of
from hbb2obb_gui.dataset.formats.yolo.order import class_first, read_row
from hbb2obb_gui.dataset.formats.yolo.shapes import UNSTATED, Table, Task, plain_table, table_of
from hbb2obb_gui.dataset.labels.interface import NO_TRACKS, Labels, Units
from hbb2obb_gui.dataset.labels.objects import CLASS, SHAPE, Fields, Key, LabelObject, Role
from hbb2obb_gui.dataset.labels.tracks import ALONE, Numbering, track_id
from hbb2obb_gui.dataset.text import (
    MAX_LABEL_BYTES,
    Encoding,
    decode,
    line_end,
    read_bytes,
    split_lines,
    usual_line_end,
)

MAX_LABEL_LINES = 200_000
LARGEST_NORMALIZED = 2.0
MAX_LISTED_PROBLEMS = 1_000
_SAMPLED_LINES = 200
NO_MOVE = 1e-6
UNITS_IN_WORDS = {Units.PIXELS: "in pixels", Units.NORMALIZED: "normalised", Units.PERCENT: "in percent"}


class NewFileStyle(NamedTuple):
    """What a new or empty file follows."""

    units: Units
    precision: int | None = None
    forced: bool = False  # Every file is read in `units`, whatever its numbers look like.
    usual_units: Units | None = None  # The dataset's; a file in other units is reported.
    notation: Notation | None = None
    line_end: str = "\n"
    usual_shapes: str | None = None  # See `LabelSample.usual_shapes`.
    sixth_is_other: bool = False  # Some of the dataset's files have a sixth field that is no score.
    codec: str | None = None  # --encoding, for files that aren't Unicode.
    for_training: bool = False  # Whether a row that a trainer would refuse is a problem.
    task: Task = UNSTATED
    columns: Columns | None = None  # As the user has stated them. YOLO text is read by those of `task`.


class _Origin(Struct, frozen=True, dict=True):
    """A file as it was read. Its conventions outlive every edit."""

    name: str
    style: NewFileStyle
    encoding: Encoding
    ends_bare: bool
    lines: tuple[str, ...]
    table: Table
    task: Task
    numbering: Numbering

    @cached_property
    def box_lines(self) -> Indices:
        return self.table.box_lines

    @cached_property
    def form(self) -> Form:
        """A trainer drops an image that has a plain box among other shapes, or the other way round."""
        if self.table.outlines is None:
            return Form.UPRIGHT if len(self.box_lines) else self.task.form
        usual = Counter[Form](each.form for each in self.table.outlines if each).most_common(1)[0][0]
        return Form.POLYGON if usual is Form.ORIENTED and self.task.form is Form.POLYGON else usual

    @cached_property
    def units(self) -> Units:
        if self.style.forced or self.style.units is Units.PERCENT or not len(self.box_lines):
            return self.style.units
        largest = np.fmax.reduce(self.table.numbers[:, 1:5], axis=None)
        return Units.NORMALIZED if largest <= LARGEST_NORMALIZED else Units.PIXELS

    @cached_property
    def line_end(self) -> str:
        return usual_line_end("".join(self.lines), self.style.line_end)

    @cached_property
    def sixth_is_other(self) -> bool:
        """One track id of 7 shows that the 0 and 1 on other lines, and in other files, are no scores."""
        sixths = self.table.numbers[:, 5].tolist()
        if any(sixth < 0 or sixth > 1 for sixth in sixths):
            return True
        if any(0 < sixth < 1 for sixth in sixths):
            return False
        is_whole = 0 in sixths or 1 in sixths
        return self.style.sixth_is_other or (is_whole and not self.task.columns and self.has_tracks)

    @cached_property
    def has_tracks(self) -> bool:
        sixths = self.table.numbers[:, 5]
        are_whole = self.task.columns or not (sixths[np.isfinite(sixths)] % 1).any()
        return bool(are_whole) and self.numbering.follows_objects()

    @cached_property
    def has_scores(self) -> bool:
        return not self.sixth_is_other and not np.isnan(self.table.numbers[:, 5]).all()

    @cached_property
    def notation(self) -> Notation:
        if len(self.box_lines):
            last = self.box_lines[-_SAMPLED_LINES:]
            return Notation.of([class_first(self.lines[index], self.task.columns) for index in last])
        followed = self.style.notation if self.units is self.style.units else None
        notation = followed or Notation.usual(self.units)
        if self.style.precision is None:
            return notation
        return notation._replace(decimals=self.style.precision)


class YoloLabels(Labels):
    """Every line has its own line end."""

    def __init__(self, origin: _Origin, lines: tuple[str, ...], table: Table) -> None:
        self._origin, self.lines, self._table = origin, lines, table
        self.numbering = origin.numbering
        self.box_lines = origin.box_lines if table is origin.table else table.box_lines

    @property
    def form(self) -> Form:
        return self._origin.form

    @property
    def task(self) -> Task:
        """The task that this file's own rows show."""
        return self._origin.task._replace(form=self.form) if self.form is Form.POSE else Task(self.form)

    @property
    def units(self) -> Units:
        return self._origin.units

    @property
    def holds_tracks(self) -> bool:
        return self._origin.has_tracks

    @property
    def line_end(self) -> str:
        return self._origin.line_end

    @property
    def numbers(self) -> Floats:
        """(N, 6): class, bounds in the file's units, and the field after the shape or NaN."""
        return self._table.numbers.take(self.box_lines, axis=0)

    @property
    def first_odd_sixth(self) -> int | None:
        """The first line whose sixth field can't be a score."""
        sixth = self._table.numbers[:, 5]
        return int(np.argmax((sixth < 0) | (sixth > 1))) if self._origin.sixth_is_other else None

    @cached_property
    def unread_shapes(self) -> str | None:
        if not len(self.box_lines) and self._origin.style.usual_shapes:
            return self._origin.style.usual_shapes
        others = (
            np.flatnonzero(np.isnan(self._table.numbers[:, 0]))
            if len(self.box_lines) < len(self.lines)
            else ()
        )
        kinds = (self._row(self.lines[index]).kind for index in others)
        return next(filter(None, map(UNREAD.get, kinds)), None)

    def boxes(self, size: Size) -> Boxes:
        outlines = None if self._table.outlines is None else self._table.outlines[self.box_lines]
        return self._in_pixels(Table(self.numbers, outlines), size, (self.lines[at] for at in self.box_lines))

    def box_of(self, line: str, size: Size) -> Box | None:
        table = table_of([self._row(line)], self._origin.task)
        return self._in_pixels(table, size, [line]).at(0) if len(table.box_lines) else None

    def object_of(self, line: str, size: Size) -> LabelObject:
        return LabelObject(line, self.box_of(line, size), self._fields)

    def objects(self, size: Size) -> list[LabelObject]:
        boxes = dict(zip(self.box_lines.tolist(), self.boxes(size), strict=True))
        return [LabelObject(line, boxes.get(at), self._fields) for at, line in enumerate(self.lines)]

    def in_units(self, units: str) -> "YoloLabels":
        if units not in tuple(Units) or units == self.units:
            return self
        origin = structs.replace(
            self._origin, style=self._origin.style._replace(units=Units(units), forced=True)
        )
        return type(self)(origin, self.lines, self._table)

    def with_fields(self, line: str, source: LabelObject, keys: Collection[Key], size: Size) -> str:
        if not source.box:
            return source.line if keys else line
        task = self._origin.task
        shape = shape_and_rest(task, source.line)[0]
        if self._is_too_plain(source):
            shape = self._new_fields(source.box, size)
        elif not self._reads_as(source, size):  # It is in other units.
            notation, scale = self._origin.notation.finer(size, self.units).for_image(size, self.units)
            points = source.box.outline.points if source.box.outline else ()
            shape = notation.shape_fields(source.box, scale, flags=len(shape) > 4 + 2 * len(points))
        return row_with_fields(task, line, source, keys, shape)

    def adopted(self, other: LabelObject, size: Size) -> str:
        """It keeps its text, unless that would be the odd one out."""
        if not other.box:
            return other.line
        own, theirs = self._origin.notation, Notation.of([other.line])
        is_scored = LAST_FIELD in other.keys_of(Role.DERIVED) and not self._origin.sixth_is_other
        is_spaced_alike = own.separator == theirs.separator and self.line_end == line_end(other.line)
        fits_in = (is_spaced_alike and is_scored == self._origin.has_scores) or not len(
            self._origin.box_lines
        )
        if fits_in and self._reads_as(other, size) and not self._is_too_plain(other):
            return other.line
        keys = {SHAPE, *other.keys_of(Role.PLAIN)}
        if LAST_FIELD in other.fields and not is_scored:
            keys.add(LAST_FIELD)
        return self.with_fields(self.new_line(other.box, size), other, keys, size)

    def copied_line(self, original: LabelObject, box: Box, size: Size) -> str:
        keys = original.keys_of(Role.PLAIN) - {CLASS}
        if self.holds_tracks:
            keys, box = (
                keys - {LAST_FIELD},
                box._replace(track=original.box.track if original.box else NO_TRACK),
            )
        elif self._origin.sixth_is_other:  # It may be an id, which two boxes of one image can't share.
            last = original.fields.get(LAST_FIELD)
            is_taken = last and last.value in self.numbers[:, 5].tolist()
            keys = keys - {LAST_FIELD} if is_taken else keys | {LAST_FIELD}
        return self.with_fields(self.new_line(box, size), original, keys, size)

    def with_class_ids(self, new_ids: Mapping[int, int]) -> "YoloLabels":
        return self.renumbered(
            {each: new_ids.get(each, each) for each in self.line_classes() if each is not None}
        )

    @property
    def _fields(self) -> Callable[[str], Fields]:
        return partial(row_fields, self._origin.task, self._origin.sixth_is_other or self.holds_tracks)

    def _row(self, line: str) -> Row:
        return read_row(line, self._origin.task.columns)

    def _class_of(self, line: str) -> int | None:
        return class_of(line)

    def _with_class(self, line: str, class_id: int) -> str:
        first, _, rest = line.partition(" ")  # The usual line needs no parsing.
        return f"{class_id} {rest}" if first.isdecimal() else with_class(line, class_id)

    def _is_too_plain(self, other: LabelObject) -> bool:
        """Whether it would be the only plain box among other shapes, for which a trainer drops the image."""
        outlines = self._origin.table.outlines
        is_plain = other.box is not None and other.box.outline is None
        return is_plain and outlines is not None and all(outlines[self._origin.box_lines])

    def _reads_as(self, other: LabelObject, size: Size) -> bool:
        box = self.box_of(other.line, size)
        return bool(box and other.box and same_shape(box, other.box))

    def _track_numbers(self, table: Table, lines: Iterable[str]) -> Floats:
        """What may be each box's id, or NaN."""
        return table.numbers[:, 5]

    def _with_track(self, line: str, track: int) -> str:
        return with_numbers(line, [*shape_and_rest(self._origin.task, line)[0], str(track)])

    def _in_pixels(self, table: Table, size: Size, lines: Iterable[str]) -> Boxes:
        numbers, outlines = table
        if self.units is not Units.PIXELS:
            scale = scale_of(size, self.units)
            numbers = numbers * (1, *scale, *scale, 1)
            if outlines is not None:
                outlines = np.array([each and each.scaled(*scale) for each in outlines], object)
        boxes = Boxes.from_rows(numbers[:, :5] if self._origin.sixth_is_other else numbers)
        if not np.isnan(numbers[:, 5]).all() and self.holds_tracks:
            tracks = np.array(list(map(track_id, self._track_numbers(table, lines).tolist())), np.intp)
            boxes = dataclasses.replace(boxes, tracks=tracks if tracks.max() > NO_TRACK else None)
        return (
            boxes if outlines is None or not any(outlines) else dataclasses.replace(boxes, outlines=outlines)
        )

    def line_classes(self) -> list[int | None]:
        of_boxes = dict(zip(self.box_lines.tolist(), self.numbers[:, 0].astype(int).tolist(), strict=True))
        return [
            of_boxes[at] if at in of_boxes else self._class_of(line) for at, line in enumerate(self.lines)
        ]

    def unread_fields(self) -> int:
        """How many boxes carry more than a class and a shape."""
        return int((~np.isnan(self.numbers[:, 5])).sum())

    def renumbered(self, mapping: Mapping[int, int]) -> "YoloLabels":
        lines = []
        for line, old in zip(self.lines, self.line_classes(), strict=True):
            if old is None or mapping.get(old) == old:
                lines.append(line)
            elif old in mapping:
                lines.append(self._with_class(line, mapping[old]))
        return self.with_lines(lines)

    @cached_property
    def problems(self) -> list[Message]:
        return self._unit_problems() + self._punctuation_problems() + self._line_problems()

    def to_bytes(self) -> bytes:
        origin = self._origin
        if not self.lines and origin.lines:
            return b""
        text = "".join(self.lines)
        if origin.ends_bare:
            text = text.removesuffix(line_end(self.lines[-1]))
        # Only a copied comment can have a letter that the encoding lacks.
        return origin.encoding.encode(text, "replace")

    def with_lines(self, lines: Iterable[str]) -> "YoloLabels":
        lines = tuple(lines)
        known = dict(zip(self.lines, range(len(self.lines)), strict=True))
        sources = np.array([known.get(line, -1) for line in lines], dtype=np.intp)
        fresh = table_of([self._row(line) for line in lines if line not in known], self._origin.task)
        return type(self)(self._origin, lines, self._table.rearranged(sources, fresh))

    def new_line(self, box: Box, size: Size) -> str:
        notation = self._origin.notation
        fields = [f"{box.class_id}{notation.class_tail}", *self._new_fields(box, size)]
        if self.holds_tracks:
            fields.append(str(self._free_track(box.track)))
        elif self._origin.has_scores:
            fields.append(notation.score_field(1.0 if math.isnan(box.score) else box.score))
        line = notation.joined(fields)
        # Many whole numbers between commas can't be told from fewer numbers with decimal commas.
        return (line if read_line(line).numbers else " ".join(fields)) + self.line_end

    def _new_fields(self, box: Box, size: Size) -> list[str]:
        notation, scale = self._origin.notation.for_image(size, self.units)
        if self.form in (Form.ORIENTED, Form.POLYGON):
            box = box._replace(bounds=to_centres(clip(box.corners, size))).outlined(self.form)
            assert box.outline
            return notation.shape_fields(box._replace(outline=_within(box.outline, size)), scale)
        fields = notation.box_fields(box.bounds, size, self.units)
        if self.form is Form.POSE and self._origin.task.keypoints:
            count, width = self._origin.task.keypoints
            pose = box._replace(outline=_keypoints_to_write(box, count, size))
            fields += notation.shape_fields(pose, scale, flags=width == 3)[4:]
        return fields

    def changed_line(
        self,
        line: str,
        size: Size | None,
        *,
        class_id: int | None = None,
        bounds: Floats | None = None,
        outline: Outline | None = None,
        track: int | None = None,
    ) -> str:
        if class_id is not None:
            line = self._with_class(line, class_id)
        if track is not None:
            if not self.holds_tracks:
                raise InputError(NO_TRACKS)
            line = self._with_track(line, track)
        if bounds is None and outline is None:
            return line
        old = None if size is None else self.box_of(line, size)
        if size is None or old is None:
            raise ValueError("Only a box's line can be moved, and that needs the image's size.")
        new = old.turned_to(outline) if outline else old.placed(np.asarray(bounds, dtype=np.float64))
        return self._moved_line(line, old, new, size)

    def _moved_line(self, line: str, old: Box, new: Box, size: Size) -> str:
        if new.form is Form.POLYGON:  # It stops at the border, where clipping would reshape it.
            new = Boxes.of([old]).moved_within(new.bounds[:2] - old.bounds[:2], size).at(0)
        fields = line_fields(line)
        for at, field in self._moved_points(line, old, new, size).items():
            fields[at] = field
        if old.form in (Form.UPRIGHT, Form.POSE):
            written = self._origin.notation.box_fields(new.bounds, size, self.units)
            for axis in (0, 1):  # Clipping must leave the other axis alone.
                if (np.abs(new.bounds - old.bounds)[axis::2] > NO_MOVE).any():
                    fields[1 + axis : 5 : 2] = written[axis::2]
        return with_numbers(line, fields[1:])

    def _moved_points(self, line: str, old: Box, new: Box, size: Size) -> dict[int, str]:
        """The fields that change, by their place in the line."""
        if not old.outline or not new.outline:
            return {}
        notation, moves = self._origin.notation, np.subtract(new.outline.points, old.outline.points)
        is_turned = old.form is Form.ORIENTED and np.ptp(moves, axis=0).max() > NO_MOVE
        if is_turned or Notation.of([line]).decimals > notation.decimals:
            notation = notation.finer(size, self.units)
        fields = notation.point_fields(_within(new.outline, size).points, size, self.units)
        first, step = 1, 2
        if old.form is Form.POSE:
            count = len(moves)
            has_flags = self._origin.task.keypoints != (count, 2) or len(field_spans(line)) > 6 + 2 * count
            first, step = 5, 3 if has_flags else 2
        moved = np.flatnonzero(np.abs(moves) > NO_MOVE).tolist()
        return {first + at // 2 * step + at % 2: fields[at] for at in moved}

    def scored_line(self, line: str, score: float) -> str:
        box = self.box_of(line, (1, 1))
        if box is None or self._origin.sixth_is_other or self.holds_tracks or box.score < 0 or box.score > 1:
            return line
        last = field_spans(line)[-1]
        notation = Notation.of([line])._replace(score_decimals=SCORE_DECIMALS)
        if not math.isnan(box.score):
            return with_fields(line, {last: notation.score_field(score)})
        if box.form in (Form.POLYGON, Form.POSE):  # No program reads a label with a score after those.
            return line
        end = last[1] + line.startswith('"', last[1])
        return line[:end] + notation.separator + notation.joined([notation.score_field(score)]) + line[end:]

    def _unit_problems(self) -> list[Message]:
        name, style = self._origin.name, self._origin.style
        if style.forced or not len(self.box_lines):
            return []
        problems = []
        if style.usual_units not in (None, self.units) and len(self._origin.box_lines):
            message: str = advice(
                f"this file is {UNITS_IN_WORDS[self.units]}, but the dataset's other files are "
                f"{UNITS_IN_WORDS[style.usual_units or self.units]};",
                "if it is misread, set the units ({})",
                Option("units"),
            )
            problems.append(as_message(message).at(name))
        if self.units is Units.PIXELS and np.fmin.reduce(self._table.numbers[:, 3]) <= 1:
            largest = self._table.numbers[:, 1:5].max(axis=1)
            for index in np.flatnonzero((largest <= 1) & (largest > 0))[:1].tolist():
                message = (
                    "this box looks normalised, but others in the file are in pixels; use one or the other"
                )
                problems.append(Message(message, Place(name, index + 1)))
        return problems

    def _punctuation_problems(self) -> list[Message]:
        if not self._origin.style.for_training or not PUNCTUATION.search("".join(self.lines)):
            return []
        places = [index for index in self.box_lines.tolist() if is_punctuated(self.lines[index])]
        more = f", as {counted(len(places) - 1, 'more row has', 'more rows have')}" if len(places) > 1 else ""
        message = (
            f"this row has commas, semicolons or quotes{more}. It is read, but a trainer drops the "
            "whole image. Write it with spaces and decimal points."
        )
        return [Message(message, Place(self._origin.name, index + 1)) for index in places[:1]]

    def _line_problems(self) -> list[Message]:
        if len(self.box_lines) == len(self.lines):
            return []
        name, problems = self._origin.name, list[Message]()
        first_box = self.box_lines[0] if len(self.box_lines) else len(self.lines)
        for index in np.flatnonzero(np.isnan(self._table.numbers[:, 0])).tolist():
            read = self._row(self.lines[index])
            if read.kind is RowKind.NOTHING or (read.kind is RowKind.WORDS and index < first_box):
                continue
            if len(problems) == MAX_LISTED_PROBLEMS:
                problems.append(Message("this and further lines are no boxes either", Place(name, index + 1)))
                break
            problems.append(Message(f"{read.fault}. The line is kept as it is.", Place(name, index + 1)))
        return problems


def _within(outline: Outline, size: Size) -> Outline:
    """Clipped to the image. That would bend an oriented box, so it may jut out as far as trainers allow."""
    bounds = outline.bounds
    if outline.oriented and ((bounds >= 0) & (bounds <= (*size, *size))).all():
        return outline
    return dataclasses.replace(
        outline, points=Outline.of(np.clip(outline.points, 0, size), oriented=False).points
    )


def _keypoints_to_write(box: Box, count: int, size: Size) -> Outline:
    """Where the box has none of this skeleton, they are unlabelled."""
    if not box.outline or not box.outline.visibility or len(box.outline.points) != count:
        return Outline(((0.0, 0.0),) * count, False, (0.0,) * count)
    flags = tuple(float(int(seen)) for seen in box.outline.visibility)
    return dataclasses.replace(_within(box.outline, size), visibility=flags)


def read_label_bytes(path: Path | str) -> bytes | None:
    """None only where there is no such file: one that can't be read is never taken for an empty one."""
    content = read_bytes(path, MAX_LABEL_BYTES, "a label file")
    if content and len(content) > MAX_LABEL_LINES:
        ends = max(content.count(b"\n"), content.count(b"\r"))
        lines = ends + (not content[-4:].rstrip(b"\0").endswith((b"\n", b"\r")))
        if lines > MAX_LABEL_LINES:
            raise InputError(
                f"{path} has {lines:,} lines, over the limit of {MAX_LABEL_LINES:,} for a label file. "
                "Check that it is the right file, or cut its image into tiles."
            )
    return content


def parse_labels(
    content: bytes | None,
    name: str,
    style: NewFileStyle,
    kind: type[YoloLabels] = YoloLabels,
    numbering: Numbering = ALONE,
) -> YoloLabels:
    """Only the `kind` OrderedLabels can edit the rows of a task with columns."""
    content = content or b""
    # Bare numbers are no text to guess at, and guessing takes several times as long as parsing them.
    is_numbers = not content.translate(None, b"0123456789.-+e \r\n")
    text, encoding = (content.decode(), Encoding()) if is_numbers else decode(content, name, style.codec)
    task = style.task
    table = None if task.columns else plain_table(content)
    ends_bare = bool(text) and not text.endswith(("\n", "\r"))
    if ends_bare:
        text += usual_line_end(text, style.line_end)
    lines = tuple(split_lines(text) if table is None else text.splitlines(keepends=True))
    if table is None:
        read = [read_row(line, task.columns) for line in lines]
        task = task.seen_in([line.numbers for line in read if line.kind is RowKind.POINTS])
        table = table_of(read, task)
    origin = _Origin(name, style, encoding, ends_bare, lines, table, task, numbering)
    return kind(origin, lines, origin.table)
