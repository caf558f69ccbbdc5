"""The drawing of two boxes and the bars of their scores, for screen and paper. The statistics share parts."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPaintEvent, QPalette, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.findings.overlap.measures import Overlap

# From the Okabe–Ito palette, which colour-blind people can tell apart.
ORANGE, BLUE, SKY = QColor("#E69F00"), QColor("#0072B2"), QColor("#56B4E9")
GREEN, VERMILLION = QColor("#009E73"), QColor("#D55E00")

Drawing = Callable[[QPainter, QRectF, Overlap, QPalette], None]
_MIDDLE = Qt.AlignmentFlag.AlignVCenter


class Chart(QWidget):
    def __init__(self, drawing: Drawing, name: str, lines: float) -> None:
        """`lines` is the height, in lines of text."""
        super().__init__()
        self._drawing = drawing
        self._comparison: Overlap | None = None
        self.setAccessibleName(name)
        self.setFixedHeight(round(lines * self.fontMetrics().height()))

    def show_comparison(self, comparison: Overlap) -> None:
        self._comparison = comparison
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._comparison:
            with QPainter(self) as painter:
                self._drawing(painter, QRectF(self.rect()), self._comparison, self.palette())


def draw_boxes(painter: QPainter, area: QRectF, comparison: Overlap, palette: QPalette) -> None:
    """The boxes fill the drawing, since a car in a 4K frame would otherwise be a dot."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    pair, ink = comparison.pair, palette.text().color()
    painter.setPen(faded(ink, 50))
    painter.setBrush(palette.base())
    painter.drawRoundedRect(area.adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)

    line = painter.fontMetrics().height()
    room = area.adjusted(12, 12, -12, -line - 16)
    x1, y1 = (min(pair.predicted[axis], pair.truth[axis]) for axis in (0, 1))
    x2, y2 = (max(pair.predicted[axis], pair.truth[axis]) for axis in (2, 3))
    scale = min(room.width() / (x2 - x1 or 1), room.height() / (y2 - y1 or 1))

    def placed(x: float, y: float) -> QPointF:
        return QPointF(x - (x1 + x2) / 2, y - (y1 + y2) / 2) * scale + room.center()

    predicted, truth = (QPolygonF([placed(*point) for point in points]) for points in pair.outlines)
    pens = QPen(ORANGE, 2, Qt.PenStyle.DashLine), QPen(blue_on(palette), 2)
    shared = QBrush(faded(GREEN, 110))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(shared)
    painter.drawPolygon(predicted.intersected(truth))
    for box, pen in zip((predicted, truth), pens, strict=True):
        painter.setBrush(faded(pen.color(), 35))
        painter.drawPolygon(box)
    painter.setPen(QPen(ink, 1))
    painter.drawLine(predicted.boundingRect().center(), truth.boundingRect().center())
    for box, pen in ((truth, pens[1]), (predicted, pens[0])):
        painter.setPen(pen)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawPolygon(box)
        painter.setPen(QPen(ink, 1))
        painter.setBrush(pen.color())
        painter.drawEllipse(box.boundingRect().center(), 3, 3)

    legend = QRectF(area.left() + 10, area.bottom() - line - 5, area.width() - 20, line)
    entries = [(pair.titles[0], pens[0]), (pair.titles[1], pens[1]), ("Overlap", QPen(shared, 9))]
    has_room = area.width() >= 18 * line
    draw_legend(painter, legend, entries if has_room else entries[:2], ink)


def draw_legend(painter: QPainter, row: QRectF, entries: list[tuple[str, QPen]], ink: QColor) -> None:
    metrics, sample, gap = painter.fontMetrics(), 24, 12
    room = row.width() - len(entries) * (sample + gap) + gap
    widths = [metrics.horizontalAdvance(text) + 1 for text, _ in entries]
    squeeze = min(1, room / sum(widths))
    x, y = row.left() + (room - sum(widths) * squeeze) / 2, row.center().y()
    for (text, pen), full_width in zip(entries, widths, strict=True):
        width = full_width * squeeze
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        painter.setPen(pen)
        painter.drawLine(QLineF(x, y, x + sample - 4, y))
        painter.setPen(ink)
        shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, int(width))
        painter.drawText(QRectF(x + sample, row.top(), width + gap, row.height()), _MIDDLE, shown)
        x += sample + width + gap


def draw_scores(painter: QPainter, area: QRectF, comparison: Overlap, palette: QPalette) -> None:
    """One bar a score, with the threshold marked on IoU's. The axis starts at −1 when GIoU is negative."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    metrics, ink = painter.fontMetrics(), palette.text().color()
    scores = comparison.scores()
    step = area.height() / (len(scores) + 0.8)
    left = area.left() + metrics.horizontalAdvance("GIoU") + 12
    right = area.right() - metrics.horizontalAdvance("-0.000") - 10
    low = -1 if comparison.giou < 0 else 0

    def x_of(value: float) -> float:
        return left + (value - low) / (1 - low) * (right - left)

    for index, score in enumerate(scores):
        row = QRectF(area.left(), area.top() + index * step, area.width(), step)
        colour = blue_on(palette) if index else outcome_colour(comparison)
        bar = x_of(0), x_of(score.value or 0), colour
        draw_bar(painter, row, (left, right), [bar], score.label, f"{score.value:z.3f}", palette)

    axis = area.top() + len(scores) * step
    painter.setPen(QPen(faded(ink, 170), 1))
    painter.drawLine(QLineF(x_of(0), area.top() + 2, x_of(0), axis))
    for tick in (low, (low + 1) / 2, 1):
        painter.drawText(QRectF(x_of(tick) - 20, axis, 40, step), Qt.AlignmentFlag.AlignHCenter, f"{tick:g}")
    mark = x_of(comparison.pair.threshold)
    painter.setPen(QPen(ink, 2))
    painter.drawLine(QLineF(mark, area.top() + 2, mark, area.top() + step - 2))


def draw_bar(
    painter: QPainter,
    row: QRectF,
    track: tuple[float, float],
    spans: Iterable[tuple[float, float, QColor]],
    label: str,
    figure: str,
    palette: QPalette,
) -> None:
    """A row of a bar chart: a label, coloured spans on a faint track, and a figure. Ends are x in pixels."""
    ink, height = palette.text().color(), row.height()
    for start, end, colour in ((*track, faded(ink, 28)), *spans):
        painter.fillRect(
            QRectF(start, row.top() + 0.2 * height, end - start, 0.6 * height).normalized(), colour
        )
    painter.setPen(ink)
    room = int(track[0] - row.left()) - 4
    painter.drawText(
        row, _MIDDLE, painter.fontMetrics().elidedText(label, Qt.TextElideMode.ElideMiddle, room)
    )
    painter.drawText(row, _MIDDLE | Qt.AlignmentFlag.AlignRight, figure)


def outcome_colour(comparison: Overlap) -> QColor:
    return GREEN if comparison.passed else VERMILLION


def blue_on(palette: QPalette) -> QColor:
    return SKY if palette.base().color().lightness() < 128 else BLUE


def faded(colour: QColor, alpha: int) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), alpha)
