"""Merge, import and export from the window."""

from hbb2obb_gui.ui.exchange_dialogs.convert import ExportDialog as ExportDialog
from hbb2obb_gui.ui.exchange_dialogs.convert import ImportDialog as ImportDialog
from hbb2obb_gui.ui.exchange_dialogs.merge import MergeDialog as MergeDialog
