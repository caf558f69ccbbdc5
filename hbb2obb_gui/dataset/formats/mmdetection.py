"""MMDetection."""

from hbb2obb_gui.dataset.formats.base import Format


class MmDetection(Format):
    key = "mmdetection"
    title = "MMDetection"
    suffixes = (".json",)
    sign = b"(?!)"
    can_import = False
