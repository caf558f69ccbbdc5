"""A type-to-find list of the classes."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QListWidget, QListWidgetItem

from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.widgets import column, named

MOST_LISTED = 200
_SECOND_CLICK_MS = 250
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class ClassPicker(QDialog):
    picked = Signal(int)

    def __init__(self, controller: Controller, present: int) -> None:
        """It starts at the `present` class."""
        super().__init__(controller.widget)
        self.setWindowTitle("Set the class")
        self._present, self._colours = present, controller.class_colours
        known = controller.review.dataset.names.by_id
        self._any_id = not known  # A typed number then stands for itself.
        self._names = known or {each: str(each) for each in controller.index.class_counts()}
        # Detections that arrive meanwhile must not change which finding gets the class.
        controller.hold_still(True)
        self.finished.connect(lambda: controller.hold_still(False))
        self.search = named(QLineEdit(placeholderText="Type a name or an id"), "Find a class")
        self.list = named(QListWidget(), "Classes")
        self.list.setSpacing(2)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(self.search, self.list, margin=8))
        self.search.textChanged.connect(self._fill)
        self.search.returnPressed.connect(self._pick)
        # Closing at once would let the second half of a double click fall on the box underneath.
        self.list.itemClicked.connect(lambda: QTimer.singleShot(_SECOND_CLICK_MS, self, self._pick))
        self.list.itemDoubleClicked.connect(self._pick)
        self.search.installEventFilter(self)
        self._fill()
        self.resize(300, 300)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.KeyPress
            and event.key() in _LIST_KEYS
        ):
            QApplication.sendEvent(self.list, event)
            return True
        return False

    def _fill(self) -> None:
        typed, names = self.search.text().strip().casefold(), dict(self._names)
        if self._any_id and typed.isdecimal() and len(typed) < 7:
            names.setdefault(int(typed), typed)
        folded = {number: name.casefold() for number, name in names.items()}
        found = [number for number in names if typed in folded[number] or typed == str(number)]
        found.sort(key=lambda n: (typed not in (folded[n], str(n)), not folded[n].startswith(typed), n))
        self.list.clear()
        for number in found[:MOST_LISTED]:
            item = QListWidgetItem(
                f"{number}   {names[number]}" if names[number] != str(number) else str(number)
            )
            item.setData(Qt.ItemDataRole.UserRole, number)
            item.setData(Qt.ItemDataRole.DecorationRole, QColor(self._colours.colour(number)))
            self.list.addItem(item)
        at_present = not typed and self._present in found[:MOST_LISTED]
        self.list.setCurrentRow(found.index(self._present) if at_present else 0 if typed else -1)

    def _pick(self) -> None:
        if self.isVisible() and (item := self.list.currentItem()):
            self.picked.emit(item.data(Qt.ItemDataRole.UserRole))
            self.accept()
