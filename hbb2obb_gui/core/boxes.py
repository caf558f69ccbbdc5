"""The boxes of an image, in pixels: upright, oriented or polygons, with their classes and perhaps scores."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Indices, Mask

Bounds = tuple[float, float, float, float]  # xc yc w h


SAME_BOX_PIXELS = 0.06  # Another program may write the same box with other digits.
NO_TRACK = -1
_SAME_SIZE_PIXELS = 0.02  # Bounds are kept to two decimals.
NO_RESHAPING = (
    "A polygon can be moved, reclassed or deleted here, but not reshaped. Use the tool that drew it."
)
NO_KEYPOINTS = "Keypoints move with their box, but can't be placed here. Use the tool that drew them."


class Form(StrEnum):
    UPRIGHT = "upright"
    ORIENTED = "oriented"
    POLYGON = "polygon"
    POSE = "pose"


class Frame(NamedTuple):
    """A rectangle that is rotated about its centre."""

    xc: float
    yc: float
    width: float
    height: float
    angle: float  # In radians, clockwise on the screen.

    @property
    def outline(self) -> "Outline":
        return Outline.of(self.to_image(self.corners[[[0, 1], [2, 1], [2, 3], [0, 3]]]), oriented=True)

    @property
    def corners(self) -> Floats:
        """x1 y1 x2 y2 along its own axes, from its centre."""
        return geometry.to_corners([0, 0, self.width, self.height])

    @property
    def axes(self) -> Floats:
        """The directions of its width and its height."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    def to_image(self, points: ArrayLike) -> Floats:
        return np.asarray(np.asarray(points) @ self.axes + (self.xc, self.yc))

    def to_own(self, points: ArrayLike) -> Floats:
        """From the image's coordinates to those of `corners`."""
        return np.asarray(np.subtract(points, (self.xc, self.yc)) @ self.axes.T)

    def with_corners(self, corners: Floats) -> "Frame":
        centre, sides = geometry.to_centres(corners).reshape(2, 2)
        return Frame._make([*self.to_image(centre).tolist(), *sides.tolist(), self.angle])

    def turned(self, angle: float) -> "Frame":
        return self._replace(angle=self.angle + angle)


@dataclass(frozen=True)
class Outline:
    """An oriented box's four corners in order, a polygon's points, or a pose's keypoints."""

    points: tuple[tuple[float, float], ...]
    oriented: bool
    visibility: tuple[float, ...] | None = None  # A pose's flag for each keypoint; 0 is unlabelled.

    @classmethod
    def of(cls, points: ArrayLike, *, oriented: bool) -> "Outline":
        return cls(tuple((x, y) for x, y in np.asarray(points, np.float64).reshape(-1, 2).tolist()), oriented)

    @property
    def form(self) -> Form:
        return Form.ORIENTED if self.oriented else Form.POLYGON if self.visibility is None else Form.POSE

    @property
    def bounds(self) -> Floats:
        xs, ys = zip(*self.points, strict=True)
        left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
        return np.array([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top], np.float64)

    @property
    def area(self) -> float:
        return float(geometry.polygon_area(np.array(self.points)))

    @property
    def frame(self) -> Frame:
        """The rectangle of an oriented box. Its width runs from the first corner to the second."""
        a, b, c, d = np.array(self.points)
        along, across = (b - a + c - d) / 2, (d - a + c - b) / 2
        xc, yc = ((a + b + c + d) / 4).tolist()
        return Frame(xc, yc, math.hypot(*along), math.hypot(*across), math.atan2(along[1], along[0]))

    def scaled(self, across: float, down: float) -> "Outline":
        return Outline(tuple((x * across, y * down) for x, y in self.points), self.oriented, self.visibility)

    def shifted(self, offset: Floats) -> "Outline":
        """An unlabelled keypoint has no place, so it doesn't move."""
        is_placed = np.array(self.visibility or [1] * len(self.points))[:, None] > 0
        points = np.where(is_placed, self.points + offset, self.points)
        return replace(self, points=Outline.of(points, oriented=False).points)

    def reframed(self, frame: Frame) -> "Outline":
        """Moved, resized and rotated to `frame`. The corners keep their order, and any skew."""
        own = self.frame
        if min(own.width, own.height) < 1e-6:
            return frame.outline
        stretch = frame.width / own.width, frame.height / own.height
        return Outline.of(frame.to_image(own.to_own(self.points) * stretch), oriented=True)

    def covers(self, point: Floats, margin: float = 0) -> bool:
        """Whether the point is inside, or within `margin` of an edge."""
        import shapely

        ring = [*self.points, self.points[0], self.points[0]]  # Shapely refuses under three points.
        return bool(shapely.dwithin(shapely.polygons(ring), shapely.points(point), margin))

    def fitted(self, bounds: Floats) -> "Outline":
        """An oriented box at the same angle, with these upright bounds or, failing that, within them."""
        *_, width, height, angle = self.frame
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
        sides = np.array([width, height]) * (bounds[2:] / np.maximum(self.bounds[2:], 1e-9)).min()
        if abs(cos - sin) > 0.1:  # Near 45°, the bounds say nothing of the sides.
            exact = np.linalg.solve([[cos, sin], [sin, cos]], bounds[2:])
            sides = exact if exact.min() >= 1 else sides
        return self.reframed(Frame(bounds[0], bounds[1], sides[0], sides[1], angle))


class Box(NamedTuple):
    class_id: int
    bounds: Floats  # xc yc w h. For an oriented box or a polygon, the upright box around it.
    score: float = math.nan
    outline: Outline | None = None
    track: int = NO_TRACK  # The id that its object has in every frame of a video, where the file gives one.

    @property
    def corners(self) -> Floats:
        return geometry.to_corners(self.bounds)

    @property
    def form(self) -> Form:
        return self.outline.form if self.outline else Form.UPRIGHT

    @property
    def border(self) -> Outline | None:
        """Its outline, unless that is keypoints."""
        return None if self.form is Form.POSE else self.outline

    @property
    def frame(self) -> Frame:
        """Its rotated rectangle if it is oriented, else its bounds."""
        return (
            self.outline.frame if self.outline and self.outline.oriented else Frame._make([*self.bounds, 0.0])
        )

    def reframed(self, frame: Frame) -> "Box":
        if self.outline and self.outline.oriented:
            return self.with_outline(self.outline.reframed(frame))
        return self.turned_to(frame.outline) if frame.angle else self.placed(np.array(frame[:4]))

    def with_outline(self, outline: Outline) -> "Box":
        return self._replace(bounds=outline.bounds, outline=outline)

    def turned_to(self, outline: Outline) -> "Box":
        """With new corners, which only an oriented box can take."""
        if self.form is not Form.ORIENTED:
            raise InputError(
                "Only an oriented box can be rotated, and this one's file holds no angle for it."
            )
        return self.with_outline(outline)

    def shift_to(self, bounds: Floats) -> Floats | None:
        """The offset that moves this box to `bounds`, or None if they have another size."""
        is_shift = np.abs(bounds[2:] - self.bounds[2:]).max() <= _SAME_SIZE_PIXELS
        return bounds[:2] - self.bounds[:2] if is_shift else None

    def placed(self, bounds: Floats) -> "Box":
        """With new bounds. Its outline follows, but keypoints stay put when their box is resized."""
        if self.outline and (offset := self.shift_to(bounds)) is not None:
            return self._replace(bounds=bounds, outline=self.outline.shifted(offset))
        if self.form is Form.POLYGON:
            raise InputError(NO_RESHAPING)
        if self.outline and self.outline.oriented:
            return self.with_outline(self.outline.fitted(bounds))
        return self._replace(bounds=bounds)

    def outlined(self, form: Form) -> "Box":
        """As an oriented box or a polygon: with its own outline where that serves, else with its corners."""
        own = self.outline if self.form in (Form.ORIENTED, form) else None
        points = (own or Frame._make([*self.bounds.tolist(), 0.0]).outline).points
        return self._replace(outline=Outline(points, form is Form.ORIENTED))

    def as_new(self, form: Form) -> "Box":
        """This detection as it would be added to labels of this form, without an outline they can't hold."""
        if form is Form.ORIENTED:
            return self.outlined(form)
        kept = self.border if form is Form.POLYGON else self.outline if self.form is form else None
        return self._replace(outline=kept)

    def beside(self, box: "Box") -> "Box":
        """A detection as it is shown against a box: by its bounds, unless the two are of one form."""
        return self._replace(outline=self.border if self.form is box.form else None)


@dataclass(frozen=True, eq=False, slots=True)
class Boxes:
    """One array for each field of `Box`. The arrays are shared, so never change them in place."""

    classes: Indices
    bounds: Floats
    scores: Floats  # NaN where a box has none.
    outlines: NDArray[Any] | None = None  # An Outline or None for each box; None where all are upright.
    tracks: Indices | None = None  # None where no box has a track id.

    @classmethod
    def of(cls, boxes: Sequence[Box]) -> "Boxes":
        classes, bounds, scores, outlines, tracks = zip(*boxes, strict=True) if boxes else ((),) * 5
        return cls(
            np.array(classes, np.intp),
            np.array(bounds, np.float64).reshape(-1, 4),
            np.array(scores, np.float64),
            np.array(outlines, object) if any(outlines) else None,
            np.array(tracks, np.intp) if max(tracks, default=NO_TRACK) > NO_TRACK else None,
        )

    @classmethod
    def from_rows(cls, rows: ArrayLike) -> "Boxes":
        """From rows of `class xc yc w h [score]`, the form of the detector's API."""
        table = np.asarray(rows, dtype=np.float64)
        table = table if table.size else np.empty((0, 5))
        scores = table[:, 5] if table.shape[1] > 5 else np.full(len(table), np.nan)
        return cls(table[:, 0].astype(np.intp), table[:, 1:5], scores)

    @classmethod
    def joined(cls, parts: Sequence["Boxes"]) -> "Boxes":
        if len(parts) <= 1:
            return parts[0] if parts else NO_BOXES
        outlined = any(part.outlines is not None for part in parts)
        tracked = any(part.tracks is not None for part in parts)
        return cls(
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.bounds for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part._all_outlines() for part in parts]) if outlined else None,
            np.concatenate([part.track_ids for part in parts]) if tracked else None,
        )

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, which: Indices | Mask | slice | list[int]) -> "Boxes":
        outlines = None if self.outlines is None else self.outlines[which]
        tracks = None if self.tracks is None else self.tracks[which]
        return Boxes(self.classes[which], self.bounds[which], self.scores[which], outlines, tracks)

    def at(self, index: int) -> Box:
        outline = None if self.outlines is None else self.outlines[index]
        track = NO_TRACK if self.tracks is None else int(self.tracks[index])
        return Box(int(self.classes[index]), self.bounds[index], float(self.scores[index]), outline, track)

    def __iter__(self) -> Iterator[Box]:
        return map(self.at, range(len(self)))

    def rows(self, scores: bool = False) -> Floats:
        """The inverse of `from_rows`. Outlines become their bounds."""
        return np.column_stack([self.classes, self.bounds, *([self.scores] if scores else [])])

    def to_bytes(self) -> bytes:
        """For telling whether boxes have changed."""
        outlines = b"" if self.outlines is None else ascii(self.outlines.tolist()).encode()
        tracks = b"" if self.tracks is None else self.tracks.tobytes()
        return self.classes.tobytes() + self.bounds.tobytes() + self.scores.tobytes() + outlines + tracks

    @property
    def track_ids(self) -> Indices:
        """NO_TRACK where a box has none."""
        return np.full(len(self), NO_TRACK, np.intp) if self.tracks is None else self.tracks

    @property
    def corners(self) -> Floats:
        """x1 y1 x2 y2 of the bounds."""
        return geometry.to_corners(self.bounds)

    @property
    def centres(self) -> Floats:
        return self.bounds[:, :2]

    @property
    def sides(self) -> Floats:
        return self.bounds[:, 2:]

    @property
    def oriented(self) -> Mask:
        if self.outlines is None:
            return np.zeros(len(self), dtype=bool)
        return np.array([bool(each and each.oriented) for each in self.outlines], dtype=bool)

    def moved_within(self, offset: Floats, image: geometry.Size) -> "Boxes":
        """Moved together by `offset`, or only as far as the image's border, so that none needs clipping."""
        corners = self.corners
        low = np.minimum(-corners[:, :2].min(axis=0), 0)
        return self.shifted(np.clip(offset, low, np.maximum(image - corners[:, 2:].max(axis=0), 0)))

    def shifted(self, offset: Floats) -> "Boxes":
        moved = replace(self, bounds=self.bounds + np.append(offset, (0, 0)))
        if self.outlines is None:
            return moved
        return replace(moved, outlines=np.array([each and each.shifted(offset) for each in self.outlines]))

    def by_falling_score(self) -> "Boxes":
        return self[np.argsort(-self.scores, kind="stable")]

    def with_classes(self, classes: ArrayLike) -> "Boxes":
        return replace(self, classes=np.asarray(classes, dtype=np.intp))

    def equals(self, other: "Boxes") -> bool:
        return self is other or (
            np.array_equal(self.classes, other.classes)
            and np.array_equal(self.bounds, other.bounds)
            and np.array_equal(self.scores, other.scores, equal_nan=True)
            and np.array_equal(self.track_ids, other.track_ids)
            and (
                self.outlines is other.outlines or np.array_equal(self._all_outlines(), other._all_outlines())
            )
        )

    def iou(self, other: "Boxes") -> Floats:
        """Each box with its counterpart in `other`: by outline if both are oriented, else by bounds."""
        every = np.arange(len(self))
        return self._by_outlines(other, (every, every, geometry.iou(self.corners, other.corners)))

    def overlapping(
        self, other: "Boxes", min_iou: float, images: tuple[Indices, Indices] | None = None
    ) -> geometry.Pairs:
        """Like `geometry.overlapping_pairs`, but oriented boxes are measured as in `iou`."""
        if self.outlines is None or other.outlines is None:
            return geometry.overlapping_pairs(self.corners, other.corners, min_iou, images)
        # Oriented boxes can overlap by more than their bounds do.
        pairs = geometry.overlapping_pairs(self.corners, other.corners, 0, images)
        return self._reaching(min_iou, other, pairs)

    def overlapping_each_other(self, min_iou: float, image: Indices | None = None) -> geometry.Pairs:
        """As `overlapping` with itself, but each pair comes once, with the earlier box first."""
        corners, images = self.corners, None if image is None else (image, image)
        least = min_iou if self.outlines is None else 0
        pairs = geometry.overlapping_pairs(corners, corners, least, images)
        return self._reaching(min_iou, self, geometry.among(pairs, pairs[0] < pairs[1]))

    def _reaching(self, min_iou: float, other: "Boxes", pairs: geometry.Pairs) -> geometry.Pairs:
        overlap = self._by_outlines(other, pairs)
        return geometry.among((*pairs[:2], overlap), (overlap > 0) & (overlap >= min_iou))

    def _by_outlines(self, other: "Boxes", pairs: geometry.Pairs) -> Floats:
        first, second, overlap = pairs
        both = np.flatnonzero(self.oriented[first] & other.oriented[second])
        if len(both):
            (ours, first), (theirs, second) = self._quads(first[both]), other._quads(second[both])
            overlap[both] = geometry.polygon_iou(ours, theirs, (first, second))
        return overlap

    def _quads(self, oriented: Indices) -> tuple[Floats, Indices]:
        """The corners of these boxes, once for each however often it is named, and each one's place there."""
        is_named = np.bincount(oriented, minlength=len(self)) > 0
        corners = np.array([each.points for each in self._all_outlines()[is_named]], np.float64)
        return corners, (np.cumsum(is_named) - 1)[oriented]

    def _all_outlines(self) -> NDArray[Any]:
        return np.full(len(self), None) if self.outlines is None else self.outlines


NO_BOXES = Boxes.of([])


def rounded(bounds: Floats) -> Bounds:
    xc, yc, width, height = (round(value, 2) for value in bounds.tolist())
    return xc, yc, width, height


def same_place(a: Floats, b: Floats) -> Mask:
    """Whether two bounds are equal but for rounding. It broadcasts."""
    return np.asarray(np.abs(a - b).max(axis=-1, initial=0) <= SAME_BOX_PIXELS)


def same_shape(a: Box, b: Box) -> bool:
    """Compares the outlines too, since rotating a box may leave its bounds as they were."""
    ours, theirs = (np.ravel(each.outline.points if each.outline else ()) for each in (a, b))
    return bool(same_place(a.bounds, b.bounds) and len(ours) == len(theirs) and same_place(ours, theirs))
