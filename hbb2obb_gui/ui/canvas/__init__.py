"""The image with its boxes, and the loupe."""
