"""What the segmenter gives. All of it is in the image's pixels."""

from dataclasses import dataclass

from hbb2obb_gui.boxes import Bounds, Outline


@dataclass(frozen=True)
class Fit:
    candidates: tuple[Outline, ...] = ()  # The best first. There are none where no mask was found.
    evidence: tuple[float, ...] = ()  # For `doubts`.


@dataclass(frozen=True)
class Snapped:
    bounds: Bounds  # Of the object itself, so tighter than those of its outline.
    outline: Outline
