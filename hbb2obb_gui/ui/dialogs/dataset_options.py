"""File → Dataset options: how a dataset's files are read."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.options import options_of
from hbb2obb_gui.review.opening import DATASET, Request
from hbb2obb_gui.ui.dialogs.base import Dialog
from hbb2obb_gui.ui.dialogs.fields import Fields
from hbb2obb_gui.ui.widgets import plain_label

_REMEMBERED = (
    "The dataset remembers the encoding, the columns, whether it has video frames, and the classes to "
    "ignore. It remembers the labels unless it finds YOLO text, and the names file unless it finds one. The "
    "units hold until it is closed."
)


class DatasetOptionsDialog(Dialog):
    def __init__(self, parent: QWidget, request: Request, is_open: bool) -> None:
        """Unless the dataset `is_open`, it can be chosen here too."""
        super().__init__(parent, "Dataset options", "Open it again" if is_open else "Open", "dataset_options")
        specs = {name: spec for name, spec in options_of(Request, DATASET).items() if spec.label}
        specs |= {name: options_of(Request)[name] for name in ("ignore_classes", "predictions")}
        has_data = is_open or request.data.parts
        self.fields = fields = Fields(specs, vars(request) | {"data": request.data if has_data else None})
        self._request, rows = request, fields.form()
        self.lay_out(rows, plain_label(_REMEMBERED, "muted", wrap=True), None, self.error)
        rows.setRowVisible(fields["data"], not is_open)
        # Predictions are chosen in the model dialog. They show here only so that they can be cleared.
        rows.setRowVisible(fields["predictions"], bool(request.predictions))
        self.setMinimumWidth(660)

    def submit(self) -> None:
        request = replace(self._request, **self.fields.values())
        if self._request.ignore_classes and not request.ignore_classes:
            request = replace(request, ignore_classes=())  # None would bring the remembered ones back.
        self.choose(request)
