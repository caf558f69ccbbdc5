"""Share the cores and the minutes among the folds. Times are `time.monotonic()`'s, which processes share."""

import os
import time
from collections.abc import Callable, Iterator, Sequence

import psutil

_MOST_THREADS = 4  # A model this small gets no faster with more.
_ENOUGH_CORE_SECONDS = 8 * 60  # For one fold.
_LEAST_TRAINING_SHARE = 0.3
_LEAST_STEPS = 5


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
