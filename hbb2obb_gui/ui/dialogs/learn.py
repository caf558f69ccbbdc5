"""The settings of "Learn from these labels"."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QLineEdit, QWidget

from hbb2obb_gui.learn.run import LearnOptions
from hbb2obb_gui.ui.dialogs.forms import form, optional_number
from hbb2obb_gui.ui.widgets import PathPicker, column, dialog_buttons, plain_label

_WHAT = (
    "Trains small detectors on this dataset's own labels. Each image is then checked by a model that never "
    "saw it, so the labels' mistakes aren't simply repeated. You can go on reviewing meanwhile."
)


class LearnDialog(QDialog):
    chosen = Signal(object, float)  # LearnOptions, and the minutes.

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Learn from these labels")
        self.minutes = QDoubleSpinBox(minimum=0.1, maximum=100_000, value=20, decimals=1, suffix=" minutes")
        self.folds = optional_number(None, 2, 20, "By the number of cores")
        self.imgsz = optional_number(None, 64, 16_384, "By the size of the boxes", step=32)
        self.base = PathPicker("Model to start from", file_filter="YOLO weights (*.pt)")
        self.base.field.setPlaceholderText("A pretrained YOLO, downloaded once")
        self.device = QLineEdit(placeholderText="A GPU where there is one")
        fields = {
            "Time": self.minutes,
            "Folds": self.folds,
            "Image size": self.imgsz,
            "Start from": self.base,
        }
        parts = plain_label(_WHAT, "muted", wrap=True), form(fields | {"Device": self.device})
        self.setLayout(column(*parts, dialog_buttons(self, "Start"), margin=14, spacing=12))
        self.setMinimumWidth(520)

    def accept(self) -> None:
        base, device = (field.text().strip() or None for field in (self.base.field, self.device))
        options = LearnOptions(self.folds.number(), base, self.imgsz.number(), device)
        self.chosen.emit(options, self.minutes.value())
        super().accept()
