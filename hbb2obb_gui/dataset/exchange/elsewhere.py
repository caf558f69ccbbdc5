"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.dataset.unread_labels import labels_elsewhere as labels_elsewhere
