"""Progress on stderr."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.review.index.build import DETECTING
from hbb2obb_gui.review.opening import prepare_source
from hbb2obb_gui.review.session import Session

_QUIET_SECONDS = 0.5  # A stage that ends sooner shows nothing.


class _Bars:
    """Shows one bar for each stage. It takes a lock, as the detector's threads report here too."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._stage: str | None = None
        self._bar: Any = None

    def show(self, stage: str, done: int, total: int) -> None:
        with self._lock:
            if stage != self._stage:
                self.close()
                self._stage, self._bar = stage, _new_bar(stage, done, total)
            self._bar.update(done - self._bar.n)

    def show_step(self, stage: str, done: int, total: int) -> None:
        """For the detector's own steps. Those within an image must not replace the whole run's bar."""
        if self._stage != DETECTING:
            self.show(stage, done, total)

    def note(self, message: str) -> None:
        """A line of its own, under the bar so far."""
        with self._lock:
            self.close()
            print(message, file=sys.stderr)

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._stage = self._bar = None


_BARS = _Bars()  # There is one stderr.


@contextlib.contextmanager
def progress_bars() -> Iterator[Progress]:
    try:
        yield Progress(_BARS.show, _BARS.note)
    finally:
        _BARS.close()


def prepare_detections(session: Session) -> None:
    """Load the model or the predictions. A model goes on reporting its steps here for as long as it runs."""
    with progress_bars():
        prepare_source(session, Progress(_BARS.show_step, _BARS.note))


def _new_bar(stage: str, done: int, total: int) -> Any:
    from tqdm import tqdm

    return tqdm(
        desc=stage,
        initial=done,
        total=total or None,
        unit="image" if stage == DETECTING else "it",
        unit_scale=total >= 1_000_000,
        bar_format=None if total else "{desc} [{elapsed}]",
        mininterval=0.1 if sys.stderr.isatty() else 5,  # A log file gets few redraws.
        maxinterval=60,
        miniters=0,
        delay=0 if stage == DETECTING else _QUIET_SECONDS,
    )
