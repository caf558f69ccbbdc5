"""The review page, and the window's work around it."""
