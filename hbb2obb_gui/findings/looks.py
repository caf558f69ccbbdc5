"""What the pixels say of a box or a detection. `appearance` works it out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.geometry import SAME_BOX_IOU, Floats, Indices, iou, to_corners

Looks = NDArray[Any]
SHORT_VECTOR = 64
LOOK = np.dtype(
    [
        ("box", "<f4", 4),
        ("class_id", "<i4"),
        ("doubt", "<f4"),  # The log-odds that it is not of that class. 0 where nothing can be said.
        ("other", "<i4"),  # The likeliest other class, or -1 for no object at all.
        ("other_chance", "<f4"),
        ("group", "<i4"),  # Shared by near-identical images.
        ("vector", "<f2", SHORT_VECTOR),  # Of length 1, for finding crops that are alike.
    ]
)
NO_LOOKS: Looks = np.zeros(0, LOOK)


def places_among(known: Floats, wanted: Floats) -> Indices:
    """Per wanted row, the place of the known row with the same numbers as 32-bit floats, or -1."""
    places = {row.tobytes(): place for place, row in enumerate(known.astype(np.float32))}
    return np.array([places.get(row.tobytes(), -1) for row in wanted.astype(np.float32)], dtype=np.intp)


def looks_of(boxes: Boxes, known: Looks) -> Looks:
    """Each box's look. It is all zeros for a box drawn, moved or reclassed since the looks were made."""
    places = (
        places_among(np.column_stack([known["class_id"], known["box"]]), boxes.rows())
        if len(known)
        else [-1] * len(boxes)
    )
    return np.append(known, np.zeros(1, LOOK))[places]


def look_at(box: Box, known: Looks) -> Looks | None:
    """The look made at the box's place, whatever class the box has now."""
    overlap = iou(to_corners(known["box"].astype(np.float64)), box.corners)
    if overlap.max(initial=0) < SAME_BOX_IOU:
        return None
    look: Looks = known[np.argmax(overlap + 1e-6 * (known["class_id"] == box.class_id))]
    return look
