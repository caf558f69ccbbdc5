"""The form in which two boxes are typed."""

from contextlib import suppress

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QLineEdit, QWidget

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.findings.overlap import fields
from hbb2obb_gui.findings.overlap.measures import Corners, Pair, number_text
from hbb2obb_gui.ui.widgets import Chooser, named

_FORMATS = {"xyxy": "Two corners", "xywh": "Top left and size", "cxcywh": "Centre and size"}
_BOXES = ("Predicted", "Truth")


class Calculator(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._format = "xyxy"
        self.preset = Chooser("Example", {name: name for name in fields.PRESETS})
        self.preset.setPlaceholderText("Choose an example")
        self.box_format = Chooser("Box format", _FORMATS)
        self._headings = [QLabel() for _ in range(4)]
        self.boxes = {name: [self._field(name) for _ in range(4)] for name in _BOXES}
        self.class_name = self._field("Class", "optional")
        self.confidence = self._field("Confidence", "0 to 1")
        self.image_size = self._field("Image size", "width x height")
        self.threshold = self._field("Threshold", "0 to 1")
        self._lay_out()
        self._name_box_fields()
        self.threshold.setText("0.5")
        self.preset.currentTextChanged.connect(self._load_preset)
        self.box_format.currentIndexChanged.connect(self._convert_boxes)
        self._load_preset(self.preset.currentText())

    def pair(self) -> Pair:
        """What is typed, or an InputError that names the first bad field."""
        size, confidence = self.image_size.text().strip(), self.confidence.text().strip()
        return Pair(
            self._corners(_BOXES[0]),
            self._corners(_BOXES[1]),
            fields.parse_size(size, "Image size") if size else None,
            fields.parse_fraction(self.threshold.text(), "Threshold"),
            self.class_name.text().strip(),
            fields.parse_fraction(confidence, "Confidence") if confidence else None,
        )

    def load(self, pair: Pair) -> None:
        self.preset.setCurrentIndex(-1)
        self.class_name.setText(pair.class_name)
        self.confidence.setText("" if pair.confidence is None else number_text(pair.confidence, 4))
        self.threshold.setText(f"{pair.threshold:g}")
        self._load_boxes(pair)

    def _load_preset(self, name: str) -> None:
        if name:
            self._load_boxes(fields.PRESETS[name])

    def _load_boxes(self, pair: Pair) -> None:
        self._set_corners(_BOXES[0], pair.predicted)
        self._set_corners(_BOXES[1], pair.truth)
        self.image_size.setText("{}x{}".format(*pair.image_size) if pair.image_size else "")
        self.changed.emit()

    def _corners(self, name: str) -> Corners:
        return fields.parse_box([field.text() for field in self.boxes[name]], self._format, name)

    def _set_corners(self, name: str, corners: Corners) -> None:
        for field, value in zip(self.boxes[name], fields.box_values(corners, self._format), strict=True):
            field.setText(number_text(value, 7))
            field.setCursorPosition(0)

    def _convert_boxes(self) -> None:
        """Rewrite each valid box in the new format. An invalid one keeps its text, which may suit that."""
        good = {}
        for name in _BOXES:
            with suppress(InputError):
                good[name] = self._corners(name)
        self._format = self.box_format.currentData()
        for name, corners in good.items():
            self._set_corners(name, corners)
        self._name_box_fields()
        self.changed.emit()

    def _name_box_fields(self) -> None:
        for column, part in enumerate(fields.BOX_FIELDS[self._format]):
            self._headings[column].setText(part)
            for name in _BOXES:
                self.boxes[name][column].setAccessibleName(f"{name} {part}")

    def _field(self, name: str, hint: str = "") -> QLineEdit:
        field = named(QLineEdit(placeholderText=hint), name)
        field.setMinimumWidth(40)
        field.textEdited.connect(self.changed)
        if name in _BOXES:
            field.textEdited.connect(self._leave_preset)
        return field

    def _leave_preset(self) -> None:
        self.preset.setCurrentIndex(-1)

    def _lay_out(self) -> None:
        grid = QGridLayout(self)  # Tab follows the order in which the fields are added.
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        for row, (text, choice) in enumerate((("Example", self.preset), ("Boxes as", self.box_format))):
            grid.addWidget(QLabel(text), row, 0)
            grid.addWidget(choice, row, 1, 1, 4)
        for column, heading in enumerate(self._headings, 1):
            grid.addWidget(heading, 2, column)
            grid.setColumnStretch(column, 1)
        for row, name in enumerate(_BOXES, 3):
            grid.addWidget(QLabel(name), row, 0)
            for column, field in enumerate(self.boxes[name], 1):
                grid.addWidget(field, row, column)
        others = (self.image_size, self.threshold, self.class_name, self.confidence)
        for row, field in enumerate(others, 5):
            grid.addWidget(QLabel(field.accessibleName()), row, 0)
            grid.addWidget(field, row, 1, 1, 4)
