"""Qt's colours and pens for each kind."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from hbb2obb_gui.findings.kinds import Accept, Kind
from hbb2obb_gui.ui.style.theme import LIGHT, colours

HALO = QColor(0, 0, 0, 190)  # Around every line, so that it shows on pale pictures as well as dark ones.


def colour_of(kind: int) -> QColor:
    return QColor(Kind.of(kind).style.colour)


def pen_for(kind: int, width: float, settled: bool = False) -> QPen:
    """A box that has been kept or edited is solid, like a matched one."""
    pen, row = solid_pen(colour_of(kind), width), Kind.of(kind)
    if row.style.dashes and (row.accept is Accept.ADD or not settled):
        pen.setDashPattern(list(row.style.dashes))
    return pen


def solid_pen(colour: QColor, width: float) -> QPen:
    return QPen(colour, width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin)


def paint_swatch(painter: QPainter, area: QRectF, kind: int, settled: bool = False) -> None:
    pen = pen_for(kind, 2, settled)
    if colours() is LIGHT:  # The pale colours are made for photographs, and would vanish on white.
        pen.setColor(pen.color().darker(max(100, pen.color().lightness() - 10)))
    painter.setPen(pen)
    painter.drawRect(area.adjusted(2, 2, -2, -2))
