"""The settings of "Make oriented boxes"."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QWidget

from hbb2obb_gui.orient.folders import usual_out
from hbb2obb_gui.orient.models import DOWNLOAD_BUTTON, model_for
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.ui.dialogs.forms import form
from hbb2obb_gui.ui.widgets import PathPicker, column, dialog_buttons, plain_label

_WHAT = (
    "Fits an oriented box to the object in each upright one, and writes them into a folder of their own. "
    "Run again, it converts only new and changed boxes, and keeps your corrections. "
    "You can go on reviewing meanwhile."
)


class OrientDialog(QDialog):
    chosen = Signal(Path, object)  # The folder, and a SamChoice.

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Make oriented boxes")
        self._root, model = session.dataset.root, model_for(session)
        self._model = model._replace(may_download=not model.is_present)
        self._usual = usual_out(session.dataset, session.store)
        self.out = PathPicker("Folder of the oriented boxes", self._usual)
        fields = form({"Write into": self.out, "Model": plain_label(model.name)})
        buttons = dialog_buttons(
            self, f"{DOWNLOAD_BUTTON} and start" if self._model.may_download else "Start"
        )
        self.setLayout(column(plain_label(_WHAT, "muted", wrap=True), fields, buttons, margin=14, spacing=12))
        self.setMinimumWidth(560)

    def accept(self) -> None:
        self.chosen.emit(self._root / (self.out.path() or self._usual), self._model)
        super().accept()
