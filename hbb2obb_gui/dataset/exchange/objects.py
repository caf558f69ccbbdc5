"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.formats.yolo.data_file import PoseKeys


def flip_of(dataset: Dataset) -> tuple[int, ...]:
    return PoseKeys(dataset).flip
