"""The settings of "Learn from these labels"."""

from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.options import options_of
from hbb2obb_gui.detector.learn.plan import DEFAULT_BASE
from hbb2obb_gui.tasks.learn.run import LearnOptions
from hbb2obb_gui.ui.dialogs.fields import Fields, OptionsDialog
from hbb2obb_gui.ui.dialogs.forms import retitle
from hbb2obb_gui.ui.widgets import plain_label

_WHAT = (
    "Trains small detectors on this dataset's own labels. Each image is then checked by a model that never "
    "saw it, so the labels' mistakes aren't simply repeated. You can go on reviewing meanwhile."
)
_START_WITH_DEFAULT = f"Start (downloads {DEFAULT_BASE} once: 7 MB, AGPL-3.0)"


class LearnDialog(OptionsDialog):
    def __init__(self, parent: QWidget, models_dir: str | None) -> None:
        fields = Fields(options_of(LearnOptions), {"models_dir": models_dir})
        super().__init__(parent, "Learn from these labels", "learn", fields, _START_WITH_DEFAULT)
        self.lay_out(plain_label(_WHAT, "muted", wrap=True), fields.form())
        self.setMinimumWidth(560)
        fields["model"].changed.connect(self._model_changed)

    def choice(self) -> LearnOptions:
        return self.fields.record(LearnOptions)

    def _model_changed(self) -> None:
        self.fields["trust_model"].setChecked(False)
        retitle(self.accept_button, "Start" if self.fields.value("model") else _START_WITH_DEFAULT)
