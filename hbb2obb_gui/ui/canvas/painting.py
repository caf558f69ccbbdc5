"""Paint boxes in batches, in device pixels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLine, QRect, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPen

from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.geometry import Floats, Indices
from hbb2obb_gui.reviewer.cursor import Shapes
from hbb2obb_gui.ui.canvas.view import View
from hbb2obb_gui.ui.style.kind_style import colour_of, pen_for, solid_pen

CROWD = 300  # More boxes than this get hairlines: easier to see through, and far quicker to paint.
MOST_TAGS = 80
TAGGED_FROM = 44  # The width, in logical pixels, from which a box shows its class.
HALO = QColor(0, 0, 0, 150)
WHITE = QColor("white")
_MIXING = np.array([2**49, 2**35, 2**21, 2**7])  # Packs a box and its group into one number.
_NOTHING = np.empty(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Scene:
    """All that the canvas and the loupe draw over the image."""

    shapes: Shapes = field(
        default_factory=lambda: Shapes(_NOTHING, np.empty((0, 4)), _NOTHING, _NOTHING, np.empty(0, bool))
    )
    selection: tuple[int, ...] = ()
    current: int | None = None  # The shape of the current finding.
    kind: int = Kind.MATCHED
    counterpart: Floats | None = None
    focus: Floats | None = None
    caption: str = ""
    class_name: Callable[[int], str] = str
    class_colour: Callable[[int], QColor] = lambda class_id: WHITE
    by_class: bool = False
    tags: bool = True


class Placed(NamedTuple):
    """The shapes of a scene that are on screen."""

    shown: Indices
    boxes: Indices  # Their corners, in device pixels.
    groups: Indices  # Equal for those that one pen draws.
    crowded: bool
    tagged: Indices  # Places among these.

    def changed_area(self, before: "Placed") -> QRect | None:
        """Outside it the two look the same. None unless both are crowds without tags."""
        if not (self.crowded and before.crowded) or len(self.tagged) or len(before.tagged):
            return None
        old, new = (each.boxes @ _MIXING + each.groups for each in (before, self))
        boxes = before.boxes[~np.isin(old, new, kind="sort")], self.boxes[~np.isin(new, old, kind="sort")]
        if not len(changed := np.concatenate(boxes)):
            return QRect()
        (left, top), (right, bottom) = (
            changed[:, :2].min(axis=0).tolist(),
            changed[:, 2:].max(axis=0).tolist(),
        )
        return QRect(left - 1, top - 1, right - left + 4, bottom - top + 4)


class BoxPainter:
    def __init__(self, painter: QPainter, view: View, ratio: float, font: QFont) -> None:
        self._painter, self._view, self._ratio = painter, view, ratio
        font = QFont(font)
        font.setPixelSize(round(11 * ratio))
        painter.setFont(font)

    def px(self, logical: float) -> int:
        return max(1, round(logical * self._ratio))

    def place(self, scene: Scene, left_out: tuple[int, ...]) -> Placed:
        shapes, view = scene.shapes, self._view
        corners = view.to_screen(shapes.corners)
        on_screen = (corners[:, 2:] >= 0).all(axis=1) & (corners[:, :2] <= view.screen).all(axis=1)
        shown = np.flatnonzero(on_screen & ~np.isin(shapes.ids, left_out) if left_out else on_screen)
        boxes, classes = self._pixels(shapes.corners[shown]), shapes.classes[shown] * scene.by_class
        groups = (classes * len(Kind) + shapes.kinds[shown]) * 2 + shapes.settled[shown]
        wide = np.flatnonzero(boxes[:, 2] - boxes[:, 0] >= self.px(TAGGED_FROM))
        tagged = wide if scene.tags and len(wide) <= MOST_TAGS else _NOTHING
        return Placed(shown, boxes, groups, len(shown) > CROWD, tagged)

    def shapes(self, scene: Scene, placed: Placed, faint: bool = False) -> None:
        shapes, (shown, boxes, groups, crowded, tagged) = scene.shapes, placed
        if self._painter.hasClipping():
            area = self._painter.clipBoundingRect()
            x1, y1, x2, y2 = area.left(), area.top(), area.right(), area.bottom()
            near = (boxes[:, 2:] >= (x1 - 1, y1 - 1)).all(axis=1) & (boxes[:, :2] <= (x2, y2)).all(axis=1)
            boxes, groups = boxes[near], groups[near]
        # Findings last, so that they lie on top. `np.unique` would import numpy.ma before the first picture.
        for group in sorted(set(groups.tolist()), reverse=True):
            (class_id, kind), done = divmod(group // 2, len(Kind)), group % 2
            rectangles = _rectangles(boxes[groups == group])
            dim = faint or (done and kind == Kind.EXTRA)
            pen = pen_for(kind, 1 if crowded else self.px(1 if dim else 2))
            colour = scene.class_colour(class_id) if scene.by_class else colour_of(kind)
            pen.setColor(QColor(colour.red(), colour.green(), colour.blue(), 170 if dim else 255))
            if done and kind != Kind.EXTRA:  # A box that has been kept is as good as a matched one.
                pen.setStyle(Qt.PenStyle.SolidLine)
            if not (crowded or dim) and kind != Kind.MATCHED:
                self._draw(rectangles, solid_pen(HALO, pen.widthF() + 2 * (kind == Kind.UNCHECKED)))
            self._draw(rectangles, pen)
        if len(tagged) and not faint:
            tag_of = cache(lambda each: self._tag_image(scene.class_name(each), scene.class_colour(each)))
            for at, box in zip(shown[tagged].tolist(), boxes[tagged].tolist(), strict=True):
                dismissed = shapes.settled[at] and shapes.ids[at] < 0
                if shapes.ids[at] != scene.current and not dismissed:
                    self._place(tag_of(int(shapes.classes[at])), box)

    def finding(self, scene: Scene, corners: Floats) -> None:
        if scene.counterpart is not None:
            self.outline(
                scene.counterpart,
                pen_for(Kind.DUPLICATE if scene.kind == Kind.DUPLICATE else Kind.EXTRA, self.px(2)),
            )
        self.outline(corners, pen_for(scene.kind, self.px(2)))

    def outline(self, corners: Floats, pen: QPen) -> None:
        rectangles = _rectangles(self._pixels(corners))
        self._draw(rectangles, solid_pen(HALO, pen.widthF() + 2))
        self._draw(rectangles, pen)

    def brackets(self, corners: Floats) -> Floats:
        """Corner marks that draw the eye to a small box in a large image. Gives their own corners."""
        gap, arm = self.px(7), self.px(8)
        x1, y1, x2, y2 = (self._pixels(corners)[0] + (-gap, -gap, gap, gap)).tolist()
        lines = [
            line
            for x, dx in ((x1, arm), (x2, -arm))
            for y, dy in ((y1, arm), (y2, -arm))
            for line in (QLine(x, y, x + dx, y), QLine(x, y, x, y + dy))
        ]
        for colour, width in ((HALO, self.px(2) + 2), (WHITE, self.px(2))):
            self._painter.setPen(QPen(colour, width))
            self._painter.drawLines(lines)
        return np.asarray(corners + np.array([-1, -1.3, 1, 1]) * gap / self._view.scale)

    def selected(self, corners: Floats, handles: bool) -> None:
        self._draw(
            _rectangles(self._pixels(corners)), solid_pen(WHITE, 1 if len(corners) > CROWD else self.px(1))
        )
        if handles:
            x1, y1, x2, y2 = self._pixels(corners)[0].tolist()
            half = self.px(3 if min(x2 - x1, y2 - y1) > self.px(24) else 2)
            xs, ys = (x1, (x1 + x2) // 2, x2), (y1, (y1 + y2) // 2, y2)
            spots = [(x, y) for i, x in enumerate(xs) for j, y in enumerate(ys) if (i, j) != (1, 1)]
            self._painter.setBrush(WHITE)
            self._draw([QRect(x - half, y - half, 2 * half, 2 * half) for x, y in spots], QPen(HALO, 1))
            self._painter.setBrush(Qt.BrushStyle.NoBrush)

    def tag(self, corners: Floats, text: str, colour: QColor) -> None:
        self._place(self._tag_image(text, colour), self._pixels(corners)[0].tolist())

    def crosshair(self, point: Floats) -> None:
        (x, y), (width, height) = point.astype(int).tolist(), self._view.screen
        for offset, colour in ((1, HALO), (0, QColor(255, 255, 255, 190))):
            self._painter.setPen(QPen(colour, 1))
            self._painter.drawLines(
                [QLine(0, y + offset, width, y + offset), QLine(x + offset, 0, x + offset, height)]
            )

    def _tag_image(self, text: str, colour: QColor) -> QImage:
        metrics, pad = self._painter.fontMetrics(), self.px(3)
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, self.px(220))
        width, height = metrics.horizontalAdvance(text) + 3 * pad, metrics.height()
        image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(QColor(16, 18, 22, 200))
        with QPainter(image) as painter:
            painter.fillRect(0, 0, pad, height, colour)
            painter.setFont(self._painter.font())
            painter.setPen(WHITE)
            painter.drawText(2 * pad, metrics.ascent(), text)
        return image

    def _place(self, tag: QImage, box: list[int]) -> None:
        """Above the box or, at the top of the screen, over it: below, it would seem to name a neighbour."""
        left, top = min(box[0], self._view.screen[0] - tag.width()), box[1] - tag.height() - 1
        self._painter.drawImage(max(0, left), max(0, top), tag)

    def _pixels(self, corners: Floats) -> Indices:
        """Cut off just outside the screen: dashes along an edge that is miles long would take seconds."""
        limit = np.array(self._view.screen * 2) + 40
        return np.clip(self._view.to_screen(corners.reshape(-1, 4)), -40, limit).round().astype(np.intp)

    def _draw(self, rectangles: list[QRect], pen: QPen) -> None:
        self._painter.setPen(pen)
        self._painter.drawRects(rectangles)


def _rectangles(boxes: Indices) -> list[QRect]:
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    return list(map(QRect, *boxes[:, :2].T.tolist(), *sides.T.tolist()))
