"""Judge the boxes by their pixels, in a process of its own, while the review goes on."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.core.jobs import ChildProcess
from hbb2obb_gui.core.progress import Step
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.appearance.stored import AppearanceResult
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher
from hbb2obb_gui.ui.commands.table import COMMANDS
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.shell.banners import Banners

JUDGE_BY_APPEARANCE = COMMANDS["appearance"].title
_TOPIC, _TWINS = "appearance", "near-identical images"


class Appearance(QObject):
    progressed = Signal(object)  # A Step.

    def __init__(
        self, parent: QObject, controller: Controller, banners: Banners, dispatcher: Dispatcher
    ) -> None:
        super().__init__(parent)
        self._controller, self._review, self._banners = controller, controller.review, banners
        self._actions = dispatcher.actions
        self._job: QtJob | None = None
        self._is_stopped = False
        self._has_run = False  # One pass seeks near-identical images, even with appearance turned off.
        self._is_outdated = False  # The detections or the classes have changed since the running pass began.

    def set_wanted(self, wanted: bool) -> None:
        self._review.comparer.appearances.want(wanted)
        self._banners.clear(_TOPIC)
        if not wanted:
            self._end_job()
            self._use(AppearanceResult(problems=self._review.comparer.appearances.result.problems))
        self.start()

    def start(self) -> None:
        """Call it again whenever the detections or the classes change. Only new crops cost time."""
        review, wanted = self._review, self._review.comparer.appearances.is_wanted
        self._actions["appearance"].setChecked(wanted)
        self._is_outdated = self._job is not None
        seeks_twins = not self._has_run and review.dataset.split_of(self._controller.cursor.image)
        if self._job or self._is_stopped or not (wanted or seeks_twins):
            return
        from hbb2obb_gui.review.appearance.judging import judge_as_guest  # Not needed by most launches.

        self._has_run = True
        function = partial(
            judge_as_guest,
            review.guest,
            review.comparer.criteria,
            wanted,
            review.comparer.appearances.may_download,
        )
        self._job = QtJob(self, function, ChildProcess(low_priority=True))
        if wanted:
            self._job.progressed.connect(self.progressed)
        self._job.ended.connect(self._end_job)
        self._job.succeeded.connect(self._succeeded)
        self._job.failed.connect(lambda message: self._use(AppearanceResult.failure(message)))
        self._job.start()

    def stop(self) -> None:
        self._is_stopped = True
        self._end_job()

    def _end_job(self) -> None:
        job, self._job = self._job, None
        if job:
            job.stop()
            self.progressed.emit(Step())

    def _succeeded(self, result: AppearanceResult) -> None:
        self._use(result)
        if self._is_outdated:
            self.start()

    def _use(self, result: AppearanceResult) -> None:
        controller, before = self._controller, self._review.comparer.appearances.result
        self._review.comparer.use_appearances(result)
        if self._review.comparer.appearances.key != before.key:
            controller.run(controller.cursor.rules_changed)
            controller.indexing.start_over()
        if result.notice and not result.key and self._review.comparer.appearances.is_wanted:
            self._banners.post(
                _TOPIC, result.notice, "warning", {JUDGE_BY_APPEARANCE: partial(self.set_wanted, True)}
            )
        elif result.notice and result.key and result.notice != before.notice:
            self._banners.post(_TOPIC, result.notice, "info")
        if result.problems and result.problems != before.problems:
            images = counted(len(result.problems), "held-out image is", "held-out images are")
            text = f"{images} near-identical to one in train, which flatters a model's scores."
            self._banners.post(_TWINS, text, "warning", {"List them…": self._actions["problems"].trigger})
