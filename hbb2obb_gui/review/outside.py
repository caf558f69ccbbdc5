"""Follow other programs' changes to the store, the names file, the predictions and the image on screen.

`OpenDocuments.sync` does the same for one image's label file.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import Flag, auto
from pathlib import Path
from typing import TYPE_CHECKING

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.formats.predictions.layouts import closeness, labelled_sample
from hbb2obb_gui.dataset.labels.diff import LineEdit
from hbb2obb_gui.dataset.names.choice import USUAL_NAMES_FILES
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.renumbering import Renumberings, ids_by_name
from hbb2obb_gui.review.sources import Detected
from hbb2obb_gui.store.changes import Change
from hbb2obb_gui.store.settings import NAMES_OF_EDITS

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review


class Replaced(Flag):
    STORE = auto()
    NAMES = auto()
    PREDICTIONS = auto()
    PICTURE = auto()


class Outside:
    """`look` costs only a few `stat` calls, so it runs before every decision and every save."""

    def __init__(self, review: "Review") -> None:
        self._review = review
        self._seen: dict[Replaced, object] = {}
        self._picture: list[Path] = []
        self._names_files: list[Path] = []
        self._noted_names: Mapping[int, str] | None = None
        self._news = Replaced(0)
        self.renumberings = Renumberings(review)
        # Unsaved documents from before the names moved, each with its edits since and the new ids.
        self._awaited: list[tuple[Document, tuple[LineEdit, ...], Mapping[int, int]]] = []
        self._watch_names()

    def watch_picture(self, image: str) -> None:
        self._seen.pop(Replaced.PICTURE, None)
        self._picture = [self._review.dataset.image_path(image)]
        self._has_changed(Replaced.PICTURE, self._picture)

    def look(self) -> None:
        review = self._review
        if review.store.rejoin():
            self._news |= Replaced.STORE
        self._follow_late_labels()
        if self._has_changed(Replaced.NAMES, self._names_files):
            self._take_names()
            self._watch_names()
        elif self.renumberings.is_waiting and self.renumberings.follow():
            self._news |= Replaced.NAMES
        if review.comparer.source and review.comparer.source.is_outdated():
            self._news |= Replaced.PREDICTIONS
        if self._has_changed(Replaced.PICTURE, self._picture):
            self._news |= Replaced.PICTURE

    def take_news(self) -> Replaced:
        self.look()
        news, self._news = self._news, Replaced(0)
        return news

    def note_names(self) -> None:
        """Remember the names that an edit was made under. The file may change before it is recovered."""
        if (names := self._review.dataset.names.by_id) != self._noted_names:
            NAMES_OF_EDITS.set(self._review.store, names)
            self.renumberings.settle()
            self._noted_names = names

    def follow_names_since_recovered_edits(self) -> bool:
        """Gives whether their ids have changed."""
        noted = NAMES_OF_EDITS.get(self._review.store)
        dataset = self._review.dataset
        return (
            bool(dataset.names.by_id) and not dataset.format.names_classes and self._renumber_unsaved(noted)
        )

    def _watch_names(self) -> None:
        """Watch the names file, and those that would be read in its place if they appeared."""
        dataset = self._review.dataset
        present = [dataset.names.path] if dataset.names.path else []
        files = [*present, *(dataset.root / name for name in USUAL_NAMES_FILES)]
        if (
            files != self._names_files and not dataset.format.names_classes
        ):  # The others hold their own names.
            self._names_files = files
            self._has_changed(Replaced.NAMES, files)

    def _has_changed(self, what: Replaced, paths: list[Path]) -> bool:
        now = list(map(file_stamp, paths))
        before, self._seen[what] = self._seen.get(what, now), now
        return before != now

    def _take_names(self) -> None:
        review, dataset = self._review, self._review.dataset
        old = dataset.names
        try:
            dataset.reload_names()
        except ReviewError:
            return  # It is half written, and will change again.
        new = dataset.names
        if not new.by_id or new.by_id == old.written:
            dataset.names = old
            return
        unwritten = old.by_id.items() - old.written.items()
        ours = {key: name for key, name in unwritten if new.by_id.get(key) == old.written.get(key)}
        if ours:
            dataset.names = replace(new, by_id=new.by_id | ours, as_read=new.by_id)
        assert new.path
        review.notify(
            f"Another program changed {dataset.relative(new.path)}. Its names are used from now on."
        )
        if moved := _moved(old.by_id, dataset.names.by_id):
            self._carry_class_map_over(old.by_id, moved)
        self.renumberings.follow()
        self._renumber_unsaved(old.by_id)
        review.comparer.names_changed()
        self._news |= Replaced.NAMES

    def _carry_class_map_over(self, old: Mapping[int, str], moved: Mapping[int, int]) -> None:
        review, source = self._review, self._review.comparer.source
        class_map = review.settings.class_map or (source and source.class_map) or {}
        if source and not class_map and review.comparer.classes.by_id:
            # Nameless detections keep their old ids, unless they were renumbered along with the labels.
            sample = labelled_sample(review.dataset, source.stamp)
            pairs = closeness(
                sample, lambda image, _: (review.comparer.detected(image, quick=True) or Detected(None))[:2]
            )
            gain = sum(
                (moved.get(theirs, theirs) == ours) - (theirs == ours) for ours, theirs in pairs.classes
            )
            class_map = {key: key for key in old if gain >= 0}
        class_map = {key: moved.get(to, to) for key, to in class_map.items()}
        review.settings = replace(review.settings, class_map=class_map or None)

    def _renumber_unsaved(self, old: Mapping[int, str]) -> bool:
        """The annotator chose a class by its name, so a box that isn't saved yet follows that name."""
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

    def _follow_late_labels(self) -> None:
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


def _moved(old: Mapping[int, str], new: Mapping[int, str]) -> dict[int, int]:
    """Of `ids_by_name`, those whose name is still there."""
    return {key: to for key, to in ids_by_name(old, new.items()).items() if old.get(key) == new.get(to, "")}


def _chosen_classes(document: Document) -> dict[int, int]:
    """By line, the class of each box that was added or reclassed since the last save."""
    labels, chosen = document.labels, set[str]()
    for _, old, new in document.pending:
        before, after = (line and labels.box_of(line, document.size) for line in (old, new))
        if new and after and (not before or old in chosen or before.class_id != after.class_id):
            chosen.add(new)
    lines = enumerate(zip(labels.lines, labels.line_classes(), strict=True))
    return {at: class_id for at, (line, class_id) in lines if line in chosen and class_id is not None}
