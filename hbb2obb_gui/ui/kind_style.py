"""How each kind is drawn: an Okabe–Ito colour, and a line style that tells it apart without the colour."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from hbb2obb_gui.review.findings import Kind

_CHECK = ("#3d9be0", (1.0, 1.0, 1.0, 4.0))  # Okabe–Ito's blue, lightened to show on dark images.
_STYLES: dict[int, tuple[str, tuple[float, ...]]] = {
    Kind.MATCHED: ("#009e73", ()),
    Kind.EXTRA: ("#56b4e9", (3.0, 2.0)),
    Kind.CONFLICT: ("#cc79a7", (4.0, 1.5, 1.0, 1.5)),
    Kind.MISPLACED: ("#f0e442", (4.0, 1.0, 1.0, 1.0, 1.0, 1.0)),
    Kind.DUPLICATE: ("#e69f00", (7.0, 1.5)),
    Kind.MISSED: ("#d55e00", (1.0, 1.0)),
    Kind.EMPTY: _CHECK,
    Kind.OUTSIDE: _CHECK,
    Kind.UNKNOWN_CLASS: _CHECK,
    Kind.UNCHECKED: ("#d5d9e0", (12.0, 1.0)),
}


def colour_of(kind: int) -> QColor:
    return QColor(_STYLES[kind][0])


def pen_for(kind: int, width: float) -> QPen:
    pen = solid_pen(colour_of(kind), width)
    if dashes := _STYLES[kind][1]:
        pen.setDashPattern(list(dashes))
    return pen


def solid_pen(colour: QColor, width: float) -> QPen:
    return QPen(colour, width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin)


def paint_swatch(painter: QPainter, area: QRectF, kind: int) -> None:
    """On a dark ground, as the light colours would vanish in the light theme."""
    painter.fillRect(area, QColor("#24282f"))
    painter.setPen(pen_for(kind, 2))
    painter.drawRect(area.adjusted(2, 2, -2, -2))
