"""The gallery with its keys: each decides the whole selection as one undo step."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.reviewer import acts, wording
from hbb2obb_gui.reviewer.acts import Act
from hbb2obb_gui.reviewer.gallery_items import State
from hbb2obb_gui.reviewer.outcome import Event, Outcome
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher, Handlers
from hbb2obb_gui.ui.gallery import Gallery
from hbb2obb_gui.ui.panels.hint_line import Hint, Hints, applying
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.review.hints import answer_hints
from hbb2obb_gui.ui.widgets import ask, column
from hbb2obb_gui.words import counted

_SEVERAL = "Accepting adds the extras, and takes the proposed classes and places. Rejecting changes no label"


class GalleryPage(QWidget):
    def __init__(self, controller: Controller, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._controller = controller
        self.gallery, self.hints = Gallery(controller.session, controller.index), Hints(dispatcher)
        layout = column(self.gallery, self.hints, spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.gallery)
        self.gallery.selection_changed.connect(self._show_hints)
        self.gallery.grid.menu_wanted.connect(lambda place: self.hints.offer(place, self.hints.hints))

    def enter(self) -> None:
        self.gallery.refresh()
        self._show_hints()

    def may_decide(self) -> bool:
        """Only a crop that is on screen, and not one that has just jumped under the cursor."""
        grid = self.gallery.grid
        if grid.selection.cursor not in grid.visible():
            grid.follow_cursor()
            self._controller.reviewer.rest()
        return self.gallery.is_ready() and not self._controller.reviewer.is_resting

    def handlers(self) -> Handlers:
        reviewer = self._controller.reviewer
        return {
            "accept": partial(self._apply, acts.accept, "Accepted"),
            "reject": partial(self._apply, acts.reject, "Rejected"),
            "flag": partial(self._apply, partial(acts.flag, ""), "Flagged"),
            "delete": partial(self._overwrite, "Delete", acts.delete, "Deleted"),
            "select_all": self.gallery.grid.select_all,
            "open_crop": self.gallery.open_current,
            "undo": lambda: self._show(reviewer.undo(go_there=False)),
            "redo": lambda: self._show(reviewer.redo(go_there=False)),
        }

    @property
    def present_class(self) -> int:
        grid = self.gallery.grid
        return int(grid.items.classes[grid.selection.cursor]) if len(grid.items) else NONE

    def set_class(self, class_id: int) -> None:
        if any(each.kind is Kind.DISPUTED for each in self.gallery.selected()):  # A digit means a version.
            return self._controller.said.emit("Press O to see the dispute's versions, and pick one there")
        name = self._controller.reviewer.class_name(class_id)
        self._overwrite("Reclass", partial(acts.set_class, class_id), "Set", f" to {name}")

    def _show_hints(self) -> None:
        """Only the keys that would do something with the selected crops."""
        reviewer, grid = self._controller.reviewer, self.gallery.grid
        items, places = grid.items, grid.selection.places
        places = places[items.states[places] != State.DELETED]
        kinds = np.full(len(places), Kind.MATCHED) if items.of_boxes else items.rows["kind"][places]
        meaning = _SEVERAL * (len(places) > 1 and not items.of_boxes)
        answers = answer_hints(*(f"{verb} {counted(len(places), 'crop')}" for verb in ("accept", "reject")))
        is_open = not items.of_boxes and bool((items.states[places] <= State.FLAGGED).any())
        if len(places) == 1 and not items.of_boxes:
            (target,) = items.targets(places)
            review = reviewer.review_of(target.image)
            finding = target.finding_in(review)
            is_open = finding is not None
            if finding is not None:
                meaning = wording.meaning(review, finding, reviewer.class_name)
                answers = answer_hints(*wording.effects(review, finding, reviewer.class_name))
        has_box = (kinds != Kind.EXTRA) | (items.states[places] == State.ACCEPTED)
        offers = {
            **dict.fromkeys(answers, is_open),
            Hint("pick_class", "set the class"): len(places) and Kind.DISPUTED not in kinds,
            Hint("select_all", "select all"): items.waiting.sum() > len(places),
            Hint("delete", f"delete {counted(int(has_box.sum()), 'box', 'boxes')}"): has_box.any(),
            Hint("flag", "flag"): is_open,
            Hint("open_crop", "open its image"): len(items),
            Hint("alike", "more like this"): self.gallery.current_look()[0] is not None,
            Hint("gallery", "back to the review"): True,
        }
        self.hints.show_hints(meaning, applying(offers))

    def _overwrite(self, verb: str, act: Act, *words: str) -> None:
        """For keys that replace hand-drawn work with something that no crop shows."""
        grid = self.gallery.grid
        selected, shown = int(grid.selection.mask.sum()), int(grid.selection.mask[grid.visible()].sum())
        question = f"{verb} {counted(selected, 'box', 'boxes')}, {selected - shown:,} of them not on screen?"
        if selected == shown or ask(self, "Unseen boxes", question, [verb, "Cancel"], default=1) == verb:
            self._apply(act, *words)

    def _apply(self, act: Act, before: str, after: str = "") -> None:
        """The step's description has the number of crops between its words."""
        reviewer, grid = self._controller.reviewer, self.gallery.grid
        outcome = reviewer.decide(
            self.gallery.selected(), act, lambda n: f"{before} {counted(n, 'crop')}{after}"
        )
        if Event.COMMITTED not in outcome.events:
            return self._controller.said.emit("Nothing to do here: O opens the crop, Ctrl+Z undoes")
        self._show(outcome)
        visible = grid.visible()
        self.gallery.advance()
        if grid.selection.cursor not in visible:
            reviewer.rest()

    def _show(self, outcome: Outcome) -> None:
        self._controller.show(outcome)
        if Event.COMMITTED in outcome.events:
            self.gallery.update_decisions()
