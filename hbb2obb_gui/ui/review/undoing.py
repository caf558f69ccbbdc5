"""Undo and redo on the canvas, and show what came back."""

import numpy as np

from hbb2obb_gui.index.queue import Target
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.store.changes import EDITED_BOX, Operation
from hbb2obb_gui.ui.review.controller import Desk


class Undoing:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def undo(self) -> None:
        self._reverse(undo=True)

    def redo(self) -> None:
        self._reverse(undo=False)

    def _reverse(self, undo: bool) -> None:
        desk, session = self._desk, self._desk.session
        stack = session.steps.done if undo else session.steps.undone
        if not stack:
            return desk.said.emit(f"Nothing to {'undo' if undo else 'redo'}")
        images = [change.image for change in stack[-1].changes]
        image = desk.image if desk.image in images or images[0] not in desk.survey.numbers else images[0]
        before = session.review(image, quick=True)
        operation = session.undo() if undo else session.redo()
        assert operation is not None
        desk.take_in(operation)
        self._show_effect(before, operation, undo)
        desk.said.emit(f"{'Undone' if undo else 'Redone'}: {operation.description}")

    def _show_effect(self, before: ImageReview, operation: Operation, undo: bool) -> None:
        """An undone finding is current again, and an undone edit shows its box."""
        desk, image = self._desk, before.image
        here = image == desk.image
        after = desk.review if here else desk.session.review(image, quick=True)
        was_open = _open_findings(before)
        answered = any(d.subject != EDITED_BOX for change in operation.changes for d in change.removed)
        reopened = [
            (bool(after.comparison.weak[finding]), finding, item)
            for item, finding in _open_findings(after).items()
            if item not in was_open and (answered or not after.comparison.weak[finding])
        ]
        old_rows = set(map(tuple, before.comparison.boxes.rows().tolist()))
        moved = [
            box
            for box, row in enumerate(after.comparison.boxes.rows().tolist())
            if tuple(row) not in old_rows
        ]
        if here and moved and set(moved) <= set(desk.cursor.selection):
            desk.cursor.select(desk.cursor.selection)  # The annotator is still at work on these boxes.
            desk.open(image)
        elif undo and reopened:
            desk.open(image, min(reopened)[2])
        elif undo and len(moved) == 1:
            class_id, *box = after.comparison.boxes.rows()[moved[0]].tolist()
            desk.open(image, Target(image, None, tuple(box), int(class_id)))
        else:
            cursor = desk.cursor
            if (
                here
                and not cursor.selection
                and (cursor.current is None or not after.undecided[cursor.current])
            ):
                cursor.advance(cursor.following())
            desk.open(image)


def _open_findings(review: ImageReview) -> dict[Target, int]:
    return {Target.of(review, finding): finding for finding in np.flatnonzero(review.undecided).tolist()}
