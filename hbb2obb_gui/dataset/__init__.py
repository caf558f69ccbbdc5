"""Layouts, images, label files, class names and other formats."""
