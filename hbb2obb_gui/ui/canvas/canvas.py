"""The canvas's mouse: select, draw, move, resize, pan and zoom. It reports; it changes no box itself."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QNativeGestureEvent, QWheelEvent

from hbb2obb_gui.geometry import Floats
from hbb2obb_gui.ui.canvas.display import ImageDisplay
from hbb2obb_gui.ui.canvas.drag import Drag, Gesture, covers, edges_at, shape_at, shapes_in
from hbb2obb_gui.ui.canvas.painting import WHITE, BoxPainter
from hbb2obb_gui.ui.style.kind_style import solid_pen

REACH = 6  # Logical pixels, as the next.
DRAG_FROM = 4
ZOOM_PER_NOTCH = 1.25


class Canvas(ImageDisplay):
    pressed = Signal()
    selected = Signal(list)
    drawn = Signal(object)  # Corners.
    reshaped = Signal(list, object)  # Shapes, and their new corners.
    dragged = Signal()  # The drag has moved, ended or been cancelled.
    drawing_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.drag: Drag | None = None
        self.drawing = False
        self._pressed_at = np.zeros(2)
        self._pointer: Floats | None = None
        self.setObjectName("canvas")
        self.setAccessibleName("Image with its boxes")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)

    def set_drawing(self, drawing: bool) -> None:
        self.drawing = drawing
        self._choose_cursor()
        self.update()
        self.drawing_changed.emit()

    def cancel_drag(self) -> None:
        if self.drag:
            self.drag = None
            self.update()
            self.dragged.emit()

    def zoom_at_pointer(self, notches: float) -> None:
        """With the mouse elsewhere: at the current finding, else at the middle."""
        anchor, focus = self._pointer, self.scene.focus
        if anchor is None and focus is not None and self.view.contains(focus):
            anchor = self.view.to_screen(focus).reshape(2, 2).mean(axis=0)
        self.zoom(ZOOM_PER_NOTCH**notches, np.array(self.view.screen) / 2 if anchor is None else anchor)

    def lifted(self) -> tuple[tuple[int, ...], Floats]:
        drag = self.drag
        return (
            (drag.shapes, drag.corners)
            if drag and drag.corners is not None and drag.shapes
            else super().lifted()
        )

    def paint_gesture(self, boxes: BoxPainter) -> None:
        drag = self.drag
        if drag and drag.corners is not None and drag.gesture in (Gesture.DRAW, Gesture.AREA):
            pen = solid_pen(WHITE, boxes.px(1))
            pen.setStyle(Qt.PenStyle.DashLine if drag.gesture is Gesture.AREA else Qt.PenStyle.SolidLine)
            boxes.outline(drag.corners, pen)
        elif self.drawing and self._pointer is not None:
            boxes.crosshair(self._pointer)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.pressed.emit()
        if self.drag or not self.picture:
            return
        self._pressed_at = self._pointer = self._device(event.position())
        point = self.view.to_image(self._pressed_at)
        if event.button() != Qt.MouseButton.LeftButton:
            self.drag = Drag(Gesture.PAN, point)
        elif self.drawing:
            self.drag = Drag(Gesture.DRAW, point)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.drag = Drag(Gesture.AREA, point)
        else:
            self.drag = self._grab(point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer, drag = self._device(event.position()), self.drag
        if not drag or not self.picture:
            self._choose_cursor()
            if self.drawing:
                self.update()
            return
        travelled = np.abs(self._pointer - self._pressed_at).max() / self.devicePixelRatioF()
        if drag.corners is None and travelled < DRAG_FROM:
            return
        point = self.view.to_image(self._pointer)
        drag.follow(point, self.picture.size)
        if drag.gesture is Gesture.PAN:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.set_view(self.view.panned((point - drag.start) * self.view.scale, self.picture.size))
        self.update()
        self.dragged.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self.drag or event.buttons():
            return
        self.mouseMoveEvent(event)
        drag, self.drag = self.drag, None
        if drag.corners is None:
            if event.button() == Qt.MouseButton.LeftButton and drag.gesture is not Gesture.DRAW:
                self._click(drag.start, bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier))
        elif drag.gesture is Gesture.AREA:
            self.selected.emit(shapes_in(self.scene.shapes, drag.corners[0]))
        elif drag.gesture is not Gesture.PAN and (drag.corners[:, 2:] - drag.corners[:, :2]).min() >= 1:
            if drag.gesture is Gesture.DRAW:
                self.set_drawing(False)
                self.drawn.emit(drag.corners[0])
            else:
                self.reshaped.emit(list(drag.shapes), drag.corners)
        self._choose_cursor()
        self.update()
        self.dragged.emit()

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
        """Only what is already selected can be dragged, so panning never moves a box."""
        selection = self.scene.selection
        if selection and not self.boxes_hidden:
            corners = self.scene.shapes.corners_of(selection)
            edges = edges_at(corners[0], point, self._reach())
            if len(selection) == 1 and edges.any():
                return Drag(Gesture.RESIZE, point, selection, corners, edges)
            if covers(corners, point, 0).any():
                return Drag(Gesture.MOVE, point, selection, corners)
        return Drag(Gesture.PAN, point)

    def _click(self, point: Floats, adding: bool) -> None:
        shape = shape_at(self.scene.shapes, point, self._reach())
        kept = [each for each in self.scene.selection if each != shape] if adding else []
        toggled_off = adding and shape in self.scene.selection
        self.selected.emit(kept if shape is None or toggled_off else [*kept, shape])

    def _choose_cursor(self) -> None:
        shape = Qt.CursorShape.CrossCursor if self.drawing else Qt.CursorShape.ArrowCursor
        if not self.drawing and self._pointer is not None and len(self.scene.selection) < 50:
            grab = self._grab(self.view.to_image(self._pointer))
            left, top, right, bottom = grab.edges.tolist()
            if grab.gesture is Gesture.MOVE:
                shape = Qt.CursorShape.SizeAllCursor
            elif (left or right) and (top or bottom):
                shape = Qt.CursorShape.SizeFDiagCursor if left == top else Qt.CursorShape.SizeBDiagCursor
            elif grab.gesture is Gesture.RESIZE:
                shape = Qt.CursorShape.SizeHorCursor if left or right else Qt.CursorShape.SizeVerCursor
        self.setCursor(shape)

    def _reach(self) -> float:
        return REACH * self.devicePixelRatioF() / self.view.scale

    def _device(self, position: QPointF) -> Floats:
        return np.array((position * self.devicePixelRatioF()).toTuple())
