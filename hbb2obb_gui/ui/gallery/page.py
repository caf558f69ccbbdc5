"""The gallery with its keys: each decides the whole selection as one undo step."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.findings.context import NONE
from hbb2obb_gui.review import wording
from hbb2obb_gui.review.cursor.editor import images_reached
from hbb2obb_gui.review.cursor.events import Event
from hbb2obb_gui.review.cursor.strip import swaps_ids
from hbb2obb_gui.review.gallery_items import GalleryItems
from hbb2obb_gui.review.steps import (
    ACCEPT,
    DELETE,
    REJECT,
    Act,
    Effects,
    Step,
    flagging,
    setting_class,
)
from hbb2obb_gui.ui.commands.dispatcher import Handlers
from hbb2obb_gui.ui.gallery.gallery import Gallery
from hbb2obb_gui.ui.panels.hint_line import Hint, Hints, applying
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.review.forecast import BulkForecast
from hbb2obb_gui.ui.review.hints import answer_hints, swap_hints
from hbb2obb_gui.ui.widgets import column

_ACTS: dict[str, Act] = {
    "accept": ACCEPT,
    "reject": REJECT,
    "flag": flagging(),
    "delete": DELETE,
}
# A sentence, the answers, and the words for C, Delete and S. A key with no words does nothing.
_Offer = tuple[str, list[Hint], tuple[str, str, str]]


class GalleryPage(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.setObjectName("gallery")
        self._controller = controller
        self.gallery, self.hints = Gallery(controller.review, controller.index), Hints(controller.dispatcher)
        layout = column(self.gallery, self.hints, spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.gallery)
        self.forecast = BulkForecast(controller)
        self.forecast.counted.connect(self._show_hints)
        self.gallery.selection_changed.connect(self._show_hints)
        self.gallery.grid.menu_wanted.connect(lambda place: self.hints.offer(place, self.hints.hints))

    def enter(self) -> None:
        self.gallery.refresh()
        self._show_hints()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # A window that is only minimised keeps its counts.
            self.forecast.stop()

    def may_decide(self) -> bool:
        """Only a crop that is on screen, and not one that has just jumped under the cursor."""
        grid = self.gallery.grid
        if grid.selection.cursor not in grid.visible():
            grid.follow_cursor()
            self._controller.cursor.rest()
        return self.gallery.is_ready() and not self._controller.cursor.is_resting

    def handlers(self) -> Handlers:
        editor = self._controller.editor
        return {
            "accept": partial(self._press, "accept", "Accepted"),
            "reject": partial(self._press, "reject", "Rejected"),
            "flag": partial(self._press, "flag", "Flagged"),
            "delete": partial(self._press, "delete", "Deleted"),
            "select_all": self._select_all,
            "open_crop": self.gallery.open_current,
            "undo": lambda: self._run(editor.undo, False),
            "redo": lambda: self._run(editor.redo, False),
        }

    @property
    def present_class(self) -> int:
        grid = self.gallery.grid
        return int(grid.items.classes[grid.selection.cursor]) if len(grid.items) else NONE

    def set_class(self, class_id: int) -> None:
        if self.gallery.grid.items.has_versions(self.gallery.selected_places()):  # A digit means a version.
            return self._controller.say("Press O to see the dispute's versions, and pick one there")
        name = self._controller.review.class_name(class_id)
        step = Step(self.gallery.selected(), setting_class(class_id))
        apply = partial(self._apply, step, "Set", f" to {name}")
        if unseen := self._unseen():
            self.forecast.ask_then(step, apply, f"{unseen}The new class is {name}. ")
        else:
            apply(None)

    def _select_all(self) -> None:
        self.gallery.grid.select_all()
        self.forecast.hurry()

    def _show_hints(self) -> None:
        """Only the keys that would do something with the selected crops."""
        items, places = self.gallery.grid.items, self.gallery.selected_places()
        self._watch(items, places)
        meaning, answers, changes = self._for_many(places) if len(places) > 1 else self._for_one(places)
        pick_class, delete, flag = changes
        offers = {
            **dict.fromkeys(answers, True),
            Hint("pick_class", pick_class): pick_class and not items.has_versions(places),
            Hint("select_all", "select all"): items.waiting.sum() > len(places),
            Hint("delete", delete): delete,
            Hint("flag", flag): flag,
            Hint("open_crop", "open its image"): len(items),
            Hint("alike", "more like this"): self.gallery.current_appearance()[0] is not None,
            Hint("gallery", "back to the review"): True,
        }
        self.hints.show_hints(meaning, applying(offers))

    def _watch(self, items: GalleryItems, places: Indices) -> None:
        findings, images = items.extent(places)
        if findings == 1 and swaps_ids(targets := items.targets(places)):
            images = images_reached(targets)
        elif findings < 2:
            return self.forecast.stop()
        all_acts = _ACTS | {"pick_class": setting_class(self.present_class)}

        def steps() -> dict[str, Step]:
            targets = items.with_series(places)
            return {command: Step(targets, act) for command, act in all_acts.items()}

        subject = items, places.tobytes(), self._controller.review.documents.held.copy()
        self.forecast.watch(subject, steps, findings, images)

    def _for_many(self, places: Indices) -> _Offer:
        text, crops = self.forecast.text, counted(len(places), "crop")
        answers = answer_hints(text("accept", f"accept {crops}"), text("reject", "reject them"), counts=True)
        changes = text("pick_class", "set the class"), text("delete", "delete"), text("flag", "flag")
        return f"{crops} are selected", [] if self.gallery.grid.items.of_boxes else answers, changes

    def _for_one(self, places: Indices) -> _Offer:
        cursor, items = self._controller.cursor, self.gallery.grid.items
        if not len(places):
            return "", [], ("", "", "")
        (target,) = items.targets(places)
        if items.of_boxes:
            return "", [], ("set the class", "delete 1 box", "")
        compared = cursor.review.as_seen(target.image)
        if (finding := target.index_in(compared)) is None:
            return "", [], ("", "", "")
        frames, names = items.frames(places[0]), cursor.review.class_name
        delete = (
            "" if compared.comparison.box[finding] == NONE else f"delete {counted(frames, 'box', 'boxes')}"
        )
        meaning, (accept, reject) = (
            wording.meaning(compared, finding, names),
            wording.effects(compared, finding, names),
        )
        if frames == 1:
            answers = (
                swap_hints(accept, reject, self.forecast)
                if swaps_ids([target])
                else answer_hints(accept, reject)
            )
            return meaning, answers, ("set the class", delete, "flag")
        text = self.forecast.text
        answers = answer_hints(
            text("accept", f"{accept} in all"), text("reject", f"{reject} in all"), counts=True
        )
        changes = text("pick_class", "set the class"), delete and text("delete", delete), text("flag", "flag")
        return f"{meaning}, in {frames:,} frames", answers, changes

    def _unseen(self) -> str:
        """For the keys that replace hand-drawn work with something that no crop shows."""
        grid = self.gallery.grid
        unseen = int(grid.selection.mask.sum() - grid.selection.mask[grid.visible()].sum())
        return (
            f"{counted(unseen, 'selected crop is', 'selected crops are')} not on screen. " if unseen else ""
        )

    def _press(self, command: str, done: str) -> None:
        step, said = Step(self.gallery.selected(), _ACTS[command]), self.forecast.effects
        apply = partial(self._apply, step, done, "")
        unseen = self._unseen() if command == "delete" else ""
        is_on_many = len(self.gallery.selected_places()) > 1 or swaps_ids(step.targets)
        if unseen or (said is None and is_on_many and command in ("accept", "delete")):
            self.forecast.ask_then(step, apply, unseen)
        else:
            apply(said[command] if said else None)

    def _apply(self, step: Step, before: str, after: str, said: Effects | None) -> None:
        """The step's description has the number of crops between its words."""
        cursor, grid = self._controller.cursor, self.gallery.grid
        places = self.gallery.selected_places()

        def describe(applied: int, refused: int) -> str:
            what = counted(applied, "crop")
            if len(step.targets) > len(places):  # Some stand for a series.
                what = counted(applied, "box", "boxes")
                if len(places) == 1:
                    what = f"{grid.items.class_name(step.targets[0].class_id)} in {counted(applied, 'frame')}"
            return f"{before} {what}{after}"

        decide = partial(self._controller.review.decide, step, describe, expected=said)
        try:
            is_done = self._run(self._controller.editor.commit, decide, images_reached(step.targets))
        except InputError:  # What the buttons say may be out of date.
            self.forecast.stop()
            self._show_hints()
            raise
        if not is_done:
            return self._controller.say("Nothing to do here: O opens the crop, Ctrl+Z undoes")
        visible = grid.visible()
        self.gallery.advance()
        if grid.selection.cursor not in visible:
            cursor.rest()

    def _run(self, action: Callable[..., object], *arguments: object) -> bool:
        """Gives whether a step was done, undone or redone."""
        is_done = Event.COMMITTED in self._controller.run(action, *arguments)
        if is_done:
            self.gallery.update_decisions()
        return is_done
