"""Show the package's messages in a dialog, in the window's words and with buttons for their remedies."""

from collections.abc import Container, Sequence
from functools import partial

from PySide6.QtCore import QModelIndex, QStringListModel, Signal
from PySide6.QtGui import QAction, QFontDatabase
from PySide6.QtWidgets import QDialog, QLabel, QListView, QPlainTextEdit, QWidget

from hbb2obb_gui.core.words import counted
from hbb2obb_gui.ui.remedies import BUTTONS, commands_for, for_window
from hbb2obb_gui.ui.widgets import button, column, dialog_buttons, named, open_dialog, plain_label, row

_MOST_LISTED = 2_000


class RemedyButtons(QWidget):
    """Each closes the dialog and runs a command of the window."""

    def __init__(self, dialog: QDialog, own_command: str = "", own_options: Container[str] = ()) -> None:
        """`own_command` opened this dialog. It needs no button, and nor do the dialog's `own_options`."""
        super().__init__()
        self._own_options = own_options
        self._buttons = {
            command: button(text, partial(run_instead, dialog, command))
            for command, text in BUTTONS.items()
            if command != own_command
        }
        self.setLayout(row(*self._buttons.values(), None))
        self.offer_for([])

    def offer_for(self, messages: Sequence[str]) -> list[str]:
        """Show the buttons that these messages call for, and give the messages' texts for the window."""
        wanted = self._buttons.keys() & {
            command for each in messages for command in commands_for(each, self._own_options)
        }
        for command, each in self._buttons.items():
            each.setVisible(command in wanted)
        self.setHidden(not wanted)
        return list(map(for_window, messages))

    def show_in(self, label: QLabel, message: str) -> None:
        """An empty string hides the label."""
        label.setText(self.offer_for([message])[0])
        label.setVisible(bool(message))


def error_label() -> QLabel:
    """Hidden until it has something to say."""
    label = plain_label(role="error", wrap=True)
    label.hide()
    return label


def run_instead(dialog: QDialog, command: str) -> None:
    parent = dialog.parentWidget()
    action = parent and parent.window().findChild(QAction, command)
    assert action
    dialog.reject()
    action.trigger()


def show_text(parent: QWidget, title: str, text: str) -> None:
    """A command's output, whose columns need a fixed-width font."""
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    view, remedies = named(QPlainTextEdit(readOnly=True), title), RemedyButtons(dialog)
    view.setPlainText(remedies.offer_for([text])[0])
    view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    dialog.setLayout(column(view, remedies, dialog_buttons(dialog, "", "Close"), margin=14))
    dialog.resize(720, 420)
    open_dialog(dialog)


class ProblemsDialog(QDialog):
    chosen = Signal(str)

    def __init__(self, parent: QWidget, entries: Sequence[tuple[str | None, str]], complete: bool) -> None:
        """Each entry is the image to open, if any, and the message."""
        super().__init__(parent)
        self.setWindowTitle("Problems in the files")
        self._entries = entries[:_MOST_LISTED]
        heading = f"{counted(len(entries), 'problem')}{'' if complete else ' so far'}."
        if entries:
            heading += " Double-click one to see its image."
        if len(entries) > _MOST_LISTED:
            heading += f" These are the first {_MOST_LISTED:,}; a report lists them all."
        self.list = named(QListView(wordWrap=True, spacing=3), "Problems")
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.list.setResizeMode(QListView.ResizeMode.Adjust)
        remedies = RemedyButtons(self)
        self.list.setModel(QStringListModel(remedies.offer_for([text for _, text in self._entries]), self))
        self.list.activated.connect(self._choose)
        parts = plain_label(heading, wrap=True), self.list, remedies, dialog_buttons(self, "", "Close")
        self.setLayout(column(*parts, margin=14))
        self.resize(760, 420)

    def _choose(self, index: QModelIndex) -> None:
        if image := self._entries[index.row()][0]:
            self.accept()
            self.chosen.emit(image)
