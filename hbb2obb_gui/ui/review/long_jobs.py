"""`learn` and `orient`, each in a child process while the review goes on, with a banner that stops it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.core.jobs import ChildProcess
from hbb2obb_gui.core.progress import Progress, Step
from hbb2obb_gui.core.words import duration
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.learn.run import TIDYING_SECONDS, LearningSummary, LearnOptions, learn_dataset
from hbb2obb_gui.tasks.orient.job import WRITING_SECONDS, Oriented, orient_dataset
from hbb2obb_gui.tasks.orient.models import OrientOptions
from hbb2obb_gui.ui.dialogs.messages import show_text
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.shell.banners import Banners, Choices


class _LongJob(QObject):
    TITLE: ClassVar[str]  # Such as "Learning".
    COMMAND: ClassVar[str]  # The one that opens its dialog.

    def __init__(self, parent: QObject, request: Request, banners: Banners) -> None:
        super().__init__(parent)
        self._request, self._banners = request.of_dataset(), banners
        self._job: QtJob | None = None

    @property
    def is_running(self) -> bool:
        return self._job is not None and self._job.is_running

    def stop(self) -> None:
        if self._job:
            self._job.stop()

    def _run(self, function: Callable[[Progress], Any], child: ChildProcess, text: str) -> QtJob:
        job = self._job = QtJob(self, function, child)
        job.noticed.connect(self._notice)
        job.failed.connect(lambda message: self._tell(message.after(f"{self.TITLE} failed. "), "error"))
        stopped = f"{self.TITLE} was stopped. Started again, it goes on from there."
        job.cancelled.connect(lambda: self._tell(stopped, "info"))
        job.start()
        self._show(text)
        return job

    def _notice(self, text: str) -> None:
        self._banners.post(str(text), text, "info", model_command=self.COMMAND)

    def _show(self, text: str) -> None:
        self._tell(text, "info", {"Stop": self._cancel})

    def _cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _tell(self, text: str, level: str, choices: Choices | None = None) -> None:
        self._banners.post(self.TITLE.lower(), text, level, choices, model_command=self.COMMAND)


class Learning(_LongJob):
    TITLE, COMMAND = "Learning", "learn"
    learnt = Signal()

    def start(self, options: LearnOptions) -> None:
        function, child = partial(learn_dataset, self._request, options), ChildProcess(grace=TIDYING_SECONDS)
        job = self._run(function, child, "Learning from these labels: starting…")
        job.progressed.connect(self._progressed)
        job.succeeded.connect(self._succeeded)

    def _progressed(self, step: Step) -> None:
        left = duration(step.seconds_left or 0)
        self._show(f"Learning from these labels: {step.share:.0%}, about {left} left. {step.stage}")

    def _succeeded(self, summary: LearningSummary) -> None:
        self.learnt.emit()
        doubt = "" if summary.trusted else ", but the model can't be trusted everywhere"
        self._tell(
            f"Learning has ended{doubt}. Its proposals are shown.",
            "warning" if doubt else "info",
            {"Precision and recall…": lambda: show_text(self._banners, "What was learnt", summary.text)},
        )


class Orienting(_LongJob):
    TITLE, COMMAND = "Orienting", "orient"
    progressed = Signal(object)  # A Step.
    review_wanted = Signal(Path)

    def start(self, options: OrientOptions) -> None:
        assert options.out
        child = ChildProcess(low_priority=True, grace=WRITING_SECONDS)
        function = partial(orient_dataset, self._request, options)
        job = self._run(function, child, f"Making oriented boxes in {options.out.name}…")
        job.progressed.connect(self.progressed)
        job.ended.connect(lambda: self.progressed.emit(Step()))
        job.succeeded.connect(self._succeeded)

    def _succeeded(self, made: Oriented) -> None:
        self._tell(made.text, "info", {"Review the fits": partial(self.review_wanted.emit, made.folder)})
