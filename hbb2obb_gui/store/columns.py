"""Values to and from the store's columns. Reading validates them, as SQLite misses damage inside a value."""

import json
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from hbb2obb_gui.core.boxes import Bounds
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.dataset.labels.diff import LineEdit
from hbb2obb_gui.store.changes import Answer, Change, Decision, OperationKind, Verdict
from hbb2obb_gui.store.database import text_of

_T = TypeVar("_T")
_MALFORMED = (ValueError, TypeError, OverflowError, KeyError, AttributeError)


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
        name = text_of(image)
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
        return tuple(map(_decision, json.loads(stored)))
    except _MALFORMED as error:
        raise BadRecord from error


def decisions_text(decisions: Sequence[Decision]) -> str:
    return json.dumps(list(map(_fields, decisions)), separators=(",", ":"))


def _fields(decision: Decision) -> dict[str, object]:
    fields = decision._asdict()
    fields["class"] = fields.pop("class_id")
    if answer := decision.answer:
        fields["answer"] = answer._asdict()
        fields["answer"]["evidence"] = dict(
            zip(fields["answer"].pop("evidence_names"), answer.evidence, strict=True)
        )
    return {name: value for name, value in fields.items() if value not in (None, "")}


def _decision(fields: dict[str, Any]) -> Decision:
    """Fields that a later release adds are passed over."""
    return Decision(
        _text(fields["subject"]),
        Verdict(fields["verdict"]),
        _box(fields["box"]),
        int(fields["class"]),
        _text(fields.get("note", "")),
        _optional(_box, fields.get("moved_to")),
        _optional(_answer, fields.get("answer")),
        _text(fields.get("author", "")),
        _optional(float, fields.get("time")),
    )


def _answer(fields: dict[str, Any]) -> Answer:
    evidence = tuple(map(float, fields["evidence"].values()))
    if not math.isfinite(sum(evidence)):
        raise ValueError(evidence)
    return Answer(
        _text(fields["kind"]),
        bool(fields["was_error"]),
        _text(fields["detector"]),
        _optional(int, fields["detected_class"]),
        _optional(_box, fields["detected_box"]),
        _optional(float, fields["confidence"]),
        _shared(tuple(fields["evidence"])),
        evidence,
    )


@lru_cache(16)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    """The first equal tuple seen, so that thousands of answers share one in memory."""
    return names


def _optional(read: Callable[[Any], _T], value: object) -> _T | None:
    return None if value is None else read(value)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value


def _box(values: Any) -> Bounds:
    xc, yc, width, height = map(float, values)
    if not math.isfinite(xc + yc + width + height):
        raise ValueError(values)
    return xc, yc, width, height
