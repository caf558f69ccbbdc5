"""Run the window as a program."""

import atexit
import os
import signal
import sys
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from hbb2obb_gui import __version__
from hbb2obb_gui.core.errors import ReviewError, log_exception, reason_of
from hbb2obb_gui.core.jobs import wait_for_threads
from hbb2obb_gui.core.paths import APP_NAME, bundled
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.ui.shell.opener import NeedsImport, Opened
from hbb2obb_gui.ui.shell.start_page import ICON
from hbb2obb_gui.ui.shell.window import MainWindow
from hbb2obb_gui.ui.widgets import ask

WORKER_GRACE_SECONDS = 0.5


def make_window(
    request: Request, first: Opened | NeedsImport | Path | None, likely: bool = False
) -> MainWindow:
    window = MainWindow()
    window.opener.options = request
    if not isinstance(first, Opened):
        window.show_start_page()
    if likely:
        window.start_with_likeliest()
    if isinstance(first, Path):
        window.opener.open_folder(first)
    elif first:
        window.opener.take(first)
    window.show()
    return window


def run_window(request: Request, first: Opened | NeedsImport | Path | None, likely: bool) -> int:
    # The themes are made for Fusion. `setStyle` would take a fiftieth of the launch.
    app = QApplication.instance() or QApplication([APP_NAME, "-style", "Fusion"])
    assert isinstance(app, QApplication)
    app.setApplicationName(APP_NAME)
    app.setApplicationVersion(__version__)
    app.setDesktopFileName(APP_NAME)
    window = make_window(request, first, likely)
    sys.excepthook = ExceptionReporter(window)
    QTimer.singleShot(0, lambda: app.setWindowIcon(QIcon(str(bundled(ICON)))))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, app.closeAllWindows))
    ticker = QTimer(window, interval=250)  # Python handles signals only while its own code runs.
    ticker.timeout.connect(lambda: None)
    ticker.start()
    status = app.exec()
    if not wait_for_threads(WORKER_GRACE_SECONDS):
        _leave_at_once(status)
    return status


class ExceptionReporter:
    """An unexpected exception is logged and shown, and the window goes on."""

    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self._told: set[str] = set()

    def __call__(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, ReviewError):
            return self._window.banners.announced.emit(error.message)
        if (
            cause := f"{kind.__name__}: {reason_of(error)}"
        ) not in self._told:  # It may recur at every repaint.
            self._told.add(cause)
            text = (
                f"Something went wrong ({cause}).\n\nYour work is safe: every decision is in the review's "
                f"store, and you can go on or save.\n\nThe details are in {log_exception(error)}"
            )
            QTimer.singleShot(0, self._window, lambda: ask(self._window, "Unexpected error", text, ["OK"]))


def _leave_at_once(status: int) -> None:
    """A model can't be interrupted, and would abort the process if Python were torn down under it."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
