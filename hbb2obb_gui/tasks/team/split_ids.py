"""A split's work is joined under the split's class ids, however they have been renumbered since."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from msgspec import structs

from hbb2obb_gui.dataset.labels.diff import LineEdit
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.records import renumbered_records
from hbb2obb_gui.store.records import CheckMark, Decision, Record


class SplitIds:
    """Takes one image's document to the split's ids, and back."""

    def __init__(self, new_ids: Mapping[int, int], known: Iterable[Record]) -> None:
        """`known` are records in the split's ids. A renumbered one must equal its original again."""
        self._there, self._back = new_ids, {new: old for old, new in new_ids.items()}
        self._known = {_identity(each): each for each in known}
        self._own: dict[Record, Record] = {}

    def there(self, document: Document) -> Document:
        moved = _renumbered(document, self._there)
        records = tuple(self._known.get(_identity(each), each) for each in moved.records)
        self._own = dict(zip(records, document.records, strict=True))
        return replace(moved, records=records)

    def back(self, document: Document) -> Document:
        moved = _renumbered(document, self._back)
        return replace(moved, records=tuple(map(self._own.get, document.records, moved.records)))

    def edit_back(self, edit: LineEdit, labels: Labels) -> LineEdit:
        return labels.edit_with_class_ids(edit, self._back)


def _renumbered(document: Document, new_ids: Mapping[int, int]) -> Document:
    if not new_ids:
        return document
    records = renumbered_records(document.records, new_ids, lambda: document.boxes)
    return replace(document, labels=document.labels.with_class_ids(new_ids), records=tuple(records))


def _identity(record: Record) -> Hashable:
    """Without what a renumbering and its inverse may not give back exactly."""
    if isinstance(record, CheckMark):
        return structs.replace(record, boxes_hash="")
    if isinstance(record, Decision):
        return structs.replace(record, answer=None), record.is_answer_by_edit
    return record
