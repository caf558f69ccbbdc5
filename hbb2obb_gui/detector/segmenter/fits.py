"""An upright box's oriented candidates, in the image's pixels, and how doubtful they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Outline
from hbb2obb_gui.core.geometry import Indices

# One entry for each field of `FitEvidence`, and a last one for the shape. Each has the value that raises no
# doubt, the value that raises the most, and that most.
_CONCERNS = {
    "the model is unsure of the mask": (0.95, 0.5, 0.3),
    "the mask doesn't fill the upright box": (0.9, 0.3, 0.15),
    "the mask is no rectangle": (0.8, 0.4, 0.3),
    "its edges show no clear direction": (0.6, 0.25, 0.15),
    "another candidate is nearly as likely": (1.0, 0.4, 0.7),
    "its shape is unusual for its class": (0.1, 0.8, 0.2),
}
_ENOUGH_OF_A_CLASS = 5
_SLIGHT = 0.05


class FitEvidence(NamedTuple):
    """Each is from 0 to 1, and higher is better."""

    score: float  # The IoU that the model expects of its masks.
    reach: float  # The IoU of the mask's bounds with the upright box.
    squareness: float  # The share of the mask's rectangle that it fills.
    straightness: float  # The share of the edges that run along that rectangle.
    lead: float  # 0 where the second candidate is as likely as the first, and wholly unlike it.


@dataclass(frozen=True)
class Fit:
    candidates: tuple[Outline, ...] = ()  # The best first. There are none where no mask was found.
    evidence: tuple[float, ...] = ()  # The fields of `FitEvidence`.


class Doubt(NamedTuple):
    level: float  # From 0 to 1.
    reason: str


def doubts(classes: Indices, fits: Sequence[Fit]) -> list[Doubt]:
    """One per fit. Give it the whole dataset's fits, since those of a class show which shape is usual."""
    result = [Doubt(1.0, "no mask was found")] * len(fits)
    rows = [row for row, fit in enumerate(fits) if fit.candidates]
    if not rows:
        return result
    sides = np.array([fits[row].candidates[0].frame[2:4] for row in rows]).clip(1e-3)
    elongations, oddness = np.abs(np.log(sides[:, 0] / sides[:, 1])), np.zeros(len(rows))
    for class_id in np.unique(classes[rows]):
        if (alike := classes[rows] == class_id).sum() >= _ENOUGH_OF_A_CLASS:
            oddness[alike] = np.abs(elongations[alike] - np.median(elongations[alike]))
    good, bad, weights = np.array(list(_CONCERNS.values())).T
    values = np.column_stack([[fits[row].evidence for row in rows], oddness])
    for row, shares in zip(rows, weights * ((values - good) / (bad - good)).clip(0, 1), strict=True):
        reason = list(_CONCERNS)[shares.argmax()] if shares.max() >= _SLIGHT else "little speaks against it"
        result[row] = Doubt(round(1 - float(np.prod(1 - shares)), 4), reason)
    return result
