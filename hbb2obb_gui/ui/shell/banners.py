"""Notices above the canvas. They never take the focus."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.ui.remedies import BUTTONS, commands_for, for_window
from hbb2obb_gui.ui.widgets import button, named, plain_label, plain_tooltip

MOST_SHOWN = 3  # The rest wait for their turn.
MOST_OF_HEIGHT = 0.3  # The share of the window's height beyond which further banners wait too.
LONGEST_TEXT = 420
_LEVELS = ("error", "warning", "info")
_INDENT, _GAP, _MARGIN = 12, 6, 4

Choices = Mapping[str, Callable[[], object]]  # What each button does, by its text.


@dataclass(frozen=True)
class Notice:
    text: str
    level: str = "warning"
    choices: Choices = field(default_factory=dict, compare=False)


class Banners(QWidget):
    """It has no layout, which would let a row of buttons widen the window."""

    announced = Signal(object)  # A Message. Any thread may emit it.
    cure_chosen = Signal(str)  # The name of a command.

    def __init__(self) -> None:
        super().__init__()
        self.notices: dict[str, Notice] = {}
        self._banners: dict[str, _Banner] = {}
        self._frozen = False
        self.setFixedHeight(0)
        self.setAccessibleName("Notices")
        self.announced.connect(self.announce)

    def announce(self, message: Message | str) -> None:
        self.post(str(message), message)

    def post(
        self,
        topic: str,
        message: Message | str,
        level: str = "warning",
        choices: Choices | None = None,
        *,
        model_command: str = "model",
    ) -> None:
        """Replaces the topic's earlier notice. An option that the text names becomes a button.

        `model_command` opens the dialog in which the model that the text speaks of is chosen.
        """
        buttons = dict(choices or {})
        for each in commands_for(message):
            command = model_command if each == "model" else each
            buttons.setdefault(BUTTONS[command], partial(self._cure, command, str(message)))
        self.notices[topic] = Notice(for_window(message), level, buttons)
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

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._arrange()

    def _cure(self, command: str, text: str) -> None:
        self.clear(text)  # An announcement is its own topic, and nothing else would take it back.
        self.cure_chosen.emit(command)

    def _due(self) -> list[str]:
        return sorted(self.notices, key=lambda topic: _LEVELS.index(self.notices[topic].level))[:MOST_SHOWN]

    def _arrange(self) -> None:
        if self._frozen:
            return
        due = self._due()
        for topic, banner in list(self._banners.items()):
            if topic not in due or banner.notice != self.notices[topic]:
                banner.hide()
                banner.deleteLater()
                del self._banners[topic]
        top, room, shown = 0, MOST_OF_HEIGHT * self.window().height(), list[_Banner]()
        for position, topic in enumerate(due):
            if topic not in self._banners:
                self._banners[topic] = _Banner(self, self.notices[topic], partial(self.clear, topic))
            banner = self._banners[topic]
            banner.place(top, self.width())
            fits = not shown or (len(shown) == position and top + banner.height() <= room)
            banner.setVisible(fits)
            if fits:
                top += banner.height()
                shown.append(banner)
        for banner in shown:
            banner.show_waiting((len(self.notices) - len(shown)) * (banner is shown[-1]))
        self.setFixedHeight(top)


class _Banner(QFrame):
    def __init__(self, parent: QWidget, notice: Notice, dismiss: Callable[[], None]) -> None:
        super().__init__(parent)
        self.notice = notice
        self.setAccessibleName(notice.text)
        self.setProperty("banner", notice.level)
        is_long = len(notice.text) > LONGEST_TEXT
        self._label = plain_label(notice.text[:LONGEST_TEXT].replace("\n", " ") + "…" * is_long, wrap=True)
        self._label.setToolTip(plain_tooltip(notice.text) if is_long else "")
        self._buttons = [button(text, act, focus=False) for text, act in notice.choices.items()]
        self._close = named(QToolButton(), "Dismiss the notice")
        self._close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._close.clicked.connect(lambda: dismiss())
        for part in (self._label, *self._buttons, self._close):
            part.setParent(self)
        self.ensurePolished()
        self.show_waiting(99)
        self._close.resize(self._close.sizeHint())

    def show_waiting(self, count: int) -> None:
        self._close.setText(f"+{count} ✕" if count else "✕")
        self._close.setToolTip(f"Dismiss it. {count} more waiting" if count else "")

    def place(self, top: int, width: int) -> None:
        """The buttons stand beside the text if they leave it half of the width, and else in rows below it."""
        right = width - self._close.width() - _MARGIN
        sizes = [each.sizeHint() for each in self._buttons]
        row_height = max(size.height() for size in (*sizes, self._close.size()))
        beside = right - sum(size.width() + _GAP for size in sizes)
        are_beside = not sizes or beside >= width / 2
        text_width = (beside if are_beside else right) - _INDENT - _GAP
        text_height = max(self._label.heightForWidth(text_width), row_height)
        self._label.setGeometry(_INDENT, _MARGIN, text_width, text_height)
        middle = _MARGIN + (text_height - row_height) // 2
        self._close.move(right, middle)
        x, y = (beside, middle) if are_beside else (_INDENT, _MARGIN + text_height)
        for each, size in zip(self._buttons, sizes, strict=True):
            if x > _INDENT and x + size.width() > width - _GAP:
                x, y = _INDENT, y + row_height + _MARGIN
            each.setGeometry(x, y, size.width(), row_height)
            x += size.width() + _GAP
        self.setGeometry(0, top, width, max(_MARGIN + text_height, y + row_height) + _MARGIN + 1)
