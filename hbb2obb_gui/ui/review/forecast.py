"""Count what the keys would do to many things, for the buttons to say before a key is pressed."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.cursor.editor import QUICK_STEP_IMAGES
from hbb2obb_gui.review.steps import Effect, Effects, Step, changes_labels, in_words, of_any_class
from hbb2obb_gui.ui.jobs import QtJob, stop_jobs
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.widgets import ask

COUNTED_AT_ONCE = 20  # Up to this many targets, counting doesn't slow a held key or a drag.
COUNTED_ON_SELECT_ALL = 500  # Up to this many, it takes less time than reaching the next key.
PAUSE_MS = 120  # More are counted in a thread, once the selection has stood still this long.


class BulkForecast(QObject):
    counted = Signal()  # The counts that were left for later have come.

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller = controller
        self.effects: dict[str, Effects] | None = {}  # By command. None until they are counted.
        self._subject: object = None
        self._steps: Callable[[], Mapping[str, Step]] = dict
        self._is_small = True
        self._job = QtJob(self)
        self._job.failed.connect(controller.say)
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._count_in_thread)

    def watch(
        self, subject: object, steps: Callable[[], Mapping[str, Step]], targets: int, images: int = 1
    ) -> None:
        """Count anew, unless `subject` is the same as last time. `steps` may be called in another thread."""
        if subject == self._subject:
            return
        self.stop()
        self._subject, self._steps = subject, steps
        self._is_small = targets <= COUNTED_ON_SELECT_ALL and images <= QUICK_STEP_IMAGES
        if self._is_small and targets <= COUNTED_AT_ONCE:
            self.effects = self._controller.review.foresee(steps())
        else:
            self._pause.start()

    def hurry(self) -> None:
        """After Ctrl+A, which Enter often follows at once."""
        if self.effects is None and self._is_small:
            self._take(self._controller.review.foresee(self._steps()))

    def stop(self) -> None:
        stop_jobs(self)
        self._subject, self.effects = None, None

    def text(self, command: str, meanwhile: str) -> str:
        """What the command would do; empty if nothing."""
        if self.effects is None:
            return f"{meanwhile} (counting…)"
        effects = self.effects.get(command, Effects())
        if command == "take_detection":
            moved = effects[Effect.CHANGED]
            other = self._controller.cursor.view.compared.comparison.annotator
            one, several = (f"box in {other}", f"boxes in {other}") if other else ("detection", "detections")
            return f"move {counted(moved, f'box to its {one}', f'boxes to their {several}')}" if moved else ""
        return of_any_class(effects) if command == "pick_class" else in_words(effects)

    def ask_then(self, step: Step, do: Callable[[Effects], None], remark: str = "") -> None:
        """For a step whose effects haven't been shown. If it would change a label, it needs a yes."""
        controller = self._controller
        count = partial(controller.review.foresee, {"": step})
        controller.hold_still(True)  # Detections that arrive meanwhile must not change what was asked.
        try:
            effects = (count() if self._is_small else controller.wait_for(count))[""]
            question, answers = f"{remark}This will {in_words(effects)}.", ["Go ahead", "Cancel"]
            if (
                not changes_labels(effects)
                or ask(controller.widget, "Change labels", question, answers, 1) == answers[0]
            ):
                do(effects)
        finally:
            controller.hold_still(False)

    def _count_in_thread(self) -> None:
        steps, review = self._steps, self._controller.review
        self._job.start(lambda progress: review.foresee(steps(), progress), self._take)

    def _take(self, effects: dict[str, Effects]) -> None:
        stop_jobs(self)
        self.effects = effects
        self.counted.emit()
