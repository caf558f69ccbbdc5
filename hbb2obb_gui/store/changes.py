"""What the annotator does, as data that can be stored, replayed and inverted."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import takewhile, zip_longest
from operator import eq
from typing import Any, NamedTuple

from hbb2obb_gui.boxes import Bounds
from hbb2obb_gui.words import minute

WHOLE_IMAGE: Bounds = (0.0, 0.0, 0.0, 0.0)

# A decision's subject is a finding's `Kind.key`, or one of these.
EDITED_BOX = "edited"
IMAGE = "image"
ORPHAN = "orphan"
ANSWER = "answer"
CONVERSIONS = "conversions"  # Its note is the content key of `orient`'s record of the image.
COLLECTED = "collected"  # Its note is the content key of `collect`'s record of the image.
DISPUTE, VERSION = "dispute", "version"  # See `review/stored_disputes`.
LEFT_OUT = "left_out"  # The image is left out of the review. Its note is the reason.
SAMPLED, SAMPLED_BOX, AUDITED = "sampled", "sampled_box", "audited"  # See `review/audit_sample`.


class Verdict(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    FLAG = "flag"
    DELETE = "delete"
    EDIT = "edit"  # The annotator drew, moved or reclassed the box.
    CHECKED = "checked"  # The whole image was marked as checked.
    ADJUST = "adjust"  # An extra was moved, and still waits for its answer.

    @property
    def settles(self) -> bool:
        return self not in (Verdict.FLAG, Verdict.ADJUST)


class Answer(NamedTuple):
    """A finding as it was when it was answered. It teaches the ranking, and outlasts the finding."""

    kind: str
    was_error: bool
    detector: str
    detected_class: int | None
    detected_box: Bounds | None
    confidence: float | None
    evidence_names: tuple[str, ...]
    evidence: tuple[float, ...]


class Decision(NamedTuple):
    subject: str
    verdict: Verdict
    box: Bounds
    class_id: int
    note: str = ""
    moved_to: Bounds | None = None
    answer: Answer | None = None  # For the subject ANSWER.
    author: str = ""
    time: float | None = None  # Decisions from store format 1 have no author and no time.

    @property
    def signature(self) -> str:
        """Such as ` by ann, 2026-03-01 14:05`."""
        return f" by {self.author}" * bool(self.author) + (f", {minute(self.time)}" if self.time else "")


class LineEdit(NamedTuple):
    """Line `position` (from 0) goes from `old` to `new`; None on one side is an insertion or a deletion."""

    position: int
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Change:
    """One operation's effect on one image. The edits apply in order."""

    image: str
    edits: tuple[LineEdit, ...] = ()
    added: tuple[Decision, ...] = ()
    removed: tuple[Decision, ...] = ()
    exists: bool | None = None  # True where the label file comes into being, False where it goes.
    units: str = ""  # The units in which the edited lines are written.

    @property
    def touches_labels(self) -> bool:
        return bool(self.edits) or self.exists is not None

    def __bool__(self) -> bool:
        return self.touches_labels or bool(self.added or self.removed)

    def inverted(self) -> "Change":
        return replace(
            self,
            edits=tuple(LineEdit(edit.position, edit.new, edit.old) for edit in reversed(self.edits)),
            added=self.removed,
            removed=self.added,
            exists=None if self.exists is None else not self.exists,
        )


class OperationKind(StrEnum):
    DO = "do"
    CONTINUE = "continue"  # Joins the step before it, as the nudges of one box do.
    UNDO = "undo"
    REDO = "redo"
    # Restates unsaved edits against a new base, and is no change of the annotator's.
    # Its description is the dead launch that they come from, if any.
    REBASE = "rebase"
    BATCH = "batch"  # A command that rewrote files directly.


@dataclass(frozen=True, eq=False)
class Operation:
    description: str
    changes: tuple[Change, ...]
    kind: OperationKind = OperationKind.DO
    author: str = ""  # Set only where it isn't the present annotator, as with collected edits.
    label_set: str | None = None  # Set only where it isn't the journal's own.


def replayed(lines: Sequence[str], edits: Iterable[LineEdit]) -> list[str]:
    result = list(lines)
    for position, old, new in edits:
        result[position : position + (old is not None)] = [] if new is None else [new]
    return result


def decisions_after(decisions: Iterable[Decision], change: Change) -> tuple[Decision, ...]:
    kept = list(decisions)
    withdraw(kept, change.removed)
    return (*kept, *change.added)


def withdraw(decisions: list[Decision], removed: Sequence[Decision]) -> None:
    """Of equal decisions the latest goes. One may be absent: another window has removed it already."""
    wanted, left = Counter(removed), len(removed)
    for position in reversed(range(len(decisions))):
        if not left:
            return
        if wanted[decisions[position]]:
            wanted[decisions.pop(position)] -= 1
            left -= 1


def edits_between(before: Sequence[str], after: Sequence[str]) -> tuple[LineEdit, ...]:
    # Without their common ends, repeated lines would be paired out of step.
    head = _equal_lines(before, after)
    tail = _equal_lines(before[head:][::-1], after[head:][::-1])
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    edits, start, position = [], 0, 0
    for end, stop in (*_common_lines(before, after), (len(before), len(after))):
        for old, new in zip_longest(before[start:end], after[position:stop]):
            edits.append(LineEdit(head + position, old, new))
            position += new is not None
        start, position = end + 1, stop + 1
    return tuple(edits)


def _equal_lines(a: Sequence[str], b: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, a, b)))


def _common_lines(before: Sequence[str], after: Sequence[str]) -> list[tuple[int, int]]:
    """The positions on both sides of the lines that stay, as a longest increasing subsequence.

    difflib would take time that grows with the square of the number of lines.
    """
    places: dict[str, list[int]] = {}
    for place in reversed(range(len(before))):
        places.setdefault(before[place], []).append(place)
    ends: list[int] = []  # Per length, the lowest place in `before` at which a run of that length ends.
    runs: list[Any] = [None]
    for place, line in enumerate(after):
        if places.get(line):
            length = bisect_left(ends, old := places[line].pop())
            ends[length : length + 1], runs[length + 1 : length + 2] = [old], [((old, place), runs[length])]
    pairs, run = [], runs[-1]
    while run:
        pair, run = run
        pairs.append(pair)
    return pairs[::-1]
