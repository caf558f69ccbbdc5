"""The tables of the class dialogs."""

from bisect import bisect
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QStandardItem, QStandardItemModel, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QTableWidget,
    QTableWidgetItem,
)

from hbb2obb_gui.findings.class_match import bare_name
from hbb2obb_gui.ui.panels.rows import LEFT, RIGHT
from hbb2obb_gui.ui.style import colours
from hbb2obb_gui.ui.widgets import named


class ClassTable(QTableWidget):
    """One row for each class, sorted by `order`, which is given the id.

    The `wide` columns share the spare width, and the `numeric` ones align right.
    """

    def __init__(
        self,
        name: str,
        headings: Sequence[str],
        *,
        wide: Sequence[int],
        numeric: Sequence[int],
        order: Callable[[int], Any] = int,
    ) -> None:
        super().__init__(0, len(headings))
        self.classes: list[int] = []
        self._numeric, self._order = numeric, order
        self.setAccessibleName(name)
        self.setStyleSheet(  # Fusion's empty check box can't be seen in the dark theme.
            "QTableView::item { padding: 1px 4px; }"
            f"QTableView::indicator:unchecked {{ border: 1px solid {colours().muted}; border-radius: 2px; }}"
        )
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        for index, heading in enumerate(headings):
            self.setHorizontalHeaderItem(index, self._cell(index, heading))
            if index in wide:
                header.setSectionResizeMode(index, QHeaderView.ResizeMode.Stretch)
            else:
                sample = "1,000,000" if index in numeric else "000"
                header.resizeSection(
                    index, max(map(self.fontMetrics().horizontalAdvance, (heading, sample))) + 24
                )

    @property
    def current_class(self) -> int | None:
        return self.classes[self.currentRow()] if self.currentRow() >= 0 else None

    def lacking(self, classes: Iterable[int]) -> list[int]:
        """Those of the classes that have no row yet."""
        return sorted(set(classes).difference(self.classes))

    def add_class(self, class_id: int) -> int:
        """Gives its row."""
        position = bisect(self.classes, self._order(class_id), key=self._order)
        self.classes.insert(position, class_id)
        self.insertRow(position)
        for index in range(self.columnCount()):
            self.setItem(position, index, self._cell(index, ""))
        return position

    def remove_class(self, class_id: int) -> None:
        self.removeRow(self.classes.index(class_id))
        self.classes.remove(class_id)

    def cell(self, position: int, index: int) -> QTableWidgetItem:
        item = self.item(position, index)
        assert item is not None
        return item

    def show_text(self, position: int, index: int, text: str, *, muted: bool = False) -> None:
        item = self.cell(position, index)
        item.setText(text)
        item.setData(Qt.ItemDataRole.ForegroundRole, QColor(colours().muted) if muted else None)

    def _cell(self, index: int, text: str) -> QTableWidgetItem:
        item = QTableWidgetItem(text)
        item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
        item.setTextAlignment(RIGHT if index in self._numeric else LEFT)
        return item


class ClassSearch(QLineEdit):
    """Shows only the rows that have the typed text in one of the `columns`. Enter and Down go to them."""

    def __init__(self, name: str, table: ClassTable, columns: Sequence[int]) -> None:
        super().__init__(placeholderText=name)
        self._table, self._columns = table, columns
        self._among: Container[int] | None = None
        self.setAccessibleName(name)
        self.textChanged.connect(self._filter)

    def keep_to(self, classes: Container[int] | None) -> None:
        """Search again, among these classes; None is all."""
        self._among = classes
        self._filter(self.text())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Down):
            self._table.setFocus()
        else:
            super().keyPressEvent(event)

    def _filter(self, text: str) -> None:
        table, wanted, shown = self._table, bare_name(text), []
        for position, class_id in enumerate(table.classes):
            has_it = (self._among is None or class_id in self._among) and any(
                wanted in bare_name(table.cell(position, each).text()) for each in self._columns
            )
            table.setRowHidden(position, not has_it)
            if has_it:
                shown.append(position)
        if table.currentRow() not in shown:
            table.setCurrentCell(shown[0] if shown else -1, 0)


class MappingTable(ClassTable):
    """Each class with a count, a choice of target (an id, or None) and what comes of that choice."""

    CLASS, COUNT, TARGET, OUTCOME = range(4)
    edited = Signal()

    def __init__(self, name: str, headings: Sequence[str], no_target: str) -> None:
        super().__init__(name, headings, wide=(self.CLASS, self.TARGET, self.OUTCOME), numeric=(self.COUNT,))
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.choosers: dict[int, QComboBox] = {}
        self._targets: list[int | None] = [None]
        self._choices = QStandardItemModel(self)  # One list serves every row.
        self._choices.appendRow(QStandardItem(no_target))

    def offer(self, targets: Mapping[int, str]) -> None:
        for target in sorted(targets.keys() - set(self._targets)):
            position = sum(each is None or each < target for each in self._targets)
            self._targets.insert(position, target)
            self._choices.insertRow(position, QStandardItem(targets[target]))

    def add_source(self, class_id: int, title: str, target: int | None) -> None:
        position = self.add_class(class_id)
        self.show_text(position, self.CLASS, title)
        chooser = self.choosers[class_id] = named(_Chooser(), f"Target of {title}")
        chooser.setModel(self._choices)
        self._choose(class_id, target)
        chooser.currentIndexChanged.connect(self.edited)
        self.setCellWidget(position, self.TARGET, chooser)

    def mapping(self) -> dict[int, int]:
        targets = {each: self._targets[self.choosers[each].currentIndex()] for each in self.classes}
        return {each: target for each, target in targets.items() if target is not None}

    def fill(self, mapping: Mapping[int, int]) -> None:
        for class_id, chooser in self.choosers.items():
            chooser.blockSignals(True)
            self._choose(class_id, mapping.get(class_id))
            chooser.blockSignals(False)
        self.edited.emit()

    def _choose(self, class_id: int, target: int | None) -> None:
        self.choosers[class_id].setCurrentIndex(self._targets.index(target) if target in self._targets else 0)


class _Chooser(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the table must not change the rows that pass under the pointer.


def class_title(class_id: int, names: Mapping[int, str]) -> str:
    return f"{class_id}  {names[class_id]}" if class_id in names else str(class_id)
