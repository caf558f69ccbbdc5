"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.tasks.exchange.merging import folders_of as folders_of
from hbb2obb_gui.tasks.exchange.merging import parse_renames as parse_renames
from hbb2obb_gui.tasks.exchange.merging import plan_merge as plan_merge
