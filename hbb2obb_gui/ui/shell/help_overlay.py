"""The keys at a glance, over the window."""

from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFormLayout, QFrame, QWidget

from hbb2obb_gui.ui.commands.keymap import Keymap
from hbb2obb_gui.ui.commands.table import GALLERY_KEYS, MOUSE
from hbb2obb_gui.ui.widgets import holding, plain_label, row

_COLUMNS = (("Review", "Go", "Timeline"), ("Edit", "File", "Detector", "Help"), ("Mouse", "View", "Gallery"))
_Sections = dict[str, list[tuple[list[str], str]]]  # Keys and what they do, by heading.


class HelpOverlay(QWidget):
    def __init__(self, parent: QWidget, keymap: Keymap) -> None:
        super().__init__(parent)
        self._keymap = keymap
        self._card = QFrame(self)
        self.setAccessibleName("Keys at a glance")
        self.hide()

    def toggle(self) -> None:
        if self.isHidden():
            sections = self._sections()
            lines = (f"{', '.join(keys)}: {text}" for lines in sections.values() for keys, text in lines)
            self.setAccessibleDescription("\n".join(lines))
            self._card.deleteLater()  # The keys may have been changed.
            self._card = _card(self, sections)
            self.raise_()
        self.setVisible(self.isHidden())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        """The card is painted, not shown, so that it can shrink to fit a small window."""
        width, height = self._card.width(), self._card.height()
        scale = min(1.0, 0.98 * self.width() / width, 0.98 * self.height() / height)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(0, 0, 0, 150))
            painter.translate((self.width() - width * scale) // 2, (self.height() - height * scale) // 2)
            painter.scale(scale, scale)
            self._card.render(painter, QPoint(), renderFlags=QWidget.RenderFlag.DrawChildren)

    def _sections(self) -> _Sections:
        sections = {
            "Mouse": [([gesture], text) for gesture, text in MOUSE],
            "Gallery": [([gesture], text) for gesture, text in GALLERY_KEYS],
        }
        for menu, keys, text in self._keymap.help_lines():
            sections.setdefault(menu, []).append((keys, text))
        return sections


def _card(parent: QWidget, sections: _Sections) -> QFrame:
    columns = []
    for headings in _COLUMNS:
        form = QFormLayout(verticalSpacing=4, horizontalSpacing=8)
        for heading in filter(sections.__contains__, headings):
            form.addRow(plain_label(heading, "section"))
            for keys, text in sections[heading]:
                caps = row(*(plain_label(key, "key") for key in keys), None, spacing=4)
                form.addRow(holding(caps), plain_label(text))
        columns.append(form)
    card = QFrame(parent)
    card.hide()
    card.setProperty("role", "card")
    card.setLayout(row(*columns, margin=26, spacing=30))
    card.adjustSize()
    return card
