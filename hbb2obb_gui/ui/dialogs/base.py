"""What every dialog has: its buttons, a place for an error, and a size that fits a small screen."""

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDialog, QFrame, QLayout, QScrollArea, QVBoxLayout, QWidget

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.jobs import Job
from hbb2obb_gui.core.progress import Progress, Step
from hbb2obb_gui.ui.remedies import BUTTONS, commands_for, for_window
from hbb2obb_gui.ui.widgets import Part, ProgressBar, button, column, holding, plain_label, row

_T = TypeVar("_T")
_UNANNOUNCED_SECONDS = 0.25  # For quicker work, a dialog would only flash.
_TITLE_BAR_HEIGHT = 40


class Dialog(QDialog):
    chosen = Signal(object)  # What `choose` was given.

    def __init__(self, parent: QWidget | None, title: str, verb: str = "", command: str = "") -> None:
        """`verb` is the text of the button that accepts it, if any. `command` is the one that opens it."""
        super().__init__(parent)
        self.setWindowTitle(title)
        self.own_options: Container[str] = ()  # A remedy that names one of these needs no button.
        self.error = plain_label(role="error", wrap=True)
        self.error.hide()
        self._remedies = {
            name: button(text, partial(self.run_instead, name))
            for name, text in BUTTONS.items()
            if name != command
        }
        self.offer_remedies([])
        self.accept_button = button(verb, self.accept)
        self.reject_button = button("Cancel" if verb else "Close", self.reject)
        (self.accept_button if verb else self.reject_button).setDefault(True)

    def lay_out(self, *parts: Part, buttons: Sequence[QWidget] = ()) -> QVBoxLayout:
        """The further `buttons` stand to the left of its own."""
        own = [each for each in (self.accept_button, self.reject_button) if each.text()]
        last_rows = row(*self._remedies.values(), None), row(*buttons, None, *own)
        layout = column(*parts, *last_rows, margin=14, spacing=8)
        self.setLayout(layout)
        return layout

    def accept(self) -> None:
        try:
            self.submit()
        except ReviewError as error:
            self.show_error(error.message)

    def submit(self) -> None:
        """Do the dialog's job, and call `choose`. If it raises a ReviewError, the dialog stays open."""
        self.choose()

    def choose(self, value: object = None) -> None:
        super().accept()
        self.chosen.emit(value)

    def offer_remedies(self, messages: Sequence[str]) -> list[str]:
        """Show the buttons that these messages call for, and give the messages' texts for the window."""
        wanted = {command for each in messages for command in commands_for(each, self.own_options)}
        for command, each in self._remedies.items():
            each.setVisible(command in wanted)
        return list(map(for_window, messages))

    def show_error(self, message: str) -> None:
        """An empty one hides the last."""
        self.error.setText(self.offer_remedies([message])[0])
        self.error.setVisible(bool(message))

    def run_instead(self, command: str) -> None:
        """Close, and run a command of the window."""
        parent = self.parentWidget()
        action = parent and parent.window().findChild(QAction, command)
        assert action
        self.reject()
        action.trigger()

    def resize_within_screen(self, width: int, height: int) -> None:
        """A dialog that grows while it is open also moves up, so that its buttons stay on the screen."""
        screen = self.screen().availableGeometry()
        self.resize(QSize(width, height).boundedTo(screen.size() - QSize(0, _TITLE_BAR_HEIGHT)))
        if self.isVisible() and (below := self.frameGeometry().bottom() - screen.bottom()) > 0:
            self.move(self.x(), self.y() - below)


class Scrolling(QScrollArea):
    """As high as its content where there is room. Where there isn't, it scrolls."""

    def __init__(self, content: QLayout, name: str = "Settings") -> None:
        super().__init__(widgetResizable=True)
        self._content = holding(content)
        self.setWidget(self._content)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName(name)

    def sizeHint(self) -> QSize:
        return self._content.sizeHint()


class _Waiting(QDialog):
    progressed = Signal(object)  # A Step.
    work_ended = Signal()

    def __init__(self, parent: QWidget) -> None:
        kind = Qt.WindowType
        super().__init__(parent, kind.Dialog | kind.CustomizeWindowHint | kind.WindowTitleHint)
        self.setWindowTitle("One moment")
        self._label, self._bar = plain_label("Working…"), ProgressBar()
        self._bar.setMinimumWidth(320)
        self.setLayout(column(self._label, self._bar, margin=18))
        self.progressed.connect(self._show_progress, Qt.ConnectionType.QueuedConnection)
        self.work_ended.connect(self.accept, Qt.ConnectionType.QueuedConnection)

    def _show_progress(self, step: Step) -> None:
        self._label.setText(str(step))
        self._bar.show_share(step.share)

    def reject(self) -> None:
        """Esc does nothing: stopping would leave the work half done."""


def wait_for(parent: QWidget, task: Callable[[Progress], _T]) -> _T:
    """Run the task in a thread, while the window stays painted but takes no input. Gives its result."""
    dialog = _Waiting(parent)
    job = Job(task, progress=Progress(dialog.progressed.emit), ended=dialog.work_ended.emit)
    if not job.wait(_UNANNOUNCED_SECONDS):
        dialog.exec()
    dialog.deleteLater()
    return job.finish()
