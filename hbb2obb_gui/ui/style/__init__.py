"""Colours, pens and icons."""
