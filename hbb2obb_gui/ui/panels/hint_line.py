"""The line under the canvas that says what the keys will do now, and takes a flag's note."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QLineEdit, QStackedWidget

from hbb2obb_gui.ui.panels.rows import LEFT
from hbb2obb_gui.ui.style.theme import colours
from hbb2obb_gui.ui.widgets import named

Hint = tuple[str, str]  # A key, and what it does. With no key, a statement.


def paint_key(painter: QPainter, x: float, middle: float, key: str) -> float:
    """A key cap. Gives its right edge."""
    metrics, theme = painter.fontMetrics(), colours()
    height = metrics.height() + 3
    cap = QRectF(
        x + 0.5, round(middle - height / 2) + 0.5, max(height, metrics.horizontalAdvance(key) + 12), height
    )
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(theme.line))
    painter.setBrush(QColor(theme.raised))
    painter.drawRoundedRect(cap, 4, 4)
    painter.setPen(QColor(theme.text))
    painter.drawText(cap, Qt.AlignmentFlag.AlignCenter, key)
    return cap.right()


class Hints(QLabel):
    def __init__(self) -> None:
        super().__init__()
        self._hints: Sequence[Hint] = ()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setAccessibleName("What the keys do now")

    def show_hints(self, hints: Sequence[Hint]) -> None:
        if hints != self._hints:
            self._hints = hints
            self.setText("   ".join(f"{key}: {text}" if key else text for key, text in hints))

    def sizeHint(self) -> QSize:
        return QSize(100, self.fontMetrics().height() + 16)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, metrics, x = colours(), self.fontMetrics(), 12.0
        with QPainter(self) as painter:
            for key, text in self._hints:
                text = metrics.elidedText(
                    text, Qt.TextElideMode.ElideMiddle, self.width() // (3 if key else 2)
                )
                if x + metrics.horizontalAdvance(key + text) + 20 > self.width():
                    break
                if key:
                    x = paint_key(painter, x, self.height() / 2, key) + 6
                painter.setPen(QColor(theme.text if key else theme.accent))
                painter.drawText(QRectF(x, 0, self.width(), self.height()), LEFT, text)
                x += metrics.horizontalAdvance(text) + 18


class HintLine(QStackedWidget):
    note_taken = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.hints = Hints()
        self.note = named(
            QLineEdit(placeholderText="Type a note or a reason if you like; Enter goes on."), "Note"
        )
        self._take_note: Callable[[str], None] | None = None
        self.addWidget(self.hints)
        self.addWidget(self.note)
        self.setFixedHeight(self.hints.sizeHint().height())
        self.note.returnPressed.connect(self.end_note)

    @property
    def is_taking_note(self) -> bool:
        return self._take_note is not None

    def ask_for_note(self, take: Callable[[str], None]) -> None:
        self._take_note = take
        self.note.clear()
        self.setCurrentWidget(self.note)
        self.note.setFocus()

    def end_note(self) -> None:
        """What has been typed is kept, however the note ends."""
        if take := self._take_note:
            self._take_note = None
            self.setCurrentWidget(self.hints)
            take(self.note.text().strip())
            self.note_taken.emit()
