"""What the segmenter gives. All of it is in the image's pixels."""

from dataclasses import dataclass
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Outline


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
