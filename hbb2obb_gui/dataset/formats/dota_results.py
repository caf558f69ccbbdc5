"""DOTA results."""

from hbb2obb_gui.dataset.formats.base import Format


class DotaResults(Format):
    key = "dota_results"
    title = "DOTA results"
    suffixes = (".txt",)
    sign = b"(?!)"
    can_import = False
