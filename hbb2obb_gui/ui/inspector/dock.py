"""The IoU inspector at the window's side, fed with the boxes in hand."""

from PySide6.QtWidgets import QDockWidget, QWidget

from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.geometry import Floats, iou, to_corners
from hbb2obb_gui.ui.canvas.canvas import Canvas
from hbb2obb_gui.ui.inspector.panel import InspectorPanel
from hbb2obb_gui.ui.review.controller import Desk


class InspectorDock(QDockWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__("IoU inspector", parent)
        self.setObjectName("inspector")
        self.setAccessibleName("IoU inspector")
        self.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        self.setTitleBarWidget(QWidget())
        self.panel = InspectorPanel()
        self.setWidget(self.panel)

    def show_review(self, desk: Desk, canvas: Canvas) -> None:
        cursor, found = desk.cursor, desk.review.comparison
        shapes = cursor.targets()
        if len(shapes) not in (1, 2):
            return self.panel.show_nothing("Go to a finding, or select one or two boxes.")
        lifted, moved = canvas.lifted()
        corners = moved if lifted == tuple(shapes) else cursor.shapes.corners_of(shapes)
        first = shapes[0]
        row = found.boxes[first] if first >= 0 else found.detections[-1 - first]
        names = desk.session.dataset.names
        name, confidence = names.label(int(row[0])), None
        if len(shapes) == 2:
            pair, titles = (corners[0], corners[1]), ("First box", "Second box")
        elif cursor.current is not None and desk.review.kind_of(cursor.current) is Kind.DUPLICATE:
            pair, titles = (
                (corners[0], to_corners(found.boxes[found.twin[cursor.current], 1:5])),
                ("Later box", "Earlier box"),
            )
        elif first < 0:
            if (box := _nearest(found.boxes, corners[0])) is None:
                return self.panel.show_nothing("This detection overlaps no box.")
            pair, titles, confidence = (
                (corners[0], to_corners(box[1:5])),
                ("Detection", "Nearest box"),
                row[5],
            )
        else:
            own = found.box_match[first] if cursor.current is None else found.detection[cursor.current]
            detection = _nearest(found.detections, corners[0]) if own == NONE else found.detections[own]
            if detection is None:
                return self.panel.show_nothing("No detection overlaps this box.")
            if detection[0] != row[0]:
                name += f", but detected as {names.label(int(detection[0]))}"
            pair, titles, confidence = (
                (to_corners(detection[1:5]), corners[0]),
                ("Detection", "Box"),
                detection[5],
            )
        self.panel.show_pair(*pair, found.size, desk.session.settings.merge_iou, name, confidence, titles)


def _nearest(rows: Floats, corners: Floats) -> Floats | None:
    overlap = iou(to_corners(rows[:, 1:5]), corners)
    return rows[overlap.argmax()] if overlap.any() else None
