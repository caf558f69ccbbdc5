"""The main window, and opening a dataset in it."""
