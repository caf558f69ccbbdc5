"""Choose the boxes that show their class, so that the tags never bury the image."""

from collections.abc import Callable

import numpy as np

from hbb2obb_gui.core.geometry import Indices, Mask, Size, area, intersection, overlapping_pairs

MOST_TAGS = 80
SHARE_OF_IMAGE = 0.03  # That all the tags may cover.
SHARE_OF_A_BOX = 0.08  # That another box's tag may cover.


def tagged_boxes(
    boxes: Indices, classes: Indices, is_finding: Mask, tag_size: Callable[[int], Size], image_area: float
) -> Indices:
    """The open findings first, then whole classes, the rarest first, for as long as there is room.

    `boxes` are corners on the screen. A tag is left out where it would cover another box or an earlier tag,
    or where its box is small beside it. The rarer classes are tagged on smaller boxes.
    """
    ids, class_of, counts = np.unique(classes, return_inverse=True, return_counts=True)
    width, height = np.array([tag_size(each) for each in ids.tolist()]).reshape(-1, 2)[class_of].T
    corners = boxes.astype(float)
    left, top, right, _ = corners.T
    tags = np.column_stack([left, top - height, left + width, top])
    fits = right - left >= height * np.where(counts[class_of] == counts.max(initial=0), 3, 1)
    tag, box, _ = overlapping_pairs(tags, corners, 0)
    fits[tag[intersection(tags[tag], corners[box]) > SHARE_OF_A_BOX * area(corners[box])]] = False

    group = np.where(is_finding, -1, counts[class_of] * len(ids) + class_of)
    order = np.argsort(group, kind="stable")
    order = order[fits[order]]
    has_room = np.cumsum(area(tags[order])) <= SHARE_OF_IMAGE * image_area
    has_room[MOST_TAGS:] = False
    if not has_room.all() and (unfinished := group[order[~has_room][0]]) >= 0:
        has_room &= group[order] != unfinished
    order = order[has_room]
    earlier, later, _ = overlapping_pairs(tags[order], tags[order], 0)
    return np.delete(order, later[earlier < later])
