"""Ready-made detections: YOLO text, COCO results, and the files of any other format."""
