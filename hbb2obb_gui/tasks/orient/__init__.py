"""From upright boxes to a folder of oriented ones, and boxes that snap to their objects."""
