"""The documents of one launch, and their traffic with the label files."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.labels.yolo import read_label_bytes
from hbb2obb_gui.errors import InputError, ReviewError, reason_of
from hbb2obb_gui.files import write_atomically, write_or_remove
from hbb2obb_gui.geometry import FEWEST_IN_A_HEAP, HEAP, Floats, is_heap
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.reconcile import BothChanged, Clash, rebased_edits
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.changes import Change, Operation, OperationKind
from hbb2obb_gui.store.journal import Base, Unsaved

UNKNOWN_SIZE = (1, 1)
SAVE_ATTEMPTS = 3


class SaveFailed(ReviewError):
    pass


class LostWork(ReviewError):
    pass


class _ChangedMeanwhile(Exception):
    pass


class OpenDocuments:
    """Holds the changed documents and the one on screen. Any thread may `get`; one thread changes them."""

    def __init__(self, dataset: Dataset, store: Store, notify: Callable[[str], None]) -> None:
        self._dataset, self._store, self._notify = dataset, store, notify
        self.held: dict[str, Document] = {}
        self._unsaved: dict[str, None] = {}  # An ordered set.
        self._copies: dict[Path, bytes] = {}
        self._held_for_display: str | None = None  # Held only because it is on screen.

    def get(self, image: str) -> Document:
        return self.held.get(image) or self.read(image)

    def visit(self, image: str) -> None:
        """Hold the image on screen, so that its boxes change under the annotator only through `sync`."""
        if self._held_for_display and not self._store.database.is_behind:
            self.held.pop(self._held_for_display, None)
        self._held_for_display = None
        if image not in self.held:
            self._held_for_display = self.hold(self.read(image)).image

    def hold(self, document: Document) -> Document:
        self.held[document.image] = document
        if document.unsaved:
            if document.image == self._held_for_display:
                self._held_for_display = None
            self._unsaved[document.image] = None
        else:
            self._unsaved.pop(document.image, None)
        return document

    def unsaved_images(self) -> list[str]:
        return list(self._unsaved)

    @property
    def dirty(self) -> bool:
        return any(self.held[image].dirty for image in self.unsaved_images())

    def file_of(self, image: str) -> str:
        return self._dataset.relative(self._dataset.label_path(image))

    def read(self, image: str, may_have_decisions: bool = True) -> Document:
        """As the disk and the store have it. What can't be read gives a locked document, never an error."""
        dataset, size, locked, content = self._dataset, UNKNOWN_SIZE, None, None
        try:
            size = self._store.cache.size_of(image)
        except InputError as error:
            locked = str(error)
        try:
            file, content = dataset.label_content(image)
            labels = dataset.parse_file(file, content)
        except InputError as error:
            labels, locked = dataset.parse(image, None), str(error)
        if not locked and len(labels.box_lines) > FEWEST_IN_A_HEAP and is_heap(labels.boxes(size).corners):
            locked = f"{self.file_of(image)} {HEAP}"
        readable = locked is None
        if readable and (shapes := labels.unread_shapes):
            locked = (
                f"{image} is labelled with {shapes}, which are kept but not shown. A trainer drops an image "
                "that has a plain box among them, so nothing can be changed here."
            )
        if readable and (others := dataset.clash(image)):
            locked = (
                f"{image} shares the label file {self.file_of(image)} with {', '.join(others)}, "
                "so its boxes can't be changed. Rename one of the images."
            )
        decisions = self._store.journal.decisions(image) if may_have_decisions else ()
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
        if not disk.readable:
            if ours.dirty:
                raise SaveFailed(disk.locked)
            return ours if disk.locked == ours.locked else self._settle(ours, disk)
        if disk.saved == ours.saved and (ours.dirty or (disk.size, disk.locked) == (ours.size, ours.locked)):
            same = (disk.decisions, disk.size) == (ours.decisions, ours.size)
            return ours if same else self.hold(replace(ours, decisions=disk.decisions, size=disk.size))
        if not ours.dirty or disk.saved == ours.content:
            return self._settle(ours, disk)
        if disk.saved is None:  # No choice about any line, and our boxes may be the last copy.
            return ours
        return self._rebase(ours, disk, keep_ours or {})

    def save(self, image: str, scores_of: Callable[[Document], Floats | None]) -> bool:
        """Gives whether the file was written."""
        file, path = self.file_of(image), self._dataset.label_path(image)
        with self._store.locks.writing():
            for _ in range(SAVE_ATTEMPTS):
                document = self.sync(image) if self.held[image].dirty else self.held[image]
                scores = scores_of(document) if document.dirty else None
                document = _scored(document, scores)
                if written := document.dirty:
                    try:
                        write_or_remove(path, document.content, when_ready=partial(self._last_look, document))
                    except _ChangedMeanwhile:
                        continue
                    except OSError as error:
                        raise SaveFailed(f"{file} can't be saved: {reason_of(error)}.") from error
                    self._dataset.remove_training_caches([path])
                    self._dataset.note_label_folder(image)
                self._settle(document, self._as_saved(document, rescored=scores is not None))
                return written
        raise SaveFailed(f"{file} can't be saved: another program keeps changing it.")

    def save_copies(self, folder: Path, scores_of: Callable[[Document], Floats | None]) -> int:
        changed = [document for image in self._unsaved if (document := self.held[image]).dirty]
        copies = {
            folder / self._dataset.mirrored(document.image): content
            for document in changed
            if (content := _scored(document, scores_of(document)).content) is not None
        }
        for path, content in copies.items():
            if read_label_bytes(path) not in (None, content, self._copies.get(path)):
                raise SaveFailed(f"{path} exists, and would be overwritten. Choose an empty folder.")
        for path, content in copies.items():
            try:
                write_atomically(path, content)
            except OSError as error:
                raise SaveFailed(f"{path} can't be saved: {reason_of(error)}.") from error
            self._copies[path] = content
        return len(copies)

    def changed(self, document: Document, change: Change) -> tuple[Document, Change]:
        """As `Document.changed_by`. The first boxes of a file show their own units."""
        document, applied = document.changed_by(change)
        if change.edits and change.units != document.labels.units:
            document = replace(document, labels=self._dataset.parse(document.image, document.content))
        return document, applied

    def adopt(self, unsaved: Unsaved) -> None:
        """Take over a dead launch's unsaved edits. `sync` then joins them with any later change."""
        document = self.read(unsaved.image)
        if document.locked:
            raise ReviewError(document.locked)
        try:
            base, changes = self._store.journal.unsaved_work(unsaved)
            labels, decisions = self._dataset.parse(unsaved.image, base), document.decisions
            document = replace(document, labels=labels, saved=base, exists=base is not None, unsaved=True)
            for change in changes:
                # They were made for these very lines, whatever `--units` says today.
                units = document.labels.units if len(document.boxes) else change.units
                document, _ = self.changed(document, replace(change, added=(), removed=(), units=units))
        except ReviewError as error:
            if self._store.database.failure:
                raise
            self._store.journal.mark_saved(unsaved.image, unsaved.launch)
            raise LostWork(f"The store's record of unsaved changes to {unsaved.image} is damaged.") from error
        self._restate(replace(document, decisions=decisions), taken_from=unsaved.launch)

    def _last_look(self, document: Document) -> None:
        """Keep the bytes about to be replaced. Flushing takes long enough for another program to write."""
        file, path = self.file_of(document.image), self._dataset.label_path(document.image)
        before = read_label_bytes(path)
        if before not in (document.saved, None):
            raise _ChangedMeanwhile
        if not self._store.keep_original(file, before):
            raise SaveFailed(
                f"{file} can't be saved: there is nowhere to keep its present content first "
                f"({self._store.database.failure or 'the store is in memory'})."
            )
        if read_label_bytes(path) != before:
            raise _ChangedMeanwhile
        if before != document.saved:
            self._notify(f"Another program removed {file}. It is saved again, with your changes.")

    def _as_saved(self, document: Document, rescored: bool) -> Document:
        """Later edits are counted from the saved bytes, so the lines must be those that they read as."""
        labels = self._dataset.parse(document.image, document.content)
        if not rescored and len(labels.lines) == len(document.labels.lines):
            labels = document.labels  # It remembers the file's form, even once the last line has gone.
        return replace(document, labels=labels, saved=document.content, pending=(), unsaved=False)

    def _rebase(self, ours: Document, disk: Document, keep_ours: Mapping[Clash, bool]) -> Document:
        image, file = ours.image, self.file_of(ours.image)
        edits, clashes = rebased_edits(ours, self._dataset.parse(image, ours.saved), disk.labels, keep_ours)
        if clashes:
            raise BothChanged(image, file, clashes)
        if not edits:  # The file has them all, as after a kill just past a save.
            return self._settle(ours, disk)
        kept = "Its other changes and yours" if keep_ours else "Its changes and yours"
        self._notify(f"Another program changed {file}. {kept} are both kept.")
        return self._restate(disk.replaying(Change(image, tuple(edits))))

    def _restate(self, document: Document, taken_from: str | None = None) -> Document:
        change = Change(document.image, document.pending, exists=document.exists, units=document.labels.units)
        self._store.locks.announce()
        self._store.journal.append(
            Operation(taken_from or "", (change,), OperationKind.REBASE),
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
