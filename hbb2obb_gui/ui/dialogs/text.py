"""Show a command's output."""

from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from hbb2obb_gui.ui.widgets import column, dialog_buttons, named, open_dialog


def show_text(parent: QWidget, title: str, text: str) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    view = named(QPlainTextEdit(readOnly=True), title)
    view.setPlainText(text)
    view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    dialog.setLayout(column(view, dialog_buttons(dialog, "", "Close"), margin=14))
    dialog.resize(720, 420)
    open_dialog(dialog)
