"""The widgets that several dialogs share, and what keeps a dialog within a small screen."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, Qt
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
    QWidget,
)

from hbb2obb_gui.core.progress import Step
from hbb2obb_gui.ui.widgets import PathPicker, button, holding, named, without_mnemonics

_FRAME_HEIGHT = 40  # Room for the title bar.


class FolderOrFilePicker(PathPicker):
    """It has a second button, since the system's dialogs pick either folders or files."""

    def __init__(self, name: str, path: Path | str | None, files: str) -> None:
        super().__init__(name, path)
        self._files = files
        layout = self.layout()
        assert layout
        layout.addWidget(named(button("File…", self._pick_file), f"Choose a file for {name}"))

    def _pick_file(self) -> None:
        if chosen := QFileDialog.getOpenFileName(self, self._name, self.field.text(), self._files)[0]:
            self.field.setText(chosen)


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


def progress_bar() -> QProgressBar:
    return named(QProgressBar(maximum=0, textVisible=False), "Progress")


def show_progress(bar: QProgressBar, step: Step) -> None:
    """With no total, the bar only shows that work is going on."""
    bar.setRange(0, 1_000 if step.total else 0)
    bar.setValue(round(1_000 * (step.share or 0)))
    bar.show()


def retitle(widget: QAbstractButton, text: str) -> None:
    widget.setText(without_mnemonics(text))
    widget.setAccessibleName(text)
