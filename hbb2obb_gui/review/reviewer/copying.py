"""Part of `Reviewer`: copying boxes, within an image or into another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, Boxes
from hbb2obb_gui.core.geometry import Mask, area, clip, to_centres
from hbb2obb_gui.dataset.labels.objects import LabelObject, Role
from hbb2obb_gui.findings.compare import DUPLICATE_IOU
from hbb2obb_gui.review.reviewer import acts, wording
from hbb2obb_gui.review.reviewer.editing import Editing
from hbb2obb_gui.review.reviewer.outcome import Event, reporting

_SHIFT = 0.2  # Of a box's shorter side: how far a copy is put from its original, so that both show.
_MOST_SHIFTS = 20


class Copying(Editing):
    _copied: Sequence[LabelObject] = ()
    _copied_from = ""

    @property
    def to_paste(self) -> Boxes:
        """Those of the copied boxes that pasting would add here."""
        boxes = _boxes_of(self._copied)
        if boxes:
            boxes = boxes[self._is_inside(boxes)]
        return boxes[~self._is_here(boxes)] if boxes and self.image != self._copied_from else boxes

    @reporting
    def copy(self) -> None:
        if originals := self._objects_to_copy():
            self._copied, self._copied_from = originals, self.image
            self._note(Event.CHANGED)
            self._say(f"Copied {wording.boxes_named(_boxes_of(originals), self.class_name)}")

    @reporting
    def paste(self) -> None:
        if not self._copied:
            self._say("No box has been copied")
        elif self.is_visible:
            self._paste(self._copied, "Pasted", beside=self.image == self._copied_from)

    @reporting
    def duplicate(self) -> None:
        if originals := self._objects_to_copy():
            self._paste(originals, "Duplicated", beside=True)

    def _objects_to_copy(self) -> list[LabelObject]:
        held = [shape for shape in self._cursor.in_hand if shape >= 0 and self.is_visible]
        if not held:
            self._say("There is no hand-drawn box to copy: select one first")
        return list(map(self.review.document.object_at, held))

    def _paste(self, originals: Sequence[LabelObject], verb: str, beside: bool) -> None:
        """They keep their places, or go `beside` their originals. None doubles a box that is there."""
        inside = list(compress(originals, self._is_inside(_boxes_of(originals))))
        if not inside:
            return self._say("The copied boxes lie outside this image")
        copies = _boxes_of(inside)
        if beside and not (copies := self._moved_aside(copies)):
            return self._say("There is no room here for a copy beside its original")
        is_new = ~self._is_here(copies)
        if not is_new.any():
            return self._say(f"{'That box is' if len(copies) == 1 else 'Those boxes are'} here already")
        left_out = {"outside the image": len(originals) - len(inside), "here already": (~is_new).sum()}
        remarks = "".join(f"; {count:,} {why}" for why, count in left_out.items() if count)
        self._add_copies(list(compress(inside, is_new)), copies[is_new], verb, remarks)

    def _add_copies(
        self, originals: Sequence[LabelObject], boxes: Boxes, verb: str, remarks: str = ""
    ) -> None:
        labels, size = self.review.document.labels, self.review.document.size
        lost = reshaped = 0
        for original, box in zip(originals, boxes, strict=True):
            if box.outline or original.keys_of(Role.ATTACHED):
                copy = labels.object_of(labels.copied_line(original, box, size), size)
                reshaped += bool(box.outline and copy.box and copy.box.form is not box.form)
                lost += not original.keys_of(Role.ATTACHED) <= copy.keys_of(Role.ATTACHED) and not box.outline
        if reshaped:
            remarks += f"; {reshaped:,} changed shape, as this file's boxes are of the form “{labels.form}”"
        if lost:
            remarks += f"; {lost:,} without the mask, which can't follow"
        named = wording.boxes_named(boxes, self.class_name)
        self._add(partial(acts.copy_in, originals, boxes), f"{verb} {named}{remarks}")
        self._focus(self._cursor)

    def _moved_aside(self, boxes: Boxes) -> Boxes:
        """Along the diagonal, to the first place where none doubles a box. With no such place, no boxes."""
        step = max(2, round(_SHIFT * np.median(boxes.sides.min(axis=1))))
        shifts = (way * step * count for way in (1, -1) for count in range(_MOST_SHIFTS))
        moved = (boxes.moved_within(np.full(2, float(each)), self.review.document.size) for each in shifts)
        return next((each for each in moved if not self._is_here(each).any()), NO_BOXES)

    def _is_inside(self, boxes: Boxes) -> Mask:
        return np.asarray(area(clip(boxes.corners, self.review.document.size)) > 0)

    def _is_here(self, boxes: Boxes) -> Mask:
        """Which of them would be duplicates, as they would be written: cut off at the image's border."""
        ours, size = self.review.comparison.boxes, self.review.document.size
        boxes, ours = (replace(each, bounds=to_centres(clip(each.corners, size))) for each in (boxes, ours))
        return np.isin(np.arange(len(boxes)), boxes.overlapping(ours, DUPLICATE_IOU)[0])


def _boxes_of(objects: Sequence[LabelObject]) -> Boxes:
    return Boxes.of([each.box for each in objects if each.box])
