"""Fit boxes to their objects with Segment Anything (SAM)."""
