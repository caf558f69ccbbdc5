"""The window's end of the index's child process: hand its news to the cursor, and keep it alive."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QTimer

from hbb2obb_gui.core.jobs import ChildProcess
from hbb2obb_gui.core.messages import Message, joined
from hbb2obb_gui.review.cursor import meanwhile
from hbb2obb_gui.review.cursor.cursor import Cursor
from hbb2obb_gui.review.index.build import ONE_THREAD
from hbb2obb_gui.review.index.index import News
from hbb2obb_gui.review.index.service import NewDetections, ScanEnded, StartOver, keep_indexing
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.shell.banners import Banners

WORK_SECONDS, BREAK_MS = 0.006, 4  # The window takes news in for so long, then sees to keys and painting.
FIRST_RESTART_MS, LAST_RESTART_MS = 200, 60_000
STEADY_SECONDS = 60  # A child that lived so long is restarted at once.


class Indexing(QObject):
    def __init__(self, parent: QObject, cursor: Cursor, run: Callable[..., object], banners: Banners) -> None:
        super().__init__(parent)
        self._review, self._cursor, self._run = cursor.review, cursor, run
        self._banners = banners
        self.job = QtJob(self)
        self.job.heard.connect(self._hear)
        self.job.failed.connect(self._try_again)
        self.is_held = False  # Another thread is changing the review.
        self._inbox: deque[tuple[int, News]] = deque()
        self._serial, self._started, self._restart_ms = 0, 0.0, FIRST_RESTART_MS
        self._timer = QTimer(self, singleShot=True, interval=BREAK_MS)
        self._timer.timeout.connect(self._work)
        self._restart = QTimer(self, singleShot=True)
        self._restart.timeout.connect(self.start)

    @property
    def is_idle(self) -> bool:
        return not self._inbox and not self._review.upkeep.has_work

    def start(self) -> None:
        self._started = time.monotonic()
        child = ChildProcess(low_priority=True, environment=ONE_THREAD)
        self.job.start(partial(keep_indexing, self._review.guest), child=child)
        self.start_over()

    def start_over(self) -> None:
        """By the review's criteria as they are now."""
        self._serial += 1
        self.job.send(StartOver(self._serial, self._review.comparer.criteria))

    def detections_arrived(self, image: str) -> None:
        self.job.send(NewDetections(image))

    def scan_ended(self) -> None:
        self.job.send(ScanEnded())

    def hold(self, held: bool) -> None:
        self.is_held = held
        self.wake()

    def restart(self) -> None:
        if self.job.is_running:
            self.start()

    def wake(self) -> None:
        if not (self.is_idle or self.is_held or self._timer.isActive()):
            self._timer.start()

    def _hear(self, message: tuple[int, News]) -> None:
        self._inbox.append(message)
        self.wake()

    def _work(self) -> None:
        until = time.monotonic() + WORK_SECONDS
        while not (self.is_idle or self.is_held) and time.monotonic() < until:
            if self._review.upkeep.has_work:
                self._run(meanwhile.work, self._cursor)
            elif (message := self._inbox.popleft())[0] in (0, self._serial):
                self._run(meanwhile.take, self._cursor, message[1])
        self.wake()

    def _try_again(self, cause: Message) -> None:
        if time.monotonic() > self._started + STEADY_SECONDS:
            self._restart_ms = FIRST_RESTART_MS
        self._restart.start(self._restart_ms)
        self._restart_ms = min(4 * self._restart_ms, LAST_RESTART_MS)
        restarted = "Comparing the dataset was interrupted, and is restarted."
        is_safe = "Your work is not affected."
        self._banners.post("index", joined(" ", [restarted, cause, is_safe]))
