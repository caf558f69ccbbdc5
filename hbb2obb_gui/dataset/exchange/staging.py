"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.dataset.formats.collection import write_new as write_new
from hbb2obb_gui.tasks.exchange.staging import check_out as check_out
from hbb2obb_gui.tasks.exchange.staging import staged as staged
