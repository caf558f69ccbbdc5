"""Show a chart in the window, and let the mouse and the keys choose among its marks."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip, QWidget

from hbb2obb_gui.core.charts import Mark
from hbb2obb_gui.core.drawing import BLUE, SKY, Drawing, Rect, Style
from hbb2obb_gui.ui.style import DARK, colours
from hbb2obb_gui.ui.widgets import plain_tooltip

_Key = Qt.Key


class _WidgetStyle(Style):
    def __init__(self, widget: QWidget) -> None:
        theme, self._metrics = colours(), widget.fontMetrics()
        self.family, self.size = widget.fontInfo().family(), max(1, widget.fontInfo().pixelSize())
        self.line_height = self._metrics.height()
        self.text, self.muted, self.base = theme.text, theme.muted, theme.base
        self.blue = SKY if theme is DARK else BLUE

    def width_of(self, text: str) -> float:
        return self._metrics.horizontalAdvance(text)

    def elided(self, text: str, width: float) -> str:
        return self._metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, int(width))


class ChartView(QAbstractScrollArea):
    """It scrolls where the marks reach below its edge."""

    chosen = Signal(object)  # A mark's subject.
    described = Signal(str)

    def __init__(self, title: str) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumSize(60, 60)
        self.viewport().setMouseTracking(True)
        self.marks: Sequence[Mark] = ()
        self.current = 0
        self._hovered: int | None = None
        self._draw: Callable[[Drawing], None] | None = None
        self._targets: list[Rect] = []
        self._picture = QSvgRenderer(self)

    def show_chart(self, draw: Callable[[Drawing], None] | None, marks: Sequence[Mark] = ()) -> None:
        """`draw` gives the drawing one target for each mark."""
        self._draw, self.marks, self._hovered = draw, marks, None
        self.current = max(0, min(self.current, len(marks) - 1))
        self._redraw()

    def cell(self, place: int) -> QRectF:
        return QRectF(*self._targets[place])

    def go_to(self, place: int) -> None:
        self.current = place
        bar, cell = self.verticalScrollBar(), self.cell(place).toAlignedRect()
        bar.setValue(bar.value() + min(cell.top(), max(0, cell.bottom() + 1 - self.viewport().height())))
        self.setAccessibleDescription(self.marks[place].text)
        self.described.emit(self.marks[place].text)
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            if self._hovered is not None:
                painter.fillRect(self.cell(self._hovered), QColor(colours().selection))
            self._picture.render(painter, self._picture.viewBoxF())
            if self.marks and self.hasFocus():
                painter.setPen(QColor(colours().text))
                painter.drawRect(self.cell(self.current).adjusted(0, 0, -1, -1))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._redraw()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._redraw()

    def event(self, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.FocusIn and self.marks:
            self.described.emit(self.marks[self.current].text)
        if kind == QEvent.Type.Leave:
            self._hovered = None
        if kind in (QEvent.Type.FocusIn, QEvent.Type.FocusOut, QEvent.Type.Leave):
            self.viewport().update()
        if kind in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange) and self.isVisible():
            self._redraw()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count = len(self.marks)
        in_a_row = sum(each.top == self._targets[0].top for each in self._targets)
        down = in_a_row if in_a_row < count else 1
        steps: dict[int, int] = {
            _Key.Key_Left: -1,
            _Key.Key_Right: 1,
            _Key.Key_Up: -down,
            _Key.Key_Down: down,
            _Key.Key_PageUp: -10,
            _Key.Key_PageDown: 10,
            _Key.Key_Home: -count,
            _Key.Key_End: count,
        }
        if count and event.key() in steps:
            self.go_to(max(0, min(self.current + steps[event.key()], count - 1)))
        elif count and event.key() in (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Space):
            self._choose(self.current)
        else:
            event.ignore()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = self._hovered = self._place_at(event.position())
        mark = None if place is None else self.marks[place]
        shape = Qt.CursorShape.PointingHandCursor if mark and mark.value else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(shape)
        QToolTip.showText(event.globalPosition().toPoint(), plain_tooltip(mark.text if mark else ""), self)
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place = self._place_at(event.position())
        if event.button() == Qt.MouseButton.LeftButton and place is not None:
            self._choose(place)

    def _choose(self, place: int) -> None:
        self.go_to(place)
        if self.marks[place].value:
            self.chosen.emit(self.marks[place].subject)

    def _place_at(self, point: QPointF) -> int | None:
        x, y = point.x(), point.y()
        for place, target in enumerate(self._targets):
            if target.top <= y < target.bottom and target.left <= x < target.right:
                return place
        return None

    def _redraw(self) -> None:
        bar, width, height = self.verticalScrollBar(), self.viewport().width(), self.viewport().height()
        drawing = Drawing(max(1, width), max(1, height), _WidgetStyle(self), bar.value())
        if self._draw:
            self._draw(drawing)
        self._targets = drawing.targets
        self._picture.load(drawing.svg().encode())
        self.viewport().update()
        full_height = bar.value() + int(self._targets[-1].bottom) if self._targets else 0
        bar.setPageStep(height)
        bar.setSingleStep(self.fontMetrics().height())
        bar.setRange(0, max(0, full_height - height))
