"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.tasks.exchange.selection import TrainingSelection as TrainingSelection
