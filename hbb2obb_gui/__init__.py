"""Check hand-drawn bounding boxes against a detector. The public API is listed in docs/api.md."""

__version__ = "1.0.0"
__all__ = ["__version__"]
