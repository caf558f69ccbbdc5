"""COCO JSON. A `bbox` is left, top, width and height in pixels."""
