"""Part of `Reviewer`: proposed boxes, which change nothing until Enter takes them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes, Form, same_shape
from hbb2obb_gui.core.geometry import one_to_one
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.labels.objects import LabelObject
from hbb2obb_gui.findings.compare import MISPLACED_IOU
from hbb2obb_gui.review.reviewer.copying import Copying
from hbb2obb_gui.review.reviewer.cursor import Cursor, Proposal
from hbb2obb_gui.review.reviewer.outcome import Outcome, reporting

_SAME_CANDIDATE = 0.97  # From this IoU on, two candidates look the same.


class Proposing(Copying):
    _offered: Sequence[LabelObject] = ()  # The previous image's objects, as they were when V was pressed.

    def accept(self) -> Outcome:
        return self._take_proposal() if self._cursor.proposal else super().accept()

    def reject(self) -> Outcome:
        return self.drop_proposal() if self._cursor.proposal else super().reject()

    @reporting
    def drop_proposal(self) -> None:
        self._show(replace(self._cursor, proposal=None))

    @reporting
    def next_candidate(self) -> None:
        """After the last comes the box as it is."""
        cursor = self._cursor
        if len(cursor.in_hand) != 1 or not cursor.conversions or not self.is_visible:
            return self._say("Only a box that was fitted to an upright one has other candidates")
        own, (fit,) = cursor.shapes.of(cursor.in_hand).at(0), cursor.conversions
        others: list[Box] = []
        for outline in (*fit.candidates, fit.upright.frame.outline):
            box = own.with_outline(outline)
            if all(Boxes.of([box]).iou(Boxes.of([each]))[0] < _SAME_CANDIDATE for each in (own, *others)):
                others.append(box)
        shown = cursor.proposal and cursor.proposal.boxes.at(0)
        number = next((at for at, each in enumerate(others, 1) if shown and same_shape(each, shown)), 0)
        if number < len(others):
            self._propose(cursor.in_hand, [others[number]], f"Candidate {number + 1} of {len(others)}")
        else:
            self.drop_proposal()
            self._say("That was the last candidate" if others else "This fit has no other candidate")

    @reporting
    def propose_snapped(self, asked: Cursor, found: Sequence[Box | None]) -> None:
        """`found` has an entry for each shape that `asked` had in hand. A late answer is dropped."""
        cursor = self._cursor
        if not cursor.holds_as(asked):
            return
        held = zip(cursor.in_hand, cursor.shapes.of(cursor.in_hand), found, strict=True)
        snapped = {shape: _snapped(own, box) for shape, own, box in held if box}
        if lost := len(found) - len(snapped):
            self._say(f"No object was found for {counted(lost, 'box', 'boxes')}")
        if snapped:
            self._propose(tuple(snapped), list(snapped.values()), "Snapped")

    @reporting
    def propose_new(self, image: str, found: Box | None) -> None:
        if image != self.image:
            return
        if found is None:
            self.drop_proposal()
            return self._say("No object was found there")
        self._propose((), [found.as_new(self.review.document.labels.form)], "New box")

    @reporting
    def propose_previous(self) -> None:
        """Offer those of the previous image's boxes that overlap no box here."""
        if not (image := self.previous_image) or not self.is_visible:
            return self._say("There is no previous image to take boxes from")
        document, name = self._session.documents.get(image), PurePosixPath(image).name
        theirs = document.boxes
        is_new = self._is_inside(theirs)
        is_new[one_to_one(*theirs.overlapping(self.review.comparison.boxes, MISPLACED_IOU))[0]] = False
        if not is_new.any():
            return self._say(f"{name} has no box that this image lacks")
        self._offered = list(map(document.object_at, np.flatnonzero(is_new).tolist()))
        self._cursor = self._cursor.selecting([])
        self._propose((), list(theirs[is_new]), f"From {name}", is_copy=True)
        self._focus(self._cursor)

    @reporting
    def drop_proposed_box(self, number: int) -> None:
        if proposal := self._cursor.proposal:
            kept = proposal.boxes[np.arange(len(proposal.boxes)) != number]
            self._offered = [each for at, each in enumerate(self._offered) if at != number]
            self._show(replace(self._cursor, proposal=proposal._replace(boxes=kept) if kept else None))

    def _propose(self, shapes: tuple[int, ...], boxes: list[Box], title: str, is_copy: bool = False) -> None:
        self._show(replace(self._cursor, proposal=Proposal(shapes, Boxes.of(boxes), title, is_copy)))
        self.rest()

    @reporting
    def _take_proposal(self) -> None:
        assert self._cursor.proposal
        (shapes, boxes, _, is_copy), selection = self._cursor.proposal, self._cursor.selection
        self.drop_proposal()
        if shapes:
            self.select(selection or shapes)  # It stays in hand, for the keys that mend it further.
            self.reshape(shapes, boxes)
        elif is_copy:
            self._add_copies(self._offered, boxes, "Added", " from the previous image")
        else:
            self.draw(boxes.corners[0], None, boxes.at(0).outline)


def _snapped(own: Box, found: Box) -> Box:
    if own.form is Form.ORIENTED and found.outline:
        return own.with_outline(found.outline)
    return own.placed(found.bounds)
