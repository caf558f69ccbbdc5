"""Judge the boxes by their pixels, in a process of its own, while the review goes on."""

from functools import partial

from PySide6.QtCore import QObject

from hbb2obb_gui.core.jobs import ChildProcess
from hbb2obb_gui.core.progress import Step
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.appearance.stored import AppearanceResult
from hbb2obb_gui.ui.commands.table import COMMANDS
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.review.controller import Controller

_TOPIC, _TWINS = "appearance", "near-identical images"


class Appearance(QObject):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self._review, self._banners = controller, controller.review, controller.banners
        self._stored = controller.review.comparer.appearances
        self._job = QtJob(self)
        self._job.progressed.connect(self._progressed)
        self._job.ended.connect(lambda: controller.worked.emit(Step()))
        self._job.failed.connect(lambda message: self._use(AppearanceResult.failure(message)))
        self._has_run = False  # One pass seeks near-identical images, even with appearance turned off.
        self._is_outdated = False  # The detections or the classes have changed since the running pass began.

    def set_wanted(self, wanted: bool) -> None:
        self._stored.want(wanted)
        self._banners.clear(_TOPIC)
        if not wanted:
            self._job.stop()
            self._use(AppearanceResult(problems=self._stored.result.problems))
        self.start()

    def start(self) -> None:
        """Call it again whenever the detections or the classes change. Only new crops cost time."""
        review, wanted = self._review, self._stored.is_wanted
        self._controller.actions["appearance"].setChecked(wanted)
        self._is_outdated = self._job.is_running
        seeks_twins = not self._has_run and review.dataset.may_have_split(self._controller.cursor.image)
        if self._job.is_running or not (wanted or seeks_twins):
            return
        from hbb2obb_gui.review.appearance.judging import judge_as_guest  # Not needed by most launches.

        self._has_run = True
        judge = partial(
            judge_as_guest, review.guest, review.comparer.criteria, wanted, self._stored.may_download
        )
        self._job.start(judge, self._succeeded, ChildProcess(low_priority=True))

    def _progressed(self, step: Step) -> None:
        if self._stored.is_wanted:
            self._controller.worked.emit(step)

    def _succeeded(self, result: AppearanceResult) -> None:
        self._use(result)
        if self._is_outdated:
            self.start()

    def _use(self, result: AppearanceResult) -> None:
        controller, before = self._controller, self._stored.result
        self._review.comparer.use_appearances(result)
        if self._stored.key != before.key:
            controller.run(controller.cursor.rules_changed)
            controller.indexing.start_over()
        if result.notice and not result.key and self._stored.is_wanted:
            again = {COMMANDS["appearance"].title: partial(self.set_wanted, True)}
            self._banners.post(_TOPIC, result.notice, "warning", again)
        elif result.notice and result.key and result.notice != before.notice:
            self._banners.post(_TOPIC, result.notice, "info")
        if result.problems and result.problems != before.problems:
            images = counted(len(result.problems), "held-out image is", "held-out images are")
            text = f"{images} near-identical to one in train, which flatters a model's scores."
            self._banners.post(
                _TWINS, text, "warning", {"List them…": controller.actions["problems"].trigger}
            )
