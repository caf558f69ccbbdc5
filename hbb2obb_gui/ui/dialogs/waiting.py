"""Run long work that changes the review in a thread, while the window stays painted but takes no input."""

from collections.abc import Callable
from typing import TypeVar, cast

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from hbb2obb_gui.core.progress import Progress, Step
from hbb2obb_gui.ui.dialogs.forms import progress_bar, show_progress
from hbb2obb_gui.ui.jobs import QtJob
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

    def show_progress(self, step: Step) -> None:
        self._label.setText(str(step))
        show_progress(self._bar, step)

    def reject(self) -> None:
        """Esc does nothing: stopping would leave the work half done."""


def wait_for(parent: QWidget, task: Callable[[Progress], _T]) -> _T:
    """Gives the task's result, or raises its exception."""
    dialog = _Waiting(parent)
    signals = QtJob(dialog, task)
    signals.progressed.connect(dialog.show_progress)
    signals.ended.connect(dialog.accept)
    signals.start()
    job = signals.job
    assert job  # Only a process can fail to start.
    dialog.exec()
    dialog.deleteLater()
    return cast(_T, job.result())
