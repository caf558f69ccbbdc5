"""KITTI: a class name, truncation, occlusion, alpha, the box's edges, seven 3D values and perhaps a score."""

import itertools

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.exchange.rows import numbers
from hbb2obb_gui.dataset.labels.grammar import number_in
from hbb2obb_gui.dataset.labels.named import Item, frame_between, item_of


def kitti_row(fields: list[str]) -> Item:
    words = list(itertools.takewhile(lambda field: number_in(field) is None, fields))
    values = numbers(fields[len(words) :])
    if not words or len(values) not in (14, 15):
        raise InputError("a KITTI row is a class name and 14 or 15 numbers")
    marks = {"truncated": values[0] > 0, "occluded": values[1] in (1, 2)}  # 3 is "unknown".
    others = {"3D box": values[7] > 0, "score": values[14:]}
    return item_of(" ".join(words), frame_between(values[3:7]), marks | others)
