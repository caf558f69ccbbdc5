"""The gallery with its keys: each decides the whole selection as one undo step."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from hbb2obb_gui.index.queue import Target
from hbb2obb_gui.progress import SILENT, Progress
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.reviewer import acts
from hbb2obb_gui.reviewer.acts import Act
from hbb2obb_gui.store.changes import Operation
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher, Handlers
from hbb2obb_gui.ui.dialogs.waiting import wait_for
from hbb2obb_gui.ui.gallery import Gallery
from hbb2obb_gui.ui.panels.hint_line import Hints
from hbb2obb_gui.ui.review.controller import SURVEYED_AT_ONCE, Desk
from hbb2obb_gui.ui.review.hints import gallery_hints
from hbb2obb_gui.ui.review.wording import outcome
from hbb2obb_gui.ui.widgets import ask, column
from hbb2obb_gui.words import counted


class GalleryPage(QWidget):
    def __init__(self, desk: Desk, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._desk, self._keymap = desk, dispatcher.keymap
        self.gallery, self.hints = Gallery(desk.session, desk.survey), Hints()
        layout = column(self.gallery, self.hints, spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.gallery)
        self.gallery.selection_changed.connect(self._show_hints)

    def enter(self) -> None:
        self.gallery.refresh()
        self._show_hints()

    def may_decide(self) -> bool:
        """Only a crop that is on screen, and not one that has just jumped under the cursor."""
        grid = self.gallery.grid
        if grid.selection.cursor not in grid.visible():
            grid.follow_cursor()
            self._desk.rest()
        return self.gallery.is_ready() and not self._desk.is_resting

    def handlers(self) -> Handlers:
        session = self._desk.session
        return {
            "accept": partial(self._apply, "Accepted {}", partial(acts.decide_finding, Draft.accept)),
            "reject": partial(self._apply, "Rejected {}", partial(acts.decide_finding, Draft.reject)),
            "flag": partial(self._apply, "Flagged {}", partial(acts.decide_finding, Draft.flag)),
            "delete": partial(self._overwrite, "Delete", "Deleted {}", acts.delete_box),
            "undo": partial(self._reverse, "Undone", session.undo),
            "redo": partial(self._reverse, "Redone", session.redo),
        }

    def set_class(self, class_id: int) -> None:
        name = self._desk.session.dataset.names.label(class_id).replace("{", "{{").replace("}", "}}")
        self._overwrite("Reclass", f"Set {{}} to {name}", partial(acts.set_class, class_id))

    def _show_hints(self) -> None:
        session, outcomes = self._desk.session, ("accept", "reject")
        alone = self.gallery.selected() if self.gallery.grid.selection.mask.sum() == 1 else []
        if alone and alone[0].kind is not None:
            review = session.review(alone[0].image, quick=True)
            if (finding := alone[0].finding_in(review)) is not None:
                accept, reject = (
                    outcome(review, finding, yes, session.dataset.names.label) for yes in (True, False)
                )
                outcomes = accept[0], reject[0]
        self.hints.show_hints(gallery_hints(self._keymap.shown, *outcomes))

    def _overwrite(self, verb: str, description: str, act: Act) -> None:
        """For keys that replace hand-drawn work with something that no crop shows."""
        grid = self.gallery.grid
        selected, shown = int(grid.selection.mask.sum()), int(grid.selection.mask[grid.visible()].sum())
        question = f"{verb} {counted(selected, 'box', 'boxes')}, {selected - shown:,} of them not on screen?"
        if selected == shown or ask(self, "Unseen boxes", question, [verb, "Cancel"], default=1) == verb:
            self._apply(description, act)

    def _apply(self, description: str, act: Act) -> None:
        desk = self._desk
        by_image: defaultdict[str, list[Target]] = defaultdict(list)
        for item in self.gallery.selected():
            by_image[item.image].append(item)

        def work(progress: Progress) -> Operation | None:
            drafts, count = [], 0
            for done, (image, items) in enumerate(by_image.items()):
                progress("Deciding", done, len(by_image))
                review = desk.session.review(image, quick=True)
                if not review.document.locked:
                    drafts.append(desk.draft(review))
                    count += sum(act(drafts[-1], *acts.place(item, drafts[-1])) for item in items)
            return self._surveyed(
                desk.store_step(description.format(counted(count, "crop")), drafts), progress
            )

        operation = work(SILENT) if len(by_image) <= SURVEYED_AT_ONCE else wait_for(self, work)
        self._show(
            operation,
            operation.description if operation else "Nothing to do here: O opens the crop, Ctrl+Z undoes",
        )
        if operation:
            grid = self.gallery.grid
            before = grid.visible()
            self.gallery.advance()
            if grid.selection.cursor not in before:
                desk.rest()

    def _reverse(self, word: str, reverse: Callable[[], Operation | None]) -> None:
        steps = self._desk.session.steps
        largest = max((len(step.changes) for step in steps.done[-1:] + steps.undone[-1:]), default=0)

        def work(progress: Progress) -> Operation | None:
            return self._surveyed(reverse(), progress)

        operation = work(SILENT) if largest <= SURVEYED_AT_ONCE else wait_for(self, work)
        self._show(operation, f"{word}: {operation.description}" if operation else "There is no such step")

    def _surveyed(self, operation: Operation | None, progress: Progress) -> Operation | None:
        """The crops show the survey's state, so it can't be left to the background."""
        desk, changes = self._desk, operation.changes if operation else ()
        for done, change in enumerate(changes):
            progress("Updating", done, len(changes))
            if change.image in desk.survey.numbers:
                desk.survey.put(desk.session.review(change.image, quick=True))
        return operation

    def _show(self, operation: Operation | None, message: str) -> None:
        if operation:
            self._desk.teach()
            self._desk.refresh()
            self.gallery.update_decisions()
        self._desk.said.emit(message)
