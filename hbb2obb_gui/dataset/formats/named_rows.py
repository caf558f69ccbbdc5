"""text with class names."""

from hbb2obb_gui.dataset.formats.base import Format


class NamedRows(Format):
    key = "named_rows"
    title = "text with class names"
    suffixes = (".txt",)
    sign = b"(?!)"
    can_import = False
