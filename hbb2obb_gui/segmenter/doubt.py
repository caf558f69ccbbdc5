"""How likely each fit is to be wrong, and why."""

from collections.abc import Sequence

import numpy as np

from hbb2obb_gui.geometry import Floats, Indices
from hbb2obb_gui.segmenter.fits import Fit


def doubts(classes: Indices, bounds: Floats, fits: Sequence[Fit]) -> Floats:
    """From 0 to 1, for a whole dataset's upright boxes and their fits. It is 1 where there is no mask."""
    return np.array([1 - fit.evidence[0] if fit.candidates else 1.0 for fit in fits]).clip(0, 1)


def doubt_reasons(classes: Indices, bounds: Floats, fits: Sequence[Fit]) -> list[str]:
    """A few words on what speaks most against each fit."""
    return ["the model is unsure of the mask" if fit.candidates else "no mask was found" for fit in fits]
