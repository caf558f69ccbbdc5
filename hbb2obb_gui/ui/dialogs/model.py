"""Choose where the detections come from, and the model's settings."""

from dataclasses import replace
from typing import TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QAbstractButton,
    QCheckBox,
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QLineEdit,
    QRadioButton,
    QWidget,
)

from hbb2obb_gui.detector.settings import RUNTIMES, DetectorSettings, parse_model_kwargs
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.review.settings import ReviewSettings, anchored_model, remembered_class_map
from hbb2obb_gui.ui.dialogs.forms import form, optional_number
from hbb2obb_gui.ui.widgets import PathPicker, column, dialog_buttons, holding, named, plain_label, row

B = TypeVar("B", bound=QAbstractButton)
_OWN = "The model's own"


class ModelDialog(QDialog):
    chosen = Signal(object)  # ReviewSettings.

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Model and settings")
        self._session, settings = session, session.settings
        self.use_model = _ticked(QRadioButton, "A model", not (settings.predictions or settings.learned))
        self.use_predictions = _ticked(
            QRadioButton, "Ready-made predictions, or a second annotator's labels", bool(settings.predictions)
        )
        self.use_learned = _ticked(QRadioButton, "What was learnt from these labels", bool(settings.learned))
        self.model = PathPicker("Model", settings.detector.model, "Models (*.pt *.onnx *.xml);;All files (*)")
        self.model.field.setPlaceholderText("A file, a link, user/repository/file.pt, or geotrax")
        self.predictions = PathPicker("Predictions", settings.predictions)
        self.predictions.field.setPlaceholderText("A folder of text files, or a COCO results file")
        self.error = plain_label(role="error", wrap=True)
        model_part = holding(column(self.model, self._detector_fields(settings.detector)))
        self.setLayout(
            column(
                *(self.use_model, model_part, self.use_predictions, self.predictions, self.use_learned),
                *(self.error, None, dialog_buttons(self, "Detect")),
                margin=14,
                spacing=10,
            )
        )
        for choice, part in ((self.use_model, model_part), (self.use_predictions, self.predictions)):
            part.setContentsMargins(22, 0, 0, 0)
            part.setEnabled(choice.isChecked())
            choice.toggled.connect(part.setEnabled)
        self.use_learned.setVisible(bool(settings.learned))
        self.error.hide()
        (self.predictions if settings.predictions else self.model).setFocus()
        self.model.field.selectAll()
        self.setMinimumWidth(680)

    def accept(self) -> None:
        try:
            settings = self._settings()
        except InputError as error:
            self.error.setText(str(error))
            self.error.show()
        else:
            super().accept()
            self.chosen.emit(settings)

    def _detector_fields(self, detector: DetectorSettings) -> QWidget:
        self.imgsz = optional_number(detector.imgsz, 32, 16_384, _OWN, step=32)
        self.iou = QDoubleSpinBox(maximum=1, singleStep=0.05, value=detector.iou or 0)
        self.iou.setSpecialValueText(_OWN)
        self.max_det = optional_number(detector.max_det, 1, 1_000_000, "A high limit")
        self.classes = QLineEdit(
            " ".join(map(str, detector.classes or ())), placeholderText="All, or ids: 0 2 5"
        )
        self.tile = optional_number(detector.tile, 64, 16_384, "No tiles", step=32)
        self.tile_overlap = QDoubleSpinBox(maximum=0.9, singleStep=0.05, value=detector.tile_overlap)
        self.device = QLineEdit(detector.device or "", placeholderText="A GPU if there is one")
        self.runtime = QComboBox()
        self.runtime.addItems(list(RUNTIMES))
        self.runtime.setCurrentText(detector.runtime)
        arguments = ",".join(f"{key}={value!r}" for key, value in detector.model_kwargs.items())
        self.arguments = QLineEdit(
            arguments, placeholderText="For Ultralytics, as agnostic_nms=True,augment=True"
        )
        self.fast = _ticked(QCheckBox, "Fast: INT8 on the CPU, calibrated on this dataset", detector.fast)
        self.trust = _ticked(
            QCheckBox, "Trust this file: let the checkpoint run its own code", detector.trust_model
        )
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
        arguments_form = form({"More arguments": self.arguments})
        return holding(
            column(row(form(left), form(right), spacing=18), arguments_form, self.fast, self.trust)
        )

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
            raise InputError("Name a model, or browse for its file.")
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
            model_kwargs=parse_model_kwargs(self.arguments.text()),
            fast=self.fast.isChecked(),
            trust_model=self.trust.isChecked(),
        )
        detector.options()  # Raises for what no detector could use.
        return detector


def _ticked(kind: type[B], text: str, checked: bool) -> B:
    widget = named(kind(), text)
    widget.setText(text)
    widget.setChecked(checked)
    return widget
