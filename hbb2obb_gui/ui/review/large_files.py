"""Write large label files, and read them again after another program has, while the annotator goes on."""

import threading
import time
from collections.abc import Callable

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication

from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.review.controller import Controller

REST = 10  # After a save, the next one that nobody asked for waits this many times as long as it took.


class LargeFiles(QObject):
    saved = Signal(list, int)  # The images, and the number of files.
    failed = Signal(object)  # A Message.
    needs_answer = Signal(bool, object)  # The arguments for `Saving.save`, which can ask the user.

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self._files = controller, controller.review.dataset.files
        self._job = QtJob(self)
        self._job.failed.connect(self._ended)
        self._finish: Callable[[str | None], None] | None = None  # Ends a save, and is given its failure.
        self._failure: str | None = None
        self._is_wanted = self._was_asked = False
        self._not_before = 0.0
        self._files.gui_thread = threading.get_ident()

    def save_soon(self, asked: bool) -> None:
        self._is_wanted = True
        self._was_asked |= asked
        self.go_on()

    def go_on(self) -> None:
        """Not behind a dialog, whose own thread may be changing the review."""
        if QApplication.activeModalWidget() or self._job.is_running:
            return
        if finish := self._finish:
            self._finish = None
            finish(self._failure)
        if self._job.is_running or not self._files.is_large:
            return
        if self._files.is_outdated:
            self._job.start(lambda progress: self._files.refresh(), lambda _: self._ended(None))
        elif self._was_asked or (self._is_wanted and time.monotonic() >= self._not_before):
            self._save()

    def _save(self) -> None:
        review, began = self._controller.review, time.monotonic()
        but = None if self._was_asked else self._controller.cursor.image
        self._is_wanted = self._was_asked = False
        review.watcher.poll()
        images = [image for image in review.documents.unsaved_images() if image != but]
        save, failures = review.documents.begin_save(images)

        def finish(failure: str | None) -> None:
            review.documents.end_save()
            self._not_before = time.monotonic() + REST * (time.monotonic() - began)
            if failure:
                return self.failed.emit(failure)
            left = set(save.documents).intersection(review.documents.unsaved_images())
            self._is_wanted |= bool(left)
            self._was_asked |= bool(left) and but is None
            self.saved.emit(images, save.files_written)

        if failures:
            self.needs_answer.emit(but is None, but)
        elif images:
            self._finish = finish
            self._job.start(lambda progress: save.run(), lambda _: self._ended(None))

    def _ended(self, failure: str | None) -> None:
        self._failure = failure
        self.go_on()
