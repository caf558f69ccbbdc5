"""Counts of the hand-drawn boxes, as charts that lead into the gallery."""
