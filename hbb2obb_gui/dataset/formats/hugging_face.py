"""Hugging Face."""

from hbb2obb_gui.dataset.formats.base import Format


class HuggingFace(Format):
    key = "hugging_face"
    title = "Hugging Face"
    suffixes = (".jsonl",)
    sign = b"(?!)"
    can_import = False
