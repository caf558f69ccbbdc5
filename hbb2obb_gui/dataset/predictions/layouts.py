"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.dataset.formats.predictions.layouts import Layout as Layout
