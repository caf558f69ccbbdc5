"""The journal's line edits, which tell the diff which box became which, and who did that."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.labels.diff import LineEdit, Step
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.store.changes import OperationKind
from hbb2obb_gui.store.journal import Journal


class SignedEdit(NamedTuple):
    edit: LineEdit
    units: str
    operation: str  # Its id.
    author: str
    is_collected: bool
    is_work: bool  # Unlike an undo, a redo or a restore.


def journalled_edits(journal: Journal) -> defaultdict[str, list[SignedEdit]]:
    """By image, oldest first."""
    edits = defaultdict[str, list[SignedEdit]](list)
    for its_id, _, author, operation in journal.entries():
        is_collected = operation.kind is OperationKind.COLLECT
        is_work = is_collected or operation.kind in (OperationKind.DO, OperationKind.CONTINUE)
        for change in operation.changes:
            edits[change.image] += [
                SignedEdit(each, change.units, its_id, author, is_collected, is_work) for each in change.edits
            ]
    return edits


def steps_of(edits: Iterable[SignedEdit], labels: Labels, size: Size) -> list[Step]:
    return [step for each in edits for step in labels.in_units(each.units).steps([each.edit], size)]
