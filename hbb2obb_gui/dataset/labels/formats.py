"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.dataset.formats.base import ORIENTED_FOLDER as ORIENTED_FOLDER
from hbb2obb_gui.dataset.formats.voc.format import Voc

VOC = Voc()
