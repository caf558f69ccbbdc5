"""Bars, histograms and a heat map, whose marks are chosen with the mouse or the keys."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from hbb2obb_gui.review.box_counts import CELLS_ACROSS
from hbb2obb_gui.review.gallery_items import Choice
from hbb2obb_gui.ui.inspector.charts import blue_on, draw_bar, draw_legend, faded
from hbb2obb_gui.ui.style.theme import colours
from hbb2obb_gui.ui.widgets import plain_tooltip

SHORTEST_BAR = 3  # In pixels, so that one box shows beside a million.
_Key, _Align = Qt.Key, Qt.AlignmentFlag


class CountMark(NamedTuple):
    """A bar or a cell."""

    choice: Choice  # The boxes that it counts.
    boxes: int
    text: str
    label: str = ""  # A bar's name, or the lower edge of a histogram's bin.
    parts: Sequence[tuple[int, QColor]] = ()  # A stacked bar's counts.


class CountChart(QAbstractScrollArea):
    """The marks divide the plot into equal cells, and a click anywhere in a cell chooses its mark."""

    chosen = Signal(object)  # A Choice.
    described = Signal(str)

    def __init__(self, title: str) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumSize(60, 60)
        self.viewport().setMouseTracking(True)
        self.marks: list[CountMark] = []
        self.current, self._most, self._label_width, self._axis = 0, 1, 0, ""
        self._hovered: int | None = None

    def show_marks(self, marks: list[CountMark], axis: str = "") -> None:
        self.marks, self._axis, self._hovered = marks, axis, None
        self._most = max([1, *(each.boxes for each in marks)])
        self._label_width = max([0, *(self.fontMetrics().horizontalAdvance(each.label) for each in marks)])
        self.current = max(0, min(self.current, len(marks) - 1))
        self._lay_out()

    def cell(self, place: int) -> QRectF:
        plot, (row, column) = self._plot(), divmod(place, self._columns)
        width, height = plot.width() / self._columns, plot.height() / -(-len(self.marks) // self._columns)
        return QRectF(plot.left() + column * width, plot.top() + row * height, width, height)

    def go_to(self, place: int) -> None:
        self.current = place
        bar, cell = self.verticalScrollBar(), self.cell(place).toAlignedRect()
        bar.setValue(bar.value() + min(cell.top(), max(0, cell.bottom() + 1 - self.viewport().height())))
        self.setAccessibleDescription(self.marks[place].text)
        self.described.emit(self.marks[place].text)
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.marks:
            return
        with QPainter(self.viewport()) as painter:
            if self._hovered is not None:
                painter.fillRect(self.cell(self._hovered), QColor(colours().selection))
            painter.setPen(QColor(colours().muted))
            self._draw(painter)
            if self.hasFocus():
                painter.setPen(QColor(colours().text))
                painter.drawRect(self.cell(self.current).adjusted(0, 0, -1, -1))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn and self.marks:
            self.described.emit(self.marks[self.current].text)
        if event.type() == QEvent.Type.Leave:
            self._hovered = None
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut, QEvent.Type.Leave):
            self.viewport().update()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count, down = len(self.marks), self._columns if self._columns < len(self.marks) else 1
        back: dict[int, int] = {
            _Key.Key_Left: 1,
            _Key.Key_Up: down,
            _Key.Key_PageUp: 10,
            _Key.Key_Home: count,
        }
        on: dict[int, int] = {
            _Key.Key_Right: 1,
            _Key.Key_Down: down,
            _Key.Key_PageDown: 10,
            _Key.Key_End: count,
        }
        if count and (step := on.get(event.key(), 0) - back.get(event.key(), 0)):
            self.go_to(max(0, min(self.current + step, count - 1)))
        elif count and event.key() in (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Space):
            self._choose(self.current)
        else:
            event.ignore()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = self._hovered = self._place_at(event.position())
        mark = None if place is None else self.marks[place]
        shape = Qt.CursorShape.PointingHandCursor if mark and mark.boxes else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(shape)
        QToolTip.showText(event.globalPosition().toPoint(), plain_tooltip(mark.text if mark else ""), self)
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (
            event.button() == Qt.MouseButton.LeftButton
            and (at := self._place_at(event.position())) is not None
        ):
            self._choose(at)

    def _choose(self, place: int) -> None:
        self.go_to(place)
        if self.marks[place].boxes:
            self.chosen.emit(self.marks[place].choice)

    def _place_at(self, point: QPointF) -> int | None:
        if not self.marks or not (plot := self._plot()).contains(point) or plot.isEmpty():
            return None
        first, offset = self.cell(0), point - plot.topLeft()
        column = min(int(offset.x() / first.width()), self._columns - 1)
        return min(int(offset.y() / first.height()) * self._columns + column, len(self.marks) - 1)

    def _lay_out(self) -> None:
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(0, int(self._plot().height()) - height))
        bar.setPageStep(height)
        bar.setSingleStep(self._line)
        self.viewport().update()

    @property
    def _line(self) -> int:
        return self.fontMetrics().height()

    @property
    def _columns(self) -> int:
        return 1

    def _plot(self) -> QRectF:
        """The area of all the cells. By default it leaves room for two axes and a title under them."""
        left = self.fontMetrics().horizontalAdvance(self._longest_tick()) + 9
        return QRectF(self.viewport().rect()).adjusted(left, self._line / 2, -self._line, -2.2 * self._line)

    def _longest_tick(self) -> str:
        return f"{self._most:,}"

    def _draw(self, painter: QPainter) -> None:
        raise NotImplementedError

    def _draw_ticks(self, painter: QPainter, across: dict[float, str], down: dict[float, str]) -> None:
        """The keys are shares of the plot's width and height."""
        plot, line = self._plot(), self._line
        for share, text in across.items():
            x = plot.left() + share * plot.width()
            painter.drawLine(QLineF(x, plot.bottom(), x, plot.bottom() + 3))
            painter.drawText(QRectF(x - 50, plot.bottom() + 3, 100, line), _Align.AlignCenter, text)
        for share, text in down.items():
            y = plot.top() + share * plot.height()
            painter.drawText(QRectF(0, y - line / 2, plot.left() - 5, line), _Align.AlignRight, text)

    def _foot(self) -> QRectF:
        return QRectF(0, self.viewport().height() - self._line, self.viewport().width(), self._line)


class CountBars(CountChart):
    """One row for each mark. It scrolls, and paints only the rows in sight."""

    def _plot(self) -> QRectF:
        top, height = -self.verticalScrollBar().value(), self._line + 6
        return QRectF(0, top, self.viewport().width(), len(self.marks) * height)

    def _draw(self, painter: QPainter) -> None:
        metrics, width, height = self.fontMetrics(), self.viewport().width(), self._line + 6
        left = min(0.4 * width, self._label_width + 14)
        right = width - metrics.horizontalAdvance(self._longest_tick()) - 14
        first = self.verticalScrollBar().value() // height
        for place in range(first, min(len(self.marks), first + self.viewport().height() // height + 2)):
            mark, spans, end = self.marks[place], [], float(left)
            scale = (right - left - SHORTEST_BAR * (len(mark.parts) - 1)) / self._most
            for count, colour in (part for part in mark.parts if part[0]):
                spans.append((end, end := end + max(SHORTEST_BAR, count * scale), colour))
            row = self.cell(place).adjusted(4, 0, -4, 0)
            draw_bar(painter, row, (left, right), spans, mark.label, f"{mark.boxes:,}", self.palette())


class CountHistogram(CountChart):
    @property
    def _columns(self) -> int:
        return len(self.marks)

    def _draw(self, painter: QPainter) -> None:
        plot, count = self._plot(), len(self.marks)
        for place, mark in enumerate(self.marks):
            height = max(SHORTEST_BAR, plot.height() * mark.boxes / self._most) if mark.boxes else 0
            bar = self.cell(place).adjusted(0.5, plot.height() - height, -0.5, 0)
            painter.fillRect(bar, blue_on(self.palette()))
        painter.drawLine(plot.bottomLeft(), plot.bottomRight())
        labelled = range(0, count, int((self._label_width + 8) * count / max(1, plot.width())) + 1)
        across = {place / count: self.marks[place].label for place in labelled}
        self._draw_ticks(painter, across, {0: self._longest_tick(), 1: "0"})
        painter.drawText(self._foot(), _Align.AlignCenter, self._axis)


class CountMap(CountChart):
    """The image as a grid of cells, row by row."""

    @property
    def _columns(self) -> int:
        return CELLS_ACROSS

    def _longest_tick(self) -> str:
        return "bottom"

    def _draw(self, painter: QPainter) -> None:
        for place, mark in enumerate(self.marks):
            if mark.boxes:
                painter.fillRect(self.cell(place).adjusted(0.5, 0.5, -0.5, -0.5), self._heat(mark.boxes))
        painter.drawRect(self._plot())
        self._draw_ticks(painter, {0: "left", 0.5: "50%", 1: "right"}, {0: "top", 0.5: "50%", 1: "bottom"})
        counts = sorted({1, -(-self._most // 2), self._most})
        legend = [(f"{count:,}", QPen(self._heat(count), 9)) for count in counts]
        draw_legend(painter, self._foot(), legend, painter.pen().color())

    def _heat(self, boxes: int) -> QColor:
        return faded(blue_on(self.palette()), 55 + 200 * boxes // self._most)
