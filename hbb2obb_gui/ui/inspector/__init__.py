"""The IoU inspector: live figures for two boxes, and a calculator."""

from hbb2obb_gui.ui.inspector.panel import InspectorPanel as InspectorPanel
