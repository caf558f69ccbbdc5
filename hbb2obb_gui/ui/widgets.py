"""Small building blocks. They keep users' text as text, and give every control an accessible name."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDialog,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QProgressBar,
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


class Button(QPushButton):
    def retitle(self, text: str) -> None:
        self.setText(without_mnemonics(text))
        self.setAccessibleName(text)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter presses the button that has the focus, and not the dialog's default one."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(event)


def button(text: str, action: Callable[[], object], *, focus: bool = True) -> Button:
    widget = Button()
    widget.retitle(text)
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
    """A drop-down list whose long entries don't widen the window. `currentData()` is the chosen value."""

    def __init__(
        self, name: str, texts: Mapping[Any, str] = {}, current: object = None, width: int = 18
    ) -> None:
        """`width` is in characters."""
        super().__init__(minimumContentsLength=width, maxVisibleItems=24)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keys with the page.
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumWidth(60)
        self.fill(texts, current)

    def fill(self, texts: Mapping[Any, str], current: object) -> None:
        """Offer these values, each by its text. No signal is sent."""
        with QSignalBlocker(self):
            self.clear()
            for value, text in texts.items():
                self.addItem(text, value)
            self.setCurrentIndex(list(texts).index(current) if current in texts else 0)

    def choose(self, value: object) -> None:
        self.setCurrentIndex(max(self.findData(value), 0))

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 30)
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling a form or a table must not change the lists that pass under the pointer.


class ProgressBar(QProgressBar):
    def __init__(self, name: str = "Progress") -> None:
        super().__init__(maximum=0, textVisible=False)
        self.setAccessibleName(name)

    def show_share(self, share: float | None) -> None:
        """With no share, it only shows that work is going on."""
        self.setRange(0, 0 if share is None else 1_000)
        self.setValue(round(1_000 * (share or 0)))
