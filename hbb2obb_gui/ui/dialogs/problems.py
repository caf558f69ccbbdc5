"""File → Problems: all that is wrong in the dataset's files."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QStringListModel
from PySide6.QtWidgets import QListView, QWidget

from hbb2obb_gui.core.words import counted
from hbb2obb_gui.ui.dialogs.base import Dialog
from hbb2obb_gui.ui.widgets import named, plain_label

_MOST_LISTED = 2_000


class ProblemsDialog(Dialog):
    def __init__(self, parent: QWidget, entries: Sequence[tuple[str | None, str]], complete: bool) -> None:
        """Each entry is the image to choose, if any, and the message."""
        super().__init__(parent, "Problems in the files")
        self._entries = entries[:_MOST_LISTED]
        heading = f"{counted(len(entries), 'problem')}{'' if complete else ' so far'}."
        if entries:
            heading += " Double-click one to see its image."
        if len(entries) > _MOST_LISTED:
            heading += f" These are the first {_MOST_LISTED:,}; a report lists them all."
        self.list = named(QListView(wordWrap=True, spacing=3), "Problems")
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.list.setResizeMode(QListView.ResizeMode.Adjust)
        self.lay_out(plain_label(heading, wrap=True), self.list)
        self.list.setModel(QStringListModel(self.offer_remedies([text for _, text in self._entries]), self))
        self.list.activated.connect(self._activated)
        self.resize(760, 420)

    def _activated(self, index: QModelIndex) -> None:
        if image := self._entries[index.row()][0]:
            self.choose(image)
