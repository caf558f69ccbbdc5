"""Choose where the detections come from, and the model's settings."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QLineEdit, QRadioButton, QWidget

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.detector.settings import DetectorSettings, parse_model_kwargs
from hbb2obb_gui.detector.weights.general import GENERAL_MODELS
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.review.settings import NO_MODEL, ReviewSettings, anchored_model, remembered_class_map
from hbb2obb_gui.ui.commands.table import COMMANDS
from hbb2obb_gui.ui.dialogs.forms import (
    TRUST_FILE,
    FolderOrFilePicker,
    ModelsFolderPicker,
    OptionalNumber,
    Scrolling,
    check_box,
    drop_down,
    form,
    resize_within_screen,
    retitle,
)
from hbb2obb_gui.ui.dialogs.messages import CureButtons, error_label, run_instead
from hbb2obb_gui.ui.widgets import PathPicker, button, column, dialog_buttons, holding, named, row

_OWN = "The model's own"
_PURPOSES = {
    "": "Your own weights",
    **{name: f"{model.purpose} ({name})" for name, model in GENERAL_MODELS.items()},
    NO_MODEL: "None: only the checks that need no detector",
}


class ModelDialog(QDialog):
    chosen = Signal(object)  # ReviewSettings.

    def __init__(self, parent: QWidget, session: Session, model: str | None = None) -> None:
        """`model` is filled in, in place of the present one."""
        super().__init__(parent)
        self.setWindowTitle("Model and settings")
        self._session, settings = session, session.settings
        if model is None:
            is_unchosen = replace(settings, predictions=None, learned=None).has_default_model
            model = "" if is_unchosen else settings.detector.model
        self.use_model = _radio_button("A model", not (settings.predictions or settings.learned))
        self.use_predictions = _radio_button(
            "Ready-made predictions, or a second annotator's labels", bool(settings.predictions)
        )
        self.use_learned = _radio_button("What was learnt from these labels", bool(settings.learned))
        self.purpose = drop_down("What the model is for", _PURPOSES)
        self.model = PathPicker("Model", model, "Models (*.pt *.onnx *.xml);;All files (*)")
        self.model.field.setPlaceholderText("A file, a link, or user/repository/file.pt")
        self.predictions = FolderOrFilePicker(
            "Predictions",
            settings.predictions,
            "COCO (*.json)",
            "A folder of text files, or a COCO results file",
        )
        self.error, self._cures = error_label(), CureButtons(self, "model")
        model_part = holding(column(row(self.purpose, self.model), self._detector_fields(settings.detector)))
        sources = self.use_model, model_part, self.use_predictions, self.predictions, self.use_learned
        offered = {"learn": True, "appearance": not session.looks.is_wanted}
        other_ways = [
            button(COMMANDS[name].title, partial(run_instead, self, name))
            for name, is_offered in offered.items()
            if is_offered and session.dataset.has_labels
        ]
        buttons = dialog_buttons(self, "Detect")
        self._detect = buttons.buttons()[0]
        body = Scrolling(column(*sources, row(*other_ways, None), None))
        self.setLayout(column(body, self.error, self._cures, buttons, margin=14, spacing=10))
        for choice, part in ((self.use_model, model_part), (self.use_predictions, self.predictions)):
            part.setContentsMargins(22, 0, 0, 0)
            part.setEnabled(choice.isChecked())
            choice.toggled.connect(part.setEnabled)
        self.use_learned.setVisible(bool(settings.learned))
        self.purpose.activated.connect(lambda: self.model.field.setText(self.purpose.currentData()))
        for signal in (self.model.changed, self.use_model.toggled):
            signal.connect(self._show_model)
        self._show_model()
        (self.predictions if settings.predictions else self.model).setFocus()
        self.model.field.selectAll()
        resize_within_screen(self, max(760, self.sizeHint().width()), self.sizeHint().height())

    def accept(self) -> None:
        try:
            settings = self._settings()
        except InputError as error:
            self._cures.show_in(self.error, str(error))
        else:
            super().accept()
            self.chosen.emit(settings)

    def _show_model(self) -> None:
        name = self.model.field.text().strip()
        self.purpose.setCurrentIndex(max(self.purpose.findData(name), 0))
        general = GENERAL_MODELS.get(name) if self.use_model.isChecked() else None
        retitle(self._detect, f"Detect (downloads {name} once: {general.download})" if general else "Detect")

    def _detector_fields(self, detector: DetectorSettings) -> QWidget:
        self.imgsz = OptionalNumber(detector.imgsz, 32, 16_384, _OWN, step=32)
        self.iou = QDoubleSpinBox(maximum=1, singleStep=0.05, value=detector.iou or 0)
        self.iou.setSpecialValueText(_OWN)
        self.max_det = OptionalNumber(detector.max_det, 1, 1_000_000, "A high limit")
        self.classes = QLineEdit(
            " ".join(map(str, detector.classes or ())), placeholderText="All, or ids: 0 2 5"
        )
        self.tile = OptionalNumber(detector.tile, 64, 16_384, "No tiles", step=32)
        self.tile_overlap = QDoubleSpinBox(maximum=0.9, singleStep=0.05, value=detector.tile_overlap)
        self.device = QLineEdit(detector.device or "", placeholderText="A GPU where there is one")
        self.runtime = drop_down(
            "Runtime", {name: name for name in ("auto", "torch", "openvino")}, detector.runtime
        )
        self.models_dir = ModelsFolderPicker(detector.models_dir)
        arguments = ",".join(f"{key}={value!r}" for key, value in detector.model_kwargs.items())
        self.arguments = QLineEdit(
            arguments, placeholderText="For Ultralytics, as agnostic_nms=True,augment=True"
        )
        self.fast = check_box("Fast: INT8 on the CPU, calibrated on this dataset", detector.fast)
        self.trust = check_box(TRUST_FILE, detector.trust_model)
        self.model.changed.connect(lambda: self.trust.setChecked(False))
        left = {
            "Image size": self.imgsz,
            "NMS IoU": self.iou,
            "Most detections": self.max_det,
            "Classes": self.classes,
        }
        right = {
            "Tile size": self.tile,
            "Tile overlap": self.tile_overlap,
            "Device": self.device,
            "Runtime": self.runtime,
        }
        wide = form({"More arguments": self.arguments, "Download into": self.models_dir})
        return holding(column(row(form(left), form(right), spacing=18), wide, self.fast, self.trust))

    def _settings(self) -> ReviewSettings:
        session = self._session
        settings = session.settings
        if self.use_predictions.isChecked():
            path = self.predictions.path()
            if path is None or not path.exists():
                raise InputError("Choose the folder of predictions, or a COCO results file.")
            detector = replace(settings.detector, classes=None)
            settings = replace(settings, detector=detector, predictions=str(path.resolve()), learned=None)
        elif self.use_model.isChecked():
            settings = replace(
                settings, detector=self._detector(), predictions=None, learned=None, model_was_named=True
            )
        return replace(
            settings, class_map=remembered_class_map(session.store, session.dataset.root, settings)
        )

    def _detector(self) -> DetectorSettings:
        model, classes = self.model.field.text().strip(), self.classes.text().replace(",", " ").split()
        if not model:
            raise InputError("Choose what the model is for, or browse for your own weights.")
        if not all(each.isdecimal() for each in classes):
            raise InputError("Classes are the detector's ids, with spaces between them: 0 2 5.")
        detector = replace(
            self._session.settings.detector,
            model=anchored_model(model),
            imgsz=self.imgsz.number(),
            iou=self.iou.value() or None,
            max_det=self.max_det.number(),
            classes=tuple(map(int, classes)) or None,
            tile=self.tile.number(),
            tile_overlap=self.tile_overlap.value(),
            device=self.device.text().strip() or None,
            runtime=self.runtime.currentText(),
            models_dir=self.models_dir.folder(),
            model_kwargs=parse_model_kwargs(self.arguments.text()),
            fast=self.fast.isChecked(),
            trust_model=self.trust.isChecked(),
        )
        detector.options()  # Raises for what no detector could use.
        return detector


def _radio_button(text: str, checked: bool) -> QRadioButton:
    widget = named(QRadioButton(text), text)
    widget.setChecked(checked)
    return widget
