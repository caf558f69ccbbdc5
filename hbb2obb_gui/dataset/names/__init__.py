"""Class names, and the files that hold them."""
