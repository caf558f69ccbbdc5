"""File → Dataset options: how a dataset's files are read."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from hbb2obb_gui.dataset.labels.yolo import Units
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.ui.dialogs.forms import FolderOrFilePicker, drop_down, encoding_field, form
from hbb2obb_gui.ui.widgets import PathPicker, column, dialog_buttons, plain_label

_REMEMBERED = (
    "The dataset remembers the encoding and the classes to ignore. It remembers the labels and the names "
    "file only where it finds none by itself. The units hold until it is closed."
)
_UNITS = {None: "Guess them", Units.PIXELS.value: "Pixels", Units.NORMALIZED.value: "Normalised, 0 to 1"}


class DatasetOptionsDialog(QDialog):
    chosen = Signal(object)  # A Request.

    def __init__(self, parent: QWidget, request: Request, is_open: bool) -> None:
        """Unless the dataset `is_open`, it can be chosen here too."""
        super().__init__(parent)
        self.setWindowTitle("Dataset options")
        self._request, coco = request, "COCO (*.json)"
        data = request.data if is_open or request.data.parts else ""
        self.data = FolderOrFilePicker("Dataset", data, "", "A folder, a data.yaml, a COCO file or an image")
        self.labels = FolderOrFilePicker("Labels", request.hbb_dir, coco, "The usual folder")
        self.names = PathPicker("Names file", request.map_path, "All files (*)")
        self.names.field.setPlaceholderText("The one that is found")
        self.units = drop_down("Units", _UNITS, request.units and request.units.value)
        self.encoding = encoding_field(request.encoding)
        self.ignored = QLineEdit(", ".join(request.ignore_classes or ()))
        self.ignored.setPlaceholderText("Their boxes mark regions in which nothing is a finding: crowd, 7")
        self.predictions = FolderOrFilePicker("Predictions", request.predictions, coco, "None")
        fields = form(
            {
                "Dataset": self.data,
                "Labels": self.labels,
                "Names file": self.names,
                "Units": self.units,
                "Encoding": self.encoding,
                "Classes to ignore": self.ignored,
                "Predictions": self.predictions,
            }
        )
        buttons = dialog_buttons(self, "Open it again" if is_open else "Open")
        note = plain_label(_REMEMBERED, "muted", wrap=True)
        self.setLayout(column(fields, note, None, buttons, margin=14, spacing=12))
        fields.setRowVisible(self.data, not is_open)
        fields.setRowVisible(self.predictions, bool(request.predictions))  # Else the model dialog has them.
        self.setMinimumWidth(660)

    def accept(self) -> None:
        if not (data := self.data.path()):
            return self.data.setFocus()
        ignored = tuple(filter(None, map(str.strip, self.ignored.text().split(","))))
        units = self.units.currentData()
        request = replace(
            self._request,
            data=data,
            hbb_dir=self.labels.path(),
            map_path=self.names.path(),
            units=units and Units(units),
            encoding=self.encoding.currentData(),
            ignore_classes=ignored if ignored or self._request.ignore_classes else None,
            predictions=self.predictions.path(),
        )
        super().accept()
        self.chosen.emit(request)
