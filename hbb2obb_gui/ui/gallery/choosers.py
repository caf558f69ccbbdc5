"""A drop-down list of values with their counts."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox


class Chooser(QComboBox):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keys with the page.
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(18)
        self.setMinimumWidth(90)
        self.setMaxVisibleItems(24)

    def fill(self, entries: Sequence[tuple[int | None, str, int | None]], current: int | None) -> None:
        """Each entry is a value, its title and perhaps its count. No signal is sent."""
        with QSignalBlocker(self):
            self.clear()
            for value, title, count in entries:
                self.addItem(title if count is None else f"{title} ({count:,})", value)
                if value == current:
                    self.setCurrentIndex(self.count() - 1)
