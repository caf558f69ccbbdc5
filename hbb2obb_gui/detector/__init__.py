"""The public detector API, a drop-in for `hbb2obb.detector`. Rows are `class xc yc w h [conf]`, in pixels."""

from importlib import import_module
from typing import TYPE_CHECKING

from hbb2obb_gui.detector.registry import SUPPORTED_DETECTORS
from hbb2obb_gui.detector.settings import parse_class_map

if TYPE_CHECKING:
    from hbb2obb_gui.detector.detection import detect_hbb, load_detector
    from hbb2obb_gui.detector.rows import MergeReport, apply_class_map, merge_detections, save_hbb_annotations
    from hbb2obb_gui.detector.weights.find import resolve_weights

__all__ = [
    "SUPPORTED_DETECTORS",
    "MergeReport",
    "apply_class_map",
    "detect_hbb",
    "load_detector",
    "merge_detections",
    "parse_class_map",
    "resolve_weights",
    "save_hbb_annotations",
]
# Imported on first use: every launch imports this package, and showing the first image needs none of these.
_LATE = {
    **dict.fromkeys(["detect_hbb", "load_detector"], "detection"),
    **dict.fromkeys(["MergeReport", "apply_class_map", "merge_detections", "save_hbb_annotations"], "rows"),
    "resolve_weights": "weights.find",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LATE[name]}"), name)
