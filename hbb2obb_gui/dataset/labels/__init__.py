"""The labels of an image, and their formats."""
