"""Run a function in the background: in a thread, or in a child process that ends with its parent.

A child's messages are pickled, over its standard input and output. No other program can write to those.
`multiprocessing` is not used, because it imports the user's script again in each child.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Generic, NamedTuple, TypeVar, cast

from msgspec import Struct, field

from hbb2obb_gui.core.errors import Cancelled, InputError, ReviewError, explanation
from hbb2obb_gui.core.progress import SILENT, Progress, Step

_T = TypeVar("_T")
NICENESS = 5  # Any more, and a thread could starve while it holds the interpreter's lock.
_THREAD_NAME = "hbb2obb-job"
_SHOWN_EVERY_SECONDS = 0.05


class Channel(Progress, frozen=True):
    """The Progress that a job's function gets. A job that goes on serving its owner also has messages."""

    send: Callable[[Any], None] = lambda message: None
    inbox: SimpleQueue[Any] = field(default_factory=SimpleQueue)


class ChildProcess(Struct, frozen=True):
    """Makes a job run in a process of its own. Its function, messages and result must be picklable."""

    low_priority: bool = False
    environment: Mapping[str, str] = {}
    log: Path | None = None  # Takes what the child prints.
    grace: float = 0  # The seconds that it gets to end by itself, once it is cancelled or its parent dies.
    clean_up: Callable[[], object] | None = None  # Runs in the child, if it is cut off after that.


class ChildDied(ReviewError):
    def __init__(self, status: int) -> None:
        super().__init__(f"Its process ended with status {status}.")
        self.status = status


class _Notice(NamedTuple):
    content: Any


class _Ending(NamedTuple):
    result: Any = None
    error: Exception | None = None


class Job(Generic[_T]):
    """Starts `function(channel)` at once. Raises OSError if its process can't be started.

    A background thread passes the function's steps and notices to `progress`, and what it sends to `hear`.
    It calls `ended` last. Threads are daemons, so one that is deep in a model can't keep the program alive.
    """

    def __init__(
        self,
        function: Callable[[Channel], _T],
        child: ChildProcess | None = None,
        *,
        progress: Progress = SILENT,
        hear: Callable[[Any], None] = lambda message: None,
        ended: Callable[[], None] = lambda: None,
    ) -> None:
        self._progress, self._hear, self._ended = progress, hear, ended
        self._grace = child.grace if child else 0
        self._cancelled = threading.Event()
        self._messages: SimpleQueue[Any] = SimpleQueue()  # On their way to the function.
        self._ending: _Ending | None = None
        self.running = True
        self.process = _spawn(child) if child else None
        if self.process:
            self.send((function, child))
            self._thread = threading.Thread(target=self._listen_to_child, name="from-child", daemon=True)
        else:
            self._thread = threading.Thread(target=self._run, args=[function], name=_THREAD_NAME, daemon=True)
        self._thread.start()

    def send(self, message: object) -> None:
        """Put a message into the function's inbox, without waiting."""
        self._messages.put(pickle.dumps(message, pickle.HIGHEST_PROTOCOL) if self.process else message)

    def cancel(self) -> None:
        """Ask the function to stop."""
        self._cancelled.set()
        self._messages.put(None)  # Closes the child's pipe, or wakes a thread that waits for a message.

    def stop(self) -> None:
        """Cancel it. A child is gone when this returns, but a thread ends only at its next check."""
        self.cancel()
        if self.process and not self.wait(self._grace):
            self.process.kill()
            self.wait()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait up to `seconds` for it to end, and give whether it has."""
        self._thread.join(seconds)
        return not self.running

    def finish(self, progress: Progress = SILENT) -> _T:
        """Wait for the result. If `progress` is cancelled meanwhile, so is the job."""
        try:
            while not self.wait(_SHOWN_EVERY_SECONDS):
                progress.check()
        finally:
            self.stop()
            self.wait(0.2)  # Time for a thread to remove its partial files.
        return self.result()

    def result(self) -> _T:
        """What the ended function gave. Raises its error, Cancelled or ChildDied."""
        if self._ending is None:
            raise Cancelled
        if self._ending.error:
            raise self._ending.error
        return cast(_T, self._ending.result)

    def _run(self, function: Callable[[Channel], _T]) -> None:
        try:
            self._ending = _Ending(function(_channel(self._take, self._messages, self._cancelled)))
        except Exception as error:
            self._ending = _Ending(error=error)
        self.running = False
        self._ended()

    def _take(self, message: object) -> None:
        if isinstance(message, Step):
            self._progress.show(message)
        elif isinstance(message, _Notice):
            self._progress.notice(message.content)
        elif isinstance(message, _Ending):
            self._ending = message
        else:
            self._hear(message)

    def _listen_to_child(self) -> None:
        assert self.process and self.process.stdout
        writer = threading.Thread(target=self._write_to_child, name="to-child", daemon=True)
        writer.start()
        with self.process.stdout as pipe:
            for message in _unpickled(pipe):
                self._take(message)
        self._messages.put(None)
        self.process.wait()
        writer.join()
        if self._ending is None and not self._cancelled.is_set():
            self._ending = _Ending(error=ChildDied(self.process.returncode))
        self.running = False
        self._ended()

    def _write_to_child(self) -> None:
        assert self.process and self.process.stdin
        with contextlib.suppress(OSError), self.process.stdin as pipe:
            for message in iter(self._messages.get, None):
                pipe.write(message)
                pipe.flush()


def wait_for_threads(seconds: float) -> bool:
    """Whether every job that runs in a thread has ended in time."""
    deadline = time.monotonic() + seconds
    threads = [thread for thread in threading.enumerate() if thread.name == _THREAD_NAME]
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return not any(thread.is_alive() for thread in threads)


def _channel(send: Callable[[Any], None], inbox: SimpleQueue[Any], cancelled: threading.Event) -> Channel:
    shown, shown_at = Step(), 0.0

    def show(step: Step) -> None:
        """Passes on a stage's first and last steps, one for each per cent, and some as time goes by."""
        nonlocal shown, shown_at
        now = time.monotonic()
        has_moved = abs((step.share or 0) - (shown.share or 0)) >= 0.01 or step.share == 1
        if step.stage != shown.stage or has_moved or now > shown_at + _SHOWN_EVERY_SECONDS:
            shown, shown_at = step, now
            send(step)

    return Channel(show, lambda content: send(_Notice(content)), cancelled.is_set, send, inbox)


def _spawn(child: ChildProcess) -> "subprocess.Popen[bytes]":
    # The child imports this copy of the package, and no other that may be installed.
    home = str(Path(__file__).parents[2])
    path = f"import sys; sys.path.insert(0, {home!a}); import {__package__}; del sys.path[0]"
    code = f"{path}; from {__name__} import serve_parent; serve_parent({child.low_priority})"
    with Path(child.log or os.devnull).open("wb") as errors:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", code],  # -P keeps the working folder's modules out.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env={**os.environ, "PYTHONIOENCODING": "utf-8", **child.environment},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def serve_parent(low_priority: bool) -> None:
    """The main function of every child."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl+C too, and stops its children.
    from_parent, to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What libraries print goes to the log.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # On Windows, a pending read of stdin blocks imports.
    sending, cancelled = threading.Lock(), threading.Event()
    inbox: SimpleQueue[Any] = SimpleQueue()

    def send(message: object) -> None:
        with sending, contextlib.suppress(OSError):  # `listen` deals with a parent that has gone.
            to_parent.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            to_parent.flush()

    def listen(child: ChildProcess) -> None:
        """The pipe closes when the parent cancels the job, or dies."""
        try:
            for message in _unpickled(from_parent):
                inbox.put(message)
            cancelled.set()
            time.sleep(child.grace)
            if child.clean_up:
                child.clean_up()
        finally:
            os._exit(1)

    try:
        if low_priority:
            import psutil

            process = psutil.Process()
            process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(process.nice(), NICENESS)))
        function, child = pickle.load(from_parent)
        threading.Thread(target=listen, args=[child], daemon=True).start()
        send(_Ending(function(_channel(send, inbox, cancelled))))
    except Cancelled:
        pass
    except Exception as error:
        traceback.print_exc()
        # Only its message travels, as not every exception can be unpickled.
        kind = InputError if isinstance(error, InputError) else ReviewError
        send(_Ending(error=kind(explanation(error))))
    os._exit(0)  # Tearing torch down would keep the user waiting for another second.


def _unpickled(pipe: IO[bytes]) -> Iterator[Any]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):  # The sender may die mid-message.
        while True:
            yield pickle.load(pipe)
