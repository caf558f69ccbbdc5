"""What `orient` made of each upright box, and which of today's boxes that is."""

from collections.abc import Sequence
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Box, Boxes, Outline, same_shape
from hbb2obb_gui.dataset.labels.diff import match_boxes


class OrientedFit(NamedTuple):
    upright: Box
    written: Box | None = None  # None where the object had an oriented box already.
    candidates: tuple[Outline, ...] = ()  # The likeliest first; none where no mask was found.
    evidence: tuple[float, ...] = ()
    doubt: float = 0.0  # From 0 to 1. It orders the fits, and is no chance.
    reason: str = ""
    remaps: int = 0  # The number of remaps before this fit. Its class ids are those of that time.


class FitOrigin(NamedTuple):
    """Where a box of an oriented label file comes from."""

    row: int  # Among its image's fits.
    fit: OrientedFit
    untouched: bool  # It has the corners that were written.


def fit_origins(boxes: Boxes, oriented_fits: Sequence[OrientedFit]) -> dict[int, FitOrigin]:
    """By box, the fit that it comes from. A box that somebody drew elsewhere has none."""
    written = match_boxes([each.written for each in oriented_fits], boxes)
    found = match_boxes([each.upright for each in oriented_fits], boxes, known=written)
    return {box: _origin(boxes.at(box), row, oriented_fits[row]) for row, box in found.items()}


def _origin(box: Box, row: int, fit: OrientedFit) -> FitOrigin:
    return FitOrigin(row, fit, bool(fit.written and same_shape(box, fit.written)))
