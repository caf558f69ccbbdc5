"""Check hand-drawn bounding boxes against a detector. The public API is listed in docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hbb2obb_gui.api import Finding, Review, ReviewError, open_review

__version__ = "1.2.0"
__all__ = ["Finding", "Review", "ReviewError", "__version__", "open_review"]


def __getattr__(name: str) -> Any:
    """The API is imported when it is asked for, so that commands and child processes start without it."""
    if name in __all__:
        return getattr(import_module("hbb2obb_gui.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
