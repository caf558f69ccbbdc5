"""Forms made from declared options."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QWidget,
)

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.options import (
    REQUIRED,
    Choice,
    Location,
    Number,
    Several,
    Spec,
    Specs,
    Switch,
    Text,
    as_text,
    options_of,
)
from hbb2obb_gui.ui.widgets import Chooser, button, named, plain_tooltip, row

_Record = TypeVar("_Record")
_LARGEST = 999_999_999  # A spin box needs a maximum, though the option may have none.


class NumberField(QDoubleSpinBox):
    """If the option may be left unset, it shows the words for that one step below its range."""

    def __init__(self, number: Number, value: float | None, unset: str) -> None:
        super().__init__()
        self._type, self._scale = number.type, 100 if number.suffix.startswith("%") else 1
        lowest = number.low - number.step if unset else number.low
        if self._scale > 1:
            self.setDecimals(0 if number.step >= 0.01 else 1)
        else:
            self.setDecimals(0 if number.type is int else 2)
        self.setRange(lowest * self._scale, min(number.high * self._scale, _LARGEST))
        self.setSingleStep(number.step * self._scale)
        self.setSuffix(number.suffix)
        self.setSpecialValueText(unset)
        self.setValue(self.minimum() if value is None else value * self._scale)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text().isdecimal() and self.text() == self.specialValueText():
            self.selectAll()  # A digit among the words would be refused.
        super().keyPressEvent(event)

    def number(self) -> float | None:
        if self.specialValueText() and self.value() == self.minimum():
            return None
        return self._type(self.value() / self._scale)


class PathPicker(QWidget):
    """A path field. The system's dialogs pick either folders or files, so each gets a button."""

    changed = Signal()

    def __init__(self, name: str, path: object = None, files: str = "", folders: bool = True) -> None:
        """`files` is the file dialog's filter, if the path may be a file's."""
        super().__init__()
        self._name, self._files = name, files
        self.may_be_new = False  # The file is to be written.
        self.field = named(QLineEdit(as_text(path)), name)
        self.field.textChanged.connect(self.changed)
        self.browse = button("Browse…", self._pick_folder if folders else self._pick_file)
        buttons = [named(self.browse, f"Browse for {name}")]
        if files and folders:
            buttons.append(named(button("File…", self._pick_file), f"Choose a file for {name}"))
        self.setLayout(row(self.field, *buttons))
        self.setFocusProxy(self.field)

    def text(self) -> str:
        """It may be a link or a model's name, which `Path` would alter."""
        return os.path.expanduser(self.field.text().strip())  # noqa: PTH111

    def _pick_folder(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, self._name, self.text()):
            self.field.setText(chosen)

    def _pick_file(self) -> None:
        pick = QFileDialog.getSaveFileName if self.may_be_new else QFileDialog.getOpenFileName
        unasked = QFileDialog.Option.DontConfirmOverwrite  # Whatever writes the file asks.
        if chosen := pick(self, self._name, self.text(), self._files, options=unasked)[0]:
            self.field.setText(chosen)


class Fields(QObject):
    """A widget for each option, by its name. They start with `values`, or else with the defaults."""

    changed = Signal(str)  # The option's name.

    def __init__(self, specs: Specs, values: Mapping[str, Any] = {}) -> None:
        super().__init__()
        self.specs = specs
        self._widgets: dict[str, Any] = {}
        self._readers: dict[str, Callable[[], Any]] = {}
        for name, spec in specs.items():
            value = values.get(name, None if spec.default is REQUIRED else spec.default)
            widget, self._readers[name] = _field(spec, value, partial(self._announce, name))
            widget.setToolTip(plain_tooltip(_capitalised(spec.help)))
            self._widgets[name] = widget

    def __getitem__(self, name: str) -> Any:
        return self._widgets[name]

    def form(self, *names: str) -> QFormLayout:
        """A row for each of these options, or for all."""
        layout = QFormLayout(fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        layout.setContentsMargins(0, 0, 0, 0)
        for name in names or self.specs:
            widget = self._widgets[name]
            layout.addRow("" if isinstance(widget, QCheckBox) else self.specs[name].label, widget)
        return layout

    def value(self, name: str) -> Any:
        """Raises an InputError that names the field, and puts the focus there."""
        spec, entered = self.specs[name], self._readers[name]()
        try:
            if entered is not None and entered != "":
                return spec.type.read(entered)
            if spec.default is REQUIRED:
                raise ValueError(f"fill in {spec.help}.")
        except ValueError as error:
            self._widgets[name].setFocus()
            raise InputError(f"“{spec.label}”: {error}") from None
        return spec.default

    def values(self, specs: Specs | None = None) -> dict[str, Any]:
        """The values of the options in `specs`, or of all."""
        return {name: self.value(name) for name in specs or self.specs}

    def record(self, record: type[_Record]) -> _Record:
        return record(**self.values(options_of(record)))

    def _announce(self, name: str, *_: object) -> None:
        self.changed.emit(name)


def _field(spec: Spec, value: Any, changed: Callable[..., None]) -> tuple[QWidget, Callable[[], Any]]:
    """The widget, and what gives its content for the option's type to read."""
    unset, hint = _capitalised(spec.unset), _capitalised(spec.unset or spec.help)
    match spec.type:
        case Number():
            spin = named(NumberField(spec.type, value, unset), spec.label)
            spin.valueChanged.connect(changed)
            return spin, spin.number
        case Switch():
            switch = _check_box(f"{spec.label}: {spec.help}", value)
            switch.toggled.connect(changed)
            return switch, switch.isChecked
        case Choice(titles) if len(titles) == 1:
            ((only, title),) = titles.items()
            tick = _check_box(title, value == only)
            tick.toggled.connect(changed)
            return tick, lambda: only if tick.isChecked() else None
        case Choice(titles):
            return _list_field(spec, titles, value, changed)
        case Text(suggestions=suggestions) if suggestions:
            titles = {key: f"{title} ({key})" for key, title in suggestions.items()}
            if value:
                titles.setdefault(value, value)
            return _list_field(spec, titles, value, changed)
        case Text():
            line = named(QLineEdit(as_text(value), placeholderText=hint), spec.label)
            line.textChanged.connect(changed)
            return line, lambda: line.text().strip()
        case Location(files, folders):
            picker = PathPicker(spec.label, value, files, folders)
            picker.field.setPlaceholderText(hint)
            picker.changed.connect(changed)
            return picker, picker.text
        case Several():
            lines = named(QPlainTextEdit(tabChangesFocus=True), spec.label)
            lines.setPlaceholderText(f"{spec.metavar}, one a line: {spec.help}")
            lines.setFixedHeight(2 * lines.fontMetrics().lineSpacing() + 14)
            lines.textChanged.connect(changed)
            return lines, lambda: list(filter(str.strip, lines.toPlainText().splitlines()))


def _list_field(
    spec: Spec, titles: Mapping[Any, str], value: Any, changed: Callable[..., None]
) -> tuple[QWidget, Callable[[], Any]]:
    items: dict[str | None, str] = {None: _capitalised(spec.unset)} if spec.unset else {}
    items |= {str(key): title for key, title in titles.items()}
    box = Chooser(spec.label, items, value and str(value))
    box.currentIndexChanged.connect(changed)
    return box, box.currentData


def _check_box(text: str, checked: bool) -> QCheckBox:
    box = named(QCheckBox(text), text)
    box.setChecked(checked)
    return box


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
