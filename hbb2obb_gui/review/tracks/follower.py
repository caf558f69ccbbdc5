"""Follow the labels' objects through the frames, a block at a time, and keep the latest blocks."""

import hashlib
import marshal
from collections.abc import Iterable, Iterator, Sequence
from threading import RLock
from typing import TYPE_CHECKING

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.clips import FramePlace, Sequences
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.findings.tracks.blocks import Block
from hbb2obb_gui.findings.tracks.notes import BlockNotes, TrackNotes, note_tracks
from hbb2obb_gui.findings.tracks.sightings import LONGEST_GAP
from hbb2obb_gui.review.document import Document

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review

_KEPT_BLOCKS = 8
_LONGEST_ABSENCE = 10  # In blocks. An id that stays away for longer is taken for another object's.


class _Window:
    """A block's labels, and their notes once those are asked for."""

    def __init__(self, block: Block) -> None:
        self.images = block.images(block.window)
        self.documents: dict[str, Document] = {}
        self.held: list[Document | None] = []  # The open documents among them, when they were last read.
        self.notes: BlockNotes | None = None
        self.stamp = b""

    def take(self, document: Document) -> None:
        known = self.documents.get(document.image)
        self.documents[document.image] = document
        if known is not document and (known is None or _content(known) != _content(document)):
            self.notes = None


class Follower:
    """Any thread may use it. It sees unsaved edits at once, and other programs' changes after `forget`."""

    def __init__(self, review: "Review") -> None:
        self._review, self._lock = review, RLock()
        self.sequences = Sequences()
        self._windows: dict[Block, _Window] = {}  # The least recently used first.

    def forget(self, images: Iterable[str] | None = None) -> None:
        """The labels of these images, or of all, may no longer be as they were read."""
        with self._lock:
            if images is None:
                return self._windows.clear()
            for window in self._windows.values():
                for image in window.documents.keys() & images:
                    del window.documents[image]
                    window.notes = None

    def document(self, image: str) -> Document | None:
        """A frame's labels, perhaps without its records. None for a still."""
        place = self.sequences.place(image)
        with self._lock:
            return place and self._read(Block.at(place)).documents[image]

    def boxes(self, image: str) -> Boxes:
        return (self.document(image) or self._review.documents.get(image)).boxes

    def notes(self, document: Document) -> tuple[TrackNotes | None, bytes]:
        """With a stamp of the labels that they come from. A still has neither."""
        if not (place := self.sequences.place(document.image)):
            return None, b""
        block = Block.at(place)
        with self._lock:
            window = self._read(block)
            if document.image not in self._review.documents.held:
                window.take(document)
            notes = self._noted(block, window).frames[place.frame - block.start]
            is_same = document.can_be_compared and document.boxes.equals(
                window.documents[document.image].boxes
            )
            return notes if is_same else None, window.stamp

    def block_notes(self, block: Block) -> BlockNotes:
        with self._lock:
            return self._noted(block, self._read(block))

    def stamps(self, images: Sequence[str]) -> list[bytes]:
        """As `notes` would give them for the files as they are now. No label is parsed."""
        blocks = [place and Block.at(place) for place in map(self.sequences.place, images)]
        windows = {block: block.images(block.window) for block in set(blocks) if block}
        contents = {image: self._content_now(image) for image in set[str]().union(*windows.values())}
        with self._lock:
            known = (each for window in self._windows.values() for each in window.documents.values())
            self.forget(
                {each.image for each in known if contents.get(each.image, _content(each)) != _content(each)}
            )
        stamps = {block: _stamp(block, map(contents.get, window)) for block, window in windows.items()}
        return [stamps[block] if block else b"" for block in blocks]

    def track_of(self, image: str, box: int) -> list[tuple[str, int]]:
        """The hand-drawn boxes of this box's object, as their images and numbers, in the frames' order."""
        if not (place := self.sequences.place(image)):
            return [(image, box)]
        block = Block.at(place)
        keys = self.block_notes(block).frames[place.frame - block.start].boxes[box : box + 1]
        if not keys["enters"].any():
            return [(image, box)]
        earlier = list(self._along(block, -1, int(keys["leaves"][0]), "leaves", "enters"))
        later = list(self._along(block.beside(1), 1, int(keys["leaves"][0]), "enters", "leaves"))
        return [each for part in (*reversed(earlier), *later) for each in part]

    def swapped_frames(self, image: str, ids: frozenset[int]) -> list[str]:
        """From where two ids change places, the frames in which both plainly stay with their new objects."""
        clip, first = self.sequences.place(image) or (None, 0)
        frames, latest = [image], first
        for frame in range(first + 1, len(clip or ())):
            assert clip
            breaks = self.block_notes(Block.at(FramePlace(clip, frame))).breaks
            if frame - latest > LONGEST_GAP + 1 or any((frame, each) in breaks for each in ids):
                break
            if ids.intersection(self.boxes(clip.images[frame]).track_ids.tolist()):
                frames.append(clip.images[latest := frame])
        return frames

    def _along(
        self, block: Block | None, step: int, key: int, near: str, far: str
    ) -> Iterator[list[tuple[str, int]]]:
        """A track's boxes in each block, from the key that it has at the block's `near` edge."""
        absent = 0
        while block and absent <= (_LONGEST_ABSENCE if key < 0 else 0):
            found, next_key = list[tuple[str, int]](), key
            for image, notes in zip(block.images(block.frames), self.block_notes(block).frames, strict=True):
                for box in np.flatnonzero(notes.boxes[near] == key).tolist():
                    found.append((image, box))
                    next_key = int(notes.boxes[far][box])
            yield found
            block, key, absent = block.beside(step), next_key, 0 if found else absent + 1

    def _read(self, block: Block) -> _Window:
        documents = self._review.documents
        window = self._windows.pop(block, None) or _Window(block)
        held = list(map(documents.held.get, window.images))
        if held != window.held or len(window.documents) < len(held):
            for image, document in zip(window.images, held, strict=True):
                known = (
                    each.documents[image]
                    for each in (window, *self._windows.values())
                    if image in each.documents
                )
                window.take(document or next(known, None) or documents.read(image, may_have_records=False))
            window.held = held
        self._windows[block] = window
        if len(self._windows) > _KEPT_BLOCKS:
            del self._windows[next(iter(self._windows))]
        return window

    def _noted(self, block: Block, window: _Window) -> BlockNotes:
        if window.notes is None:
            documents = [window.documents[image] for image in window.images]
            is_sparse = _is_labelled_sparsely(documents)
            labels = [
                each.boxes if each.can_be_compared and (each.exists or not is_sparse) else None
                for each in documents
            ]
            size = max(each.size for each in documents)
            window.notes = note_tracks(block, labels, size, self._review.comparer.rules.ignored)
            window.stamp = _stamp(block, map(_content, documents))
        return window.notes

    def _content_now(self, image: str) -> bytes | None:
        if (held := self._review.documents.held.get(image)) and held.unsaved:
            return held.content
        try:
            return self._review.dataset.label_content(image)[1]
        except InputError:
            return None


def _is_labelled_sparsely(documents: Sequence[Document]) -> bool:
    """Whether frames with no label file are unlabelled. If they are rare, they are empty by mistake."""
    exists = np.array([each.exists for each in documents], int)
    return bool((np.diff(exists) < 0).sum() >= 3 and exists.mean() < 0.7)


def _content(document: Document) -> bytes | None:
    return document.content if document.unsaved else document.saved


def _stamp(block: Block, contents: Iterable[bytes | None]) -> bytes:
    inputs = (
        block.start,
        [each.tobytes() for each in block.stretch()],
        int(block.clip.videos[block.start]),
        list(contents),
    )
    return hashlib.blake2b(marshal.dumps(inputs, 2), digest_size=8).digest()
