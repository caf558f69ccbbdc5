"""The detector's thread: the image on screen first, then those ahead, then the rest of the dataset."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.core.crash_log import explained
from hbb2obb_gui.core.errors import Cancelled, InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.weights.downloads import DownloadNeeded
from hbb2obb_gui.review.detections import ModelSource, make_source
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.ui.jobs import Worker

REPORT_EVERY = 0.2  # Seconds.
RATE_MEMORY = 0.8  # The weight of the earlier images in the running estimate of the time per image.
NICENESS = 5  # Any more, and the thread could starve while it holds the interpreter's lock.


@dataclass(frozen=True)
class ScanProgress:
    done: int
    total: int
    seconds_left: float | None


class DetectionWorker(Worker):
    """Results go into the cache under their image's content; the signal only says which image has some."""

    prepared = Signal(object)  # The DetectionSource.
    detected = Signal(str)
    busy = Signal(str, object, object)  # The work's name, steps done and total; no name once it is over.
    scanned = Signal(object)  # ScanProgress.
    noticed = Signal(str)
    needs_download = Signal()
    failed = Signal(str)

    def __init__(
        self,
        parent: QObject,
        session: Session,
        images: list[str],
        pixels: Callable[[str], Image],
    ) -> None:
        """`images` may still be growing."""
        super().__init__(parent)
        self._images, self._pixels, self._cache = images, pixels, session.store.cache
        self._allow_download = session.settings.model_was_named
        progress = Progress(self._report_busy, partial(self.post, self.noticed.emit), self.stopping.is_set)
        self._source = make_source(
            session.settings, session.dataset, session.store, progress, interactive=True
        )
        self._wanted: Sequence[str] = ()
        self._unreadable: set[str] = set()
        self._position = 0
        self._seconds_each: float | None = None
        self._reported = 0.0
        self._loaded = self._must_rewind = False
        self.paused = False

    def want(self, images: Sequence[str]) -> None:
        self._wanted = tuple(images)
        self.wake.set()

    def scan_again(self) -> None:
        self._must_rewind = True
        self.wake.set()

    def stop(self) -> None:
        super().stop()
        self._source.close()

    def work(self) -> None:
        if sys.platform == "linux":  # Only there has a thread a priority, which those it starts inherit.
            with contextlib.suppress(OSError):
                os.nice(NICENESS)
        try:
            self._report_busy("Preparing the detector")
            self._source.prepare(self._allow_download)
            self._report_busy("")
            self.post(self.prepared.emit, self._source)
            while True:
                self.wake.clear()
                if self._must_rewind:
                    self._must_rewind, self._position, self._unreadable = False, 0, set()
                self._serve_wanted()
                if isinstance(self._source, ModelSource) and not self.paused:
                    self._scan(self._source)
                self.wake.wait()
                self.check()
        except DownloadNeeded:
            self.post(self.needs_download.emit)
        except Cancelled:
            raise
        except Exception as error:
            self.post(self.failed.emit, explained(error))

    def _serve_wanted(self) -> None:
        while image := next(filter(self._is_missing, self._wanted), None):
            if not isinstance(self._source, ModelSource):
                return
            self._load(self._source)
            if image not in self._wanted:  # Loading takes a while, and the annotator has moved on.
                continue
            self._report_busy("Detecting")
            self._detect(self._source, image)
            self._report_busy("")
            self.post(self.detected.emit, image)

    def _detect(self, source: ModelSource, image: str) -> None:
        try:
            pixels = source.pixels(image, self._pixels)
        except InputError:  # The image's fault, not the detector's.
            self._unreadable.add(image)
        else:
            source.detect(image, lambda: pixels)

    def _scan(self, source: ModelSource) -> None:
        """Until the end, or until something more urgent comes up."""
        if self._skip_to_missing(self.wake.is_set):
            self._load(source)
            last = time.monotonic()
            # The runtime reads ahead, so it must not move `_position`: an early end would skip those images.
            ahead = (image for image in self._images[self._position :] if self._is_missing(image))
            with contextlib.closing(source.detect_many(ahead)) as results:  # type: ignore[type-var]
                for image, failure in results:
                    if failure:
                        self._unreadable.add(image)
                    self.post(self.detected.emit, image)
                    took, last = time.monotonic() - last, time.monotonic()
                    before = took if self._seconds_each is None else self._seconds_each
                    self._seconds_each = RATE_MEMORY * before + (1 - RATE_MEMORY) * took
                    if not self._skip_to_missing(self._should_give_way):
                        break
            self.wake.set()  # The next round scans what is left.
        self._report_scan(always=True)

    def _skip_to_missing(self, interrupted: Callable[[], bool]) -> bool:
        """Move the position on to an image that has no detections. False at the end, or if interrupted."""
        while self._position < len(self._images) and not interrupted():
            self._report_scan()
            if self._is_missing(self._images[self._position]):
                return True
            self._position += 1
        return False

    def _should_give_way(self) -> bool:
        return self.paused or any(map(self._is_missing, self._wanted))

    def _is_missing(self, image: str) -> bool:
        self.check()
        if image in self._unreadable:
            return False
        try:
            if self._source.lookup(image, quick=True) is not None:
                return False
            if self._source.lookup(image) is None:
                return True
        except InputError:
            self._unreadable.add(image)
        self._cache.flush()  # For the index's process.
        self.post(self.detected.emit, image)  # It has cached detections after all, or can't be read.
        return False

    def _load(self, source: ModelSource) -> None:
        if not self._loaded:
            self._report_busy("Loading the model")
            source.load()
            self._loaded = True
            self._report_busy("")

    def _report_busy(self, text: str, done: int = 0, total: int = 0) -> None:
        self.post(self.busy.emit, text, done, total)

    def _report_scan(self, always: bool = False) -> None:
        if always or time.monotonic() - self._reported > REPORT_EVERY:
            self._reported, total = time.monotonic(), len(self._images)
            left = self._seconds_each and self._seconds_each * (total - self._position)
            self.post(self.scanned.emit, ScanProgress(self._position, total, left))
