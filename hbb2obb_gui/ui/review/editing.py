"""The keys and gestures that decide findings and change boxes on the image that is shown."""

from collections.abc import Callable, Sequence

import numpy as np

from hbb2obb_gui.boxes import Box
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.geometry import Floats, clip, moved_within, to_centres
from hbb2obb_gui.index.queue import Target
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.store.changes import Operation
from hbb2obb_gui.ui.review import wording
from hbb2obb_gui.ui.review.controller import Desk
from hbb2obb_gui.ui.review.navigation import Navigation
from hbb2obb_gui.words import counted


class Editing:
    def __init__(self, desk: Desk, navigation: Navigation) -> None:
        self._desk, self._navigation = desk, navigation
        self._last_nudge: tuple[Operation, list[int]] | None = None
        self._chosen_class: int | None = None

    @property
    def drawing_class(self) -> int:
        """The class that was last set, else the commonest in the image, else the first."""
        if self._chosen_class is not None:
            return self._chosen_class
        classes, counts = np.unique(self._desk.review.comparison.boxes.classes, return_counts=True)
        names = self._desk.session.dataset.names.by_id
        return int(classes[counts.argmax()]) if len(classes) else min(names, default=0)

    def accept(self) -> None:
        findings = self._desk.findings_to_decide()
        if findings:
            self._decide(findings, accept=True)
        else:
            self._navigation.go_on()

    def reject(self) -> None:
        self._decide(self._desk.findings_to_decide(), accept=False)

    def decide_extras(self, accept: bool) -> None:
        cursor = self._desk.cursor
        found, waiting = cursor.review.comparison, cursor.waiting
        extras = waiting[(found.kind[waiting] == Kind.EXTRA) & ~found.weak[waiting]].tolist()
        if extras:
            self._decide(extras, accept, noun="extra")
        else:
            self._desk.said.emit("There are no undecided extras here")

    def flag(self) -> Callable[[str], None] | None:
        """Flags at once. Gives the function that takes the note, empty or not, and goes on."""
        desk = self._desk
        findings = desk.findings_to_decide()
        if not findings:
            return None
        image, items = desk.image, [Target.of(desk.review, each) for each in findings]
        description = f"Flagged {self._named(findings)}"

        def commit(note: str) -> None:
            draft = desk.draft(desk.review if image == desk.image else desk.session.review(image, quick=True))
            for item in items:
                if (finding := item.finding_in(draft.review)) is not None:
                    draft.flag(finding, note)
            desk.commit(description, [draft], continues=bool(note))

        def finish(note: str) -> None:
            if note:
                commit(note)
            if image == desk.image:
                self._navigation.after_decision(desk.cursor.following())

        commit("")
        desk.changed.emit()
        return finish

    def toggle_checked(self) -> None:
        desk = self._desk
        draft, checked = desk.draft(), not desk.review.document.checked
        draft.mark_checked(checked)
        desk.commit("Marked the image as checked" if checked else "Took the image's check mark off", [draft])
        desk.cursor.go_to(desk.cursor.first_waiting())
        desk.show_focus()

    def delete(self) -> None:
        desk = self._desk
        cursor = desk.cursor
        boxes = [shape for shape in cursor.targets() if shape >= 0] if desk.is_visible else []
        if not boxes:
            return desk.said.emit("There is no hand-drawn box to delete: select one first")
        draft = desk.draft()
        for box in boxes:
            draft.delete(box)
        description = f"Deleted {self._named_shapes(boxes)}"
        if cursor.selection and desk.likely and cursor.current is None:
            self._commit_in_place(description, draft)
        else:
            self._commit_and_go_on(description, draft)

    def set_class(self, class_id: int, for_drawing: bool = False) -> None:
        desk = self._desk
        cursor, names = desk.cursor, desk.session.dataset.names
        self._chosen_class, name = class_id, names.label(class_id)
        shapes = [] if for_drawing or not desk.is_visible else cursor.targets()
        if not shapes:
            desk.changed.emit()
            return desk.said.emit(f"New boxes will be {name}")
        draft, boxes = desk.draft(), [shape for shape in shapes if shape >= 0]
        extras = cursor.findings_of([shape for shape in shapes if shape < 0])
        for box in boxes:
            draft.reclass(box, class_id)
        for finding in extras:
            draft.accept(finding, class_id)
        description = f"Set {self._named_shapes(shapes)} to {name}" if boxes else f"Added {name}"
        if cursor.selection and not extras:
            self._commit_in_place(description, draft)
        else:
            self._commit_and_go_on(description, draft)

    def draw(self, corners: Floats) -> None:
        desk, class_id = self._desk, self.drawing_class
        draft = desk.draft()
        draft.draw(Box(class_id, to_centres(corners)))
        desk.commit(f"Drew {desk.session.dataset.names.label(class_id)}", [draft])
        drawn = len(desk.review.comparison.boxes) - 1
        if drawn in desk.cursor.shapes.ids:
            desk.cursor.select([drawn])
        else:
            desk.said.emit("The new box is there, but the legend or the class list hides it")
        desk.changed.emit()

    def reshape(self, shapes: Sequence[int], corners: Floats, continues: bool = False) -> None:
        desk = self._desk
        draft = desk.draft()
        for shape, geometry in zip(shapes, to_centres(corners), strict=True):
            if shape >= 0:
                draft.move(shape, geometry)
            else:
                draft.adjust(desk.cursor.findings_of([shape])[0], geometry)
        if not draft.change():
            return desk.said.emit("That leaves the box outside the image: delete it, or draw it again")
        self._commit_in_place(f"Adjusted {self._named_shapes(shapes)}", draft, continues)

    def nudge(self, dx: int, dy: int, resize: bool) -> None:
        """By one pixel. Resizing moves the right and bottom edges."""
        desk = self._desk
        shapes, size, done = desk.cursor.selection, desk.review.document.size, desk.session.steps.done
        if not shapes or not desk.is_visible:
            return desk.said.emit("The arrows move the selection: click a box, or press Tab")
        before = desk.cursor.shapes.corners_of(shapes)
        if resize:
            step = 1 if self._holds_half_pixels() else 2  # One pixel would move the centre by a half.
            corners = clip(np.add(before, (0, 0, dx * step, dy * step)), size)
            corners[:, 2:] = np.maximum(corners[:, 2:], corners[:, :2] + 1)
        else:
            corners = moved_within(before, np.array([dx, dy], dtype=float), size)
        if not np.allclose(corners, before, rtol=0):
            self.reshape(shapes, corners, continues=bool(done) and self._last_nudge == (done[-1], shapes))
            self._last_nudge = (done[-1], shapes) if done else None

    def _holds_half_pixels(self) -> bool:
        labels, size = self._desk.review.document.labels, self._desk.review.document.size
        written = labels.box_of(labels.new_line(Box(0, np.array([2.5, 2.5, 1, 1])), size), size)
        return written is not None and bool(abs(written.bounds[0] - 2.5) < 0.25)

    def _decide(self, findings: list[int], accept: bool, noun: str = "finding") -> None:
        desk = self._desk
        if not findings or not desk.is_visible:
            return
        draft = desk.draft()
        for finding in findings:
            draft.accept(finding) if accept else draft.reject(finding)
        if len(findings) == 1:
            _, description = wording.outcome(
                desk.review, findings[0], accept, desk.session.dataset.names.label
            )
            if accept and desk.review.kind_of(findings[0]) is Kind.EXTRA and not draft.answers[findings[0]]:
                description = "Not added: there is a box there already"
        else:
            description = f"{'Accepted' if accept else 'Rejected'} {counted(len(findings), noun)}"
        self._commit_and_go_on(description, draft)

    def _commit_and_go_on(self, description: str, draft: Draft) -> None:
        cursor = self._desk.cursor
        following = [item for item in (cursor.item, *cursor.following()) if item]
        if cursor.current in draft.answers:
            del following[0]
        self._desk.commit(description, [draft])
        self._navigation.after_decision(following)

    def _commit_in_place(self, description: str, draft: Draft, continues: bool = False) -> None:
        desk = self._desk
        desk.commit(description, [draft], continues=continues)
        desk.cursor.select(desk.cursor.selection)
        desk.changed.emit()

    def _named(self, findings: list[int]) -> str:
        desk = self._desk
        if len(findings) > 1:
            return counted(len(findings), "finding")
        return wording.subject(desk.review, findings[0], desk.session.dataset.names.label)

    def _named_shapes(self, shapes: Sequence[int]) -> str:
        if len(shapes) > 1:
            return counted(len(shapes), "box", "boxes")
        shown = self._desk.cursor.shapes
        return self._desk.session.dataset.names.label(int(shown.classes[shown.ids == shapes[0]][0]))
