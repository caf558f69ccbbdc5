"""Paint one item: its crop, its caption and its state."""

from typing import Protocol

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.geometry import Size, intersection
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.findings.context import NONE
from hbb2obb_gui.findings.crops import Window, cut
from hbb2obb_gui.findings.kinds import DETECTION, MATCHED, Kind
from hbb2obb_gui.findings.ranking.reasons import chance
from hbb2obb_gui.review.gallery_items import GalleryItems, State
from hbb2obb_gui.ui.canvas.picture import Viewport
from hbb2obb_gui.ui.canvas.strokes import Strokes
from hbb2obb_gui.ui.panels.rows import LEFT, RIGHT
from hbb2obb_gui.ui.style import colour_of, colours, pen_for, solid_pen

PADDING = 5
_TWO_LINES_FROM = 120  # A crop this wide has room for a caption of two lines.
_MARKS = {
    State.OPEN: "Unflagged",
    State.FLAGGED: "⚑ Flagged",
    State.ACCEPTED: "✓ Accepted",
    State.REJECTED: "✓ Kept",
    State.CHECKED: "✓ Checked",
    State.CHANGED: "✓ Changed",
    State.DELETED: "✕ Deleted",
}


class Croppable(Protocol):
    """The gallery's items, or a filmstrip's."""

    def image(self, place: int) -> str: ...
    def kind(self, place: int) -> Kind | None: ...
    def window(self, place: int, size: Size) -> Window: ...
    def drawn(self, place: int) -> tuple[Box, Box | None, Boxes]: ...


def crop_picture(pixels: Image, place: int, items: Croppable, side: int, ratio: float) -> QImage:
    """The crop, `side` device pixels wide, with its boxes already drawn. Any thread may call it."""
    window = items.window(place, (pixels.shape[1], pixels.shape[0]))
    crop = cut(pixels, window, side)
    picture = QImage(crop.data, side, side, 3 * side, QImage.Format.Format_BGR888)
    picture = picture.convertToFormat(QImage.Format.Format_RGB32)
    kind, (subject, proposal, others), scale = items.kind(place), items.drawn(place), side / window.side
    view = Viewport((side, side), scale, -window.left * scale, -window.top * scale)
    pens = [] if proposal is None else [(proposal, pen_for(DETECTION, 2 * ratio))]
    pens.append((subject, pen_for(MATCHED if kind is None else kind, 2 * ratio)))
    with QPainter(picture) as painter:
        near = intersection(view.to_screen(others.corners), np.array([0, 0, side, side])) > 0
        Strokes(view, others[near]).draw(painter, solid_pen(colour_of(MATCHED), ratio))
        for box, pen in pens:
            Strokes(view, Boxes.of([box])).draw_with_halo(painter, pen, ratio)
    picture.setDevicePixelRatio(ratio)
    return picture


def caption_height(metrics: QFontMetrics, side: int, items: GalleryItems) -> int:
    return metrics.height() * (2 if side >= _TWO_LINES_FROM and not items.of_boxes else 1) + 2


def subject_of(items: GalleryItems, place: int) -> str:
    """The class, with the one that it has been given or that the detector proposes."""
    first, now = int(items.rows["class_id"][place]), int(items.classes[place])
    if now == first and not items.of_boxes and items.states[place] in (State.OPEN, State.FLAGGED):
        now = int(items.rows["suggested_class"][place])
    name = items.class_name(first)
    return name if now in (first, NONE) else f"{name} → {items.class_name(now)}"


def mark_of(items: GalleryItems, place: int) -> str:
    state = State(items.states[place])
    if state is State.REJECTED and items.is_extra(place):
        return "✕ Dismissed"
    return "" if items.is_waiting(place) else _MARKS[state]


class CellPainter:
    """Made anew for each paint event."""

    def __init__(self, painter: QPainter, font: QFont, items: GalleryItems, side: int) -> None:
        self._painter, self._items, self._side = painter, items, side
        self._metrics = QFontMetrics(font)
        self._colours = {name: QColor(value) for name, value in colours()._asdict().items()}
        self._veil = QColor(self._colours["base"])
        self._veil.setAlpha(175)
        painter.setFont(font)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)

    def paint(self, place: int, cell: QRect, crop: QImage | None, *, selected: bool, current: bool) -> None:
        painter, colour = self._painter, self._colours
        if selected:
            painter.fillRect(cell, colour["selection"])
        if selected or current:
            painter.setPen(solid_pen(colour["accent"], 3 if current else 1))
            inset = 1.5 if current else 0.5
            painter.drawRect(QRectF(cell).adjusted(inset, inset, -inset, -inset))
        square = QRect(cell.left() + PADDING, cell.top() + PADDING, self._side, self._side)
        if crop is None or crop.isNull():
            painter.fillRect(square, colour["raised"])
            if crop is not None:
                painter.setPen(colour["muted"])
                painter.drawText(square, Qt.AlignmentFlag.AlignCenter, "Unreadable")
        elif abs(crop.deviceIndependentSize().width() - self._side) < 1:
            painter.drawImage(square.topLeft(), crop)
        else:
            painter.drawImage(square, crop)
        if (frames := self._items.frames(place)) > 1:
            badge = self._badge(f"×{frames:,}")
            badge.moveTopRight(square.topRight())
            self._paint_badge(badge, f"×{frames:,}")
        if mark := mark_of(self._items, place):
            self._mark(square, mark)
        self._caption(place, square, muted=bool(mark))

    def _mark(self, square: QRect, mark: str) -> None:
        self._painter.fillRect(square, self._veil)
        mark = mark if self._badge(mark).width() <= square.width() else mark[0]
        badge = self._badge(mark)
        badge.moveCenter(square.center())
        self._paint_badge(badge, mark)

    def _badge(self, text: str) -> QRect:
        return QRect(0, 0, self._metrics.horizontalAdvance(text) + 12, self._metrics.height() + 6)

    def _paint_badge(self, badge: QRect, text: str) -> None:
        self._painter.fillRect(badge, self._colours["text"])
        self._painter.setPen(self._colours["base"])
        self._painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, text)

    def _caption(self, place: int, square: QRect, *, muted: bool) -> None:
        items, height = self._items, self._metrics.height()
        line = QRect(square.left(), square.bottom() + 4, square.width(), height)
        kind, ink, subject = items.kind(place), "muted" if muted else "text", subject_of(items, place)
        if kind is None:
            names_class = muted or items.choice.class_id is None
            self._write(line, subject if names_class else items.image(place).rpartition("/")[2], "muted")
            return
        if self._side < _TWO_LINES_FROM:
            self._write(line, subject, ink)
            return
        row = items.rows[place]
        self._write(line, subject, ink, f"{row['confidence']:.2f}" if row["detected"] else "")
        line.translate(0, height)
        self._painter.fillRect(QRect(line.left(), line.center().y() - 3, 8, 8), colour_of(kind))
        self._write(line.adjusted(12, 0, 0, 0), kind.title, "muted", chance(row))

    def _write(self, line: QRect, text: str, ink: str, figure: str = "") -> None:
        painter, metrics = self._painter, self._metrics
        painter.setPen(self._colours[ink])
        room = line.width() - (metrics.horizontalAdvance(figure) + 6 if figure else 0)
        painter.drawText(
            line,
            LEFT | Qt.TextFlag.TextSingleLine,
            metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, room),
        )
        if figure:
            painter.drawText(line, RIGHT, figure)
