"""One open dataset in the window: its pages, its threads, and the commands that need it."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStackedWidget

from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.dataset import USUAL_LABELS
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.findings.kinds import DETECTION
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher, Handlers
from hbb2obb_gui.ui.commands.table import COMMANDS, Command, Trait
from hbb2obb_gui.ui.dialogs.dataset_dialogs import DatasetDialogs
from hbb2obb_gui.ui.panels.images import AUDIT_SAMPLE
from hbb2obb_gui.ui.panels.status import Status
from hbb2obb_gui.ui.review.appearance import Appearance
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.review.detecting import Detecting
from hbb2obb_gui.ui.review.notices import Notices
from hbb2obb_gui.ui.review.page import ReviewPage
from hbb2obb_gui.ui.review.saving import RECOVERED, Saving
from hbb2obb_gui.ui.review.snapping import Snapping
from hbb2obb_gui.ui.shell.banners import Banners
from hbb2obb_gui.ui.shell.opener import Opened, Opener

if TYPE_CHECKING:
    from hbb2obb_gui.review.gallery_items import Choice
    from hbb2obb_gui.ui.gallery.page import GalleryPage
    from hbb2obb_gui.ui.statistics import StatisticsPage

    _Page = ReviewPage | GalleryPage | StatisticsPage

FIRST_PAINT_MS = 50  # The first picture may be decoded before the window is on the screen.
BETWEEN_PARTS_MS = 15
# While a box is being dragged, only these may run: any other would change what is under the mouse.
_DURING_A_DRAG = frozenset({"escape", "peek", "zoom_in", "zoom_out", "darker", "brighter", "quit"})


class Workspace(QStackedWidget):
    def __init__(self, opened: Opened, dispatcher: Dispatcher, banners: Banners, opener: Opener) -> None:
        super().__init__()
        self.review = review = opened.review
        self._dispatcher = dispatcher
        if recovered := recover(review):
            changed = counted(len(recovered), "image")
            text = f"The last review ended without saving. Its changes to {changed} are back, not yet saved."
            banners.post(RECOVERED, text, "info")
        self.controller = controller = Controller(self, opened, dispatcher, banners)
        self.status = Status(controller)
        self.page = ReviewPage(controller)
        self.gallery_page: GalleryPage | None = None
        self.statistics_page: StatisticsPage | None = None
        self._shown: _Page = self.page
        self._before_gallery: _Page = self.page  # Esc leads back there.
        self.saving, self.notices = Saving(controller), Notices(controller, opener)
        self.detecting, self.appearance = Detecting(controller, self.status), Appearance(controller)
        self.snapping = Snapping(controller, self.page.canvas)
        self.dialogs = DatasetDialogs(controller, self.detecting, self.saving, opener)
        self._to_start = [
            self.detecting.start,
            controller.indexing.start,
            review.store.locks.announce,
            self.notices.start,
        ]
        self._starter = QTimer(self, singleShot=True, interval=FIRST_PAINT_MS)
        self._starter.timeout.connect(self._start)
        self.addWidget(self.page)
        self.dialogs.renamed.connect(self.page.images.list_people)
        self.dialogs.audit_begun.connect(self._go_on_auditing)
        self.page.canvas.dragged.connect(lambda: banners.freeze(self.page.canvas.drag is not None))
        self.page.canvas.pressed.connect(lambda: banners.freeze(self.page.canvas.picture is not None))
        controller.classes_changed.connect(self._classes_changed)
        self.detecting.settled.connect(self.appearance.start)
        controller.rules_replaced.connect(self._leave_gallery)
        controller.opened.connect(self._starter.start)  # Not to slow the first picture.
        if opened.is_scratch:
            controller.opened.connect(self._show_tip)
        dispatcher.commanded.connect(controller.cursor.stay)
        controller.run(controller.cursor.set_filters, hidden_classes=controller.class_colours.hidden)
        self._bind()

    @property
    def title(self) -> str:
        unsaved = "*" if self.review.documents.dirty else ""
        name = PurePosixPath(self.controller.cursor.image).name
        return f"{name}{unsaved} – {self.review.dataset.root.name}"

    @property
    def _shown_gallery(self) -> "GalleryPage | None":
        return self.gallery_page if self._shown is self.gallery_page else None

    def may_close(self) -> bool:
        self.page.hint_line.end_note()
        self.page.canvas.cancel_drag()
        return self.saving.may_close() and self.saving.may_leave_names()

    def shut(self) -> None:
        self._dispatcher.commanded.disconnect(self.controller.cursor.stay)
        self.controller.stop()
        self.review.close()

    def escape(self) -> bool:
        if self._shown is self.page:
            return (not self.page.canvas.begun and self.snapping.forget()) or self.page.escape()
        if not (self._shown_gallery and self._shown_gallery.gallery.clear_selection()):
            self._show_page(self._before_gallery if self._shown_gallery else self.page)
        return True

    def _bind(self) -> None:
        page = self._shown
        self.setFocusProxy(page)
        shared: dict[str, Callable[..., object]] = {
            "save": self.saving.save_soon,
            "problems": self.notices.show_all_problems,
            "gallery": self._show_gallery,
            "statistics": self._show_statistics,
            "retry": self.detecting.retry,
            "appearance": self.appearance.set_wanted,
            "pause": self.detecting.pause,
        }
        if page is not self.statistics_page:
            shared["alike"] = self._gather_alike
            shared["pick_class"] = lambda: self.dialogs.pick_class(
                (self._shown_gallery or self.page).present_class, self._set_class
            )
            shared |= {f"class_{digit}": partial(self._press_digit, digit) for digit in range(10)}
        if page is self.page:
            shared["snap"] = self.snapping.snap
        handlers: Handlers = {**page.handlers(), **shared, **self.dialogs.handlers()}
        self._dispatcher.set_handlers(handlers, self._may_run)

    def _may_run(self, command: Command) -> bool:
        if self.page.canvas.drag:
            return command.name in _DURING_A_DRAG
        if command.name != "escape" and self.page.hint_line.is_taking_note:
            self.page.hint_line.end_note()
            self.controller.cursor.rest()  # That has made another finding current.
        if Trait.DECIDES not in command.traits:
            return True
        if shown := self._shown_gallery:
            return shown.may_decide()
        if self.snapping.is_busy and command.name == "accept":  # Meant for the proposal, which is late.
            return False
        takes_proposal = command.name in ("accept", "reject") and self.controller.cursor.view.proposal
        if self.page.canvas.drawing and not takes_proposal:  # The hint line offers the class keys alone.
            return command.name == "pick_class" or command.name.startswith("class_")
        return not self.controller.cursor.is_resting

    def _press_digit(self, digit: int) -> None:
        cursor = self.controller.cursor
        if cursor.view.dispute and not (self._shown_gallery or self.page.canvas.drawing):
            self.controller.run(self.controller.editor.pick, digit)
        else:
            self._set_class(digit)

    def _set_class(self, class_id: int) -> None:
        if not self.controller.review.has_class(class_id):
            self.controller.say(f"There is no class {class_id}. Add it in Edit → Classes")
        else:
            (self._shown_gallery or self.page).set_class(class_id)

    def _show_gallery(self, shown: bool) -> None:
        if shown and self.gallery_page is None:
            from hbb2obb_gui.ui.gallery.page import GalleryPage

            self.gallery_page = GalleryPage(self.controller)
            self.gallery_page.gallery.open_requested.connect(self._open_crop)
            self.addWidget(self.gallery_page)
        self._show_page(self.gallery_page if shown and self.gallery_page else self.page)

    def _show_statistics(self, shown: bool) -> None:
        if shown and self.statistics_page is None:
            from hbb2obb_gui.ui.statistics import StatisticsPage

            self.statistics_page = StatisticsPage(self.controller)
            self.statistics_page.chosen.connect(self._show_in_gallery)
            self.addWidget(self.statistics_page)
        self._show_page(self.statistics_page if shown and self.statistics_page else self.page)

    def _show_in_gallery(self, choice: "Choice") -> None:
        self._show_gallery(True)
        assert self.gallery_page
        self.gallery_page.gallery.choose(choice)

    def _show_page(self, page: "_Page") -> None:
        self.snapping.forget()
        self.saving.save_soon(asked=False)
        if self._shown is not self.gallery_page:
            self._before_gallery = self._shown
        self._shown = page
        self.setCurrentWidget(page)
        self._dispatcher.actions["gallery"].setChecked(page is self.gallery_page)
        self._dispatcher.actions["statistics"].setChecked(page is self.statistics_page)
        self._bind()
        page.setFocus()
        page.enter()

    def _gather_alike(self) -> None:
        """Search all the boxes of the class, not only the findings: a repeated mistake may have none."""
        from hbb2obb_gui.review.gallery_items import BOXES, Choice

        shown, cursor = self._shown_gallery, self.controller.cursor
        appearance, is_extra = (
            shown.gallery.current_appearance()
            if shown
            else (cursor.appearance, min(cursor.view.in_hand, default=0) < 0)
        )
        if appearance is None:
            unjudged = "This box has not been judged by its appearance"
            return self.controller.say(
                unjudged
                if self.review.comparer.appearances.is_wanted
                else "This needs Detector → Judge by appearance"
            )
        if not shown:
            self._show_gallery(True)
        assert self.gallery_page
        self.gallery_page.gallery.gather_alike(
            appearance, Choice(DETECTION) if is_extra else Choice(BOXES, int(appearance["class_id"]))
        )

    def _go_on_auditing(self) -> None:
        if self._shown is not self.page:
            self._show_page(self.page)
        likely = self._dispatcher.actions["likely"]
        if likely.isChecked():  # The queue would lead out of the sample.
            likely.setChecked(False)
            self.controller.run(self.controller.cursor.set_likely, False)
        self.page.images.show_only(AUDIT_SAMPLE)
        self.controller.run(self.controller.cursor.go_on_auditing)

    def _leave_gallery(self) -> None:
        """Its crops show proposals that no longer hold."""
        if self._shown_gallery:
            self._show_page(self.page)

    def _open_crop(self, target: Finding) -> None:
        self._show_gallery(False)
        self.controller.run(self.controller.cursor.open, target.image, target)

    def _classes_changed(self) -> None:
        self.page.images.list_classes()
        self.controller.run(
            self.controller.cursor.set_filters, hidden_classes=self.controller.class_colours.hidden
        )
        self.detecting.classes_changed()

    def _show_tip(self) -> None:
        from hbb2obb_gui.tasks.demo import ON_OTHER_LABELS, TIPS

        tip = TIPS.get(PurePosixPath(self.controller.cursor.image).stem)
        if self.review.dataset.label_set != USUAL_LABELS:
            tip = ON_OTHER_LABELS
        if tip:
            text = tip.text.format_map({name: self._dispatcher.keymap.shown(name) for name in COMMANDS})
            self.controller.banners.post("tip", text, "info", self._dispatcher.choices(*tip.commands))

    def _start(self) -> None:
        """One part at each turn of the timer, so that keys get in between."""
        if self._to_start:
            self._to_start.pop(0)()
            self._starter.start(BETWEEN_PARTS_MS)
