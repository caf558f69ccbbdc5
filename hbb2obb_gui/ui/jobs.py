"""Background work as the window sees it: a job whose news arrives as signals, on the GUI thread."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty
from typing import Any

from PySide6.QtCore import QMetaMethod, QObject, Qt, QTimer, Signal

from hbb2obb_gui.core.errors import Cancelled, explanation
from hbb2obb_gui.core.jobs import Channel, ChildProcess, Job
from hbb2obb_gui.core.progress import Progress


class QtJob(QObject):
    """Runs one function at a time: starting another stops the one before."""

    progressed = Signal(object)  # A Step.
    noticed = Signal(object)
    heard = Signal(object)  # What the function has sent.
    ended = Signal()  # However it ends. Its result, `failed` or `cancelled` follows, unless it was stopped.
    failed = Signal(object)  # A Message. If nothing is connected, the error is raised as a bug.
    cancelled = Signal()
    _posted = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job: Job[Any] | None = None
        self._run: object = None  # Identifies the running function, whose news alone is delivered.
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_running(self) -> bool:
        return self._run is not None

    @property
    def pid(self) -> int | None:
        return self._job.process.pid if self._job and self._job.process else None

    def start(
        self,
        function: Callable[[Channel], Any],
        then: Callable[[Any], object] = lambda result: None,
        child: ChildProcess | None = None,
    ) -> None:
        """`then` gets the function's result."""
        self.stop()
        self._run = object()
        post = partial(self._post, self._run)
        progress = Progress(partial(post, self.progressed.emit), partial(post, self.noticed.emit))
        hear, ended = partial(post, self.heard.emit), partial(post, self._end, then)
        try:
            self._job = Job(function, child, progress=progress, hear=hear, ended=ended)
        except OSError as error:
            post(self._end, then, error)
        else:
            self.destroyed.connect(self._job.cancel)

    def send(self, message: object) -> None:
        if self._job:
            self._job.send(message)

    def cancel(self) -> None:
        """Ask it to stop. Its signals go on until it has."""
        if self._job:
            self._job.cancel()

    def stop(self) -> None:
        if self.is_running:
            if self._job:
                self._job.stop()
            self._job = self._run = None
            self.ended.emit()

    def _post(self, run: object, function: Callable[..., object], *arguments: object) -> None:
        """From any thread: make a call on the GUI thread."""
        with suppress(RuntimeError):  # The owner may have been deleted meanwhile.
            self._posted.emit(run, partial(function, *arguments))

    def _deliver(self, run: object, call: Callable[[], object]) -> None:
        if run is self._run:
            call()

    def _end(self, then: Callable[[Any], object], start_failure: OSError | None = None) -> None:
        job, self._job, self._run = self._job, None, None
        self.ended.emit()
        try:
            if start_failure:
                raise start_failure
            assert job
            result = job.result()
        except Cancelled:
            self.cancelled.emit()
        except Exception as error:
            if not self.isSignalConnected(QMetaMethod.fromSignal(self.failed)):
                raise
            self.failed.emit(explanation(error))
        else:
            then(result)


def stop_jobs(owner: QObject) -> None:
    """Stop the jobs and the timers of the object and of all its descendants."""
    for job in owner.findChildren(QtJob):
        job.stop()
    for timer in owner.findChildren(QTimer):
        timer.stop()


def newest_message(channel: Channel, seconds: float | None = None) -> Any:
    """In a job's thread: sleep until a message comes, and skip all but the newest. None after `seconds`."""
    message = None
    with suppress(Empty):
        message = channel.inbox.get(timeout=seconds)
        while True:
            message = channel.inbox.get_nowait()
    channel.check()
    return message
