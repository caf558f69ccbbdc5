"""`learn` and `orient`: a dialog starts each in a child process, and the review goes on meanwhile."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from hbb2obb_gui.core.jobs import ChildProcess
from hbb2obb_gui.core.options import options_of
from hbb2obb_gui.core.progress import Step
from hbb2obb_gui.core.words import duration
from hbb2obb_gui.detector.learn.plan import DEFAULT_BASE
from hbb2obb_gui.detector.segmenter.sam import DEFAULT_SAM_MODEL
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.settings import anchored_model
from hbb2obb_gui.store.settings import SAM_MODEL
from hbb2obb_gui.tasks.learn.run import TIDYING_SECONDS, LearningSummary, LearnOptions, learn_dataset
from hbb2obb_gui.tasks.orient.folders import usual_out
from hbb2obb_gui.tasks.orient.job import WRITING_SECONDS, Oriented, orient_dataset
from hbb2obb_gui.tasks.orient.segmenting import DOWNLOAD_BUTTON, OrientOptions, model_for
from hbb2obb_gui.ui.dialogs.base import Dialog
from hbb2obb_gui.ui.dialogs.fields import Fields
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.shell.banners import Choices
from hbb2obb_gui.ui.widgets import button, named, open_dialog, plain_label

_LEARNING = (
    "Trains small detectors on this dataset's own labels. Each image is then checked by a model that never "
    "saw it, so the labels' mistakes aren't simply repeated. You can go on reviewing meanwhile."
)
_START_WITH_DEFAULT = f"Start (downloads {DEFAULT_BASE} once: 7 MB, AGPL-3.0)"
_ORIENTING = (
    "Fits an oriented box to the object in each upright one, and writes them into a folder of their own. "
    "Run again, it converts only new and changed boxes, and keeps your corrections. "
    "You can go on reviewing meanwhile."
)


class LearnDialog(Dialog):
    def __init__(self, parent: QWidget, review: Review) -> None:
        super().__init__(parent, "Learn from these labels", _START_WITH_DEFAULT, "learn")
        self.fields = Fields(options_of(LearnOptions), {"models_dir": review.settings.detector.models_dir})
        self.lay_out(plain_label(_LEARNING, "muted", wrap=True), self.fields.form(), self.error)
        self.setMinimumWidth(560)
        self.fields["model"].changed.connect(self._model_changed)

    def submit(self) -> None:
        self.choose(self.fields.record(LearnOptions))

    def _model_changed(self) -> None:
        self.fields["trust_model"].setChecked(False)
        self.accept_button.retitle("Start" if self.fields.value("model") else _START_WITH_DEFAULT)


class OrientDialog(Dialog):
    def __init__(self, parent: QWidget, review: Review) -> None:
        super().__init__(parent, "Make oriented boxes", "Start", "orient")
        self._review, self._earlier = review, model_for(review)
        self._usual = usual_out(review.dataset, review.store)
        self.fields = Fields(options_of(OrientOptions), vars(self._earlier) | {"out": self._usual})
        self._snap_only = button("Only snap with this model", self._keep_for_snapping)
        what = plain_label(_ORIENTING, "muted", wrap=True)
        self.lay_out(what, self.fields.form(), self.error, buttons=[self._snap_only])
        self.setMinimumWidth(720)
        self.fields.changed.connect(self._show_buttons)
        self._show_buttons()

    def submit(self) -> None:
        self.choose(self._options())

    def _options(self) -> OrientOptions:
        options = self.fields.record(OrientOptions)
        out = self._review.dataset.root / (options.out or self._usual)
        options = replace(options, out=out, sam_model=anchored_model(options.sam_model))
        return replace(options, may_download=not options.has_model)

    def _show_buttons(self) -> None:
        options = self._options()
        download = DOWNLOAD_BUTTON if options.sam_model == DEFAULT_SAM_MODEL else "Download it"
        self.accept_button.retitle(f"{download} and start" if options.may_download else "Start")
        self._snap_only.setEnabled(not options.may_download and options.sam_model != self._earlier.sam_model)

    def _keep_for_snapping(self) -> None:
        options = self._options()
        SAM_MODEL.set(self._review.store, [options.sam_model, options.models_dir or ""])
        self.reject()


class _BannerJob(QtJob):
    """A banner says how it is going, and has a button that stops it."""

    def __init__(self, controller: Controller, title: str, command: str) -> None:
        """`title` is such as "Learning". `command` is the one that opens its dialog."""
        super().__init__(controller)
        self._topic, self._post_banner = (
            title.lower(),
            partial(controller.banners.post, model_command=command),
        )
        self.setObjectName(command)
        self.noticed.connect(lambda text: self._post_banner(str(text), text, "info"))
        self.failed.connect(lambda message: self.tell(message.after(f"{title} failed. "), "error"))
        self.cancelled.connect(
            lambda: self.tell(f"{title} was stopped. Started again, it goes on from there.")
        )

    def tell(self, text: str, level: str = "info", choices: Choices | None = None) -> None:
        self._post_banner(self._topic, text, level, {"Stop": self.cancel} if self.is_running else choices)


def start_learning(controller: Controller, use_learnt: Callable[[], None], options: LearnOptions) -> None:
    def show_progress(step: Step) -> None:
        left = (
            "" if step.share is None else f": {step.share:.0%}, about {duration(step.seconds_left or 0)} left"
        )
        job.tell(f"Learning from these labels{left}. {step.stage}")

    def finish(summary: LearningSummary) -> None:
        use_learnt()
        doubt = "" if summary.trusted else ", but the model can't be trusted everywhere"
        details = {"Precision and recall…": partial(_show_learnt, controller.widget, summary.text)}
        job.tell(
            f"Learning has ended{doubt}. Its proposals are shown.", "warning" if doubt else "info", details
        )

    job = _BannerJob(controller, "Learning", "learn")
    job.progressed.connect(show_progress)
    learn = partial(learn_dataset, controller.request.of_dataset(), options)
    job.start(learn, finish, ChildProcess(grace=TIDYING_SECONDS))
    job.tell("Learning from these labels: starting…")


def start_orienting(
    controller: Controller, review_fits: Callable[[Path], None], options: OrientOptions
) -> None:
    def finish(made: Oriented) -> None:
        job.tell(made.text, "info", {"Review the fits": partial(review_fits, made.folder)})

    assert options.out
    job = _BannerJob(controller, "Orienting", "orient")
    job.progressed.connect(controller.worked)
    job.ended.connect(lambda: controller.worked.emit(Step()))
    orient = partial(orient_dataset, controller.request.of_dataset(), options)
    job.start(orient, finish, ChildProcess(low_priority=True, grace=WRITING_SECONDS))
    job.tell(f"Making oriented boxes in {options.out.name}…")


def is_under_way(controller: Controller, command: str) -> bool:
    return any(job.is_running for job in controller.findChildren(_BannerJob, command))


def _show_learnt(parent: QWidget, text: str) -> None:
    dialog, view = Dialog(parent, "What was learnt"), named(QPlainTextEdit(readOnly=True), "What was learnt")
    dialog.lay_out(view)
    view.setPlainText(dialog.offer_remedies([text])[0])
    view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))  # For its columns.
    open_dialog(dialog).resize(720, 420)
