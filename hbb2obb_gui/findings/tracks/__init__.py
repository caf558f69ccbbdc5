"""Objects that are followed from frame to frame: linking their boxes, and what their paths show."""
