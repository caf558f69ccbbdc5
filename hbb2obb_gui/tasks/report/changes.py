"""Every change made to the labels, from the journal."""

from collections.abc import Iterator
from typing import NamedTuple

from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.changes import BATCH_KINDS, OperationKind
from hbb2obb_gui.store.ids import AFTER_ALL
from hbb2obb_gui.store.journal import Entry, Journal

_STEPS = {
    OperationKind.UNDO: "undo",
    OperationKind.REDO: "redo",
    OperationKind.BATCH: "command",
    OperationKind.COLLECT: "command",
}


class LabelChange(NamedTuple):
    """One line of a label file or, where `line` is None, a whole file or a whole command."""

    time: float
    image: str | None = None
    line: int | None = None
    action: str = "rewritten"
    before: str | None = None
    after: str | None = None
    step: str = "edit"
    description: str = ""
    saved: bool = True
    annotator: str | None = None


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
                changes[at] = changes[at]._replace(time=change.time, after=change.after)
            else:
                continuable[place] = len(changes)
                changes.append(change)
    labels = review.dataset.parse_file("", None)
    return [each._replace(action=_action(labels, each)) if each.line else each for each in changes]


def _changes_of(entry: Entry, unsaved_since: dict[str, str]) -> Iterator[LabelChange]:
    operation, is_command = entry.operation, entry.operation.kind in BATCH_KINDS
    step, author = _STEPS.get(operation.kind, "edit"), entry.author or None
    whole = LabelChange(entry.time, step=step, description=operation.description, annotator=author)
    if is_command and not any(change.touches_labels for change in operation.changes):
        yield whole
    for change in operation.changes:
        saved = is_command or entry.id < unsaved_since.get(change.image, AFTER_ALL)
        of_image = whole._replace(image=change.image, saved=saved)
        if change.exists is not None and not change.edits:
            yield of_image._replace(action="file_created" if change.exists else "file_removed")
        for position, old, new in change.edits:
            before, after = (line and line.rstrip("\r\n") for line in (old, new))
            yield of_image._replace(line=position + 1, before=before, after=after)


def _action(labels: Labels, change: LabelChange) -> str:
    if change.before is None or change.after is None:
        return "added" if change.before is None else "deleted"
    old, new = (labels.box_of(line, (1, 1)) if line else None for line in (change.before, change.after))
    if not (old and new):
        return "rewritten"
    is_reclassed = old.class_id != new.class_id
    is_moved = bool((old.bounds != new.bounds).any()) or old.outline != new.outline
    if is_reclassed == is_moved:
        return "rewritten"
    return "moved" if is_moved else "reclassed"
