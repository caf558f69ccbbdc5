"""Rebind the keys."""

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QGridLayout, QKeySequenceEdit, QWidget

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.ui.commands.keymap import Keymap, shown_key
from hbb2obb_gui.ui.commands.table import COMMANDS, MENUS
from hbb2obb_gui.ui.dialogs.base import Dialog, Scrolling
from hbb2obb_gui.ui.widgets import button, named, plain_label

KEYS_EACH = 2


class ShortcutsDialog(Dialog):
    """It chooses the keys of the commands that don't have their default ones."""

    def __init__(self, parent: QWidget, keymap: Keymap) -> None:
        super().__init__(parent, "Keys", "Save")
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
        how = plain_label("Click a field, then press the new key.", "muted")
        defaults = button("Default keys", lambda: self._show(self._defaults))
        self.lay_out(how, Scrolling(grid, "Commands and their keys"), self.error, buttons=[defaults])
        self._show(keymap)
        self.accept_button.setFocus()  # A field would take even Esc as its new key.
        self.resize_within_screen(840, 560)

    def submit(self) -> None:
        keys = {
            name: tuple(dict.fromkeys(filter(None, (field.keySequence().toString() for field in fields))))
            for name, fields in self.fields.items()
        }
        owners: dict[str, str] = {}
        for name, key in ((each, key) for each, own in keys.items() for key in own):
            if (other := owners.setdefault(key, name)) != name:
                titles = f"“{COMMANDS[other].title}” and “{COMMANDS[name].title}”"
                raise InputError(f"{shown_key(key)} is the key of both {titles}. Change or clear one.")
        self.choose({name: list(own) for name, own in keys.items() if own != self._defaults.keys[name]})

    def _show(self, keymap: Keymap) -> None:
        self.error.hide()
        for name, fields in self.fields.items():
            for field, key in zip(fields, (*keymap.keys[name], "", ""), strict=False):
                field.setKeySequence(QKeySequence(key))


def _field(name: str) -> QKeySequenceEdit:
    return named(QKeySequenceEdit(clearButtonEnabled=True, maximumSequenceLength=1), name)
