"""Merging, importing and exporting. Each job reads and checks everything, and only then writes."""
