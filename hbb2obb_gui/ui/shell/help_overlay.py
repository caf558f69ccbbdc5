"""The keys at a glance, over the window."""

from itertools import groupby

from PySide6.QtCore import QEvent, QObject, QRectF
from PySide6.QtGui import QColor, QFont, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.ui.commands.keymap import Keymap
from hbb2obb_gui.ui.commands.table import GALLERY_KEYS, MOUSE
from hbb2obb_gui.ui.panels.hint_line import paint_key
from hbb2obb_gui.ui.panels.rows import LEFT
from hbb2obb_gui.ui.style.theme import colours

_COLUMNS = (("Review", "Go", "Gallery", "Detector"), ("Edit", "File", "Help"), ("Mouse", "View"))
_MARGIN, _GAP = 26, 30
_Line = tuple[list[str], str]  # Keys and words; a heading has no keys.


class HelpOverlay(QWidget):
    def __init__(self, parent: QWidget, keymap: Keymap) -> None:
        super().__init__(parent)
        self._keymap = keymap
        self.setAccessibleName("Keys at a glance")
        self.hide()

    def toggle(self) -> None:
        parent = self.parentWidget()
        assert parent is not None
        if self.isHidden():
            lines = (line for lines in self._columns() for line in lines)
            self.setAccessibleDescription(
                "\n".join(f"{', '.join(keys)}: {text}" for keys, text in lines if keys)
            )
            self.setGeometry(parent.rect())
            parent.installEventFilter(self)
            self.raise_()
        self.setVisible(self.isHidden())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self.setGeometry(watched.rect())
        return False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, metrics, columns = colours(), self.fontMetrics(), self._columns()
        step = metrics.height() + 9
        caps = [
            max(sum(metrics.horizontalAdvance(k) + 18 for k in keys) for keys, _ in lines) + 8
            for lines in columns
        ]
        widths = [
            cap + max(metrics.horizontalAdvance(text) for _, text in lines)
            for cap, lines in zip(caps, columns, strict=True)
        ]
        card = QRectF(0, 0, sum(widths) + 2 * (_GAP + _MARGIN), max(map(len, columns)) * step + 2 * _MARGIN)
        scale = min(1.0, 0.98 * self.width() / card.width(), 0.98 * self.height() / card.height())
        bold = QFont(self.font())
        bold.setBold(True)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(0, 0, 0, 150))
            painter.translate(
                (self.width() - card.width() * scale) // 2, (self.height() - card.height() * scale) // 2
            )
            painter.scale(scale, scale)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.line))
            painter.setBrush(QColor(theme.window))
            painter.drawRoundedRect(card, 10, 10)
            left = _MARGIN
            for lines, cap, width in zip(columns, caps, widths, strict=True):
                for number, (keys, text) in enumerate(lines):
                    top, x = _MARGIN + number * step, float(left)
                    painter.setFont(self.font() if keys else bold)
                    for key in keys:
                        x = paint_key(painter, x, top + step / 2, key) + 4
                    painter.setPen(QColor(theme.text if keys else theme.accent))
                    painter.drawText(QRectF(left + (cap if keys else 0), top, width, step), LEFT, text)
                left += width + _GAP

    def _columns(self) -> list[list[_Line]]:
        sections = {
            menu: [(keys, text) for _, keys, text in lines]
            for menu, lines in groupby(self._keymap.help_lines(), lambda line: line[0])
        }
        for name, inputs in (("Mouse", MOUSE), ("Gallery", GALLERY_KEYS)):
            sections[name] = [([gesture], text) for gesture, text in inputs]
        for name, lines in sections.items():
            lines.insert(0, ([], name))
        return [[line for name in names for line in sections.get(name, ())] for names in _COLUMNS]
