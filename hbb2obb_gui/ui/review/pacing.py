"""Keep background Python from holding up the GUI thread, with which it shares the interpreter."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from hbb2obb_gui.ui.jobs import Worker

QUIET_AFTER_INPUT = 0.1  # Seconds: long enough for a key to bring up another image.
NICENESS = 5  # Any more, and a thread could starve while it holds the interpreter's lock.


def yield_the_cores() -> None:
    """Lower the calling thread's priority, and that of the threads it starts. Only Linux has one a thread."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(NICENESS)


@contextlib.contextmanager
def pausing_throughout(pause: Callable[[], None]) -> Iterator[None]:
    """For long work that knows nothing of the window: `pause` runs before each of its Python calls."""

    def before(frame: object, event: str, argument: object) -> None:
        if event == "call":
            pause()

    earlier = sys.getprofile()
    sys.setprofile(before)
    try:
        yield
    finally:
        sys.setprofile(earlier)


class Pacer:
    def __init__(self) -> None:
        self._quiet_until = 0.0

    def input_arrived(self) -> None:
        self._quiet_until = time.monotonic() + QUIET_AFTER_INPUT

    def pause(self, worker: Worker) -> None:
        """Call between small pieces of work."""
        self.wait()
        worker.check()

    def wait(self) -> None:
        if (seconds := self._quiet_until - time.monotonic()) > 0:
            time.sleep(seconds)
