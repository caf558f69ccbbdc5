"""The window. Internal, and the only package that imports Qt."""
