"""Which two boxes the inspector compares, for the current finding or the selection."""

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.findings.context import NONE
from hbb2obb_gui.findings.overlap.measures import Corners, Pair
from hbb2obb_gui.ui.canvas.canvas import Canvas
from hbb2obb_gui.ui.review.controller import Controller


def live_pair(controller: Controller, canvas: Canvas) -> Pair | str:
    """The pair, or why there is none."""
    view, compared = controller.cursor.view, controller.cursor.compared
    found = compared.comparison
    shapes = view.in_hand
    if len(shapes) not in (1, 2):
        return "Go to a finding, or select one or two boxes."
    lifted, moved = canvas.lifted()
    held, *others = moved if lifted == shapes else view.shapes.of(shapes)
    first = shapes[0]
    own = found.boxes.at(first) if first >= 0 else found.detections.at(-1 - first)
    names = controller.review.dataset.names
    name, confidence = names.label(own.class_id), None
    if len(shapes) == 2:
        pair, titles = (held, others[0]), ("First box", "Second box")
    elif view.current is not None and compared.kind_of(view.current).has_twin:
        pair, titles = (held, found.boxes.at(found.twin[view.current])), ("Later box", "Earlier box")
    elif first < 0:
        if (box := _nearest(found.boxes, held)) is None:
            return "This detection overlaps no box."
        pair, titles, confidence = (held, box), ("Detection", "Nearest box"), own.score
    else:
        match = found.box_match[first] if view.current is None else found.detection[view.current]
        detection = _nearest(found.detections, held) if match == NONE else found.detections.at(match)
        if detection is None:
            return "No detection overlaps this box."
        if detection.class_id != own.class_id:
            name += f", but detected as {names.label(detection.class_id)}"
        pair, titles, confidence = (detection, held), ("Detection", "Box"), detection.score
    outlines = [box.outline.points for box in pair if box.outline and box.outline.oriented]
    if len(outlines) < 2 and any(box.border for box in pair):
        name += ", by upright bounds"
    predicted, truth = map(_ordered_corners, pair)
    size, threshold = compared.document.size, controller.review.settings.merge_iou
    oriented = (outlines[0], outlines[1]) if len(outlines) == 2 else None
    return Pair(predicted, truth, size, threshold, name, confidence, titles, oriented)


def _ordered_corners(box: Box) -> Corners:
    """A drag may carry one corner past the other."""
    x1, y1, x2, y2 = box.corners.tolist()
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)


def _nearest(boxes: Boxes, box: Box) -> Box | None:
    near, _, overlap = boxes.overlapping(Boxes.of([box]), 0)
    return boxes.at(int(near[overlap.argmax()])) if len(near) else None
