"""Boxes against detections: what is matched, missed, extra or in conflict."""
