"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle as NewFileStyle
from hbb2obb_gui.dataset.formats.yolo.labels import parse_labels as parse_labels
