"""Run long work that changes the review in a thread, while the window stays painted but takes no input."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import progress_text
from hbb2obb_gui.ui.dialogs.forms import progress_bar, show_progress
from hbb2obb_gui.ui.jobs import Job
from hbb2obb_gui.ui.widgets import column, plain_label

_T = TypeVar("_T")


class _Waiting(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(
            parent, Qt.WindowType.Dialog | Qt.WindowType.CustomizeWindowHint | Qt.WindowType.WindowTitleHint
        )
        self.setWindowTitle("One moment")
        self._label = plain_label("Working…")
        self._bar = progress_bar()
        self._bar.setMinimumWidth(320)
        self.setLayout(column(self._label, self._bar, margin=18))

    def show_progress(self, stage: str, done: int, total: int) -> None:
        self._label.setText(progress_text(stage, done, total))
        show_progress(self._bar, done, total)

    def reject(self) -> None:
        """Esc does nothing: stopping would leave the work half done."""


def wait_for(parent: QWidget, task: Callable[[Progress], _T]) -> _T:
    """Gives the task's result, or raises its exception."""
    results: list[_T] = []
    errors: list[Exception] = []

    def run(progress: Progress) -> None:
        try:
            results.append(task(progress))
        except Exception as error:
            errors.append(error)

    dialog = _Waiting(parent)
    job = Job(dialog, run)
    job.progressed.connect(dialog.show_progress)
    job.succeeded.connect(dialog.accept)
    job.start()
    dialog.exec()
    dialog.deleteLater()
    if errors:
        raise errors[0]
    return results[0]
