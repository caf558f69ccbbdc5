"""An image's labels in any format: their objects and classes, their diff, and their three-way merge."""
