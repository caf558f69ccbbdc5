"""Findings, decisions, undo, the store, scans, ranking and reports. Internal; imports no Qt."""
