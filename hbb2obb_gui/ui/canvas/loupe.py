"""The current finding, large enough to judge while the canvas shows the whole image."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.ui.canvas.display import ImageDisplay, device_size
from hbb2obb_gui.ui.canvas.painting import BoxPainter
from hbb2obb_gui.ui.canvas.view import View
from hbb2obb_gui.ui.style.theme import colours

SHARE = 0.55  # Of the loupe; the rest is context.
MAX_ZOOM = 10


class Loupe(QWidget):
    def __init__(self, display: ImageDisplay) -> None:
        super().__init__()
        self._display = display
        self.message = ""
        self.setAccessibleName("Close-up of the current finding")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumHeight(90)
        display.view_changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        display, ratio = self._display, self.devicePixelRatioF()
        scene = display.scene
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().backdrop))
            if display.picture is None or scene.focus is None:
                painter.setPen(QColor(colours().muted))
                painter.drawText(
                    self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message
                )
                return
            view = View.showing(device_size(self), scene.focus, SHARE, MAX_ZOOM * ratio)
            painter.scale(1 / ratio, 1 / ratio)
            display.picture.render(view, display.brightness, smooth=True).paint(painter)
            if display.boxes_hidden:
                return
            boxes = BoxPainter(painter, view, ratio, self.font())
            lifted, moved = display.lifted()
            boxes.shapes(scene, boxes.place(scene, lifted), faint=True)
            boxes.behind(scene)
            if scene.proposal and not lifted:
                boxes.proposed(scene.proposal)
            elif scene.current is not None and not lifted:
                boxes.finding(scene, scene.current)
            elif scene.selection:
                boxes.selected(moved if lifted else scene.shapes.of(scene.selection), handles=False)
