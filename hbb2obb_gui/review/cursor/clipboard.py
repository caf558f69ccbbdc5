"""Copy boxes, within an image or into another."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, Boxes
from hbb2obb_gui.core.geometry import Mask, Size, area, clip, to_centres
from hbb2obb_gui.dataset.labels.objects import LabelObject
from hbb2obb_gui.findings.kinds import DUPLICATE_IOU
from hbb2obb_gui.review import wording
from hbb2obb_gui.review.cursor.editor import Editor
from hbb2obb_gui.review.cursor.events import Event
from hbb2obb_gui.review.document import Document

_SHIFT = 0.2  # Of a box's shorter side: how far a copy is put from its original, so that both show.
_MOST_SHIFTS = 20


class Clipboard:
    def __init__(self, editor: Editor) -> None:
        self._editor, self._cursor = editor, editor.cursor
        self._copied: Sequence[LabelObject] = ()
        self._copied_from = ""

    @property
    def to_paste(self) -> Boxes:
        """Those of the copied boxes that pasting would add here."""
        boxes, document = _boxes_of(self._copied), self._cursor.compared.document
        if boxes:
            boxes = boxes[is_inside(boxes, document.size)]
        if boxes and document.image != self._copied_from:
            boxes = boxes[~_is_duplicate(boxes, document)]
        return boxes

    def copy(self) -> None:
        cursor = self._cursor
        if originals := self._objects_in_hand():
            self._copied, self._copied_from = originals, cursor.image
            cursor.note(Event.CHANGED)
            cursor.say(f"Copied {wording.boxes_named(_boxes_of(originals), cursor.review.class_name)}")

    def paste(self) -> None:
        if not self._copied:
            self._cursor.say("No box has been copied")
        elif self._cursor.is_visible:
            self._paste(self._copied, "Pasted", beside=self._cursor.image == self._copied_from)

    def duplicate(self) -> None:
        if originals := self._objects_in_hand():
            self._paste(originals, "Duplicated", beside=True)

    def _objects_in_hand(self) -> list[LabelObject]:
        cursor = self._cursor
        held = [shape for shape in cursor.view.in_hand if shape >= 0 and cursor.is_visible]
        if not held:
            cursor.say("There is no hand-drawn box to copy: select one first")
        return list(map(cursor.compared.document.object_at, held))

    def _paste(self, originals: Sequence[LabelObject], verb: str, beside: bool) -> None:
        """They keep their places, or go `beside` their originals. None doubles a box that is there."""
        say, document = self._cursor.say, self._cursor.compared.document
        inside = list(compress(originals, is_inside(_boxes_of(originals), document.size)))
        if not inside:
            return say("The copied boxes lie outside this image")
        copies = _moved_aside(_boxes_of(inside), document) if beside else _boxes_of(inside)
        if not copies:
            return say("There is no room here for a copy beside its original")
        is_new = ~_is_duplicate(copies, document)
        if not is_new.any():
            return say(f"{'That box is' if len(copies) == 1 else 'Those boxes are'} here already")
        left_out = {"outside the image": len(originals) - len(inside), "here already": (~is_new).sum()}
        remarks = "".join(f"; {count:,} {why}" for why, count in left_out.items() if count)
        self._editor.add_copies(list(compress(inside, is_new)), copies[is_new], verb, remarks)


def is_inside(boxes: Boxes, size: Size) -> Mask:
    return np.asarray(area(clip(boxes.corners, size)) > 0)


def _moved_aside(boxes: Boxes, document: Document) -> Boxes:
    """Along the diagonal, to the first place where none doubles a box. With no such place, no boxes."""
    step = max(2, round(_SHIFT * np.median(boxes.sides.min(axis=1))))
    shifts = (way * step * count for way in (1, -1) for count in range(_MOST_SHIFTS))
    moved = (boxes.moved_within(np.full(2, float(each)), document.size) for each in shifts)
    return next((each for each in moved if not _is_duplicate(each, document).any()), NO_BOXES)


def _is_duplicate(boxes: Boxes, document: Document) -> Mask:
    """They are compared as they would be written: cut off at the image's border."""
    boxes, ours = (
        replace(each, bounds=to_centres(clip(each.corners, document.size)))
        for each in (boxes, document.boxes)
    )
    return np.isin(np.arange(len(boxes)), boxes.overlapping(ours, DUPLICATE_IOU)[0])


def _boxes_of(objects: Sequence[LabelObject]) -> Boxes:
    return Boxes.of([each.box for each in objects if each.box])
