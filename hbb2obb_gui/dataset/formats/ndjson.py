"""NDJSON."""

from hbb2obb_gui.dataset.formats.base import Format


class Ndjson(Format):
    key = "ndjson"
    title = "NDJSON"
    suffixes = (".ndjson",)
    sign = b"(?!)"
    can_import = False
