"""Findings, or one class's hand-drawn boxes, as a grid of crops."""

from hbb2obb_gui.ui.gallery.gallery import Gallery

__all__ = ["Gallery"]
