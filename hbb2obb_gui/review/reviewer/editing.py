"""Part of `Reviewer`: the keys and gestures that decide and edit on the current image."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes, Form, Outline, same_shape
from hbb2obb_gui.core.geometry import Floats, Size, clip, to_centres
from hbb2obb_gui.core.words import counted, naming
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.review.index.queue import Target
from hbb2obb_gui.review.reviewer import acts, wording
from hbb2obb_gui.review.reviewer.acts import Act
from hbb2obb_gui.review.reviewer.auditing import Auditing
from hbb2obb_gui.review.reviewer.cursor import Cursor
from hbb2obb_gui.review.reviewer.effects import Step
from hbb2obb_gui.review.reviewer.outcome import Event, reporting
from hbb2obb_gui.store.changes import (
    LEFT_OUT,
    WHOLE_IMAGE,
    Change,
    Decision,
    Operation,
    Verdict,
)


class Editing(Auditing):
    _chosen_class: int | None = None
    _last_nudge: tuple[Operation, tuple[int, ...]] | None = None
    _awaited_note: tuple[str, Callable[[str], object]] | None = None  # With its image.

    @property
    def drawing_class(self) -> int:
        """The class that was last set, else the commonest in the image, else the first."""
        if self._chosen_class is not None:
            return self._chosen_class
        classes, counts = np.unique(self.review.comparison.boxes.classes, return_counts=True)
        names = self._session.dataset.names.by_id
        return int(classes[counts.argmax()]) if len(classes) else min(names, default=0)

    @reporting
    def accept(self) -> None:
        if findings := self.findings_to_decide():
            self._answer(findings, accept=True)
        else:
            self.go_on()

    @reporting
    def reject(self) -> None:
        self._answer(self.findings_to_decide(), accept=False)

    @reporting
    def decide_extras(self, accept: bool) -> None:
        if extras := self._cursor.waiting_extras:
            self._answer(extras, accept, noun="extra")
        else:
            self._say("There are no undecided extras here")

    @reporting
    def flag(self) -> None:
        """Flags at once. `finish_note` takes the note, empty or not, and goes on."""
        if not (findings := self.findings_to_decide()):
            return
        one = wording.subject(self.review, findings[0], self.class_name)
        description = f"Flagged {one if len(findings) == 1 else counted(len(findings), 'finding')}"
        targets = [Target.of(self.review, each) for each in findings]
        self._commit(targets, partial(acts.flag, ""), lambda count: description)
        self._ask_for_note(
            lambda note: self._commit(
                targets, partial(acts.flag, note), lambda count: description, continues=True
            )
        )

    @reporting
    def toggle_left_out(self) -> None:
        """Leaves the image out at once. `finish_note` takes the reason."""
        image, was_out = self.image, bool(self.review.document.mark(LEFT_OUT))
        self.leave_out(image, None if was_out else "")
        if not was_out:
            self._ask_for_note(partial(self.leave_out, image, continues=True))

    @reporting
    def leave_out(self, image: str, reason: str | None, continues: bool = False) -> None:
        """A `reason` of None takes it in again. No draft is used: a locked image can be left out too."""
        session = self._session
        description = "Took the image in again" if reason is None else "Left the image out"
        marks = tuple(each for each in session.documents.get(image).decisions if each.subject == LEFT_OUT)
        new = () if reason is None else (Decision(LEFT_OUT, Verdict.REJECT, WHOLE_IMAGE, NONE, reason),)
        self._run_step(
            lambda _: session.commit(description, [Change(image, (), new, marks)], continues=continues), 1
        )
        self._focus(self._cursor.at(self._cursor.first_waiting))
        self._say(description)

    def _ask_for_note(self, take: Callable[[str], object]) -> None:
        self._awaited_note = self.image, take
        self._note(Event.NOTE_WANTED)

    @reporting
    def pick(self, number: int) -> None:
        """Settle the current dispute with that version, counted from 1."""
        cursor, dispute = self._cursor, self._cursor.dispute
        if not (dispute and cursor.target and self.is_visible and 1 <= number <= len(dispute.versions)):
            return self._say(f"There is no version {number} here")
        version = dispute.versions[number - 1]
        self._commit([cursor.target], partial(acts.take_version, version), lambda _: wording.picked(version))
        self._after_decision(cursor.following())

    @reporting
    def finish_note(self, note: str) -> None:
        if self._awaited_note:
            (image, take), self._awaited_note = self._awaited_note, None
            if note:
                take(note)
            if image == self.image:
                self._after_decision(self._cursor.following())

    @reporting
    def toggle_checked(self) -> None:
        findings = self._cursor.to_check_off
        checked, audits = self.can_be_checked, self.is_to_audit
        description = "Marked the image as checked" if checked else "Took the image's check mark off"
        self._commit(
            [Target.of_image(self.image)],
            partial(acts.mark_checked, checked, findings),
            lambda _: description,
        )
        self._focus(self._cursor.at(self._cursor.first_waiting))
        if audits:
            self._index_current_image()
            self.go_on_auditing()

    @property
    def can_be_checked(self) -> bool:
        """If not, the key takes the check mark off."""
        return bool(self._cursor.to_check_off) or not self.review.document.checked or self.is_to_audit

    @reporting
    def delete(self) -> None:
        cursor = self._cursor
        boxes = [shape for shape in cursor.in_hand if shape >= 0] if self.is_visible else []
        if not boxes:
            return self._say("There is no hand-drawn box to delete: select one first")
        in_place = bool(cursor.selection) and self._likely and cursor.current is None
        self._edit(boxes, acts.delete, f"Deleted {self._named(boxes)}", in_place)

    @reporting
    def set_class(self, class_id: int, for_drawing: bool = False) -> None:
        self._chosen_class, name = class_id, self.class_name(class_id)
        shapes = () if for_drawing or not self.is_visible else self._cursor.in_hand
        if not shapes:
            self._note(Event.CHANGED)
            return self._say(f"New boxes will be {name}")
        description = f"Set {self._named(shapes)} to {name}" if max(shapes) >= 0 else f"Added {name}"
        in_place = bool(self._cursor.selection) and min(shapes) >= 0
        self._edit(shapes, partial(acts.set_class, class_id), description, in_place)

    @reporting
    def draw(self, corners: Floats, class_id: int | None = None, outline: Outline | None = None) -> None:
        box = Box(self.drawing_class if class_id is None else class_id, to_centres(corners), outline=outline)
        lacking = wording.lacking(box, self.review.document.labels.form)
        self._add(partial(acts.draw, box), f"Drew {self.class_name(box.class_id)}{lacking}")

    @reporting
    def take_detections(self) -> None:
        """Give the boxes in hand the geometry of their detections. Their classes stay."""
        cursor, other = self._cursor, self.review.comparison.other
        if not (matches := cursor.matches_to_take if self.is_visible else {}):
            return self._say(naming(other, "Select a box that differs from its detection first"))

        def describe(count: int) -> str:
            moved = self._named(list(matches)) if len(matches) == 1 else counted(count, "box", "boxes")
            return f"Moved {moved} {naming(other, 'to the detection')}"

        self.select(cursor.in_hand)
        if self._commit(cursor.targets_of(matches), partial(acts.take_detection, matches), describe):
            self.select(self._cursor.selection)
        else:
            self._say("It is there already, as nearly as its file can say")

    @reporting
    def reshape(self, shapes: Sequence[int], boxes: Boxes, continues: bool = False) -> None:
        """Give the shapes the bounds of `boxes` or, if those are oriented, their corners."""
        targets = self._cursor.targets_of(shapes)
        places = {(each, each.hint): box for each, box in zip(targets, boxes, strict=True)}
        description = f"Adjusted {self._named(shapes)}"
        if self._commit(targets, partial(acts.move, places), lambda _: description, continues):
            self._show(self._cursor.selecting(self._cursor.selection))
        else:
            self._say("That leaves the box outside the image: delete it, or draw it again")

    @reporting
    def nudge(self, dx: int, dy: int, resize: bool) -> None:
        """By one pixel. Resizing moves the right and bottom edges."""
        if not self._take_hold():
            return self._say("The arrows move the selection: click a box, or press Tab")
        before, size = self._cursor.shapes.of(self._cursor.selection), self.review.document.size
        if resize:
            step = 1 if self._holds_half_pixels() else 2  # One pixel would move the centre by a half.
            self._step(before, Boxes.of([_resized(box, dx, dy, step, size) for box in before]))
        else:
            self._step(before, before.moved_within(np.array([dx, dy], dtype=float), size))

    @reporting
    def rotate(self, degrees: float) -> None:
        """Clockwise, each box about its own centre."""
        if not self._take_hold():
            return self._say("That rotates the selection: click an oriented box, or press Tab")
        before = self._cursor.shapes.of(self._cursor.selection)
        self._step(
            before, Boxes.of([box.reframed(box.frame.turned(math.radians(degrees))) for box in before])
        )

    def _add(self, act: Act, description: str) -> None:
        """Add boxes in one step, and select them."""
        first = len(self.review.comparison.boxes)
        if not self._commit([Target.of_image(self.image)], act, lambda _: description):
            return self._say("That box lies outside the image")
        ids = self._cursor.shapes.ids
        if shown := ids[ids >= first].tolist():
            self._show(replace(self._cursor.selecting(shown), is_fresh=True))
        if hidden := len(self.review.comparison.boxes) - first - len(shown):
            self._say(
                f"{description}, but the legend or the class list hides {counted(hidden, 'box', 'boxes')}"
            )

    def _take_hold(self) -> bool:
        """Gives whether there is a selection to edit. A current fit is selected without a click."""
        cursor = self._cursor
        if self.is_visible and not cursor.selection and cursor.conversions:
            self._show(cursor.selecting(cursor.in_hand))
        return bool(self._cursor.selection) and self.is_visible

    def _step(self, before: Boxes, after: Boxes) -> None:
        """Consecutive nudges of one selection join into one undo step."""
        shapes, done = self._cursor.selection, self._session.steps.done
        if not all(map(same_shape, before, after)):
            self.reshape(shapes, after, continues=bool(done) and self._last_nudge == (done[-1], shapes))
            self._last_nudge = (done[-1], shapes) if done else None

    def _holds_half_pixels(self) -> bool:
        labels, size = self.review.document.labels, self.review.document.size
        written = labels.box_of(labels.new_line(Box(0, np.array([2.5, 2.5, 1, 1])), size), size)
        return written is not None and bool(abs(written.bounds[0] - 2.5) < 0.25)

    def _answer(self, findings: list[int], accept: bool, noun: str = "finding") -> None:
        def describe(applied: int) -> str:
            if len(findings) > 1:
                doubles = len(findings) - applied - len(self._refusals)
                left = f"; {doubles:,} more would have doubled a box" * (doubles > 0)
                return f"{'Accepted' if accept else 'Rejected'} {counted(applied, noun)}{left}"
            told = wording.effect(self.review, findings[0], accept, self.class_name)[1]
            return told if applied else "Not added: there is a box there already"

        if findings and self.is_visible:
            cursor, targets = self._cursor, [Target.of(self.review, each) for each in findings]
            unanswered = [cursor.target] if cursor.target and cursor.current not in findings else []
            self._commit(targets, acts.accept if accept else acts.reject, describe)
            self._after_decision([*unanswered, *cursor.following()])

    def _edit(self, shapes: Sequence[int], act: Act, description: str, in_place: bool) -> None:
        before = self._cursor
        self._commit(before.targets_of(shapes), act, lambda _: description)
        if in_place:
            self._show(self._cursor.selecting(self._cursor.selection))
        else:
            self._after_decision(before.following())

    def _named(self, shapes: Sequence[int]) -> str:
        return wording.boxes_named(self._cursor.shapes.of(shapes), self.class_name)


def steps_on_many(cursor: Cursor, findings: list[int], class_id: int) -> dict[str, Step]:
    """By command, for the keys that would act on several things. `findings` are those to decide."""
    steps = {}
    for suffix, several in (("", findings), ("_extras", cursor.waiting_extras)):
        if len(several) > 1:
            targets = [Target.of(cursor.review, each) for each in several]
            steps[f"accept{suffix}"] = Step(targets, acts.accept)
            steps[f"reject{suffix}"] = Step(targets, acts.reject)
    if len(cursor.selection) > 1:
        steps["pick_class"] = Step(cursor.targets_of(cursor.selection), partial(acts.set_class, class_id))
        matches = cursor.matches_to_take
        steps["take_detection"] = Step(cursor.targets_of(matches), partial(acts.take_detection, matches))
    return steps


def _resized(box: Box, dx: int, dy: int, step: int, size: Size) -> Box:
    """In an oriented box, the side that faces most nearly right or down moves."""
    if box.form is not Form.ORIENTED:
        corners = clip(np.add(box.corners, (0, 0, dx * step, dy * step)), size)
        corners[2:] = np.maximum(corners[2:], corners[:2] + 1)
        return Box(box.class_id, to_centres(corners))
    frame = box.frame
    across = int(abs(frame.axes[1, 0]) > abs(frame.axes[0, 0]))
    axis, corners = 1 - across if dy else across, frame.corners
    way = int(np.sign(frame.axes[axis, int(bool(dy))]))
    corners[axis + 1 + way] += way * max(dx + dy, 1 - 2 * corners[axis + 2])
    return box.reframed(frame.with_corners(corners))
