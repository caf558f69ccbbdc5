"""The form's rows that say which images go to training, and in which shapes."""

from collections.abc import Callable

from PySide6.QtWidgets import QFormLayout, QSpinBox

from hbb2obb_gui.dataset.exchange.selection import USUAL_VAL, YOLO_TASKS, TrainingSelection
from hbb2obb_gui.ui.dialogs.forms import check_box, drop_down
from hbb2obb_gui.ui.widgets import named, row


class SelectionFields:
    def __init__(self, form: QFormLayout, changed: Callable[[], None], *, is_import: bool = False) -> None:
        """Adds its rows to `form`. What is imported has had no review, so none of it is done."""
        self._form = form
        self.val = named(QSpinBox(maximum=90, singleStep=5), "Validation")
        self.val.setSuffix("% of the images, in whole scenes, where there is no val split")
        self.val.setSpecialValueText("Hold nothing out")
        self.val.setValue(round(100 * USUAL_VAL))
        self.task = drop_down("Shapes", {None: "As the labels have them", **YOLO_TASKS})
        self.only_done = check_box("Only images that are done")
        self.unlabelled = check_box("Unlabelled images too, as background")
        form.addRow("Shapes", self.task)
        form.addRow("Validation", self.val)
        boxes = [self.unlabelled] if is_import else [self.only_done, self.unlabelled]
        form.addRow("Train on", row(*boxes, None, spacing=18))
        for signal in (
            self.val.valueChanged,
            self.task.currentIndexChanged,
            *(each.toggled for each in boxes),
        ):
            signal.connect(changed)

    def selection(self) -> TrainingSelection:
        return TrainingSelection(self.val.value() / 100, self.unlabelled.isChecked(), self.task.currentData())

    def set_for_yolo(self, is_yolo: bool) -> None:
        """Only YOLO's data.yaml needs a val split, so the other formats start with none held out."""
        self._form.setRowVisible(self.task, is_yolo)
        usual, other = (round(100 * USUAL_VAL), 0) if is_yolo else (0, round(100 * USUAL_VAL))
        if self.val.value() == other:
            self.val.setValue(usual)
