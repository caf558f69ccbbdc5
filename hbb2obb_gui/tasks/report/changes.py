"""Every change made to the labels, from the journal."""

from dataclasses import dataclass, replace

from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.changes import Change, OperationKind
from hbb2obb_gui.store.ids import AFTER_ALL
from hbb2obb_gui.store.journal import Entry, Journal

_STEPS = {
    OperationKind.UNDO: "undo",
    OperationKind.REDO: "redo",
    OperationKind.BATCH: "command",
    OperationKind.COLLECT: "command",
}


@dataclass(frozen=True, slots=True)
class LabelChange:
    """One line of a label file or, where `line` is None, a whole file or a whole command."""

    time: float
    step: str  # edit, undo, redo or command.
    description: str
    annotator: str
    image: str | None = None
    line: int | None = None
    before: str | None = None
    after: str | None = None
    saved: bool = True
    file_exists: bool | None = None
    edit: str = "rewritten"  # What happened to a line that stays: rewritten, reclassed or moved.

    @property
    def action(self) -> str:
        if self.line is None:
            return {None: "rewritten", True: "file_created", False: "file_removed"}[self.file_exists]
        if self.before is None or self.after is None:
            return "added" if self.before is None else "deleted"
        return self.edit


def label_changes(review: Review) -> list[LabelChange]:
    """Oldest first. A run of nudges is one change, with the time of its last."""
    store, unsaved_since = review.store, dict[str, str]()
    for unsaved in Journal(store.database, launch="").unsaved():  # Includes this launch's.
        unsaved_since.setdefault(unsaved.image, store.journal.first_unsaved(unsaved))
    changes: list[LabelChange] = []
    continuable: dict[tuple[str | None, int | None], int] = {}  # The latest step's changes, by line.
    for entry in store.journal.entries():
        if entry.operation.kind is not OperationKind.CONTINUE:
            continuable.clear()
        for change in _changes_of(entry, unsaved_since):
            place = change.image, change.line
            at = continuable.get(place) if entry.operation.kind is OperationKind.CONTINUE else None
            if at is not None and (changes[at].after, changes[at].saved) == (change.before, change.saved):
                changes[at] = replace(changes[at], time=change.time, after=change.after)
            else:
                continuable[place] = len(changes)
                changes.append(change)
    labels = review.dataset.parse_file("", None)
    return [
        replace(each, edit=_edit(labels, each.before, each.after)) if each.before and each.after else each
        for each in changes
    ]


def _edit(labels: Labels, before: str, after: str) -> str:
    old, new = (labels.box_of(line, (1, 1)) for line in (before, after))
    if not (old and new):
        return "rewritten"
    differences = (
        old.class_id != new.class_id,
        bool((old.bounds != new.bounds).any()) or old.outline != new.outline,
    )
    return {(True, False): "reclassed", (False, True): "moved"}.get(differences, "rewritten")


def _changes_of(entry: Entry, unsaved_since: dict[str, str]) -> list[LabelChange]:
    operation = entry.operation
    whole = LabelChange(entry.time, _STEPS.get(operation.kind, "edit"), operation.description, entry.author)
    is_command = operation.kind.is_batch
    changes = []
    for change in operation.changes:
        saved = is_command or entry.id < unsaved_since.get(change.image, AFTER_ALL)
        changes += _lines_of(change, replace(whole, image=change.image, saved=saved))
    return changes or ([whole] if is_command else [])


def _lines_of(change: Change, whole: LabelChange) -> list[LabelChange]:
    if change.exists is not None and not change.edits:
        return [replace(whole, file_exists=change.exists)]
    return [
        replace(whole, line=position + 1, before=old and old.rstrip("\r\n"), after=new and new.rstrip("\r\n"))
        for position, old, new in change.edits
    ]
