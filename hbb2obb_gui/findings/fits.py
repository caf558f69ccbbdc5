"""What `orient` made of each upright box, and which of today's boxes that is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.boxes import Box, Boxes, Outline, same_shape
from hbb2obb_gui.geometry import Floats, match_greedily, solid

SAME_OBJECT = 0.3  # The IoU of bounds from which a changed box still counts as the one it was.


class BoxConversion(NamedTuple):
    upright: Box
    written: Box | None = None  # None where the object had an oriented box already.
    candidates: tuple[Outline, ...] = ()  # The likeliest first; none where no mask was found.
    evidence: tuple[float, ...] = ()
    doubt: float = 0.0  # From 0 to 1. It orders the fits, and is no chance.
    reason: str = ""
    remaps: int = 0  # The number of remaps before this conversion. Its class ids are those of that time.


class Descent(NamedTuple):
    """Where a box of an oriented label file comes from."""

    row: int  # Among its image's conversions.
    conversion: BoxConversion
    untouched: bool  # It has the corners that were written.


def descents(boxes: Boxes, conversions: Sequence[BoxConversion]) -> dict[int, Descent]:
    """By box, the conversion that it comes from. A box that somebody drew elsewhere has none."""
    written = {row: each.written for row, each in enumerate(conversions) if each.written}
    bounds = dict(enumerate(boxes.bounds))
    found = {
        box: Descent(row, conversions[row], True)
        for box, row in partners(bounds, {row: each.bounds for row, each in written.items()}).items()
        if same_shape(boxes.at(box), written[row])
    }
    uprights = {row: each.upright for row, each in enumerate(conversions)}
    for earlier in (written, uprights):
        taken = {each.row for each in found.values()}
        rest = partners(
            {box: each for box, each in bounds.items() if box not in found},
            {row: each.bounds for row, each in earlier.items() if row not in taken},
        )
        found |= {box: Descent(row, conversions[row], False) for box, row in rest.items()}
    return found


def partners(
    these: dict[int, Floats], those: dict[int, Floats], least: float = SAME_OBJECT
) -> dict[int, int]:
    """Pair the keys of `these` bounds with those of `those`, one to one, by falling IoU."""
    ours, theirs = list(these), list(those)
    our_corners, their_corners = (solid(np.reshape(list(each.values()), (-1, 4))) for each in (these, those))
    first, second, _ = match_greedily(our_corners, their_corners, least)
    return {ours[a]: theirs[b] for a, b in zip(first.tolist(), second.tolist(), strict=True)}
