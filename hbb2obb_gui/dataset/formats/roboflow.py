"""Roboflow."""

from hbb2obb_gui.dataset.formats.base import Format


class Roboflow(Format):
    key = "roboflow"
    title = "Roboflow"
    suffixes = (".json",)
    sign = b"(?!)"
    can_import = False
