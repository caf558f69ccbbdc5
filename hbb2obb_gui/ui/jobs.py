"""Work off the GUI thread.

Threads are daemons, so one that is deep in a model can't keep the process alive after the window has closed.
"""

import contextlib
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from hbb2obb_gui.core.crash_log import explained
from hbb2obb_gui.core.errors import Cancelled
from hbb2obb_gui.core.progress import Progress

THREAD_PREFIX = "hbb2obb-"


class Listener(QObject):
    """Takes calls from other threads, and makes them on the GUI thread until it is stopped."""

    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.stopping = threading.Event()
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def stop(self) -> None:
        self.stopping.set()

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        if not self.stopping.is_set():
            with contextlib.suppress(RuntimeError):  # The owner may have been deleted meanwhile.
                self._posted.emit(partial(function, *arguments))

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self.stopping.is_set():
            call()


class Worker(Listener):
    """One background thread that runs `work`."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.wake = threading.Event()
        self._thread = threading.Thread(
            target=self._run, name=THREAD_PREFIX + type(self).__name__, daemon=True
        )

    def work(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        super().stop()
        self.wake.set()

    def check(self) -> None:
        if self.stopping.is_set():
            raise Cancelled

    def rest(self, seconds: float | None = None) -> None:
        """Sleep until there is news."""
        self.wake.wait(seconds)
        self.wake.clear()
        self.check()

    def _run(self) -> None:
        try:
            self.work()
        except Cancelled:
            pass
        except Exception as error:
            self.post(_raise, error)


class Job(Worker):
    """Run `task(progress)` once. `progress` raises Cancelled after `cancel`.

    Exactly one of `succeeded(result)`, `failed(message)` and `cancelled()` follows.
    """

    progressed = Signal(str, int, int)
    succeeded = Signal(object)
    failed = Signal(str)
    cancelled = Signal()

    def __init__(self, parent: QObject, task: Callable[[Progress], Any]) -> None:
        super().__init__(parent)
        self._task = task
        self._cancelling = False
        self._reported = 0.0

    def cancel(self) -> None:
        self._cancelling = True

    def work(self) -> None:
        try:
            self.post(self.succeeded.emit, self._task(Progress(self._show, cancelled=self._should_stop)))
        except Cancelled:
            self.post(self.cancelled.emit)
        except Exception as error:
            self.post(self.failed.emit, explained(error))

    def _should_stop(self) -> bool:
        return self._cancelling or self.stopping.is_set()

    def _show(self, text: str, done: int, total: int) -> None:
        if time.monotonic() - self._reported > 0.05:
            self._reported = time.monotonic()
            self.post(self.progressed.emit, text, done, total)


def wait_for_workers(seconds: float) -> bool:
    """Whether every background thread has ended in time."""
    deadline = time.monotonic() + seconds
    threads = [thread for thread in threading.enumerate() if thread.name.startswith(THREAD_PREFIX)]
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return not any(thread.is_alive() for thread in threads)


def _raise(error: Exception) -> None:
    raise error
