"""The documents of one launch, and their traffic with the label files."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from hbb2obb_gui.dataset.labels import read_label_bytes
from hbb2obb_gui.dataset.layout import Dataset
from hbb2obb_gui.errors import InputError, ReviewError, reason_of
from hbb2obb_gui.files import write_or_remove
from hbb2obb_gui.geometry import Floats
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.edits import Change, Operation, OperationKind, edits_between
from hbb2obb_gui.review.reconcile import BothChanged, Clash, rebased_edits
from hbb2obb_gui.review.store import Store
from hbb2obb_gui.review.store.journal import Base, Unsaved

UNKNOWN_SIZE = (1, 1)


class SaveFailed(ReviewError):
    pass


class Shelf:
    """Holds the documents that were changed. Any thread may `get`; one thread changes them."""

    def __init__(self, dataset: Dataset, store: Store, notify: Callable[[str], None]) -> None:
        self._dataset, self._store, self._notify = dataset, store, notify
        self.held: dict[str, Document] = {}
        self._unsaved: dict[str, None] = {}  # An ordered set.

    def get(self, image: str) -> Document:
        return self.held.get(image) or self.read(image)

    def hold(self, document: Document) -> Document:
        self.held[document.image] = document
        if document.unsaved:
            self._unsaved[document.image] = None
        else:
            self._unsaved.pop(document.image, None)
        return document

    def unsaved_images(self) -> list[str]:
        return list(self._unsaved)

    @property
    def dirty(self) -> bool:
        return any(self.held[image].dirty for image in self._unsaved)

    def file_of(self, image: str) -> str:
        return self._dataset.relative(self._dataset.label_path(image))

    def read(self, image: str) -> Document:
        """As the disk and the store have it. What can't be read gives a locked document, never an error."""
        dataset, size, locked, content = self._dataset, UNKNOWN_SIZE, None, None
        try:
            size = self._store.cache.size_of(image)
        except InputError as error:
            locked = str(error)
        try:
            content = read_label_bytes(dataset.label_path(image))
            labels = dataset.parse(image, content)
        except InputError as error:
            labels, locked = dataset.parse(image, None), str(error)
        readable = locked is None
        if readable and (others := dataset.clash(image)):
            locked = (
                f"{image} shares the label file {self.file_of(image)} with {', '.join(others)}, "
                "so its boxes can't be changed. Rename one of the images."
            )
        decisions = self._store.journal.decisions(image)
        return Document(
            image, size, labels, content, content is not None, decisions, (), False, locked, readable
        )

    def sync(self, image: str, keep_ours: Mapping[Clash, bool] | None = None) -> Document:
        """Take in what others did to the file. Raises BothChanged where the annotator has to choose."""
        ours = self.held.get(image)
        if ours is None:
            return self.read(image)
        disk = self.read(image)
        if self._store.database.failure:
            disk = replace(disk, decisions=ours.decisions)
        if not disk.readable or (
            ours.saved is not None and not self._dataset.label_path(image).parent.is_dir()
        ):
            if ours.dirty:
                raise SaveFailed(disk.locked or f"The folder of {self.file_of(image)} has gone.")
            return ours if disk.locked == ours.locked else self._settle(ours, disk)
        if disk.saved == ours.saved and (ours.dirty or (disk.size, disk.locked) == (ours.size, ours.locked)):
            return (
                ours
                if disk.decisions == ours.decisions
                else self.hold(replace(ours, decisions=disk.decisions))
            )
        if not ours.dirty or disk.saved == ours.content:
            return self._settle(ours, disk)
        return self._rebase(ours, disk, keep_ours or {})

    def save(self, image: str, scores_of: Callable[[Document], Floats | None]) -> bool:
        """Gives whether the file was written."""
        with self._store.locks.writing():
            document = self.sync(image) if self.held[image].dirty else self.held[image]
            if not document.dirty:
                self._settle(document, replace(document, pending=(), unsaved=False))
                return False
            document = _scored(document, scores_of(document))
            file = self.file_of(image)
            self._store.history.before_write(file, document.saved)
            try:
                write_or_remove(self._dataset.label_path(image), document.content)
            except OSError as error:
                raise SaveFailed(f"{file} can't be saved: {reason_of(error)}.") from error
            self._settle(document, replace(document, saved=document.content, pending=(), unsaved=False))
        return True

    def adopt(self, unsaved: Unsaved) -> None:
        """Take over a dead launch's unsaved edits. `sync` then joins them with any later change."""
        image = unsaved.image
        base, changes = self._store.journal.unsaved_work(unsaved)
        document = replace(self.read(image), labels=self._dataset.parse(image, base), saved=base)
        document = replace(document, exists=base is not None, unsaved=True)
        for change in changes:
            document = document.replaying(change)
        if not len(self._dataset.parse(image, base).box_lines):  # The new lines show their own units.
            document = replace(document, labels=self._dataset.parse(image, document.content))
        self._restate(document, taken_from=unsaved.launch)

    def _rebase(self, ours: Document, disk: Document, keep_ours: Mapping[Clash, bool]) -> Document:
        image, file = ours.image, self.file_of(ours.image)
        if disk.saved is None:
            # A vanished file is no choice about any line, and our boxes may be the last copy.
            whole = Change(image, edits_between((), ours.labels.lines), exists=ours.exists)
            joined = replace(disk, labels=ours.labels.with_lines([])).replaying(whole)
            self._notify(f"Another program removed {file}. Saving writes it again, with your changes.")
        else:
            edits, clashes = rebased_edits(
                ours, self._dataset.parse(image, ours.saved), disk.labels, keep_ours
            )
            if clashes:
                raise BothChanged(image, file, clashes)
            joined = disk.replaying(Change(image, tuple(edits)))
            self._notify(f"Another program changed {file}. Its changes and yours are both kept.")
        return self._restate(joined)

    def _restate(self, document: Document, taken_from: str | None = None) -> Document:
        change = Change(document.image, document.pending, exists=document.exists, units=document.labels.units)
        self._store.locks.announce()
        self._store.journal.append(
            Operation("", (change,), OperationKind.REBASE),
            {document.image: Base(self.file_of(document.image), document.saved)},
            taken_from,
        )
        return self.hold(document)

    def _settle(self, ours: Document, clean: Document) -> Document:
        if ours.unsaved:
            self._store.journal.mark_saved(ours.image)
        return self.hold(clean)


def _scored(document: Document, scores: Floats | None) -> Document:
    if scores is None or not len(scores):
        return document
    labels, lines = document.labels, list(document.labels.lines)
    for position, score in zip(labels.box_lines.tolist(), scores.tolist(), strict=True):
        lines[position] = labels.scored_line(lines[position], score)
    return replace(document, labels=labels.with_lines(lines))
