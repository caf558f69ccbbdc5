"""Moved to `csv_table`."""

from hbb2obb_gui.dataset.formats.csv_table.cells import is_formula

__all__ = ["is_formula"]
