"""Notices above the canvas. They never take the focus."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from hbb2obb_gui.ui.widgets import button, column, named, plain_label, plain_tooltip, row

MOST_SHOWN = 3  # The rest wait for their turn.
LONGEST_TEXT = 420
_LEVELS = ("error", "warning", "info")


@dataclass(frozen=True)
class Notice:
    text: str
    level: str = "warning"
    choices: Mapping[str, Callable[[], object]] = field(default_factory=dict, compare=False)


class Banners(QWidget):
    announced = Signal(str)  # Any thread may emit it.

    def __init__(self) -> None:
        super().__init__()
        self.notices: dict[str, Notice] = {}
        self._frames: dict[str, tuple[Notice, QFrame]] = {}
        self._frozen = False
        self._column = column(spacing=0)
        self.setLayout(self._column)
        self.setAccessibleName("Notices")
        self.announced.connect(self.announce)

    def announce(self, text: str) -> None:
        self.post(text, text)

    def post(
        self,
        topic: str,
        text: str,
        level: str = "warning",
        choices: Mapping[str, Callable[[], object]] | None = None,
    ) -> None:
        """Replaces the topic's earlier notice."""
        self.notices[topic] = Notice(text, level, choices or {})
        self._arrange()

    def clear(self, *topics: str) -> None:
        if [topic for topic in topics if self.notices.pop(topic, None)]:
            self._arrange()

    def dismiss_first(self) -> None:
        self.clear(*self._due()[:1])

    def freeze(self, frozen: bool) -> None:
        """A banner that comes or goes shifts the canvas, which must not happen during a drag."""
        if frozen != self._frozen:
            self._frozen = frozen
            self._arrange()

    def _due(self) -> list[str]:
        return sorted(self.notices, key=lambda topic: _LEVELS.index(self.notices[topic].level))[:MOST_SHOWN]

    def _arrange(self) -> None:
        if self._frozen:
            return
        due = self._due()
        for topic, (notice, frame) in list(self._frames.items()):
            if topic not in due or notice != self.notices[topic]:
                self._column.removeWidget(frame)
                frame.hide()
                frame.deleteLater()
                del self._frames[topic]
        for position, topic in enumerate(due):
            if topic not in self._frames:
                self._frames[topic] = self.notices[topic], self._frame(topic, self.notices[topic])
                self._column.insertWidget(position, self._frames[topic][1])

    def _frame(self, topic: str, notice: Notice) -> QFrame:
        long = len(notice.text) > LONGEST_TEXT
        label = plain_label(notice.text[:LONGEST_TEXT] + "…" * long, wrap=True)
        label.setToolTip(plain_tooltip(notice.text) if long else "")
        label.setMinimumWidth(80)
        close = named(QToolButton(), "Dismiss the notice")
        close.setText("✕")
        close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        close.clicked.connect(lambda: self.clear(topic))
        line = row(label, *(button(text, act, focus=False) for text, act in notice.choices.items()), close)
        line.setStretch(0, 1)
        line.setContentsMargins(12, 4, 6, 4)
        frame = named(QFrame(), notice.text)
        frame.setProperty("banner", notice.level)
        frame.setLayout(line)
        return frame
