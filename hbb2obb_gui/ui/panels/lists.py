"""The side panel's two lists: the image's findings, decided ones too, and its boxes."""

from PySide6.QtCore import QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QApplication, QTabWidget

from hbb2obb_gui.findings.kinds import Kind
from hbb2obb_gui.findings.ranking.reasons import chance
from hbb2obb_gui.review import wording
from hbb2obb_gui.review.cursor.view import View
from hbb2obb_gui.store.records import Decision
from hbb2obb_gui.ui.panels.rows import RowList
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.style import colours, paint_swatch


class _CursorRows(RowList):
    """It paints from the cursor that it was last given, which its rows fit."""

    def __init__(self, name: str, controller: Controller) -> None:
        super().__init__(name)
        self._controller, self._cursor = controller, controller.cursor
        self._view = controller.cursor.view
        self.setMinimumHeight(2 * self.verticalHeader().defaultSectionSize())

    def show_view(self, view: View) -> None:
        raise NotImplementedError

    def describe(self, row: int) -> tuple[int, str, str, bool]:
        """Its kind, its text, a remark, and whether it has been decided."""
        raise NotImplementedError

    def row_text(self, row: int) -> str:
        return ", ".join(self.describe(row)[1:3])

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        (kind, text, remark, decided), theme = self.describe(row), colours()
        paint_swatch(painter, QRectF(area.x(), area.center().y() - 6, 22, 14), kind, decided)
        colour = theme.muted if decided else theme.text
        self.paint_texts(painter, area.adjusted(30, 0, 0, 0), text, remark, colour, theme.muted)


class FindingRows(_CursorRows):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Findings", controller)
        self._entries: list[int | Decision] = []
        self.chosen.connect(self._go_to)

    def show_view(self, view: View) -> None:
        self._view, self._entries = view, view.findings_and_fixes()
        current = view.recalled or view.current
        self.show_rows(len(self._entries), self._entries.index(current) if current in self._entries else -1)

    def describe(self, row: int) -> tuple[int, str, str, bool]:
        entry, compared, names = self._entries[row], self._view.compared, self._cursor.review.class_name
        if isinstance(entry, Decision):
            return *wording.about_fix(self._view, entry, names), True
        state = wording.state(compared, entry)
        remark = state or ("" if self._cursor.is_playing else chance(self._view.ranks.estimates[entry]))
        return compared.kind_of(entry), wording.caption(compared, entry, names), remark, bool(state)

    def _go_to(self, row: int) -> None:
        entry, view = self._entries[row], self._cursor.view
        self._controller.run(
            self._cursor.focus, view.recalling(entry) if isinstance(entry, Decision) else view.at(entry)
        )


class BoxRows(_CursorRows):
    """The hand-drawn boxes that the filters show. They are the first of the view's shapes."""

    def __init__(self, controller: Controller) -> None:
        super().__init__("Boxes", controller)
        self.chosen.connect(self._select)

    def show_view(self, view: View) -> None:
        self._view, ids = view, view.shapes.ids
        boxes = ids[ids >= 0].tolist()
        last = next(reversed(view.in_hand), None)
        self.show_rows(len(boxes), boxes.index(last) if last in boxes else -1)

    def is_marked(self, row: int) -> bool:
        return self._view.shapes.ids[row] in self._view.in_hand

    def describe(self, row: int) -> tuple[int, str, str, bool]:
        box, kind = self._view.shapes.boxes.at(row), Kind.of(self._view.shapes.kinds[row])
        sides = f"{box.frame.width:.0f} × {box.frame.height:.0f}"
        return (
            kind,
            self._cursor.review.class_name(box.class_id),
            sides,
            bool(self._view.shapes.settled[row]),
        )

    def _select(self, row: int) -> None:
        box, adding = int(self._view.shapes.ids[row]), Qt.KeyboardModifier.ControlModifier
        held = self._view.selection if QApplication.keyboardModifiers() & adding else ()
        shapes = [each for each in held if each != box] if box in held else [*held, box]
        self._controller.run(self._cursor.go_to_shapes, shapes)


class ImageLists(QTabWidget):
    menu_wanted = Signal(QPoint, bool)  # Its arguments are those of `Canvas.menu_wanted`.

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.findings, self.boxes = self._lists = FindingRows(controller), BoxRows(controller)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setUsesScrollButtons(False)
        self.setAccessibleName("Findings and boxes")
        for rows in self._lists:
            self.addTab(rows, "")
            rows.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            rows.customContextMenuRequested.connect(self._right_click)
            controller.focused.connect(rows.show_current)
        controller.changed.connect(self._show)

    def _show(self) -> None:
        for tab, rows in enumerate(self._lists):
            rows.show_view(self._controller.cursor.view)
            if (title := f"{rows.accessibleName()} {rows.model().rowCount():,}") != self.tabText(tab):
                self.setTabText(tab, title)

    def _right_click(self, place: QPoint) -> None:
        rows = self._lists[self.currentIndex()]
        if (row := rows.rowAt(place.y())) >= 0:
            if not rows.is_marked(row):
                rows.chosen.emit(row)
            self.menu_wanted.emit(rows.viewport().mapToGlobal(place), True)
