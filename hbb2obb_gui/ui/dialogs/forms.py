"""The fields that several dialogs share, and what keeps a dialog within a small screen."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QCheckBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QFrame,
    QLayout,
    QProgressBar,
    QScrollArea,
    QSpinBox,
    QWidget,
)

from hbb2obb_gui.ui.widgets import PathPicker, button, holding, named, without_mnemonics

TRUST_FILE = "Trust this file: let the checkpoint run its own code"
_FRAME_HEIGHT = 40  # Room for the title bar.
_ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "koi8-r": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp1258": "Vietnamese",
    "cp874": "Thai",
    "gbk": "Simplified Chinese",
    "big5": "Traditional Chinese",
    "cp932": "Japanese, Shift JIS",
    "euc_jp": "Japanese",
    "cp949": "Korean",
}


class OptionalNumber(QSpinBox):
    """One step below its range it shows the words `unset`, and means None."""

    def __init__(self, value: int | None, low: int, high: int, unset: str, step: int = 1) -> None:
        super().__init__(minimum=low - step, maximum=high, singleStep=step)
        self.setSpecialValueText(unset)
        self.setValue(self.minimum() if value is None else value)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text().isdecimal() and self.text() == self.specialValueText():
            self.selectAll()  # A digit among the words would be refused.
        super().keyPressEvent(event)

    def number(self) -> int | None:
        return None if self.value() == self.minimum() else self.value()


class FolderOrFilePicker(PathPicker):
    """It has a second button, since the system's dialogs pick either folders or files."""

    def __init__(self, name: str, path: object, files: str, placeholder: str) -> None:
        super().__init__(name, str(path or ""))
        self._files = files
        self.field.setPlaceholderText(placeholder)
        layout = self.layout()
        assert layout
        layout.addWidget(named(button("File…", self._pick_file), f"Choose a file for {name}"))

    def _pick_file(self) -> None:
        if chosen := QFileDialog.getOpenFileName(self, self._name, self.field.text(), self._files)[0]:
            self.field.setText(chosen)


class ModelsFolderPicker(PathPicker):
    def __init__(self, folder: str | None) -> None:
        super().__init__("Folder of downloaded models", folder)
        self.field.setPlaceholderText("The usual folder")

    def folder(self) -> str | None:
        return str(path.absolute()) if (path := self.path()) else None


class Scrolling(QScrollArea):
    """As high as its content where there is room. Where there isn't, it scrolls."""

    def __init__(self, content: QLayout) -> None:
        super().__init__(widgetResizable=True)
        self._content = holding(content)
        self.setWidget(self._content)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName("Settings")

    def sizeHint(self) -> QSize:
        return self._content.sizeHint()


def resize_within_screen(dialog: QDialog, width: int, height: int) -> None:
    """A dialog that grows while it is open also moves up, so that its buttons stay on the screen."""
    screen = dialog.screen().availableGeometry()
    dialog.resize(QSize(width, height).boundedTo(screen.size() - QSize(0, _FRAME_HEIGHT)))
    if dialog.isVisible() and (below := dialog.frameGeometry().bottom() - screen.bottom()) > 0:
        dialog.move(dialog.x(), dialog.y() - below)


def form(fields: Mapping[str, QWidget]) -> QFormLayout:
    """Each field gets its title as its accessible name."""
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in fields.items():
        field.setAccessibleName(field.accessibleName() or title)
        layout.addRow(title, field)
    return layout


def check_box(text: str, checked: bool = False) -> QCheckBox:
    box = named(QCheckBox(text), text)
    box.setChecked(checked)
    return box


def drop_down(name: str, texts: Mapping[Any, str], current: object = None) -> QComboBox:
    """Its `currentData()` is a key of `texts`."""
    box = named(QComboBox(), name)
    for key, text in texts.items():
        box.addItem(text, key)
    box.setCurrentIndex(max(box.findData(current), 0))
    return box


def encoding_field(current: str | None = None) -> QComboBox:
    texts = {None: "Guess it, for files that aren't UTF-8"} | ({current: current} if current else {})
    return drop_down(
        "Encoding", texts | {key: f"{name} ({key})" for key, name in _ENCODINGS.items()}, current
    )


def progress_bar() -> QProgressBar:
    return named(QProgressBar(maximum=0, textVisible=False), "Progress")


def show_progress(bar: QProgressBar, done: int, total: int) -> None:
    """With no total, the bar only shows that work is going on."""
    bar.setRange(0, total)
    bar.setValue(done)
    bar.show()


def retitle(widget: QAbstractButton, text: str) -> None:
    widget.setText(without_mnemonics(text))
    widget.setAccessibleName(text)
