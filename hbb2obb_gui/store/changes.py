"""What the annotator does, as data that can be stored, replayed and inverted."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from hbb2obb_gui.dataset.labels.diff import LineEdit, replayed
from hbb2obb_gui.store.records import Record


@dataclass(frozen=True)
class Change:
    """One operation's effect on one image. The edits apply in order."""

    image: str
    edits: tuple[LineEdit, ...] = ()
    added: tuple[Record, ...] = ()
    removed: tuple[Record, ...] = ()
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
    REBASE = "rebase"  # Restates unsaved edits against a new base, and is no change of the annotator's.
    BATCH = "batch"  # A command that rewrote files directly.
    COLLECT = "collect"  # A batch that brought in annotators' work.


BATCH_KINDS = OperationKind.BATCH, OperationKind.COLLECT


@dataclass(frozen=True, eq=False)
class Operation:
    description: str
    changes: tuple[Change, ...]
    kind: OperationKind = OperationKind.DO
    author: str = ""  # Set only where it isn't the present annotator, as with collected edits.
    label_set: str | None = None  # Set only where it isn't the journal's own.


def records_after(records: Iterable[Record], change: Change) -> tuple[Record, ...]:
    kept = list(records)
    withdraw(kept, change.removed)
    return (*kept, *change.added)


def record_change(image: str, now: Sequence[Record], wanted: Sequence[Record]) -> Change:
    """The change from `now` to `wanted`. Only their common start stays, as the order of records counts."""
    same = 0
    while same < min(len(now), len(wanted)) and now[same] == wanted[same]:
        same += 1
    return Change(image, added=tuple(wanted[same:]), removed=tuple(now[same:]))


def withdraw(records: list[Record], removed: Sequence[Record]) -> None:
    """Of equal records the latest goes. One may be absent: another window has removed it already."""
    wanted, left = Counter(removed), len(removed)
    for position in reversed(range(len(records))):
        if not left:
            return
        if wanted[records[position]]:
            wanted[records.pop(position)] -= 1
            left -= 1
