"""Another program may renumber the names and the labels together. What is on record then follows the names.

If it only reorders the names, YOLO labels keep their ids, and so do the decisions. The images that have been
worked on tell which it was. Labels that hold names always follow them.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.labels.diff import LineEdit, match_boxes
from hbb2obb_gui.review.document import Document, boxes_hash
from hbb2obb_gui.review.records import renumbered_boxes, renumbered_records
from hbb2obb_gui.store.changes import Change, Operation, OperationKind, record_change
from hbb2obb_gui.store.records import CheckMark
from hbb2obb_gui.store.renumberings import Cause, Renumbering
from hbb2obb_gui.store.settings import NAMES_OF_DECISIONS, NAMES_OF_EDITS

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review

_MOST_IMAGES_POLLED = 30


def renumbering_changes(
    review: "Review", new_ids: Mapping[int, int], drop: bool = False
) -> tuple[Change, ...]:
    """What gives all the label set's records their new ids."""
    journal, changes = review.store.journal, []
    for image in journal.images():
        now = journal.records(image)
        wanted = renumbered_records(now, new_ids, partial(_boxes_of, review, image), drop)
        changes.append(record_change(image, now, wanted))
    return tuple(filter(None, changes))


def _boxes_of(review: "Review", image: str) -> Boxes:
    return review.documents.get(image).boxes


def ids_by_name(old: Mapping[int, str], new: Iterable[tuple[int, str]]) -> dict[int, int]:
    """The new id, by the old, of each name that has moved. It can be inverted.

    For that, an id that a moved name has taken gets one that such a name has left.
    """
    new = list(new)
    places, moved = {name: key for key, name in reversed(new)}, dict[int, int]()
    for key, name in old.items():
        if name in places and (key, name) not in new and places[name] not in moved.values():
            moved[key] = places[name]
    taken, left = set(moved.values()) - moved.keys(), moved.keys() - set(moved.values())
    return moved | dict(zip(sorted(taken), sorted(left), strict=True))


def _votes_for(new_ids: Mapping[int, int], before: Boxes, after: Boxes) -> int:
    """How many more of the boxes that have stayed in place have their new id than their old."""
    found = match_boxes(before, after, None)
    old, now = before[list(found)], after.classes[list(found.values())]
    return int((renumbered_boxes(old, new_ids).classes == now).sum() - (old.classes == now).sum())


def _decided_boxes(document: Document) -> Boxes:
    """Each with the class that it had at its latest decision."""
    latest = {box: class_id for each in document.records for class_id, box in each.boxes_seen()}
    return Boxes.of([Box(class_id, np.array(bounds)) for bounds, class_id in latest.items()])


def _chosen_classes(document: Document) -> dict[int, int]:
    """By line, the class of each box that was added or reclassed since the last save."""
    labels, chosen = document.labels, set[str]()
    for _, old, new in document.pending:
        before, after = (line and labels.box_of(line, document.size) for line in (old, new))
        if new and after and (not before or old in chosen or before.class_id != after.class_id):
            chosen.add(new)
    lines = enumerate(zip(labels.lines, labels.line_classes(), strict=True))
    return {at: class_id for at, (line, class_id) in lines if line in chosen and class_id is not None}


class Renumberings:
    def __init__(self, review: "Review") -> None:
        self._review, self._store = review, review.store
        # The images whose labels still have the old ids, although the names have moved. They are polled.
        self._unmoved: list[str] = []
        # Unsaved documents from before the names moved, each with its edits since and the new ids.
        self._awaited: list[tuple[Document, tuple[LineEdit, ...], Mapping[int, int]]] = []
        self._noted_names: Mapping[int, str] | None = None

    @property
    def is_waiting(self) -> bool:
        return bool(self._unmoved)

    def follow_decisions(self) -> bool:
        """Renumber the decisions, unless the labels have kept their ids. Gives whether it did."""
        if not self._moved_ids():
            self.settle()
            return False
        with suppress(ReviewError), self._store.locks.writing():  # Another launch may be at it too.
            new_ids = self._moved_ids()
            images = [] if self._review.dataset.lines_hold_names else self._store.journal.images()
            votes = ((each, self._votes(each, new_ids)) for each in self._unmoved or images)
            cast = dict(islice((each for each in votes if each[1]), _MOST_IMAGES_POLLED))
            self._unmoved = list(cast) if sum(cast.values()) < 0 else []
            if new_ids and not self._unmoved:
                self._renumber(new_ids)
                return True
        return False

    def settle(self) -> None:
        """From now on, the decisions' ids stand for today's names."""
        if self._review.dataset.names.by_id:
            NAMES_OF_DECISIONS.set(self._store, self._noted_today())
        self._unmoved = []

    def note_names(self) -> None:
        """Remember the names that an edit was made under. The file may change before it is recovered."""
        if (names := self._review.dataset.names.by_id) != self._noted_names:
            NAMES_OF_EDITS.set(self._store, names)
            self.settle()
            self._noted_names = names

    def ids_in_lines_since(self, moment: str) -> dict[int, int] | None:
        """Today's id of each class in the lines of that moment, remaps included. None if all are the same."""
        dataset = self._review.dataset
        if dataset.lines_hold_names:  # Their lines hold names.
            return None
        return self._store.renumberings.ids_since(dataset.label_set, moment)

    def follow_unsaved(self, old: Mapping[int, str]) -> bool:
        """The annotator chose a class by its name, so a box that isn't saved yet follows that name.

        `old` has the names that the edits were made under. Gives whether any id has moved.
        """
        review, dataset, changes = self._review, self._review.dataset, []
        documents = map(review.documents.get, review.documents.unsaved_images())
        chosen = [(document, _chosen_classes(document)) for document in documents]
        used, names = {key for _, classes in chosen for key in classes.values()}, dataset.names
        # A class is gone if its name is, unless a new name has its id: then it was only renamed.
        gone = [
            old[key]
            for key in sorted(used & old.keys())
            if old[key] not in names.by_id.values() and names.by_id.get(key, old[key]) in old.values()
        ]
        if gone:
            added = dict(enumerate(gone, start=max(names.by_id) + 1))
            dataset.names = replace(names, by_id=names.by_id | added, as_read=names.written)
            review.comparer.names_changed()
            review.notify(
                f"The names file now lacks {listed(gone)}, which unsaved boxes have. They keep it, under a "
                "new id. Add it to the file in the class editor, or give them another class."
            )
        if not (moved := ids_by_name(old, dataset.names.by_id.items())):
            return False
        waiting = []
        for document, classes in chosen:
            labels = document.labels
            if self._restate_if_rewritten(document, moved):
                continue
            waiting.append(document)
            edits = (
                LineEdit(
                    at, labels.lines[at], labels.changed_line(labels.lines[at], None, class_id=moved[key])
                )
                for at, key in classes.items()
                if key in moved
            )
            changes.append(Change(document.image, tuple(edits), units=labels.units))
        if operation := review.commit("Gave unsaved boxes their classes' new ids", changes):
            review.notify(
                f"{operation.description}: {listed([each.image for each in operation.changes], 3)}."
            )
        self._awaited = [(each, review.documents.get(each.image).pending, moved) for each in waiting]
        if chosen:
            NAMES_OF_EDITS.set(review.store, dataset.names.by_id)
        review.steps.clear()  # They would bring the old ids back.
        return True

    def follow_late_labels(self) -> None:
        """Another program may renumber the names first, and the labels a moment later."""
        awaited, self._awaited = self._awaited, []
        for document, pending, moved in awaited:
            now = self._review.documents.get(document.image)
            is_untouched = now.unsaved and now.pending == pending
            if is_untouched and not self._restate_if_rewritten(replace(document, records=now.records), moved):
                self._awaited.append((document, pending, moved))

    def _restate_if_rewritten(self, document: Document, new_ids: Mapping[int, int]) -> bool:
        """If its file has changed too, give our side the new ids, so that the two merge by their names."""
        documents, labels = self._review.documents, document.labels
        if documents.read(document.image).saved in (document.saved, None):
            return False
        saved = self._review.dataset.parse(document.image, document.saved)
        renumbered = replace(
            document,
            labels=labels.with_class_ids(new_ids),
            saved=saved.with_class_ids(new_ids).to_bytes(),
            pending=tuple(labels.edit_with_class_ids(edit, new_ids) for edit in document.pending),
        )
        documents.restate(renumbered)
        return True

    def _moved_ids(self) -> dict[int, int]:
        remap, noted = NAMES_OF_DECISIONS.get(self._store).get(self._store.journal.label_set, ("", {}))
        if remap != self._store.renumberings.latest_key:  # `remap` has renumbered the decisions already.
            return {}
        dataset = self._review.dataset
        return ids_by_name(noted | self._new_names(noted), dataset.names.by_id.items())

    def _new_names(self, noted: Mapping[int, str]) -> dict[int, str]:
        """By id, the classes that label files now call by a new name, as the boxes decided on show."""
        dataset = self._review.dataset
        fresh = {key: name for key, name in dataset.names.by_id.items() if name not in noted.values()}
        gone = {key for key, name in noted.items() if class_name(name) not in dataset.classes.spellings}
        renamed = {}
        for image in self._store.journal.images() if dataset.lines_hold_names and fresh and gone else ():
            document = self._review.documents.read(image)
            was, now = _decided_boxes(document), Boxes.from_rows(document.boxes.rows())
            for a, b in match_boxes(was, now, None).items():
                if was.classes[a] in gone and now.classes[b] in fresh:
                    renamed[int(was.classes[a])] = fresh[now.classes[b]]
        return renamed

    def _noted_today(self) -> dict[str, tuple[str, dict[int, str]]]:
        today = self._store.renumberings.latest_key, self._review.dataset.names.by_id
        return {**NAMES_OF_DECISIONS.get(self._store), self._store.journal.label_set: today}

    def _votes(self, image: str, new_ids: Mapping[int, int]) -> int:
        """Positive if the image's boxes have taken the new ids, and negative if they have kept the old.

        Its check mark, its decisions and its file before the last save show which they had.
        """
        review, document = self._review, self._review.documents.read(image)
        boxes = Boxes.from_rows(document.boxes.rows())
        votes = _votes_for(new_ids, _decided_boxes(document), boxes)
        if mark := document.latest(CheckMark):
            earlier = renumbered_boxes(document.boxes, {new: old for old, new in new_ids.items()})
            if mark.boxes_hash == boxes_hash(earlier):
                votes += len(boxes)
            if document.checked:
                votes -= len(boxes)
        for write in self._store.history.writes_of(review.documents.file_of(image))[-1:]:
            with suppress(ReviewError):
                kept = review.dataset.parse(image, self._store.history.content(write.before))
                earlier = renumbered_boxes(kept.boxes(document.size), self.ids_in_lines_since(write.id) or {})
                votes += _votes_for(new_ids, earlier, document.boxes)
        return votes

    def _renumber(self, new_ids: Mapping[int, int]) -> None:
        review, store, journal = self._review, self._store, self._store.journal
        description = "Follow the classes that another program has renumbered"
        operation = Operation(description, renumbering_changes(review, new_ids), OperationKind.BATCH)
        all_ids = {key: key for key in review.dataset.names.by_id} | dict(new_ids)
        renumbering = Renumbering(Cause.OUTSIDE, journal.label_set, {journal.label_set: all_ids})
        noted = {NAMES_OF_DECISIONS.name: self._noted_today()}
        if store.database.write(lambda connection: store.record(connection, [operation], noted, renumbering)):
            for image, document in list(review.documents.held.items()):
                review.documents.hold(replace(document, records=journal.records(image)))
            review.steps.clear()  # They would bring the old ids back.
