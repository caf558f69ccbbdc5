"""Rebind the keys."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QGridLayout, QKeySequenceEdit, QScrollArea, QWidget

from hbb2obb_gui.ui.commands.keymap import Keymap, shown_key
from hbb2obb_gui.ui.commands.table import COMMANDS, MENUS
from hbb2obb_gui.ui.dialogs.forms import resize_within_screen
from hbb2obb_gui.ui.widgets import button, column, dialog_buttons, holding, named, plain_label, row

KEYS_EACH = 2


class ShortcutsDialog(QDialog):
    chosen = Signal(dict)  # The commands whose keys aren't the default.

    def __init__(self, parent: QWidget, keymap: Keymap) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self._defaults = Keymap({})
        self.fields: dict[str, list[QKeySequenceEdit]] = {}
        grid = QGridLayout()
        for place in range(KEYS_EACH):
            grid.setColumnMinimumWidth(1 + place, 150)
        for menu, commands in MENUS.items():
            grid.addWidget(plain_label(menu, "heading"), grid.rowCount(), 0)
            for command in commands:
                line, title = grid.rowCount(), command.title.removesuffix("…")
                grid.addWidget(plain_label(title), line, 0)
                self.fields[command.name] = [
                    _field(f"{title}, key {place + 1}") for place in range(KEYS_EACH)
                ]
                for place, field in enumerate(self.fields[command.name], start=1):
                    grid.addWidget(field, line, place)
        scroller = named(QScrollArea(widgetResizable=True), "Commands and their keys")
        scroller.setWidget(holding(grid))
        self.error = plain_label(role="error", wrap=True)
        how = plain_label("Click a field, then press the new key.", "muted")
        buttons = row(
            button("Default keys", lambda: self._show(self._defaults)), dialog_buttons(self, "Save")
        )
        self.setLayout(column(how, scroller, self.error, buttons, margin=14))
        self._show(keymap)
        resize_within_screen(self, 840, 560)

    def accept(self) -> None:
        keys = {
            name: tuple(dict.fromkeys(filter(None, (field.keySequence().toString() for field in fields))))
            for name, fields in self.fields.items()
        }
        owners: dict[str, str] = {}
        for name, key in ((each, key) for each, own in keys.items() for key in own):
            if (other := owners.setdefault(key, name)) != name:
                titles = f"“{COMMANDS[other].title}” and “{COMMANDS[name].title}”"
                self.error.setText(f"{shown_key(key)} is the key of both {titles}. Change or clear one.")
                return self.error.show()
        self.chosen.emit({name: list(own) for name, own in keys.items() if own != self._defaults.keys[name]})
        super().accept()

    def _show(self, keymap: Keymap) -> None:
        self.error.hide()
        for name, fields in self.fields.items():
            for field, key in zip(fields, (*keymap.keys[name], "", ""), strict=False):
                field.setKeySequence(QKeySequence(key))


def _field(name: str) -> QKeySequenceEdit:
    return named(QKeySequenceEdit(clearButtonEnabled=True, maximumSequenceLength=1), name)
