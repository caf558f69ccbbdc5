"""The thread that lists the images, keeps the survey up to date and ranks the queue."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sized
from functools import partial
from itertools import chain, islice, repeat

import numpy as np
from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.geometry import Mask
from hbb2obb_gui.index.build import orphan_labels, source_warnings
from hbb2obb_gui.index.index import UNDECIDED, FindingIndex
from hbb2obb_gui.ranking.ranker import Evidence
from hbb2obb_gui.review.detections import ModelSource
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.ui.jobs import Worker
from hbb2obb_gui.ui.review.pacing import Pacer, pausing_throughout

LISTED_AT_ONCE = 2_000
BATCH_SECONDS = 0.03  # The images read in this time are ranked together.
PUBLISH_EVERY = 0.3  # Seconds; longer where publishing itself takes long.
REFIT_AT_GROWTH = 3  # The ranking is fitted again each time the scan has detected this many times more.


class _Outdated(Exception):
    pass


class SurveyWorker(Worker):
    listed = Signal(bool)  # Whether the list is complete.
    published = Signal(object, bool)  # The queue's rows, and whether every image has been surveyed.
    refitted = Signal()
    checked = Signal(dict, list)  # Orphan label files, and warnings about the detections.

    def __init__(self, parent: QObject, session: Session, survey: FindingIndex, pacer: Pacer) -> None:
        super().__init__(parent)
        self._session, self._survey, self._pause = session, survey, partial(pacer.pause, self)
        self._pacer = pacer
        self._urgent: deque[str] = deque()
        self._sweep: dict[int, None] = {}  # An ordered set, next image last.
        self._go = threading.Event()
        self._start_over = True
        self._fresh = self._fresh_when_fitted = 0
        self._scan_ended = False
        self._answers: tuple[Evidence, Mask] | None = None
        self._learnt: tuple[Evidence, Mask] | None = None
        self._orphans: dict[str, bool] | None = None
        self._needs_checks = self._needs_publishing = False
        self._publish_at = self._learn_at = 0.0  # Neither may crowd out the sweep.

    def start_over(self) -> None:
        """The detections, the thresholds or the classes have changed."""
        self._start_over = True
        self._go.set()
        self.wake.set()

    def update(self, image: str, *, newly_detected: bool = False) -> None:
        self._fresh += newly_detected
        self._urgent.append(image)
        self.wake.set()

    def scan_ended(self) -> None:
        self._scan_ended = True
        self.wake.set()

    def learn(self, answers: tuple[Evidence, Mask]) -> None:
        self._answers = answers
        self.wake.set()

    def work(self) -> None:
        images, report_at = self._session.dataset.iter_images(), 0.0
        for count in chain([64], repeat(LISTED_AT_ONCE)):  # The first few at once, for the keys.
            batch = list(islice(images, count))
            self._survey.add_images(batch)
            if len(batch) < count or time.monotonic() > report_at:  # Each report rebuilds the image list.
                self.post(self.listed.emit, len(batch) < count)
                report_at = time.monotonic() + PUBLISH_EVERY
            if len(batch) < count:
                break
            self._pause()
        self._pacer.input_arrived()  # Time for the window to take in the finished list.
        while not self._go.is_set():
            self.rest()
        while True:
            self._pause()
            if not self._step():
                self.rest(None if self._answers is self._learnt else PUBLISH_EVERY)
            elif self._needs_publishing and time.monotonic() > self._publish_at:
                self._publish()

    def _step(self) -> bool:
        survey = self._survey
        if self._start_over:
            self._start_over = False
            self._fit(survey.images, range(len(survey.images)))
            self._needs_checks = True
        elif self._urgent:
            self._survey_some(self._urgent, self._urgent.popleft)
        elif self._has_outgrown_fit():
            detected = np.flatnonzero(survey.summaries["detected"]).tolist()
            self._fit([survey.images[number] for number in detected], detected)
        elif self._answers and self._answers is not self._learnt and time.monotonic() > self._learn_at:
            started, self._learnt = time.monotonic(), self._answers
            survey.learn(*self._learnt, self._pause)
            self._needs_publishing = True
            self._learn_at = time.monotonic() + 4 * (time.monotonic() - started)
        elif self._sweep:
            self._survey_some(self._sweep, lambda: survey.images[self._sweep.popitem()[0]])
        elif self._needs_publishing:
            self._publish()
        elif self._needs_checks:
            self._needs_checks = False
            with pausing_throughout(self._pacer.wait):
                if self._orphans is None:
                    self._orphans = orphan_labels(self._session, survey.images)
                warnings = source_warnings(self._session, survey)
            self.post(self.checked.emit, self._orphans, warnings)
        else:
            return False
        return True

    def _has_outgrown_fit(self) -> bool:
        grown = self._fresh - self._fresh_when_fitted
        return grown > 0 and (
            self._scan_ended or self._fresh >= REFIT_AT_GROWTH * (self._fresh_when_fitted + 2)
        )

    def _fit(self, images: list[str], numbers: range | list[int]) -> None:
        self._fresh_when_fitted, self._scan_ended = self._fresh, False
        try:
            self._survey.fit(images, self._pause_unless_outdated)
        except _Outdated:
            return
        self._learnt = None
        self._sweep |= dict.fromkeys(reversed(numbers))
        self.post(self.refitted.emit)

    def _pause_unless_outdated(self) -> None:
        self._pause()
        if self._start_over:
            raise _Outdated

    def _survey_some(self, waiting: Sized, take: Callable[[], str]) -> None:
        # With a model, hashing is left to the detector's thread, which reports each image.
        quick, reviews = isinstance(self._session.source, ModelSource), []
        until = time.monotonic() + BATCH_SECONDS
        while len(waiting) and time.monotonic() < until:
            self._pause()
            reviews.append(self._session.review(take(), quick=quick))
        for review, current in zip(reviews, self._survey.put_all(reviews, self._pause), strict=True):
            if not current:
                self._urgent.append(review.image)
        self._needs_publishing = True

    def _publish(self) -> None:
        started, self._needs_publishing = time.monotonic(), False
        complete = not self._sweep and not self._start_over
        self.post(self.published.emit, self._survey.findings(UNDECIDED), complete)
        self._publish_at = time.monotonic() + max(PUBLISH_EVERY, 20 * (time.monotonic() - started))
