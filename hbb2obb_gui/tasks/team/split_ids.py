"""A split's work is joined under the split's class ids, however they have been renumbered since."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from hbb2obb_gui.dataset.labels.diff import LineEdit
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.stored_answers import renumbered_decisions, renumbered_marks
from hbb2obb_gui.store.changes import IMAGE, Decision


class SplitIds:
    """Takes one image's document to the split's ids, and back."""

    def __init__(self, new_ids: Mapping[int, int], known: Iterable[Decision]) -> None:
        """`known` are decisions in the split's ids. A renumbered one must equal its original again."""
        self._there, self._back = new_ids, {new: old for old, new in new_ids.items()}
        self._known = {_identity(each): each for each in known}
        self._own: dict[Decision, Decision] = {}

    def there(self, document: Document) -> Document:
        if not self._there:
            return document
        moved = _renumbered(document, self._there)
        decisions = tuple(self._known.get(_identity(each), each) for each in moved.decisions)
        self._own = dict(zip(decisions, document.decisions, strict=True))
        return replace(moved, decisions=decisions)

    def back(self, document: Document) -> Document:
        if not self._back:
            return document
        moved = _renumbered(document, self._back)
        return replace(moved, decisions=tuple(map(self._own.get, document.decisions, moved.decisions)))

    def edit_back(self, edit: LineEdit, labels: Labels) -> LineEdit:
        return labels.edit_with_class_ids(edit, self._back)


def _renumbered(document: Document, new_ids: Mapping[int, int]) -> Document:
    decisions = renumbered_decisions(document.decisions, new_ids, renumbered_marks(document.boxes, new_ids))
    return replace(document, labels=document.labels.with_class_ids(new_ids), decisions=tuple(decisions))


def _identity(decision: Decision) -> Hashable:
    note = "" if decision.subject == IMAGE else decision.note
    return decision._replace(answer=None, note=note), decision.answer and decision.answer.kind
