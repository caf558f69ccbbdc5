"""Boxes of any form as Qt's rectangles and polygons on a screen, made for one painting."""

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QPolygonF

from hbb2obb_gui.core.boxes import Boxes, Outline
from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.ui.canvas.picture import Viewport
from hbb2obb_gui.ui.style import HALO, solid_pen

_MARGIN = 40
_OUTLINED_FROM = 5  # Device pixels. Any smaller outline looks like its bounds, which are quicker to paint.
_KEYPOINT_RADIUS = 2.5


def device_corners(view: Viewport, corners: Floats) -> Indices:
    """Cut off just outside the screen: dashes along an edge that is miles long would take seconds."""
    limit = np.array(view.screen * 2) + _MARGIN
    return np.clip(view.to_screen(corners.reshape(-1, 4)), -_MARGIN, limit).round().astype(np.intp)


class Strokes:
    def __init__(self, view: Viewport, boxes: Boxes) -> None:
        self._view, corners = view, device_corners(view, boxes.corners)
        sides = np.maximum(corners[:, 2:] - corners[:, :2], 1)
        self._polygons: list[QPolygonF] = []
        self._poses: list[Outline] = []
        if boxes.outlines is not None:
            plain = np.ones(len(boxes), dtype=bool)
            is_vast = (boxes.sides.max(axis=1) * view.scale > 2 * max(view.screen)).tolist()
            for at in np.flatnonzero(sides.max(axis=1) >= _OUTLINED_FROM).tolist():
                if (outline := boxes.outlines[at]) and outline.visibility is not None:
                    self._poses.append(outline)
                elif outline:
                    polygon, plain[at] = QPolygonF(self._points(outline)), False
                    self._polygons.append(polygon.intersected(self._screen()) if is_vast[at] else polygon)
            corners, sides = corners[plain], sides[plain]
        self._rectangles = list(map(QRect, *corners[:, :2].T.tolist(), *sides.T.tolist()))

    def draw(self, painter: QPainter, pen: QPen, *, smooth: bool = True) -> None:
        painter.setPen(pen)
        painter.drawRects(self._rectangles)
        if self._polygons:
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, smooth)
            for polygon in self._polygons:
                painter.drawPolygon(polygon)
            painter.restore()

    def draw_with_halo(self, painter: QPainter, pen: QPen, ratio: float) -> None:
        self.draw(painter, solid_pen(HALO, pen.widthF() + 2 * max(1, round(ratio))))
        self.draw(painter, pen)
        self.draw_keypoints(painter, pen.color(), ratio)

    def fill(self, painter: QPainter, brush: QBrush) -> None:
        painter.setBrush(brush)
        self.draw(painter, QPen(Qt.PenStyle.NoPen), smooth=False)
        painter.setBrush(Qt.BrushStyle.NoBrush)

    def draw_keypoints(self, painter: QPainter, colour: QColor, ratio: float) -> None:
        """A visible one is a dot, and a hidden one a ring."""
        if not self._poses:
            return
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        radius, dark = _KEYPOINT_RADIUS * ratio, QColor(0, 0, 0, 200)
        for pose in self._poses:
            for point, seen in zip(self._points(pose), pose.visibility or (), strict=True):
                if seen:
                    painter.setPen(QPen(colour if seen == 1 else dark, ratio))
                    painter.setBrush(dark if seen == 1 else colour)
                    painter.drawEllipse(point, radius, radius)
        painter.restore()

    def _points(self, outline: Outline) -> list[QPointF]:
        scale, left, top = self._view.scale, self._view.left, self._view.top
        return [QPointF(x * scale + left, y * scale + top) for x, y in outline.points]

    def _screen(self) -> QPolygonF:
        return QPolygonF(QRectF(0, 0, *self._view.screen).adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN))
