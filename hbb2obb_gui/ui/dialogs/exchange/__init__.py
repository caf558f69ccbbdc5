"""Merge, import and export from the window."""

from hbb2obb_gui.ui.dialogs.exchange.convert import ExportDialog as ExportDialog
from hbb2obb_gui.ui.dialogs.exchange.convert import ImportDialog as ImportDialog
from hbb2obb_gui.ui.dialogs.exchange.merge import MergeDialog as MergeDialog
