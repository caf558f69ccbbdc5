"""Temporary: old names, until their last users are free to change."""

from collections.abc import Callable

from hbb2obb_gui.dataset.dataset import Dataset


def split_finder(dataset: Dataset) -> Callable[[str], str]:
    return lambda image: dataset.split_of(image) or ""
