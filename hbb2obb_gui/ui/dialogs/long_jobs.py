"""The dialogs that start learning from the labels, and making oriented boxes."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.options import options_of
from hbb2obb_gui.detector.learn.plan import DEFAULT_BASE
from hbb2obb_gui.detector.segmenter.model import DEFAULT_SAM_MODEL
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.settings import anchored_model
from hbb2obb_gui.store.settings import SAM_MODEL
from hbb2obb_gui.tasks.learn.run import LearnOptions
from hbb2obb_gui.tasks.orient.folders import usual_out
from hbb2obb_gui.tasks.orient.models import DOWNLOAD_BUTTON, OrientOptions, model_for
from hbb2obb_gui.ui.dialogs.fields import Fields, OptionsDialog
from hbb2obb_gui.ui.dialogs.forms import retitle
from hbb2obb_gui.ui.widgets import button, plain_label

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


class LearnDialog(OptionsDialog):
    def __init__(self, parent: QWidget, models_dir: str | None) -> None:
        fields = Fields(options_of(LearnOptions), {"models_dir": models_dir})
        super().__init__(parent, "Learn from these labels", "learn", fields, _START_WITH_DEFAULT)
        self.lay_out(plain_label(_LEARNING, "muted", wrap=True), fields.form())
        self.setMinimumWidth(560)
        fields["model"].changed.connect(self._model_changed)

    def choice(self) -> LearnOptions:
        return self.fields.record(LearnOptions)

    def _model_changed(self) -> None:
        self.fields["trust_model"].setChecked(False)
        retitle(self.accept_button, "Start" if self.fields.value("model") else _START_WITH_DEFAULT)


class OrientDialog(OptionsDialog):
    def __init__(self, parent: QWidget, review: Review) -> None:
        earlier, usual = model_for(review), usual_out(review.dataset, review.store)
        fields = Fields(options_of(OrientOptions), vars(earlier) | {"out": usual})
        super().__init__(parent, "Make oriented boxes", "orient", fields, "Start")
        self._review, self._earlier, self._usual = review, earlier, usual
        self._snap_only = button("Only snap with this model", self._keep_for_snapping)
        self.lay_out(
            plain_label(_ORIENTING, "muted", wrap=True), fields.form(), beside_buttons=self._snap_only
        )
        self.setMinimumWidth(720)
        fields.changed.connect(self._show_buttons)
        self._show_buttons()

    def choice(self) -> OrientOptions:
        options = self.fields.record(OrientOptions)
        out = self._review.dataset.root / (options.out or self._usual)
        options = replace(options, out=out, sam_model=anchored_model(options.sam_model))
        return replace(options, may_download=not options.has_model)

    def _show_buttons(self) -> None:
        options = self.choice()
        download = DOWNLOAD_BUTTON if options.sam_model == DEFAULT_SAM_MODEL else "Download it"
        retitle(self.accept_button, f"{download} and start" if options.may_download else "Start")
        self._snap_only.setEnabled(not options.may_download and options.sam_model != self._earlier.sam_model)

    def _keep_for_snapping(self) -> None:
        options = self.choice()
        SAM_MODEL.set(self._review.store, [options.sam_model, options.models_dir or ""])
        self.reject()
