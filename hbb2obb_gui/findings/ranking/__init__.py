"""Rank findings by the chance that the label is really wrong."""
