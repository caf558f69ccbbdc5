"""How long work reports to its caller and hears that it should stop, and how a terminal shows it."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from hbb2obb_gui.core.errors import Cancelled
from hbb2obb_gui.core.messages import with_flags
from hbb2obb_gui.core.words import duration

_T = TypeVar("_T")
_QUIET_SECONDS = 0.5  # A stage that ends sooner gets no bar.


class Unit(StrEnum):
    """What a step counts."""

    ITEMS = "it"
    IMAGES = "image"  # The images of a scan.
    TILES = "tile"  # The tiles of one image.
    BYTES = "B"
    PERCENT = "%"  # The share of a whole run, whatever its stage.


class Step(NamedTuple):
    """How far some work has come. With no stage, nothing is under way."""

    stage: str = ""
    done: int = 0
    total: int = 0  # 0 where it is unknown.
    unit: Unit = Unit.ITEMS
    seconds_left: float | None = None

    @property
    def share(self) -> float | None:
        return self.done / self.total if self.total else None

    def __str__(self) -> str:
        if self.share is None:
            return f"{self.stage}…"
        if self.unit in (Unit.BYTES, Unit.PERCENT):
            text = f"{self.stage}: {self.share:.0%}"
        else:
            text = f"{self.stage}: {self.done:,} of {self.total:,}"
        return f"{text}, about {duration(self.seconds_left)} left" if self.seconds_left else text


class Progress(Struct, frozen=True):
    """The work calls it with the fields of a `Step`, from any thread. It may raise Cancelled."""

    show: Callable[[Step], None] = lambda step: None
    notice: Callable[[str], None] = lambda text: None
    cancelled: Callable[[], bool] = lambda: False

    def __call__(
        self,
        stage: str,
        done: int = 0,
        total: int = 0,
        unit: Unit = Unit.ITEMS,
        seconds_left: float | None = None,
    ) -> None:
        self.check()
        self.show(Step(stage, done, total, unit, seconds_left))

    def check(self) -> None:
        if self.cancelled():
            raise Cancelled

    def showing(self, show: Callable[[Step], None]) -> "Progress":
        """For a part of the work, whose steps go elsewhere."""
        return Progress(show, self.notice, self.cancelled)

    def also_cancelled_by(self, cancelled: Callable[[], bool]) -> "Progress":
        return Progress(self.show, self.notice, lambda: cancelled() or self.cancelled())


SILENT = Progress()


def tracked(things: Sequence[_T], text: str, progress: Progress) -> Iterator[_T]:
    for done, thing in enumerate(things):
        progress(text, done, len(things))
        yield thing


class _Bars:
    """Shows one bar for each stage. It takes a lock, as a detector's threads report here too."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._latest = Step()
        self._bar: Any = None

    def show(self, step: Step) -> None:
        with self._lock:
            latest = self._latest
            if step.unit is Unit.TILES and latest.unit is Unit.IMAGES:
                return  # One image's tiles must not replace the bar of the whole scan.
            is_same_run = step.unit is latest.unit is Unit.PERCENT
            if not is_same_run and (step.stage, step.total) != (latest.stage, latest.total):
                self.close()
                self._bar = _new_bar(step) if step.stage else None
            self._latest = step
            if self._bar is not None:
                if step.unit is Unit.PERCENT:
                    self._bar.set_description_str(str(step), refresh=False)
                self._bar.update(step.done - self._bar.n)

    def note(self, message: str) -> None:
        """Print a line on stderr, under the bar so far."""
        with self._lock:
            self.close()
            print(with_flags(message), file=sys.stderr)

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._latest, self._bar = Step(), None


_BARS = _Bars()  # There is one stderr.
note = _BARS.note


@contextlib.contextmanager
def progress_bars() -> Iterator[Progress]:
    """A Progress that draws on stderr."""
    try:
        yield Progress(_BARS.show, note)
    finally:
        _BARS.close()


def _new_bar(step: Step) -> Any:
    from tqdm import tqdm

    layout = None
    if step.unit is Unit.PERCENT:
        layout = "|{bar:24}| {desc}"
    elif not step.total:
        layout = "{desc} [{elapsed}]"
    return tqdm(
        desc=str(step) if step.unit is Unit.PERCENT else step.stage,
        initial=step.done,
        total=step.total or None,
        unit=step.unit.value,
        unit_scale=step.unit is Unit.BYTES,
        bar_format=layout,
        mininterval=0.1 if sys.stderr.isatty() else 5,  # A log file gets few redraws.
        maxinterval=60,
        miniters=0,
        delay=_QUIET_SECONDS if step.unit is Unit.ITEMS else 0,
    )
