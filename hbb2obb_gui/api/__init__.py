"""Review from a script, through the same acts as the window. docs/api.md is the contract."""

from hbb2obb_gui.api.opening import open_review
from hbb2obb_gui.api.review import Review
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.findings.finding import Finding

__all__ = ["Finding", "Review", "ReviewError", "open_review"]
