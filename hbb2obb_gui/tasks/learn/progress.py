"""How a learning run reports. It is paced by the clock, so its progress is the time that has gone."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from hbb2obb_gui.core.words import counted
from hbb2obb_gui.detector.learn.supervisor import FoldStatus

_PAUSE_SECONDS = 0.15
_TOLERATED_OVERRUN = 0.1


@dataclass(frozen=True)
class Forecast:
    done: float  # From 0 to 1. It never falls.
    seconds_left: int
    text: str


class Reporter:
    """Keeps the run's deadline, and passes its progress to `show`, which may raise to stop the run."""

    def __init__(self, seconds: float, show: Callable[[Forecast], None], warn: Callable[[str], None]) -> None:
        self.budget, self.warn, self._show = seconds, warn, show
        self._began = time.monotonic()
        self.deadline = self._began + seconds
        self._done_before = self._done = self._shown_at = 0.0
        self._warned_of_overrun = False

    @property
    def seconds_taken(self) -> float:
        return time.monotonic() - self._began

    def go_on_from(self, share: float, least_seconds: float) -> None:
        """An earlier run did this share of the work, and so spent that much of the budget."""
        self._done_before = share
        self.deadline = min(self.deadline, self._began + (1 - share) * self.budget + least_seconds)

    def say(self, text: str, end: float = 0.0) -> None:
        """Show a stage. `end` is when the run is expected to end, if that is after the deadline."""
        now = time.monotonic()
        if now - self._shown_at < _PAUSE_SECONDS:
            return
        end = max(end, self.deadline, now + 1)
        share = (now - self._began) / (end - self._began)
        self._done = max(self._done, self._done_before + (1 - self._done_before) * share)
        self._shown_at = now
        self._show(Forecast(round(self._done, 4), round(end - now), text))

    def watch(self, statuses: list[FoldStatus], folds: int) -> None:
        stage = min((status.stage for status in statuses), key=("Training", "Detecting", "Starting").index)
        numbers = sorted(each.fold + 1 for each in statuses if each.stage == stage and each.fold is not None)
        which = f": fold{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))} of {folds}" * bool(numbers)
        end = max(status.end for status in statuses)
        # While it detects, a trainer's forecast swings about, and it is too late for advice.
        overrun = max((each.end for each in statuses if each.stage == "Training"), default=0) - self.deadline
        if overrun > 30 + _TOLERATED_OVERRUN * self.budget and not self._warned_of_overrun:
            self._warned_of_overrun = True
            self.warn(
                f"This will take about {counted(round(overrun / 60), 'minute')} more than the budget: "
                "reading and detecting leave little of it for training. Give more --minutes."
            )
        self.say(stage + which, end)

    def finish(self) -> None:
        self._show(Forecast(1.0, 0, "Done"))
