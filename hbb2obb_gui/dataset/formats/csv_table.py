"""CSV."""

from hbb2obb_gui.dataset.formats.base import Format


class CsvTable(Format):
    key = "csv_table"
    title = "CSV"
    suffixes = (".csv",)
    sign = b"(?!)"
    can_import = False
