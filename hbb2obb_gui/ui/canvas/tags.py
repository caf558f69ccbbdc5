"""Choose the boxes that show their class, so that the tags never bury the image."""

from collections.abc import Callable

import numpy as np

from hbb2obb_gui.geometry import Indices, Mask, Size, overlapping_pairs

MOST_TAGS = 80
SHARE_OF_IMAGE = 0.03  # That the tags may cover.


def tagged_boxes(
    boxes: Indices, classes: Indices, is_finding: Mask, tag_size: Callable[[int], Size], image_area: float
) -> Indices:
    """The open findings first, then whole classes, the rarest first, for as long as there is room.

    `boxes` are corners on the screen. A tag that would cover an earlier one is left out.
    """
    ids, class_of, counts = np.unique(classes, return_inverse=True, return_counts=True)
    sizes = np.array([tag_size(each) for each in ids.tolist()]).reshape(-1, 2)[class_of]
    group = np.where(is_finding, -1, counts[class_of] * len(ids) + class_of)
    order = np.argsort(group, kind="stable")
    has_room = np.cumsum(sizes[order].prod(axis=1)) <= SHARE_OF_IMAGE * image_area
    has_room[MOST_TAGS:] = False
    if not has_room.all() and (cut := group[order[~has_room][0]]) >= 0:
        has_room &= group[order] != cut
    order = order[has_room]
    (left, bottom), (width, height) = boxes[order, :2].T, sizes[order].T
    places = np.column_stack([left, bottom - height, left + width, bottom]).astype(float)
    earlier, later, _ = overlapping_pairs(places, places, 0)
    return np.delete(order, later[earlier < later])
