"""Run a function of this package in a child process that ends with its parent.

Messages are pickled, over the child's standard input and output. No other program can write to those.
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
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

from hbb2obb_gui.core.crash_log import explanation
from hbb2obb_gui.core.errors import InputError, ReviewError

_NICENESS = 5


class ChildDied(ReviewError):
    def __init__(self, status: int) -> None:
        super().__init__(f"Its process ended with status {status}.")
        self.status = status


class _Ending(NamedTuple):
    result: Any
    error: ReviewError | None


class Child:
    """Runs a module's `main(parent, *arguments)`, which must call `parent.listen()` first.

    A background thread calls `hear` with each message from the child, and `ended` once it has exited.
    """

    def __init__(
        self,
        module: str,
        *arguments: object,
        hear: Callable[[Any], None] = lambda message: None,
        ended: Callable[[], None] = lambda: None,
        log: Path | None = None,
        environment: Mapping[str, str] = {},
        low_priority: bool = False,
    ) -> None:
        # With -P, a stray `random.py` in the working folder is never imported.
        # This copy of the package is imported, and no other that may be installed.
        home = str(Path(__file__).parents[2])
        path = f"import sys; sys.path.insert(0, {home!a}); import {__package__}; del sys.path[0]"
        code = f"{path}; from {__name__} import serve_parent; serve_parent({module!r}, {low_priority})"
        with Path(log or os.devnull).open("wb") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**os.environ, "PYTHONIOENCODING": "utf-8", **environment},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        self.pid = self._process.pid
        self._ending: _Ending | None = None
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="to-child", daemon=True)
        self._reader = threading.Thread(target=self._read, args=(hear, ended), name="from-child", daemon=True)
        self._writer.start()
        self._reader.start()
        self.send(arguments)

    @property
    def running(self) -> bool:
        return self._process.returncode is None

    def send(self, message: object) -> None:
        """Never waits for the child."""
        self._outbox.put(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def wait(self, seconds: float | None = None) -> bool:
        """Wait up to `seconds` for it to end, and give whether it has."""
        self._reader.join(seconds)
        return not self.running

    def result(self) -> Any:
        """What the ended child's function gave. Raises its error, or ChildDied."""
        if self._ending is None:
            raise ChildDied(self._process.returncode)
        if self._ending.error:
            raise self._ending.error
        return self._ending.result

    def cancel(self) -> None:
        """The child tidies up and ends, as if this process had died."""
        self._outbox.put(None)

    def stop(self, grace: float = 0) -> None:
        """Cancel it, and kill it if it still runs after `grace` seconds."""
        self.cancel()
        if not self.wait(grace):
            self._process.kill()
            self.wait()

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            for message in iter(self._outbox.get, None):
                pipe.write(message)
                pipe.flush()

    def _read(self, hear: Callable[[Any], None], ended: Callable[[], None]) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for message in _messages(pipe):
                if isinstance(message, _Ending):
                    self._ending = message
                else:
                    hear(message)
        self.cancel()
        self._process.wait()
        self._writer.join()
        ended()


class Parent:
    """The parent, as a child sees it."""

    def __init__(self) -> None:
        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self._lock = threading.Lock()
        self._in, self._out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # What libraries print goes to the log.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # On Windows, a pending read of stdin blocks imports.

    def arguments(self) -> Any:
        return pickle.load(self._in)

    def send(self, message: object) -> None:
        with self._lock, contextlib.suppress(OSError):  # `listen` deals with a parent that has gone.
            self._out.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            self._out.flush()

    def listen(self, at_end: Callable[[], object] = lambda: None) -> None:
        """Fill the inbox from now on. Once the parent has cancelled or died, run `at_end` and exit."""

        def run() -> None:
            try:
                for message in _messages(self._in):
                    self.inbox.put(message)
                at_end()
            finally:
                os._exit(1)

        threading.Thread(target=run, daemon=True).start()

    def listen_for_stop(self, seconds: float) -> Callable[[], bool]:
        """As `listen`, with that long to tidy up before the exit. The result tells whether to stop."""
        stopped = threading.Event()

        def wait() -> None:
            stopped.set()
            time.sleep(seconds)

        self.listen(wait)
        return stopped.is_set


def serve_parent(module: str, low_priority: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl+C too, and stops its children.
    parent = Parent()
    try:
        if low_priority:
            import psutil

            process = psutil.Process()
            process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(process.nice(), _NICENESS)))
        main = import_module(module).main
        parent.send(_Ending(main(parent, *parent.arguments()), None))
    except Exception as error:
        traceback.print_exc()
        kind = InputError if isinstance(error, InputError) else ReviewError
        parent.send(_Ending(None, kind(explanation(error))))
    os._exit(0)  # Tearing torch down would keep the user waiting for another second.


def _messages(pipe: IO[bytes]) -> Iterator[Any]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):  # The sender may die mid-message.
        while True:
            yield pickle.load(pipe)
