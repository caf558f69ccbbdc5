"""The settings of "Make oriented boxes"."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from hbb2obb_gui.detector.segmenter.model import DEFAULT_SAM_MODEL
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.review.settings import anchored_model
from hbb2obb_gui.tasks.orient.folders import usual_out
from hbb2obb_gui.tasks.orient.models import DOWNLOAD_BUTTON, LAST_SAM_MODEL, SamChoice, model_for
from hbb2obb_gui.ui.dialogs.forms import form, retitle
from hbb2obb_gui.ui.widgets import PathPicker, button, column, dialog_buttons, plain_label, row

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
        self._session, self._earlier = session, model_for(session)
        self._usual = usual_out(session.dataset, session.store)
        self.out = PathPicker("Folder of the oriented boxes", self._usual)
        self.model = PathPicker("SAM model", self._earlier.name)
        self.model.field.setPlaceholderText("A folder, or a SAM or SAM 2 repository on Hugging Face")
        self.device = QLineEdit(self._earlier.device or "", placeholderText="A GPU where there is one")
        fields = form({"Write into": self.out, "Model": self.model, "Device": self.device})
        self._snap_only = button("Only snap with this model", self._keep_for_snapping)
        buttons = dialog_buttons(self, "Start")
        self._start = buttons.buttons()[0]
        parts = plain_label(_WHAT, "muted", wrap=True), fields, row(self._snap_only, None, buttons)
        self.setLayout(column(*parts, margin=14, spacing=12))
        self.setMinimumWidth(720)
        self.model.changed.connect(self._show_buttons)
        self._show_buttons()

    def accept(self) -> None:
        self.chosen.emit(self._session.dataset.root / (self.out.path() or self._usual), self._choice())
        super().accept()

    def _choice(self) -> SamChoice:
        name = anchored_model(self.model.field.text().strip() or DEFAULT_SAM_MODEL)
        model = self._earlier._replace(name=name, device=self.device.text().strip() or None)
        return model._replace(may_download=not model.is_present)

    def _show_buttons(self) -> None:
        model = self._choice()
        download = DOWNLOAD_BUTTON if model.name == DEFAULT_SAM_MODEL else "Download it"
        retitle(self._start, f"{download} and start" if model.may_download else "Start")
        self._snap_only.setEnabled(not model.may_download and model.name != self._earlier.name)

    def _keep_for_snapping(self) -> None:
        model = self._choice()
        self._session.store.remember(LAST_SAM_MODEL, [model.name, model.models_dir or ""])
        self.reject()
