"""The settings of "Learn from these labels"."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QLineEdit, QWidget

from hbb2obb_gui.detector.learn.base import DEFAULT_BASE, RANDOM
from hbb2obb_gui.tasks.learn.run import LearnOptions
from hbb2obb_gui.ui.dialogs.forms import (
    TRUST_FILE,
    ModelsFolderPicker,
    OptionalNumber,
    check_box,
    form,
    retitle,
)
from hbb2obb_gui.ui.widgets import PathPicker, column, dialog_buttons, plain_label

_WHAT = (
    "Trains small detectors on this dataset's own labels. Each image is then checked by a model that never "
    "saw it, so the labels' mistakes aren't simply repeated. You can go on reviewing meanwhile."
)
_START_WITH_DEFAULT = f"Start (downloads {DEFAULT_BASE} once: 7 MB, AGPL-3.0)"


class LearnDialog(QDialog):
    chosen = Signal(object, float)  # LearnOptions, and the minutes.

    def __init__(self, parent: QWidget, models_dir: str | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Learn from these labels")
        self.minutes = QDoubleSpinBox(minimum=0.1, maximum=100_000, value=20, decimals=1, suffix=" minutes")
        self.folds = OptionalNumber(None, 2, 20, "By the number of cores")
        self.imgsz = OptionalNumber(None, 64, 16_384, "By the size of the boxes", step=32)
        self.base = PathPicker("Model to start from", file_filter="YOLO weights (*.pt)")
        self.base.field.setPlaceholderText(f"{DEFAULT_BASE}; or a YOLO's .pt file, or {RANDOM}")
        self.trust = check_box(TRUST_FILE)
        self.models_dir = ModelsFolderPicker(models_dir)
        self.device = QLineEdit(placeholderText="A GPU where there is one")
        fields = {
            "Time": self.minutes,
            "Folds": self.folds,
            "Image size": self.imgsz,
            "Start from": self.base,
            "": self.trust,
            "Download into": self.models_dir,
            "Device": self.device,
        }
        buttons = dialog_buttons(self, _START_WITH_DEFAULT)
        self._start = buttons.buttons()[0]
        self.base.changed.connect(self._base_changed)
        self.setLayout(
            column(plain_label(_WHAT, "muted", wrap=True), form(fields), buttons, margin=14, spacing=12)
        )
        self.setMinimumWidth(560)

    def accept(self) -> None:
        base, device = (field.text().strip() or None for field in (self.base.field, self.device))
        models_dir, trust = self.models_dir.folder(), self.trust.isChecked()
        options = LearnOptions(
            self.minutes.value(), self.folds.number(), self.imgsz.number(), base, trust, models_dir, device
        )
        self.chosen.emit(options, self.minutes.value())
        super().accept()

    def _base_changed(self) -> None:
        self.trust.setChecked(False)
        retitle(self._start, "Start" if self.base.path() else _START_WITH_DEFAULT)
