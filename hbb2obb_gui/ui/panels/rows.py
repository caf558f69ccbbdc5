"""A list whose rows are painted on demand, however many there are."""

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from hbb2obb_gui.ui.style import colours
from hbb2obb_gui.ui.widgets import plain_tooltip

Index = QModelIndex | QPersistentModelIndex
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_ROOT = QModelIndex()


class RowList(QTableView):
    """A table view, since a list view lays out every row before it shows one. It leaves the keys alone."""

    chosen = Signal(int)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = _Model(self)
        self.current_row = -1
        self.setAccessibleName(name)
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setShowGrid(False)
        self.setCornerButtonEnabled(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.clicked.connect(lambda index: self.chosen.emit(index.row()))

    def row_text(self, row: int) -> str:
        """For screen readers and the tooltip."""
        raise NotImplementedError

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        raise NotImplementedError

    def show_rows(self, count: int, current: int) -> None:
        self._model.resize(count)
        has_moved, self.current_row = current != self.current_row, current
        if has_moved:
            self.show_current()
        self.repaint_changes()

    def show_current(self) -> None:
        if self.current_row >= 0:
            self.executeDelayedItemsLayout()
            self.updateGeometries()  # Rows that were just added are not yet in the scroll bar's range.
            self.scrollTo(self._model.index(self.current_row))

    def is_marked(self, row: int) -> bool:
        return row == self.current_row

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.show_current()

    def repaint_changes(self) -> None:
        self.viewport().update()

    def paint_texts(
        self, painter: QPainter, area: QRect, text: str, aside: str, colour: str, aside_colour: str
    ) -> None:
        metrics = painter.fontMetrics()
        painter.setPen(QColor(aside_colour))
        painter.drawText(area, RIGHT, aside)
        room = area.width() - metrics.horizontalAdvance(aside) - 8
        painter.setPen(QColor(colour))
        painter.drawText(area, LEFT, metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, room))


class _Model(QAbstractListModel):
    def __init__(self, view: RowList) -> None:
        super().__init__(view)
        self._view, self._count = view, 0

    def resize(self, count: int) -> None:
        if count > self._count:
            self.beginInsertRows(_ROOT, self._count, count - 1)
            self._count = count
            self.endInsertRows()
        elif count < self._count:
            self.beginRemoveRows(_ROOT, count, self._count - 1)
            self._count = count
            self.endRemoveRows()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return self._count

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(self._view.row_text(index.row()))
        readable = (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole)
        return self._view.row_text(index.row()) if role in readable else None


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: RowList) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        area, row = option.rect, index.row()
        if self._view.is_marked(row):
            painter.fillRect(area, QColor(colours().selection))
        self._view.paint_row(painter, area.adjusted(8, 0, -8, 0), row)
