"""Editing rows in the order of their own columns. Every row is a plain box."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Box
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Size, clip, to_centres
from hbb2obb_gui.dataset.formats import columns as words
from hbb2obb_gui.dataset.formats.columns import BoxForm, Columns
from hbb2obb_gui.dataset.formats.yolo.grammar import (
    Span,
    class_in,
    field_spans,
    line_fields,
    number_in,
    with_fields,
    with_number,
)
from hbb2obb_gui.dataset.formats.yolo.labels import NO_MOVE, YoloLabels
from hbb2obb_gui.dataset.formats.yolo.order import box_places
from hbb2obb_gui.dataset.formats.yolo.shapes import Table
from hbb2obb_gui.dataset.labels.objects import CLASS, SHAPE, Field, Fields, Key, LabelObject, Role

_SCORE, _REST = ("score",), ("last fields",)
_NO_ID = "-1"  # As trackers' trainers write it.


class OrderedLabels(YoloLabels):
    @property
    def _columns(self) -> Columns:
        assert self._origin.task.columns
        return self._origin.task.columns

    @property
    def _track_place(self) -> int | None:
        """That of the first unnamed field, but for a row's very first, which counts the rows."""
        return next((at for at, word in enumerate(self._columns.words) if at and word == words.OTHER), None)

    @property
    def holds_tracks(self) -> bool:
        return self._track_place is not None and super().holds_tracks

    def _track_numbers(self, table: Table, lines: Iterable[str]) -> Floats:
        return np.array([number_in(line_fields(line)[self._track_place or 0]) for line in lines], np.float64)

    def _with_track(self, line: str, track: int) -> str:
        return self._with_numbers(line, {self._track_place or 0: str(track)})

    @property
    def _fields(self) -> Callable[[str], Fields]:
        return self._fields_of

    def _fields_of(self, line: str) -> Fields:
        if not (box := self.box_of(line, (1, 1))):
            return {("line",): Field(" ".join(line.split()))}
        fields: dict[Key, Field] = {CLASS: Field(box.class_id)}
        for key, (start, end) in self._other_spans(line).items():
            if text := " ".join(line[start:end].split()):
                number = number_in(text)
                fields[key] = Field(
                    text if number is None else number, Role.DERIVED if key == _SCORE else Role.PLAIN
                )
        return fields

    def _other_spans(self, line: str) -> dict[Key, Span]:
        """Of all but the class and the box."""
        spans, others = field_spans(line), dict[Key, Span]()
        for at, word in enumerate(self._columns.words):
            if word in (words.CONFIDENCE, words.OTHER):
                others[_SCORE if word == words.CONFIDENCE else (f"field {at + 1}",)] = spans[at]
        end = spans[len(self._columns.words) - 1][1]
        return others | {_REST: (end + line.startswith('"', end), len(line.rstrip("\r\n")))}

    def with_fields(self, line: str, source: LabelObject, keys: Collection[Key], size: Size) -> str:
        if not (source.box and self.box_of(line, size)):
            return source.line if keys else line
        own, theirs = self._other_spans(line), self._other_spans(source.line)
        line = with_fields(line, {own[key]: source.line[slice(*theirs[key])] for key in own if key in keys})
        if SHAPE in keys:
            spans, fields = field_spans(line), line_fields(source.line)
            line = with_fields(line, {spans[at]: fields[at] for at in box_places(self._columns)})
            line = self.changed_line(line, size, bounds=source.box.bounds)  # The source's units may differ.
        return self._with_class(line, source.box.class_id) if CLASS in keys else line

    def adopted(self, other: LabelObject, size: Size) -> str:
        return self.with_fields(other.line, other, {SHAPE}, size)

    def copied_line(self, original: LabelObject, box: Box, size: Size) -> str:
        """Without a value that the image has already, which may be an id."""
        taken = list(map(self._fields_of, self.lines))
        keys = original.keys_of(Role.PLAIN) - {CLASS, _REST}
        free = {key for key in keys if all(each.get(key) != original.fields[key] for each in taken)}
        box = box._replace(track=original.box.track if original.box else NO_TRACK)
        return self.with_fields(self.new_line(box, size), original, free, size)

    def _class_of(self, line: str) -> int | None:
        fields, place = line_fields(line), self._columns.place_of(words.CLASS)
        return None if place is None or len(fields) < len(self._columns.words) else class_in(fields[place])

    def _with_class(self, line: str, class_id: int) -> str:
        place = self._columns.place_of(words.CLASS)
        if place is None and class_id:
            raise InputError(f"These rows are {self._columns}, so they can't hold a class.")
        if place is None:
            return line
        return self._with_numbers(line, {place: f"{class_id}{self._origin.notation.class_tail}"})

    def new_line(self, box: Box, size: Size) -> str:
        notation = self._origin.notation
        fields = dict(zip(self._columns.form.value, self._box_fields(box.bounds, size), strict=True))
        fields[words.CLASS] = f"0{notation.class_tail}"
        fields[words.CONFIDENCE] = notation.score_field(1.0 if math.isnan(box.score) else box.score)
        row = [fields.get(word) or self._new_id(at) for at, word in enumerate(self._columns.words)]
        line = notation.joined(row) + self.line_end
        line = self._with_class(line, box.class_id)
        return self._with_track(line, self._free_track(box.track)) if self.holds_tracks else line

    def _new_id(self, place: int) -> str:
        """A first field counts the rows. Any other id may be some object's in another image."""
        if place:
            return _NO_ID
        used = (class_in(line_fields(self.lines[at])[0]) for at in self.box_lines)
        return str(max((each for each in used if each is not None), default=-1) + 1)

    def _moved_line(self, line: str, old: Box, new: Box, size: Size) -> str:
        # Clipping must leave the other axis alone.
        is_moved = np.abs(new.bounds - old.bounds).reshape(2, 2).max(axis=0) > NO_MOVE
        fields = enumerate(zip(box_places(self._columns), self._box_fields(new.bounds, size), strict=True))
        return self._with_numbers(line, {place: text for n, (place, text) in fields if is_moved[n % 2]})

    def scored_line(self, line: str, score: float) -> str:
        place = self._columns.place_of(words.CONFIDENCE)
        if place is None or self._origin.sixth_is_other or not self.box_of(line, (1, 1)):
            return line
        return self._with_numbers(line, {place: self._origin.notation.score_field(score)})

    def _box_fields(self, bounds: Floats, size: Size) -> list[str]:
        notation, form = self._origin.notation, self._columns.form
        if form is BoxForm.CENTRE:
            return notation.box_fields(bounds, size, self.units)
        inside = to_centres(clip(Box(0, bounds).corners, size))
        return notation.point_fields(form.numbers(inside.tolist()), size, self.units)

    def _with_numbers(self, line: str, texts: Mapping[int, str]) -> str:
        spans, fields = field_spans(line), line_fields(line)
        return with_fields(line, {spans[at]: with_number(fields[at], text) for at, text in texts.items()})
