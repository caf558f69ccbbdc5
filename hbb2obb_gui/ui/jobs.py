"""Background work as the window sees it: a job whose news arrives as signals, on the GUI thread."""

import contextlib
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from hbb2obb_gui.core.errors import Cancelled, explanation
from hbb2obb_gui.core.jobs import Channel, ChildProcess, Job
from hbb2obb_gui.core.progress import Progress


class QtJob(QObject):
    """Runs `function(channel)` once. It emits `ended`, and then `succeeded`, `failed` or `cancelled`."""

    progressed = Signal(object)  # A Step.
    noticed = Signal(object)
    heard = Signal(object)  # What the function has sent.
    ended = Signal()
    succeeded = Signal(object)
    failed = Signal(object)  # A Message.
    cancelled = Signal()
    _posted = Signal(object)

    def __init__(
        self, parent: QObject, function: Callable[[Channel], Any], child: ChildProcess | None = None
    ) -> None:
        super().__init__(parent)
        self._function, self._child = function, child
        self.job: Job[Any] | None = None
        self.stopping = threading.Event()
        self.is_running = False
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def pid(self) -> int | None:
        return self.job.process.pid if self.job and self.job.process else None

    def start(self) -> None:
        progress = Progress(partial(self.post, self.progressed.emit), partial(self.post, self.noticed.emit))
        hear, ended = partial(self.post, self.heard.emit), partial(self.post, self._end)
        self.is_running = True
        try:
            self.job = Job(self._function, self._child, progress=progress, hear=hear, ended=ended)
        except OSError as error:
            self.post(self._end, error)
        else:
            self.destroyed.connect(self.job.cancel)

    def send(self, message: object) -> None:
        if self.job:
            self.job.send(message)

    def cancel(self) -> None:
        """Ask it to stop. Its signals go on until it has."""
        if self.job:
            self.job.cancel()

    def stop(self) -> None:
        """No signal follows."""
        self.is_running = False
        self.stopping.set()
        if self.job:
            self.job.stop()

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        """From any thread: make a call on the GUI thread, unless the job is stopped first."""
        if not self.stopping.is_set():
            with contextlib.suppress(RuntimeError):  # The owner may have been deleted meanwhile.
                self._posted.emit(partial(function, *arguments))

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self.stopping.is_set():
            call()

    def _end(self, start_failure: OSError | None = None) -> None:
        # This object lives as long as its parent, so it must let go of the result, which may be large.
        job, self.job, self.is_running = self.job, None, False
        self.ended.emit()
        try:
            if start_failure:
                raise start_failure
            assert job
            result = job.result()
        except Cancelled:
            self.cancelled.emit()
        except Exception as error:
            self._fail(error)
        else:
            self.succeeded.emit(result)

    def _fail(self, error: Exception) -> None:
        self.failed.emit(explanation(error))


class Worker(QtJob):
    """A job whose `work` goes on until it is stopped, such as loading pictures. Any error in it is a bug."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, lambda channel: self.work())
        self.wake = threading.Event()

    def work(self) -> None:
        raise NotImplementedError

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

    def _fail(self, error: Exception) -> None:
        raise error
