"""Ready-made detections."""
