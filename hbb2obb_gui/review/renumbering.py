"""Another program may renumber the names and the labels together. What is on record then follows the names.

If it only reorders the names, YOLO labels keep their ids, and so do the decisions. The images that have been
worked on tell which it was. Labels that hold names always follow them.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.labels.diff import match_boxes
from hbb2obb_gui.review.batch import NUMBERING_FILE, numbering, remapped_ids
from hbb2obb_gui.review.document import Document, boxes_hash
from hbb2obb_gui.review.label_sets import NAMES_OF_DECISIONS, RENUMBERINGS
from hbb2obb_gui.review.records import renumbered_boxes, renumbered_hashes, renumbered_records
from hbb2obb_gui.store import set_setting
from hbb2obb_gui.store.changes import Operation, OperationKind, record_change
from hbb2obb_gui.store.ids import AFTER_ALL
from hbb2obb_gui.store.records import CheckMark, of_type

if TYPE_CHECKING:
    from hbb2obb_gui.review.session import Session

_MOST_WITNESSES = 30


class Renumbering(NamedTuple):
    operation: str  # The id of the one that renumbered the decisions.
    remaps: int  # How many of the program's own came before it.
    pairs: list[tuple[int, int]]  # Each class's old and new id.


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


class Renumberings:
    def __init__(self, session: "Session") -> None:
        self._session, self._store = session, session.store
        # While the names have moved and the labels may yet follow: the images that show that they haven't.
        self._witnesses: list[str] = []

    @property
    def is_waiting(self) -> bool:
        return bool(self._witnesses)

    def follow(self) -> bool:
        """Renumber the decisions, unless the labels have kept their ids. Gives whether it did."""
        if not self._moved_ids():
            self.settle()
            return False
        with suppress(ReviewError), self._store.locks.writing():  # Another launch may be at it too.
            new_ids = self._moved_ids()
            images = [] if self._session.dataset.format.names_classes else self._store.journal.images()
            votes = ((each, self._votes(each, new_ids)) for each in self._witnesses or images)
            cast = dict(islice((each for each in votes if each[1]), _MOST_WITNESSES))
            self._witnesses = list(cast) if sum(cast.values()) < 0 else []
            if new_ids and not self._witnesses:
                self._renumber(new_ids)
                return True
        return False

    def settle(self) -> None:
        """From now on, the decisions' ids stand for today's names."""
        if self._session.dataset.names.by_id:
            self._store.remember(NAMES_OF_DECISIONS, self._noted_today())
        self._witnesses = []

    def since(self, moment: str, until: str = AFTER_ALL) -> list[Renumbering]:
        stored = self._store.setting(RENUMBERINGS, {}).get(self._store.journal.label_set, [])
        return [each for each in map(Renumbering._make, stored) if moment < each.operation < until]

    def ids_in_lines_since(self, moment: str) -> dict[int, int] | None:
        """Today's id of each class in the lines of that moment, remaps included. None if all are the same."""
        dataset, history = self._session.dataset, self._store.history
        if dataset.format.names_classes:  # Their lines hold names.
            return None
        remaps, done = numbering(self._store).get("remaps", []), None
        for write in history.writes_of(NUMBERING_FILE) if remaps else ():
            if done is None and write.id > moment:
                done = len(json.loads(history.content(write.before) or b"{}").get("remaps", []))
        done, steps = len(remaps) if done is None else done, []
        for each in self.since(moment):
            steps += [*remaps[done : each.remaps], (dataset.label_set, each.pairs)]
            done = max(done, each.remaps)
        return remapped_ids([*steps, *remaps[done:]], dataset.label_set)

    def _moved_ids(self) -> dict[int, int]:
        remap, names = self._store.setting(NAMES_OF_DECISIONS, {}).get(
            self._store.journal.label_set, ("", {})
        )
        if remap != numbering(self._store).get("remap", ""):  # It has renumbered the decisions itself.
            return {}
        noted, dataset = {int(key): name for key, name in names.items()}, self._session.dataset
        return ids_by_name(noted | self._new_names(noted), dataset.names.by_id.items())

    def _new_names(self, noted: Mapping[int, str]) -> dict[int, str]:
        """By id, the classes that label files now call by a new name, as the boxes decided on show."""
        dataset = self._session.dataset
        fresh = {key: name for key, name in dataset.names.by_id.items() if name not in noted.values()}
        gone = {key for key, name in noted.items() if class_name(name) not in dataset.classes.spellings}
        renamed = {}
        for image in self._store.journal.images() if dataset.format.names_classes and fresh and gone else ():
            document = self._session.documents.read(image)
            was, now = _decided_boxes(document), Boxes.from_rows(document.boxes.rows())
            for a, b in match_boxes(was, now, None).items():
                if was.classes[a] in gone and now.classes[b] in fresh:
                    renamed[int(was.classes[a])] = fresh[now.classes[b]]
        return renamed

    def _noted_today(self) -> dict[str, object]:
        today = numbering(self._store).get("remap", ""), self._session.dataset.names.by_id
        return {**self._store.setting(NAMES_OF_DECISIONS, {}), self._store.journal.label_set: today}

    def _votes(self, image: str, new_ids: Mapping[int, int]) -> int:
        """By the image's check mark, the boxes that were decided on, and the file as it was before a save."""
        session, document = self._session, self._session.documents.read(image)
        boxes = Boxes.from_rows(document.boxes.rows())
        votes = _votes_for(new_ids, _decided_boxes(document), boxes)
        if mark := document.latest(CheckMark):
            earlier = renumbered_boxes(document.boxes, {new: old for old, new in new_ids.items()})
            votes += len(boxes) * ((mark.boxes_hash == boxes_hash(earlier)) - document.checked)
        for write in self._store.history.writes_of(session.documents.file_of(image))[-1:]:
            with suppress(ReviewError):
                kept = session.dataset.parse(image, self._store.history.content(write.before)).boxes(
                    document.size
                )
                votes += _votes_for(
                    new_ids, renumbered_boxes(kept, self.ids_in_lines_since(write.id) or {}), document.boxes
                )
        return votes

    def _renumber(self, new_ids: Mapping[int, int]) -> None:
        session, store, journal, changes = self._session, self._store, self._store.journal, []
        for image in journal.images():
            now = journal.records(image)
            is_marked = of_type(now, CheckMark)
            marks = renumbered_hashes(session.documents.get(image).boxes, new_ids) if is_marked else {}
            changes.append(record_change(image, now, renumbered_records(now, new_ids, marks)))
        description = "Follow the classes that another program has renumbered"
        operation = Operation(description, tuple(filter(None, changes)), OperationKind.BATCH)
        pairs = [(key, new_ids.get(key, key)) for key in sorted({*session.dataset.names.by_id, *new_ids})]
        earlier, noted = store.setting(RENUMBERINGS, {}), self._noted_today()
        own, remaps = self.since(""), len(numbering(store).get("remaps", []))

        def transaction(connection: sqlite3.Connection) -> None:
            step = Renumbering(journal.insert(connection, operation, time.time()), remaps, pairs)
            set_setting(connection, RENUMBERINGS, earlier | {journal.label_set: [*own, step]})
            set_setting(connection, NAMES_OF_DECISIONS, noted)

        if store.database.write(transaction):
            for image, document in list(session.documents.held.items()):
                session.documents.hold(replace(document, records=journal.records(image)))
            session.steps.clear()  # They would bring the old ids back.
