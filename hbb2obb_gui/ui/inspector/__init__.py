"""The IoU inspector: live figures for two boxes, and a calculator."""
