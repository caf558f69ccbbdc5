"""The public detector API, a drop-in for `hbb2obb.detector`. Rows are `class xc yc w h [conf]`, in pixels."""

from hbb2obb_gui.detector.detection import detect_hbb, load_detector
from hbb2obb_gui.detector.registry import SUPPORTED_DETECTORS
from hbb2obb_gui.detector.rows import (
    MergeReport,
    apply_class_map,
    merge_detections,
    parse_class_map,
    save_hbb_annotations,
)
from hbb2obb_gui.detector.weights import resolve_weights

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
