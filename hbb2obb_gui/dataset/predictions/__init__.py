"""Temporary: old names."""
