"""Findings, or one class's hand-drawn boxes, as a grid of crops."""
