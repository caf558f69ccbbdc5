"""What the annotator does, as data that can be stored, replayed and inverted."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Bounds
from hbb2obb_gui.core.words import minute
from hbb2obb_gui.dataset.labels.diff import LineEdit, replayed

WHOLE_IMAGE: Bounds = (0.0, 0.0, 0.0, 0.0)

# A decision's subject is a finding's `Kind.key`, or one of these.
EDITED_BOX = "edited"
IMAGE = "image"
ORPHAN = "orphan"
ANSWER = "answer"
COVERED = "covered"  # An extra whose object an accept has given a box. Nobody's answer, and not listed.
CONVERSIONS = "conversions"  # Its note is the content key of `orient`'s record of the image.
COLLECTED = "collected"  # Its note is the content key of `collect`'s record of the image.
DISPUTE, VERSION, DISPUTED_LABEL = "dispute", "version", "disputed_label"  # See `review/stored_disputes`.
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


@dataclass(frozen=True)
class Change:
    """One operation's effect on one image. The edits apply in order."""

    image: str
    edits: tuple[LineEdit, ...] = ()
    added: tuple[Decision, ...] = ()
    removed: tuple[Decision, ...] = ()
    exists: bool | None = None  # True where the label file comes into being, False where it goes.
    units: str = ""  # The units in which the edited lines are written.
    # All the lines that the edits were made for, as the base of a merge. The journal doesn't keep them.
    base: tuple[str, ...] | None = field(default=None, compare=False, repr=False)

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
            base=None if self.base is None else tuple(replayed(self.base, self.edits)),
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


def decisions_after(decisions: Iterable[Decision], change: Change) -> tuple[Decision, ...]:
    kept = list(decisions)
    withdraw(kept, change.removed)
    return (*kept, *change.added)


def decision_change(image: str, now: Sequence[Decision], wanted: Sequence[Decision]) -> Change:
    """The change from `now` to `wanted`. Only their common start stays, as the order of decisions counts."""
    same = 0
    while same < min(len(now), len(wanted)) and now[same] == wanted[same]:
        same += 1
    return Change(image, added=tuple(wanted[same:]), removed=tuple(now[same:]))


def withdraw(decisions: list[Decision], removed: Sequence[Decision]) -> None:
    """Of equal decisions the latest goes. One may be absent: another window has removed it already."""
    wanted, left = Counter(removed), len(removed)
    for position in reversed(range(len(decisions))):
        if not left:
            return
        if wanted[decisions[position]]:
            wanted[decisions.pop(position)] -= 1
            left -= 1
