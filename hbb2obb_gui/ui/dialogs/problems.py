"""Every problem found in the dataset's files."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QStringListModel, Signal
from PySide6.QtWidgets import QDialog, QListView, QWidget

from hbb2obb_gui.core.words import counted
from hbb2obb_gui.ui.dialogs.messages import RemedyButtons
from hbb2obb_gui.ui.widgets import column, dialog_buttons, named, plain_label

_MOST_LISTED = 2_000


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
