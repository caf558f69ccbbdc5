"""From the picture that a label file's numbers refer to, to the pixels of the upright image, and back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.boxes import Box, Outline
from hbb2obb_gui.core.geometry import Floats, Size
from hbb2obb_gui.dataset.formats.annotation import Details
from hbb2obb_gui.dataset.formats.masks import Segmentation


class Placement(NamedTuple):
    """A turn by an EXIF orientation, and a scaling. Upright boxes stay upright."""

    source: Size  # The picture's sides in the file's units: 1 and 1 for normalised numbers.
    target: Size
    orientation: int = 1

    @property
    def moves(self) -> bool:
        return self.source != self.target or self.orientation != 1

    @property
    def inverse(self) -> "Placement":
        return Placement(self.target, self.source, {6: 8, 8: 6}.get(self.orientation, self.orientation))

    @property
    def scale(self) -> Floats:
        """Along the target's axes."""
        return np.asarray(np.divide(self.target, self.source[:: self._step]))

    def points(self, points: Floats) -> Floats:
        """With x and y on the last axis."""
        scaled = points[..., :: self._step] * self.scale
        is_mirrored = self.orientation in (2, 3, 6, 7), self.orientation in (3, 4, 7, 8)
        return np.where(is_mirrored, self.target - scaled, scaled)

    def box(self, box: Box) -> Box:
        if not self.moves:
            return box
        corners = np.sort(self.points(box.corners.reshape(2, 2)), axis=0).ravel()
        return box._replace(bounds=geometry.to_centres(corners), outline=self._outline(box.outline))

    def details(self, details: Details) -> Details:
        mask = details.mask
        if not self.moves or not (mask or details.skeleton):
            return details
        if mask and isinstance(mask.stated, dict):
            if self.orientation == 1 and mask.stated.get("size") == list(self.target[::-1]):
                return details._replace(area=np.nan)  # Unlike the box, it was made for this image.
            outline = self._outline(mask.outline())  # One polygon, since COCO would fill a hole's own.
            mask = Segmentation([np.ravel(outline.points).round(3).tolist()]) if outline else None
        elif mask:
            mask = Segmentation([self.points(ring).round(3).ravel().tolist() for ring in mask.rings()])
        return details._replace(mask=mask, area=round(details.area * float(self.scale.prod()), 3))

    @property
    def _step(self) -> int:
        return -1 if self.orientation >= 5 else 1

    def _outline(self, outline: Outline | None) -> Outline | None:
        """An unlabelled keypoint has no place, so it doesn't move."""
        if not outline:
            return None
        points = np.array(outline.points)
        is_placed = np.array(outline.visibility or [1] * len(points))[:, None] > 0
        moved = Outline.of(np.where(is_placed, self.points(points), points), oriented=False)
        return replace(outline, points=moved.points)
