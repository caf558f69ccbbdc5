"""Compare the outlines that neighbouring tiles found, and piece them together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.boxes import Boxes, Form, Outline
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.outlines import bridged, pose_outline
from hbb2obb_gui.detector.runtimes.outlines import DECIMALS

Areas = NDArray[Any]  # An array of Shapely's polygons.
_LARGE_PIECE = 1 / 3  # A share of the largest piece's area. A smaller piece's angle says nothing.


def areas_of(found: Boxes) -> Areas | None:
    """Each box's convex hull. None where they are all upright."""
    boxes = [] if found.outlines is None else list(found)
    if not any(box.form in (Form.ORIENTED, Form.POLYGON) for box in boxes):
        return None
    import shapely

    outlines = filter(None, (box.outlined(Form.POLYGON).outline for box in boxes))
    return np.asarray(shapely.convex_hull([shapely.linestrings(each.points) for each in outlines]))


def iou_within(first: Areas, second: Areas, region: Floats, margin: float) -> Floats:
    """Each pair's IoU within its `region` (corners). Where that is only a seam, they are grown to meet."""
    import shapely

    is_seam = (region[:, 2:] - region[:, :2]).min(axis=1) < 4 * margin
    reach = np.where(is_seam, 2 * margin, 0)
    grown = (shapely.buffer(each, reach) for each in (first, second))
    one, other = (shapely.intersection(each, shapely.box(*region.T)) for each in grown)
    shared = shapely.area(shapely.intersection(one, other))
    return np.asarray(shared / np.maximum(shapely.area(one) + shapely.area(other) - shared, 1e-9))


def pieced_together(views: Sequence[Outline | None]) -> Outline | None:
    """One object's outline from those of its pieces, which come by falling confidence."""
    pieces = list(filter(None, views))
    if not pieces:
        return None
    points = np.concatenate([each.points for each in pieces])
    if pieces[0].form is Form.POSE:
        visibility = np.array([each.visibility for each in pieces])
        first_to_see = visibility.argmax(axis=0) * visibility.shape[1] + np.arange(visibility.shape[1])
        return pose_outline(np.column_stack([points[first_to_see].round(DECIMALS), visibility.max(axis=0)]))
    if len(pieces) > 1 and pieces[0].oriented:
        points = _rectangle_around(points.reshape(-1, 4, 2))
    elif len(pieces) > 1:
        import shapely

        whole = shapely.union_all(shapely.make_valid([shapely.Polygon(each.points) for each in pieces]))
        parts = shapely.get_parts(whole.buffer(0))
        points = bridged([part.exterior.coords[:-1] for part in parts if part.area] or [points])
    return Outline.of(points.round(DECIMALS), oriented=pieces[0].oriented)


def _rectangle_around(pieces: Floats) -> Floats:
    """One oriented box: the large pieces give its angle and breadth, and all the pieces its length."""
    import cv2
    import shapely

    sizes = shapely.area(shapely.polygons(pieces))
    large = pieces[sizes >= _LARGE_PIECE * sizes.max()].reshape(-1, 2)
    _, (width, height), degrees = cv2.minAreaRect(large.astype(np.float32))
    angle = np.radians(degrees + 90 if height > width else degrees)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    along, across = pieces @ axes[0], large @ axes[1]
    left, right, top, bottom = along.min(), along.max(), across.min(), across.max()
    return np.asarray([[left, top], [right, top], [right, bottom], [left, bottom]] @ axes)
