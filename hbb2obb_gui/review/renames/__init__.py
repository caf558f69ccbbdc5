"""Decisions and restore points follow a label folder that is renamed or moved."""
