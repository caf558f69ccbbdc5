"""Share the cores and the minutes among the folds. Times are `time.monotonic()`'s, which processes share.

A run is paced by the clock, so its progress is the share of its time that has gone.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence

import psutil

from hbb2obb_gui.core.messages import advice
from hbb2obb_gui.core.progress import Progress, Step, Unit
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.detector.learn.plan import MINUTES

STARTING, TRAINING, DETECTING = "Starting", "Training", "Detecting"  # A trainer's stages.
_MOST_THREADS = 4  # A model this small gets no faster with more.
_ENOUGH_CORE_SECONDS = 8 * 60  # For one fold.
_LEAST_TRAINING_SHARE = 0.3
_LEAST_STEPS = 5
_TOLERATED_OVERRUN = 0.1


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, max(2, psutil.cpu_count(logical=False) or allowed))


def default_folds(cores: int, seconds: float) -> int:
    """More folds let each model learn from more images, which pays once each has time enough."""
    return 4 if cores >= 4 or cores * seconds >= 4 * _ENOUGH_CORE_SECONDS else 2


def share_cores(folds: Sequence[int], cores: int) -> tuple[list[list[int]], int]:
    """Each trainer's folds, and its threads. Small models train faster side by side than on many threads."""
    trainers = min(len(folds), cores)
    return [list(folds[first::trainers]) for first in range(trainers)], min(cores // trainers, _MOST_THREADS)


def training_seconds(seconds: float, detecting: float) -> float:
    """A fold's time less what detecting will take, but at least a fixed share, even if that overruns."""
    return max(seconds - detecting, _LEAST_TRAINING_SHARE * seconds, 0.0)


def by_the_clock(
    seconds: float, start: float = 0.0, clock: Callable[[], float] = time.perf_counter
) -> Iterator[float]:
    """Before each step, the share of a training that is done: from `start` to 1 in `seconds`."""
    began, steps = clock(), 0
    while True:
        passed = (clock() - began) / max(seconds, 1e-9)
        share = min(passed, steps / _LEAST_STEPS)
        if share >= 1:
            return
        yield start + (1 - start) * share
        steps += 1


class TimeBudget:
    """Keeps the run's deadline. Steps that are reported to its `progress` become steps of the whole run."""

    def __init__(self, seconds: float, progress: Progress) -> None:
        self.seconds, self._outer = seconds, progress
        self.progress = progress.showing(lambda step: self._show(step.stage))
        self._began = time.monotonic()
        self.deadline = self._began + seconds
        self._done_before = self._done = 0.0
        self._warned_of_overrun = False

    @property
    def seconds_taken(self) -> float:
        return time.monotonic() - self._began

    def go_on_from(self, share: float, least_seconds: float) -> None:
        """An earlier run did this share of the work, and so spent that much of the budget."""
        self._done_before = share
        self.deadline = min(self.deadline, self._began + (1 - share) * self.seconds + least_seconds)

    def watch(self, steps: list[Step]) -> None:
        """Report the trainers' latest steps, in which `done` is the fold's number, as one."""
        stage = min((step.stage for step in steps), key=(TRAINING, DETECTING, STARTING).index)
        alike = [step for step in steps if step.stage == stage]
        # While it detects, a trainer's forecast swings about, and it is too late for advice.
        if stage == TRAINING:
            self._warn_of_overrun(_end_of(alike) - self.deadline)
        if stage != STARTING:
            numbers = ", ".join(map(str, sorted(step.done for step in alike)))
            stage += f": {'folds' if len(alike) > 1 else 'fold'} {numbers} of {alike[0].total}"
        self._show(stage, _end_of(steps))

    def finish(self) -> None:
        self._outer.show(Step("Done", 100, 100, Unit.PERCENT))

    def _show(self, stage: str, end: float = 0.0) -> None:
        """`end` is when the run is expected to end, if that is after the deadline."""
        now = time.monotonic()
        end = max(end, self.deadline, now + 1)
        share = (now - self._began) / (end - self._began)
        self._done = max(self._done, self._done_before + (1 - self._done_before) * share)  # It never falls.
        self._outer(stage, int(100 * self._done), 100, Unit.PERCENT, end - now)

    def _warn_of_overrun(self, seconds: float) -> None:
        if seconds > 30 + _TOLERATED_OVERRUN * self.seconds and not self._warned_of_overrun:
            self._warned_of_overrun = True
            self._outer.notice(
                advice(
                    f"This will take about {counted(round(seconds / 60), 'minute')} more than the budget: "
                    "reading and detecting leave little of it for training.",
                    "Give it more time ({}).",
                    MINUTES,
                )
            )


def _end_of(steps: list[Step]) -> float:
    return time.monotonic() + max(step.seconds_left or 0 for step in steps)
