"""The scrolling grid of crops, and which of them are selected.

It is no QListView, which lays out every item again at each opening and resize: up to 0.2 s for a million.
This grid's cost depends only on what is in sight.
"""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.review.gallery_items import GalleryItems
from hbb2obb_gui.ui.gallery.cells import PADDING, CellPainter, caption_height
from hbb2obb_gui.ui.gallery.loader import CropLoader
from hbb2obb_gui.ui.style import colours

SIDES = (64, 88, 120, 152, 200, 264, 352)
_GAP = 4
_PAGES_AHEAD, _PAGES_BEHIND = 2, 1
_WHEEL_NOTCH = 120
_Key, _Modifier = Qt.Key, Qt.KeyboardModifier


class Selection:
    """A range leaves out what has been decided, so "reject a few, then accept all" keeps the rejections."""

    def __init__(self, items: GalleryItems) -> None:
        self._items = items
        self.mask = np.zeros(len(items), dtype=bool)
        self.cursor = self._anchor = 0
        self.go_to(0)

    @property
    def places(self) -> Indices:
        return np.flatnonzero(self.mask)

    def go_to(self, place: int) -> None:
        self.cursor = self._anchor = self._within(place)
        self.mask[:] = False
        self.mask[self.cursor : self.cursor + 1] = True

    def extend_to(self, place: int) -> None:
        self.cursor = self._within(place)
        low, high = sorted((self._anchor, self.cursor))
        waiting = self._items.waiting[low : high + 1]
        self.mask[:] = False
        self.mask[low : high + 1] = waiting if waiting.any() else True

    def toggle(self, place: int) -> None:
        self.cursor = self._anchor = place
        self.mask[place] = not self.mask[place]

    def select_all(self) -> None:
        self.mask = self._items.waiting

    def select(self, places: Indices) -> None:
        self.go_to(int(places[0]))
        self.mask[places] = True

    def advance(self) -> None:
        """Go to the first waiting item after the selection. Among findings, start over at the end."""
        waiting, places = self._items.waiting, self.places
        after = (int(places[-1]) if len(places) else self.cursor) + 1
        if waiting[after:].any():
            self.go_to(after + int(waiting[after:].argmax()))
        else:
            self.go_to(int(waiting.argmax()) if waiting.any() and not self._items.of_boxes else self.cursor)

    def _within(self, place: int) -> int:
        return max(0, min(place, len(self.mask) - 1))


class CropGrid(QAbstractScrollArea):
    moved = Signal()  # The cursor or the selection has changed.
    opened = Signal()  # The item under the cursor.
    menu_wanted = Signal(QPoint)  # For the selection, at this place on the screen.

    def __init__(self, dataset: Dataset, items: GalleryItems) -> None:
        super().__init__()
        self.setAccessibleName("Crops")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.items, self.selection = items, Selection(items)
        self.side, self.columns, self.empty_text = SIDES[3], 1, ""
        self._width = self._height = 1  # The distances from one cell to the next.
        self._margin = self._wheel = 0
        self._pressed: int | None = None
        self._asked_for: object = None
        self._marked: set[int] = set()  # The cells that have been painted as selected or current.
        self.loader = CropLoader(self, dataset)
        self.loader.arrived.connect(self._repaint_cells)

    def show_items(self, items: GalleryItems, cursor: int = 0) -> None:
        self.items, self.selection, self._pressed = items, Selection(items), None
        self.loader.forget()
        self.selection.go_to(cursor)
        self._lay_out()
        self.follow_cursor()

    def follow_cursor(self) -> None:
        bar, top = self.verticalScrollBar(), self.selection.cursor // self.columns * self._height
        bar.setValue(min(top, max(bar.value(), top + self._height + _GAP - self.viewport().height())))
        self._selection_moved()

    def select_all(self) -> None:
        self.selection.select_all()
        self._selection_moved()

    def zoom(self, steps: int) -> None:
        self.side = SIDES[max(0, min(SIDES.index(self.side) + steps, len(SIDES) - 1))]
        self._lay_out()

    def cell(self, place: int) -> QRect:
        row, column = divmod(place, self.columns)
        top = _GAP + row * self._height - self.verticalScrollBar().value()
        return QRect(self._margin + column * self._width, top, self._width - _GAP, self._height - _GAP)

    def visible(self) -> range:
        top = self.verticalScrollBar().value()
        first, last = top // self._height, (top + self.viewport().height()) // self._height
        return range(first * self.columns, min(len(self.items), (last + 1) * self.columns))

    def paintEvent(self, event: QPaintEvent) -> None:
        places, selection, region = self.visible(), self.selection, event.region()
        self._ask_for(places)
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(colours().base))
            cells = CellPainter(painter, self.font(), self.items, self.side)
            for place in places:
                if region.intersects(cell := self.cell(place)):
                    selected, current = bool(selection.mask[place]), place == selection.cursor
                    cells.paint(place, cell, self.loader.get(place), selected=selected, current=current)
                    if selected or current:
                        self._marked.add(place)
            if not len(self.items):
                painter.setPen(QColor(colours().muted))
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, self.empty_text)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.viewport().scroll(0, dy)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, selection = event.key(), self.selection
        if key in (_Key.Key_Plus, _Key.Key_Equal, _Key.Key_Minus):
            self.zoom(-1 if key == _Key.Key_Minus else 1)
        elif key == _Key.Key_Space and not (event.modifiers() or event.isAutoRepeat()):
            self.opened.emit()
        elif (place := self._destination(key)) is not None:
            (selection.extend_to if event.modifiers() & _Modifier.ShiftModifier else selection.go_to)(place)
            self.follow_cursor()
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place = self._pressed = self._place_under(event)
        if place is None:
            return
        if event.modifiers() & _Modifier.ControlModifier:
            self.selection.toggle(place)
            self._pressed = None
        elif event.modifiers() & _Modifier.ShiftModifier:
            self.selection.extend_to(place)
        else:
            self.selection.go_to(place)
        self._selection_moved()  # No scrolling: the second half of a double click must hit the same crop.

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = self._place_at(event.position().toPoint())
        dragging = self._pressed is not None and event.buttons() & Qt.MouseButton.LeftButton
        if dragging and place is not None and place != self.selection.cursor:
            self.selection.extend_to(place)
            self.follow_cursor()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        first = self._pressed  # None where the first click was on a bar of the statistics.
        self.mousePressEvent(event)
        if self._pressed is not None and self._pressed == first and not event.modifiers():
            self.opened.emit()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        place = self._place_at(event.pos()) if event.reason() == QContextMenuEvent.Reason.Mouse else None
        if place is not None and not self.selection.mask[place]:
            self.selection.go_to(place)
            self._selection_moved()
        self.menu_wanted.emit(event.globalPos())

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & _Modifier.ControlModifier:
            self._wheel += event.angleDelta().y()
            steps = int(self._wheel / _WHEEL_NOTCH)
            self._wheel -= steps * _WHEEL_NOTCH
            self.zoom(steps)
        else:
            super().wheelEvent(event)

    def _selection_moved(self) -> None:
        selection = self.selection
        marked = {selection.cursor, *(place for place in self.visible() if selection.mask[place])}
        self._repaint_cells(marked | self._marked)
        self._marked = marked
        self.moved.emit()

    def _repaint_cells(self, places: Iterable[int]) -> None:
        for place in filter(self.visible().__contains__, places):
            self.viewport().update(self.cell(place))

    def _destination(self, key: int) -> int | None:
        cursor, columns, last = self.selection.cursor, self.columns, len(self.items) - 1
        page = columns * max(1, self.viewport().height() // self._height)
        destinations: dict[int, int] = {
            _Key.Key_Left: cursor - 1,
            _Key.Key_Right: cursor + 1,
            _Key.Key_Up: cursor - columns if cursor >= columns else cursor,
            _Key.Key_Down: cursor + columns if cursor // columns < last // columns else cursor,
            _Key.Key_PageUp: max(cursor - page, cursor % columns),
            _Key.Key_PageDown: cursor + page,
            _Key.Key_Home: 0,
            _Key.Key_End: last,
        }
        return destinations.get(key)

    def _place_under(self, event: QMouseEvent) -> int | None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        return self._place_at(event.position().toPoint()) if is_left else None

    def _place_at(self, point: QPoint) -> int | None:
        offset = point - self.cell(0).topLeft()
        column, row = offset.x() // self._width, offset.y() // self._height
        place = row * self.columns + column
        return place if 0 <= column < self.columns and 0 <= place < len(self.items) else None

    def _lay_out(self) -> None:
        """The cursor, or else the first item in sight, stays at its height."""
        bar, size, in_sight = self.verticalScrollBar(), self.viewport().size(), self.visible()
        kept = self.selection.cursor if self.selection.cursor in in_sight else in_sight.start
        offset = kept // self.columns * self._height - bar.value()
        self._width = self.side + 2 * PADDING + _GAP
        self._height = self._width + caption_height(self.fontMetrics(), self.side, self.items)
        self.columns = max(1, (size.width() - _GAP) // self._width)
        self._margin = max(0, size.width() - self.columns * self._width + _GAP) // 2
        bar.setRange(0, max(0, -(-len(self.items) // self.columns) * self._height + _GAP - size.height()))
        bar.setPageStep(size.height())
        bar.setSingleStep(max(20, self._height // 5))
        bar.setValue(kept // self.columns * self._height - min(offset, max(0, size.height() - self._height)))
        self._asked_for = None
        self.viewport().update()

    def _ask_for(self, places: range) -> None:
        request = places, self.devicePixelRatioF()
        if request != self._asked_for:
            self._asked_for = request
            ahead = range(places.stop, min(len(self.items), places.stop + _PAGES_AHEAD * len(places)))
            behind = range(max(0, places.start - _PAGES_BEHIND * len(places)), places.start)
            cursor = [self.selection.cursor] if self.selection.cursor in places else []
            wanted = dict.fromkeys(chain(cursor, places, ahead, reversed(behind)))
            self.loader.want(self.items, wanted, self.side, self.devicePixelRatioF())
