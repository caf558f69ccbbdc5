"""What a press of the mouse takes hold of, and where dragging it leads. All in image pixels."""

import math
from enum import Enum, auto
from functools import partial

import numpy as np
from msgspec import Struct, field

from hbb2obb_gui.core.boxes import NO_BOXES, NO_KEYPOINTS, NO_RESHAPING, Box, Boxes, Form, Frame
from hbb2obb_gui.core.geometry import Floats, Mask, Size, area, clip, to_centres
from hbb2obb_gui.review.cursor.view import Shapes

KNOB_DISTANCE = 22  # Logical pixels, from an oriented box to the handle that rotates it.


class Gesture(Enum):
    PAN = auto()
    DRAW = auto()
    DRAW_ALONG = auto()  # An oriented box, from one end of its object to the other.
    AREA = auto()
    MOVE = auto()
    RESIZE = auto()
    ROTATE = auto()


class Drag(Struct):
    gesture: Gesture
    start: Floats
    shapes: tuple[int, ...] = ()
    before: Boxes = NO_BOXES  # The shapes at the start.
    edges: Mask = field(default_factory=lambda: np.zeros(4, dtype=bool))  # Those that a resize moves.
    slimness: float = 0.5  # Width ÷ length, of a box that is drawn along its object.
    refusal: str = ""  # Why what was grabbed can't be dragged.
    boxes: Boxes | None = None  # Where they are now; None until the mouse has really moved.

    def follow(self, point: Floats, image: Size) -> None:
        if self.gesture is Gesture.MOVE:
            self.boxes = self.before.moved_within(point - self.start, image)
        else:
            self.boxes = Boxes.of(
                [self._reshaped(point, image) if self.shapes else self._drawn(point, image)]
            )

    def _drawn(self, point: Floats, image: Size) -> Box:
        box = Box(0, _spanned(np.concatenate([self.start, point]), image))
        if self.gesture is not Gesture.DRAW_ALONG:
            return box
        start, end = np.clip([self.start, point], 0, image)
        length, angle = math.dist(start, end), math.atan2(*(end - start)[::-1])
        return box.with_outline(
            Frame._make([*(start + end) / 2, length, length * self.slimness, angle]).outline
        )

    def _reshaped(self, point: Floats, image: Size) -> Box:
        box = self.before.at(0)
        if box.form is not Form.ORIENTED:
            return box._replace(
                bounds=_spanned(box.corners + np.tile(point - self.start, 2) * self.edges, image)
            )
        frame = box.frame
        start, now = frame.to_own([self.start, point])
        if self.gesture is Gesture.ROTATE:
            return box.reframed(frame.turned(math.atan2(*now[::-1]) - math.atan2(*start[::-1])))
        corners = frame.corners + np.tile(now - start, 2) * self.edges
        return box.reframed(frame.with_corners(np.sort(corners.reshape(2, 2), axis=0).ravel()))


def grabbed(shapes: Shapes, selection: tuple[int, ...], point: Floats, reach: float, knob: float) -> Drag:
    """Only what is already selected can be dragged, so panning never moves a box."""
    boxes = shapes.of(selection)
    hold = partial(Drag, start=point, shapes=selection, before=boxes)
    if len(boxes) == 1:
        box, frame = boxes.at(0), boxes.at(0).frame
        if box.form is Form.ORIENTED and math.dist(knob_of(frame, knob), point) <= 1.5 * reach:
            return hold(Gesture.ROTATE)
        if refusal := _refusal(box, point, reach):
            return hold(Gesture.PAN, refusal=refusal)
        if (
            box.form is not Form.POLYGON
            and (edges := edges_at(frame.corners, frame.to_own(point), reach)).any()
        ):
            return hold(Gesture.RESIZE, edges=edges)
    return hold(Gesture.MOVE) if _under(boxes, point, 0).any() else Drag(Gesture.PAN, point)


def knob_of(frame: Frame, distance: float) -> Floats:
    """Where the rotation handle is: beyond one end of the box's longer side."""
    along_width = frame.width >= frame.height
    return frame.to_image(
        (frame.width / 2 + distance, 0) if along_width else (0, -frame.height / 2 - distance)
    )


def usual_slimness(boxes: Boxes) -> float:
    sides = np.sort([box.frame[2:4] for box in boxes[boxes.oriented][:200]] or [(1, 2)], axis=1)
    return max(float(np.median(sides[:, 0] / np.maximum(sides[:, 1], 1e-6))), 0.05)


def _refusal(box: Box, point: Floats, reach: float) -> str:
    """Why a polygon's corner or a keypoint can't be dragged, if the point is on one."""
    if not box.outline or box.outline.oriented:
        return ""
    distance = min(math.dist(each, point) for each in box.outline.points)
    if distance > min(reach, box.bounds[2:].min() / 8):
        return ""
    return NO_KEYPOINTS if box.form is Form.POSE else NO_RESHAPING


def _spanned(loose: Floats, image: Size) -> Floats:
    return to_centres(clip(np.sort(loose.reshape(2, 2), axis=0).ravel(), image))


def _under(boxes: Boxes, point: Floats, margin: float) -> Mask:
    under = covers(boxes.corners, point, margin)
    under[under] = [not box.border or box.border.covers(point, margin) for box in boxes[under]]
    return under


def smallest_at(boxes: Boxes, point: Floats, reach: float) -> int | None:
    """The smallest box under the point, else the smallest within reach of it."""
    for margin in (0, reach):
        # Reversed, so that a tie goes to the later.
        under = np.flatnonzero(_under(boxes, point, margin))[::-1]
        if len(under):
            return int(under[area(boxes[under].corners).argmin()])
    return None


def shapes_in(shapes: Shapes, corners: Floats) -> list[int]:
    """The shapes whose centre lies in the area."""
    centres = (shapes.corners[:, :2] + shapes.corners[:, 2:]) / 2
    return list(shapes.ids[covers(corners, centres, 0)].tolist())


def edges_at(corners: Floats, point: Floats, reach: float) -> Mask:
    """Which of a box's edges the point would grab. The middle of even a tiny box stays free for moving it."""
    if not covers(corners, point, reach):
        return np.zeros(4, dtype=bool)
    inward = np.minimum(reach, (corners[2:] - corners[:2]) / 4)
    return np.concatenate([point <= corners[:2] + inward, point > corners[2:] - inward])


def covers(corners: Floats, point: Floats, margin: float) -> Mask:
    return np.asarray(
        ((corners[..., :2] - margin <= point) & (point <= corners[..., 2:] + margin)).all(axis=-1)
    )
