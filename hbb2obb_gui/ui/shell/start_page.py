"""What the window shows with no dataset open."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QFrame, QLabel, QListWidget, QWidget

from hbb2obb_gui.core.paths import APP_NAME, bundled
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher
from hbb2obb_gui.ui.widgets import button, column, named, plain_label, row

ICON = "resources/hbb2obb-review.svg"


class StartPage(QWidget):
    recent_chosen = Signal(Path)

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        logo = QLabel()
        logo.setPixmap(QIcon(str(bundled(ICON))).pixmap(64, 64))
        words = column(
            plain_label(APP_NAME, "title"),
            plain_label("Find the wrong and missing boxes in your labels.", "muted"),
            spacing=2,
        )
        titles = {"open": "Open a dataset…", "demo": "Try the demo", "import": "Import labels or a video…"}
        buttons = [button(title, dispatcher.actions[name].trigger) for name, title in titles.items()]
        buttons[0].setProperty("role", "primary")
        self._first = buttons[0]
        self._heading = plain_label("Recent", "heading")
        self.recent = named(QListWidget(), "Recent datasets")
        self.recent.setSpacing(3)
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.recent.itemActivated.connect(lambda item: self.recent_chosen.emit(Path(item.text())))
        drop = plain_label("Or drop a folder on this window.", "muted")
        card = QFrame()
        card.setProperty("role", "card")
        card.setFixedWidth(600)
        parts = row(logo, words, None, spacing=16), row(*buttons, None), drop, self._heading, self.recent
        card.setLayout(column(*parts, margin=30, spacing=14))
        self.setLayout(column(None, row(None, card, None), None))

    def show_recent(self, folders: list[str]) -> None:
        self.recent.clear()
        self.recent.addItems(folders)
        self.recent.setCurrentRow(0)
        for widget in (self._heading, self.recent):
            widget.setVisible(bool(folders))
        (self.recent if folders else self._first).setFocus()
