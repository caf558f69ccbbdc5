"""Ready-made detections: the forms that only detectors write, and labels of any editable format."""
