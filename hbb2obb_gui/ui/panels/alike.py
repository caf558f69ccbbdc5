"""Beside the loupe: the labelled boxes that the current finding looks most like."""

from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.boxes import same_place
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.findings.appearance import Appearances
from hbb2obb_gui.findings.crops import cut, window_around
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.ui.jobs import Worker
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.style import colours

if TYPE_CHECKING:
    from hbb2obb_gui.review.appearance.stored import Examples

_SHOWN, _TRIED = 4, 12
_SIDE, _DRAWN_SIDE, _GAP = 128, 60, 4


class _Finder(Worker):
    found = Signal(object, list)  # The appearance, and its neighbours so far, as (class name, picture).

    def __init__(self, parent: QWidget, review: Review) -> None:
        super().__init__(parent)
        self._review = review
        self._examples: tuple[str, Examples] | None = None
        self.wanted: Appearances | None = None

    def work(self) -> None:
        from hbb2obb_gui.review.appearance.stored import Examples

        appearances = self._review.comparer.appearances
        while True:
            if (appearance := self.wanted) is not None:
                if not self._examples or self._examples[0] != appearances.key:
                    self._examples = appearances.key, Examples(self._review.store.cache)
                self._serve(appearance, self._examples[1])
            self.rest()

    def _serve(self, appearance: Appearances, examples: "Examples") -> None:
        dataset = self._review.dataset
        crops: list[tuple[str, QImage]] = []
        for image, box in islice(examples.nearest(appearance), _TRIED):
            self.check()
            if len(crops) == _SHOWN or appearance is not self.wanted:
                return
            boxes = self._review.documents.get(image).boxes  # It may have been reclassed or deleted since.
            for class_id in boxes.classes[same_place(boxes.bounds, box.bounds)][:1]:
                with suppress(InputError):
                    pixels = read_image(dataset.image_path(image))
                    crop = cut(pixels, window_around([box.bounds], (pixels.shape[1], pixels.shape[0])), _SIDE)
                    picture = QImage(crop.data, _SIDE, _SIDE, 3 * _SIDE, QImage.Format.Format_BGR888).copy()
                    crops = [*crops, (dataset.names.label(class_id), picture)]
                    self.post(self.found.emit, appearance.tobytes(), crops)


class Alike(QWidget):
    """It keeps its room while boxes are judged by appearance, so that the panel doesn't jump."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._wanted = controller, b""
        self._finder: _Finder | None = None
        self.crops: list[tuple[str, QImage]] = []
        self.setAccessibleName("The labelled boxes that it looks most like")
        self.setToolTip(self.accessibleName())
        self.setFixedHeight(_DRAWN_SIDE + 2 * self.fontMetrics().height() + _GAP)
        self.hide()
        controller.changed.connect(self._want)

    def stop(self) -> None:
        if self._finder:
            self._finder.stop()

    def paintEvent(self, event: QPaintEvent) -> None:
        width, metrics = self.width() // _SHOWN, self.fontMetrics()
        side = min(_DRAWN_SIDE, width - _GAP)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setPen(QColor(colours().muted))
            painter.drawText(0, metrics.ascent(), "Looks most like" if self.crops else "")
            painter.translate(0, metrics.height())
            for place, (name, picture) in enumerate(self.crops):
                painter.drawImage(QRect(place * width, 0, side, side), picture)
                text = metrics.elidedText(name, Qt.TextElideMode.ElideRight, width - _GAP)
                painter.drawText(place * width, side + metrics.ascent() + _GAP // 2, text)

    def _want(self) -> None:
        review, appearance = self._controller.review, self._controller.cursor.appearance
        self.setVisible(bool(review.comparer.appearances.key))
        wanted = b"" if appearance is None else appearance.tobytes()
        if wanted != self._wanted:
            self._wanted = wanted
            self._show(wanted, [])
            if not self._finder:
                self._finder = _Finder(self, review)
                self._finder.found.connect(self._show)
                self._finder.start()
            self._finder.wanted = appearance
            self._finder.wake.set()

    def _show(self, appearance: bytes, crops: list[tuple[str, QImage]]) -> None:
        if appearance == self._wanted:
            self.crops = crops
            self.setAccessibleDescription(", ".join(name for name, _ in crops))
            self.update()
