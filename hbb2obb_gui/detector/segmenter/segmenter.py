"""The segmenter: oriented boxes from upright ones, and boxes that snap to their objects."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.geometry import Floats, area, clip, iou, to_centres, to_corners
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.segmenter.crops import LEAST_SIDE, Masks, Square, region_of
from hbb2obb_gui.detector.segmenter.fitting import INNER_PROMPT, Fit, fit_box, snapped_box
from hbb2obb_gui.detector.segmenter.sam import Sam

_CONTEXT = 1.4  # A crop's side, in its box's longer sides.
_CROPS_KEPT = 128  # Each takes 0.8 MB.
_CROP_EDGE = 0.02  # A mask that comes this near its crop's edge goes on beyond it.


class Segmenter:
    def __init__(self, sam: Sam) -> None:
        self._sam = sam

    def fit(self, pixels: Image, bounds: Floats, progress: Progress = SILENT) -> list[Fit]:
        """A fit for each row of `xc yc w h`."""
        fits: list[Fit] = []
        for start in range(0, len(bounds), self._sam.batch_size):
            progress("Fitting boxes", start, len(bounds))
            boxes = bounds[start : start + self._sam.batch_size]
            squares = [Square.around(box[:2], _CONTEXT * box[2:].max()) for box in boxes]
            crops = [square.cut_from(pixels) for square in squares]
            features = self._sam.encode(crops)
            outer, inner = (
                self._sam.decode(features, squares, to_corners(boxes * (1, 1, size, size)))
                for size in (1, INNER_PROMPT)
            )
            seen = area(clip(to_corners(boxes), (pixels.shape[1], pixels.shape[0]))) > 0
            parts = zip(boxes, squares, crops, outer, inner, strict=True)
            fits += (fit_box(*each) if is_seen else Fit() for each, is_seen in zip(parts, seen, strict=True))
        return fits

    def snapper(self, pixels: Image) -> "Snapper":
        return Snapper(self._sam, pixels)


class Snapper:
    """Finds objects in one image. Crops lie on fixed grids, so that nearby prompts reuse their encoding."""

    def __init__(self, sam: Sam, pixels: Image) -> None:
        self._sam, self._pixels = sam, pixels
        self._limits = np.tile(pixels.shape[1::-1], 2)
        self._encoded = lru_cache(_CROPS_KEPT)(lambda square: sam.encode([square.cut_from(pixels)])[0])

    def in_box(self, bounds: Floats) -> Box | None:
        """The object in the box. It has its own bounds, which are tighter than its oriented outline's."""
        side = LEAST_SIDE * 2 ** (np.ceil(2 * np.log2(max(1.5 * bounds[2:].max() / LEAST_SIDE, 1))) / 2)
        square = Square.around(bounds[:2], side, side / 8)
        (masks,) = self._decode([square], to_corners(bounds))
        return snapped_box(square, square.cut_from(self._pixels), masks, self._limits)

    def at_point(self, point: Floats) -> Box | None:
        """The object at a point. Crops of every size are tried, and the box that most agree on wins."""
        sides = LEAST_SIDE * 2 ** np.arange(max(np.log2(self._limits.max() / LEAST_SIDE), 0) + 1)
        found = list(self._around(point, [Square.around(point, side, side / 4) for side in sides]))
        if not found:
            return None
        corners, scores = map(np.array, zip(*found, strict=True))
        return self.in_box(to_centres(corners[(iou(corners[:, None], corners) ** 2 @ scores).argmax()]))

    def _around(self, point: Floats, squares: Sequence[Square]) -> Iterator[tuple[Floats, float]]:
        """The corners and the score of each mask that may be a whole object at the point."""
        for square, masks in zip(squares, self._decode(squares, point), strict=True):
            for logits, score in zip(*masks, strict=True):
                if region := region_of(logits, square):
                    low, high = ends = region.corners.clip(0, self._limits).reshape(2, 2)
                    is_whole = np.abs(square.shares(ends) - 0.5).max() < 0.5 - _CROP_EDGE
                    is_background = (high - low > 0.95 * self._limits[:2]).all()
                    if is_whole and not is_background and ((low <= point) & (point <= high)).all():
                        yield ends.ravel(), score

    def _decode(self, squares: Sequence[Square], prompt: Floats) -> list[Masks]:
        return self._sam.decode(
            list(map(self._encoded, squares)), squares, np.tile(prompt, (len(squares), 1))
        )
