"""The segmenter: oriented boxes from upright ones, and boxes that snap to their objects."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import ArrayLike

from hbb2obb_gui.boxes import Frame, rounded
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.weights.find import PathLike
from hbb2obb_gui.geometry import Floats, to_corners
from hbb2obb_gui.progress import SILENT, Progress
from hbb2obb_gui.segmenter.crops import INPUT_SIDE, Square
from hbb2obb_gui.segmenter.fits import Fit, Snapped
from hbb2obb_gui.segmenter.model import find_sam
from hbb2obb_gui.segmenter.runtime import open_sam


class Segmenter:
    def __init__(
        self,
        model: str,
        models_dir: PathLike | None,
        device: str | None,
        progress: Progress,
        may_download: bool,
    ) -> None:
        self._sam = open_sam(
            find_sam(model, models_dir, progress, may_download=may_download), device, progress
        )

    def fit(self, pixels: Image, bounds: Floats, progress: Progress = SILENT) -> list[Fit]:
        """One for each row of `xc yc w h`."""
        fits = []
        for number, box in enumerate(bounds):
            progress("Fitting boxes", number, len(bounds))
            square = Square.around(box[:2], 1.4 * box[2:].max())
            fits.append(self._fit(pixels, square, to_corners(box).reshape(2, 2)))
        return fits

    def snap(
        self,
        view_key: Hashable,
        pixels: Image,
        window: ArrayLike,
        boxes: ArrayLike | None = None,
        point: ArrayLike | None = None,
    ) -> list[Snapped | None]:
        """The object of each of `boxes` (`xc yc w h`), or the one at `point`.

        `pixels` is the whole image, and `window` the corners of the part of it that is on screen.
        """
        if boxes is None:
            at = np.asarray(point, np.float64)
            fits = [self._fit(pixels, Square.around(at, INPUT_SIDE), at[None])]
        else:
            fits = self.fit(pixels, np.asarray(boxes, np.float64))
        return [
            Snapped(rounded(f.candidates[0].bounds), f.candidates[0]) if f.candidates else None for f in fits
        ]

    def _fit(self, pixels: Image, square: Square, prompt: Floats) -> Fit:
        import cv2

        features = self._sam.encode([square.cut_from(pixels)])
        (masks,), (scores,) = self._sam.decode(features, square.shares(prompt)[None])
        outlines = []
        for mask in masks[np.argsort(-scores)]:
            points = np.argwhere(cv2.resize(mask, (INPUT_SIDE, INPUT_SIDE)) > 0)[:, ::-1]
            if len(points) > 2:
                centre, sides, angle = cv2.minAreaRect(square.places(points / INPUT_SIDE).astype(np.float32))
                outlines.append(Frame._make([*centre, *sides, np.radians(angle)]).outline)
        return Fit(tuple(dict.fromkeys(outlines)), (float(scores.max()),))
