"""The canvas's mouse: select, draw, move, resize, rotate, pan and zoom. It changes no box itself."""

import math

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.ui.canvas.display import ImageDisplay
from hbb2obb_gui.ui.canvas.drag import (
    KNOB_DISTANCE,
    Drag,
    Gesture,
    grabbed,
    shapes_in,
    smallest_at,
    usual_slimness,
)
from hbb2obb_gui.ui.canvas.painting import WHITE, BoxPainter
from hbb2obb_gui.ui.style import solid_pen

REACH = 6  # How near the mouse must be to a box or a handle, in logical pixels.
DRAG_FROM = 4  # How far it must move for a click to become a drag.
ZOOM_PER_NOTCH = 1.25
_Cursor = Qt.CursorShape
_RESIZING = _Cursor.SizeHorCursor, _Cursor.SizeFDiagCursor, _Cursor.SizeVerCursor, _Cursor.SizeBDiagCursor


class Canvas(ImageDisplay):
    pressed = Signal()
    selected = Signal(list)
    drawn = Signal(object, object, bool)  # Corners, any outline, and whether it is a region to ignore.
    pointed = Signal(object)  # The first click in drawing mode, in the image's pixels.
    region_pointed = Signal(object)  # The same, while a region is being drawn.
    double_clicked = Signal()  # On the selected box.
    menu_wanted = Signal(QPoint, bool)  # Where on the screen, and whether it is for the boxes in hand.
    proposal_clicked = Signal(int)  # One of the boxes that are proposed from another image.
    reshaped = Signal(list, object)  # Shapes, and their new Boxes.
    refused = Signal(object)
    dragged = Signal()  # The drag has moved, ended or been cancelled.
    drawing_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.drag: Drag | None = None
        self.begun: Drag | None = None  # A box that a click has begun, and a second click will end.
        self.drawing = False
        self.draws_oriented = self.draws_region = False
        self._pressed_at = np.zeros(2)
        self._pointer: Floats | None = None
        self.setObjectName("canvas")
        self.setAccessibleName("Image with its boxes")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)

    def set_drawing(self, drawing: bool, region: bool = False) -> None:
        self.drawing, self.draws_region, self.begun = drawing, drawing and region, None
        self._choose_cursor()
        self.update()
        self.drawing_changed.emit()

    def cancel_drag(self) -> None:
        if self.drag:
            self.drag = None
            self.update()
            self.dragged.emit()
        if self.begun:
            self.set_drawing(True, self.draws_region)

    def zoom_at_pointer(self, notches: float) -> None:
        """With the mouse elsewhere: at the current finding, else at the middle."""
        anchor, focus = self._pointer, self.scene.focus
        if anchor is None and focus is not None and self.view.contains(focus):
            anchor = self.view.to_screen(focus).reshape(2, 2).mean(axis=0)
        self.zoom(ZOOM_PER_NOTCH**notches, np.array(self.view.screen) / 2 if anchor is None else anchor)

    def lifted(self) -> tuple[tuple[int, ...], Boxes]:
        drag = self.drag
        return (drag.shapes, drag.boxes) if drag and drag.boxes and drag.shapes else super().lifted()

    def paint_gesture(self, boxes: BoxPainter) -> None:
        drag = self.begun or self.drag
        if drag and drag.boxes and not drag.shapes and drag.gesture is not Gesture.PAN:
            pen = solid_pen(WHITE, boxes.px(1))
            pen.setStyle(Qt.PenStyle.DashLine if drag.gesture is Gesture.AREA else Qt.PenStyle.SolidLine)
            boxes.outline(drag.boxes, pen)
        elif self.drawing and self._pointer is not None:
            boxes.crosshair(self._pointer)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.pressed.emit()
        if self.drag or not self.picture:
            return
        self._pressed_at = self._pointer = self._device(event.position())
        point = self.view.to_image(self._pressed_at)
        with_shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if event.button() != Qt.MouseButton.LeftButton:
            self.drag = Drag(Gesture.PAN, point)
        elif self.begun:
            self.drag = self.begun
        elif self.drawing and self.draws_oriented and with_shift and not self.draws_region:
            self.drag = Drag(Gesture.DRAW_ALONG, point, slimness=usual_slimness(self.scene.shapes.boxes))
        elif self.drawing:
            self.drag = Drag(Gesture.DRAW, point)
        elif with_shift:
            self.drag = Drag(Gesture.AREA, point)
        else:
            self.drag = self._grab(point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer, drag = self._device(event.position()), self.drag
        if not drag or not self.picture:
            self._choose_cursor()
            if self.begun and self.picture:
                self.begun.follow(self.view.to_image(self._pointer), self.picture.size)
            if self.drawing:
                self.update()
            return
        travelled = np.abs(self._pointer - self._pressed_at).max() / self.devicePixelRatioF()
        if drag.boxes is None and travelled < DRAG_FROM and drag is not self.begun:
            return
        if drag.refusal:
            self.cancel_drag()
            return self.refused.emit(drag.refusal)
        point = self.view.to_image(self._pointer)
        drag.follow(point, self.picture.size)
        if drag.gesture is Gesture.PAN:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.set_view(self.view.panned((point - drag.start) * self.view.scale, self.picture.size))
        self.update()
        self.dragged.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.drag and not event.buttons():
            self.mouseMoveEvent(event)
        if not self.drag or event.buttons():
            return
        drag, self.drag = self.drag, None
        if drag is self.begun and self._is_tiny(drag.boxes):  # A double click, or a slip.
            pass
        elif drag.boxes is None:
            if event.button() == Qt.MouseButton.RightButton:
                self._right_click(drag.start, event.globalPosition().toPoint())
            elif event.button() == Qt.MouseButton.LeftButton and self.drawing:
                self.begun = drag
                self.drawing_changed.emit()
                (self.region_pointed if self.draws_region else self.pointed).emit(drag.start)
            elif event.button() == Qt.MouseButton.LeftButton:
                self._click(drag.start, bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier))
        elif drag.gesture is Gesture.AREA:
            self.selected.emit(shapes_in(self.scene.shapes, drag.boxes.corners[0]))
        elif drag.gesture is not Gesture.PAN and min(min(box.frame[2:4]) for box in drag.boxes) >= 1:
            if drag.shapes:
                self.reshaped.emit(list(drag.shapes), drag.boxes)
            else:
                is_region = self.draws_region
                self.set_drawing(False)
                self.drawn.emit(drag.boxes.corners[0], drag.boxes.at(0).outline, is_region)
        self._choose_cursor()
        self.update()
        self.dragged.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        is_plain = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        if self.scene.proposal and self.scene.proposal.originals:
            return  # The first click has dropped a box, and the second would drop the one beneath.
        shape = self._shape_at(self.view.to_image(self._device(event.position())))
        if is_plain and not self.drawing and shape in self.scene.selection:
            self.double_clicked.emit()
        else:
            self.mousePressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """For the menu key alone. The right button also pans, so its menu waits for the release."""
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            self.menu_wanted.emit(event.globalPos(), self.scene.focus is not None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120), self._device(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        if self.drawing:
            self.update()

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom(1 + event.value(), self._device(event.position()))
            return True
        return super().event(event)

    def _grab(self, point: Floats) -> Drag:
        selection = () if self.boxes_hidden else self.scene.selection
        return grabbed(self.scene.shapes, selection, point, self._reach(), self._reach(KNOB_DISTANCE))

    def _click(self, point: Floats, adding: bool) -> None:
        if (proposal := self.scene.proposal) and proposal.originals:
            if (number := smallest_at(proposal.boxes, point, self._reach())) is not None:
                self.proposal_clicked.emit(number)
            return
        shape = self._shape_at(point)
        kept = [each for each in self.scene.selection if each != shape] if adding else []
        toggled_off = adding and shape in self.scene.selection
        self.selected.emit(kept if shape is None or toggled_off else [*kept, shape])

    def _right_click(self, point: Floats, place: QPoint) -> None:
        shape = self._shape_at(point)
        if (
            shape is not None
            and shape not in self.scene.selection
            and not (self.drawing or self.scene.proposal)
        ):
            self.selected.emit([shape])
        self.menu_wanted.emit(place, shape is not None)

    def _is_tiny(self, boxes: Boxes | None) -> bool:
        return boxes is None or boxes.sides.max() < self._reach(DRAG_FROM)

    def _shape_at(self, point: Floats) -> int | None:
        number = smallest_at(self.scene.shapes.boxes, point, self._reach())
        return None if number is None else int(self.scene.shapes.ids[number])

    def _choose_cursor(self) -> None:
        shape = Qt.CursorShape.CrossCursor if self.drawing else Qt.CursorShape.ArrowCursor
        if not self.drawing and self._pointer is not None and len(self.scene.selection) < 50:
            grab = self._grab(self.view.to_image(self._pointer))
            if grab.gesture is Gesture.MOVE:
                shape = Qt.CursorShape.SizeAllCursor
            elif grab.gesture is Gesture.ROTATE:
                shape = Qt.CursorShape.PointingHandCursor
            elif grab.gesture is Gesture.RESIZE:
                left, top, right, bottom = grab.edges.tolist()
                angle = math.atan2(bottom - top, right - left) + grab.before.at(0).frame.angle
                shape = _RESIZING[round(angle / (math.pi / 4)) % 4]
        self.setCursor(shape)

    def _reach(self, logical: float = REACH) -> float:
        return logical * self.devicePixelRatioF() / self.view.scale

    def _device(self, position: QPointF) -> Floats:
        return np.array((position * self.devicePixelRatioF()).toTuple())
