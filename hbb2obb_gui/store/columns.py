"""Values as the store's columns hold them. SQLite checks its pages, but not what is written on them."""

import json
import math
from typing import Any

from hbb2obb_gui.boxes import Bounds
from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.store.changes import Change, Decision, LineEdit, OperationKind, Verdict

_MALFORMED = (ValueError, TypeError, OverflowError)


class BadRecord(ReviewError):
    def __init__(self) -> None:
        super().__init__("a record can't be read")


def json_from(stored: str) -> Any:
    try:
        return json.loads(stored)
    except _MALFORMED as error:
        raise BadRecord from error


def kind_from(stored: str) -> OperationKind:
    try:
        return OperationKind(stored)
    except ValueError as error:
        raise BadRecord from error


def change_from(image: str | bytes, edits: str, added: str, removed: str, exists: Any, units: str) -> Change:
    try:
        name = image.decode(errors="surrogatepass") if isinstance(image, bytes) else _text(image)
        line_edits = tuple(
            LineEdit(int(position), *(line if line is None else _text(line) for line in (old, new)))
            for position, old, new in json.loads(edits)
        )
    except _MALFORMED as error:
        raise BadRecord from error
    exists = None if exists is None else bool(exists)
    return Change(name, line_edits, decisions_from(added), decisions_from(removed), exists, units)


def decisions_from(stored: str) -> tuple[Decision, ...]:
    if stored == "[]":
        return ()
    try:
        return tuple(
            Decision(
                _text(subject),
                Verdict(verdict),
                _box(box),
                int(class_id),
                _text(note),
                None if moved_to is None else _box(moved_to),
            )
            for subject, verdict, box, class_id, note, moved_to in json.loads(stored)
        )
    except _MALFORMED as error:
        raise BadRecord from error


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value


def _box(values: Any) -> Bounds:
    xc, yc, width, height = map(float, values)
    if not math.isfinite(xc + yc + width + height):
        raise ValueError(values)
    return xc, yc, width, height
