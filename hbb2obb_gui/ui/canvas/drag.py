"""What a press of the mouse takes hold of, and where dragging it leads. All in image pixels."""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from hbb2obb_gui.geometry import Floats, Mask, Size, area, clip, moved_within
from hbb2obb_gui.reviewer.cursor import Shapes


class Gesture(Enum):
    PAN = auto()
    DRAW = auto()
    AREA = auto()
    MOVE = auto()
    RESIZE = auto()


@dataclass
class Drag:
    gesture: Gesture
    start: Floats
    shapes: tuple[int, ...] = ()
    before: Floats = field(default_factory=lambda: np.empty((0, 4)))  # The shapes' corners at the start.
    edges: Mask = field(default_factory=lambda: np.zeros(4, dtype=bool))  # Those that a resize moves.
    corners: Floats | None = None  # Where they are now; None until the mouse has really moved.

    def follow(self, point: Floats, image: Size) -> None:
        offset = np.tile(point - self.start, 2)
        if self.gesture is Gesture.MOVE:
            self.corners = moved_within(self.before, offset[:2], image)
        else:
            loose = (
                self.before[0] + offset * self.edges if self.shapes else np.concatenate([self.start, point])
            )
            self.corners = clip(np.sort(loose.reshape(2, 2), axis=0).reshape(1, 4), image)


def shape_at(shapes: Shapes, point: Floats, reach: float) -> int | None:
    """The smallest shape under the point, else the smallest within reach of it."""
    for margin in (0, reach):
        under = np.flatnonzero(covers(shapes.corners, point, margin))[::-1]  # Of equals, the later.
        if len(under):
            return int(shapes.ids[under[area(shapes.corners[under]).argmin()]])
    return None


def shapes_in(shapes: Shapes, corners: Floats) -> list[int]:
    """Those whose centre lies in the area."""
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
