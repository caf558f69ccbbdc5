"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.tasks.exchange.exporting import export_dataset as export_dataset
