"""Small building blocks. They keep users' text as text, and give every control an accessible name."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

W = TypeVar("W", bound=QWidget)
D = TypeVar("D", bound=QDialog)
L = TypeVar("L", bound=QBoxLayout)
Part = QWidget | QLayout | None  # None is a stretch.


def named(widget: W, name: str) -> W:
    widget.setAccessibleName(name)
    return widget


def plain_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """`role` is one of the theme's: muted, accent, heading, title or error."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setWordWrap(wrap)
    label.setProperty("role", role)
    return label


def plain_tooltip(text: str) -> str:
    """Tooltips guess at rich text, so plain text has to be escaped."""
    return f'<p style="white-space:pre-wrap">{html.escape(text)}</p>' if text else ""


def without_mnemonics(text: str) -> str:
    """For a menu entry or a button, where `&` would vanish."""
    return text.replace("&", "&&")


def button(text: str, action: Callable[[], object], *, focus: bool = True) -> QPushButton:
    widget = named(QPushButton(without_mnemonics(text)), text)
    widget.setAutoDefault(False)
    widget.clicked.connect(lambda: action())
    if not focus:
        widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


def row(*parts: Part, margin: int = 0, spacing: int = 6) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = 6) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, margin, spacing)


def _filled(layout: L, parts: Sequence[Part], margin: int, spacing: int) -> L:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout


def holding(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def dialog_buttons(dialog: QDialog, accept: str, reject: str = "Cancel") -> QDialogButtonBox:
    """Either text may be empty, for a dialog with one button."""
    box, role = named(QDialogButtonBox(), "Buttons"), QDialogButtonBox.ButtonRole
    for text, its_role in ((accept, role.AcceptRole), (reject, role.RejectRole)):
        if text:
            named(box.addButton(text, its_role), text).setDefault(text == (accept or reject))
    box.accepted.connect(dialog.accept)
    box.rejected.connect(dialog.reject)
    return box


def open_dialog(dialog: D) -> D:
    """Modal, without blocking the caller. It is deleted once it has closed."""
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    return dialog


def ask(parent: QWidget | None, title: str, text: str, answers: Sequence[str], default: int = 0) -> str:
    """A modal question. Enter gives the `default` answer, and Esc the last."""
    box = QMessageBox(parent)
    box.setWindowTitle(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setText(text)
    buttons = [named(box.addButton(answer, QMessageBox.ButtonRole.ActionRole), answer) for answer in answers]
    box.setDefaultButton(buttons[default])
    box.setEscapeButton(buttons[-1])
    box.exec()
    chosen = dict(zip(buttons, answers, strict=True)).get(box.clickedButton())  # type: ignore[call-overload]
    box.deleteLater()
    return str(chosen or answers[-1])


class ElidedLabel(QLabel):
    """One line of plain text that shortens itself instead of widening the window."""

    def __init__(self, role: str = "", mode: Qt.TextElideMode = Qt.TextElideMode.ElideRight) -> None:
        super().__init__()
        self._mode = mode
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)

    def show_text(self, text: str, tooltip: str = "") -> None:
        if text != self.text():
            self.setText(text)
            self.setToolTip(plain_tooltip(tooltip or text))

    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(self.text(), self._mode, area.width() + 1)
            painter.drawText(area, self.alignment(), text)


class Chooser(QComboBox):
    """A drop-down list of values with their counts."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keys with the page.
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(18)
        self.setMinimumWidth(90)
        self.setMaxVisibleItems(24)

    def fill(self, entries: Sequence[tuple[int | None, str, int | None]], current: int | None) -> None:
        """Each entry is a value, its title and perhaps its count. No signal is sent."""
        with QSignalBlocker(self):
            self.clear()
            for value, title, count in entries:
                self.addItem(title if count is None else f"{title} ({count:,})", value)
                if value == current:
                    self.setCurrentIndex(self.count() - 1)


class PathPicker(QWidget):
    """A path field with a Browse button. With no `file_filter` it picks a folder."""

    changed = Signal()

    def __init__(self, name: str, path: Path | str | None = None, file_filter: str = "") -> None:
        super().__init__()
        self._name, self._filter = name, file_filter
        self.field = named(QLineEdit(str(path or "")), name)
        self.field.textChanged.connect(self.changed)
        self.setLayout(row(self.field, named(button("Browse…", self._browse), f"Browse for {name}")))
        self.setFocusProxy(self.field)

    def path(self) -> Path | None:
        text = self.field.text().strip()
        return Path(text).expanduser() if text else None

    def _browse(self) -> None:
        if self._filter:
            chosen = QFileDialog.getOpenFileName(self, self._name, self.field.text(), self._filter)[0]
        else:
            chosen = QFileDialog.getExistingDirectory(self, self._name, self.field.text())
        if chosen:
            self.field.setText(chosen)
