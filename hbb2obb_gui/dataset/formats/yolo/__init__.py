"""YOLO text: one row for each box, in a file for each image."""
