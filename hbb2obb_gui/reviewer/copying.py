"""Part of `Reviewer`: copying boxes, within an image or into another."""

import numpy as np

from hbb2obb_gui.boxes import NO_BOXES, Boxes
from hbb2obb_gui.geometry import Mask, area, clip, overlapping_pairs
from hbb2obb_gui.reviewer import wording
from hbb2obb_gui.reviewer.editing import Editing
from hbb2obb_gui.reviewer.outcome import Event, reporting

_SAME_PLACE_IOU = 0.98  # Writing a copy rounds its numbers.
_SHIFT = 0.2  # Of a box's shorter side: how far a copy is put from its original, so that both show.
_MOST_SHIFTS = 20


class Copying(Editing):
    _copied = NO_BOXES

    @property
    def copied(self) -> Boxes:
        return self._copied

    @reporting
    def copy(self) -> None:
        if boxes := self._boxes_to_copy():
            self._copied = boxes
            self._note(Event.CHANGED)
            self._say(f"Copied {wording.boxes_named(boxes, self.class_name)}")

    @reporting
    def paste(self) -> None:
        if not self._copied:
            self._say("No box has been copied")
        elif self.is_visible:
            self._add_copies(self._copied, "Pasted")

    @reporting
    def duplicate(self) -> None:
        if boxes := self._boxes_to_copy():
            self._add_copies(boxes, "Duplicated")

    def _boxes_to_copy(self) -> Boxes:
        held = [shape for shape in self._cursor.in_hand if shape >= 0 and self.is_visible]
        if not held:
            self._say("There is no hand-drawn box to copy: select one first")
        return self._cursor.shapes.of(held)

    def _add_copies(self, boxes: Boxes, verb: str) -> None:
        """They keep their places, unless all of them are here already: then they go beside those."""
        inside = boxes[self._is_inside(boxes)]
        if not inside:
            return self._say("The copied boxes lie outside this image")
        size, step = self.review.document.size, max(2, round(_SHIFT * np.median(inside.sides.min(axis=1))))
        shifts = (way * step * count for way in (1, -1) for count in range(_MOST_SHIFTS))
        for shift in shifts:
            copies = inside.moved_within(np.full(2, shift, dtype=float), size)
            if not (is_here := self._is_here(copies)).any() or (shift == 0 and not is_here.all()):
                break
        else:
            return self._say("There is no room here for a copy beside its original")
        left_out = {"outside the image": len(boxes) - len(inside), "here already": int(is_here.sum())}
        remarks = "".join(f"; {count:,} {why}" for why, count in left_out.items() if count)
        self._add(
            list(copies[~is_here]),
            f"{verb} {wording.boxes_named(copies[~is_here], self.class_name)}{remarks}",
        )
        self._focus(self._cursor)

    def _is_inside(self, boxes: Boxes) -> Mask:
        return np.asarray(area(clip(boxes.corners, self.review.document.size)) > 0)

    def _is_here(self, boxes: Boxes) -> Mask:
        """Which of them the image has already, as they would be written: cut off at its border."""
        ours, size = self.review.comparison.boxes, self.review.document.size
        same = overlapping_pairs(clip(boxes.corners, size), clip(ours.corners, size), _SAME_PLACE_IOU)[0]
        return np.isin(np.arange(len(boxes)), same)
