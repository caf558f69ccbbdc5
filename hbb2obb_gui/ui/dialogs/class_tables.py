"""The tables of the class dialogs."""

from bisect import bisect, insort
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem

from hbb2obb_gui.dataset.folders import bare_name
from hbb2obb_gui.ui.panels.rows import LEFT, RIGHT
from hbb2obb_gui.ui.style import colours
from hbb2obb_gui.ui.widgets import Chooser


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
        self.setStyleSheet("QTableView::item { padding: 1px 4px; }")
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

    def __init__(self, names: Mapping[int, str]) -> None:
        headings, wide = ("Class", "Boxes", "New id", "Becomes"), (self.CLASS, self.TARGET, self.OUTCOME)
        super().__init__("Classes", headings, wide=wide, numeric=(self.COUNT,))
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.choosers: dict[int, Chooser] = {}
        self._names = names
        self._targets = Chooser("Targets", {None: "Delete its boxes"})  # Its list serves every row.
        self._offered: list[int] = []

    def show_counts(self, counts: Mapping[int, int]) -> None:
        """A class that has no row yet gets one, in which it keeps its id."""
        classes = {*self._names, *counts}
        for target in sorted({*classes, *range(len(classes))}.difference(self._offered)):
            insort(self._offered, target)
            text = f"{target}  (now {self._names[target]})" if target in self._names else str(target)
            self._targets.insertItem(bisect(self._offered, target), text, target)
        for class_id in self.lacking(classes):
            position, title = self.add_class(class_id), class_title(class_id, self._names)
            self.show_text(position, self.CLASS, title)
            chooser = self.choosers[class_id] = Chooser(f"Target of {title}")
            chooser.setModel(self._targets.model())
            chooser.choose(class_id)
            chooser.currentIndexChanged.connect(self.edited)
            self.setCellWidget(position, self.TARGET, chooser)
        for position, class_id in enumerate(self.classes):
            self.show_text(position, self.COUNT, f"{counts.get(class_id, 0):,}")

    def mapping(self) -> dict[int, int]:
        targets = {each: self.choosers[each].currentData() for each in self.classes}
        return {each: target for each, target in targets.items() if target is not None}

    def fill(self, mapping: Mapping[int, int]) -> None:
        for class_id, chooser in self.choosers.items():
            with QSignalBlocker(chooser):
                chooser.choose(mapping.get(class_id))
        self.edited.emit()


def class_title(class_id: int, names: Mapping[int, str]) -> str:
    return f"{class_id}  {names[class_id]}" if class_id in names else str(class_id)
