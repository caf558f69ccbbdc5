"""Beside the loupe: the labelled boxes that the current finding looks most like."""

from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.boxes import same_place
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.jobs import Channel
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.findings.crops import cut, window_around
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.ui.jobs import QtJob, newest_message
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.style import colours

_SHOWN, _TRIED = 4, 12
_SIDE, _DRAWN_SIDE, _GAP = 128, 60, 4
_Crop = tuple[str, QImage]  # With its class's name.


def _keep_finding(review: Review, channel: Channel) -> None:
    """For each appearance that it is sent, it sends back the crops as they are cut."""
    from hbb2obb_gui.review.appearance.stored import Examples

    examples_for = lru_cache(1)(lambda key: Examples(review.store.cache))
    while True:
        appearance, crops = newest_message(channel), list[_Crop]()
        for image, box in islice(examples_for(review.comparer.appearances.key).nearest(appearance), _TRIED):
            if len(crops) == _SHOWN or not channel.inbox.empty():
                break
            boxes = review.documents.get(image).boxes  # It may have been reclassed or deleted since.
            for class_id in boxes.classes[same_place(boxes.bounds, box.bounds)][:1]:
                with suppress(InputError):
                    pixels = read_image(review.dataset.image_path(image))
                    crop = cut(pixels, window_around([box.bounds], (pixels.shape[1], pixels.shape[0])), _SIDE)
                    picture = QImage(crop.data, _SIDE, _SIDE, 3 * _SIDE, QImage.Format.Format_BGR888).copy()
                    crops = [*crops, (review.dataset.names.label(class_id), picture)]
                    channel.send((appearance.tobytes(), crops))


class Alike(QWidget):
    """It keeps its room while boxes are judged by appearance, so that the panel doesn't jump."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._wanted = controller, b""
        self._finder = QtJob(self)
        self._finder.heard.connect(lambda found: self._show(*found))
        self.crops: list[_Crop] = []
        self.setAccessibleName("The labelled boxes that it looks most like")
        self.setToolTip(self.accessibleName())
        self.setFixedHeight(_DRAWN_SIDE + 2 * self.fontMetrics().height() + _GAP)
        self.hide()
        controller.changed.connect(self._want)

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
            if wanted and not self._finder.is_running:
                self._finder.start(partial(_keep_finding, review))
            if wanted:
                self._finder.send(appearance)

    def _show(self, appearance: bytes, crops: list[_Crop]) -> None:
        if appearance == self._wanted:
            self.crops = crops
            self.setAccessibleDescription(", ".join(name for name, _ in crops))
            self.update()
