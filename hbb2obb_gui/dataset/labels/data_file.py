"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.dataset.formats.yolo.data_file import TASK_FORMS as TASK_FORMS
