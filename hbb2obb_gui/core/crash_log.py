"""Turns any exception into a message for the user, and logs the unexpected ones."""

import contextlib
import logging
import platform
from pathlib import Path

from hbb2obb_gui import __version__
from hbb2obb_gui.core.errors import ReviewError, reason_of
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.core.paths import log_file


def log_exception(error: BaseException) -> Path:
    """Append the traceback to the log, and give the log's path."""
    path = log_file()
    with contextlib.suppress(OSError):  # A full disk must not hide the error itself.
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(
            logging.FileHandler(path, "a", "utf-8", errors="backslashreplace")
        ) as handler:
            handler.setFormatter(logging.Formatter("%(asctime)s, %(message)s"))
            log = logging.Logger("crash")
            log.addHandler(handler)
            log.error("version %s, %s", __version__, platform.platform(), exc_info=error)
    return path


def explanation(error: Exception) -> Message:
    """The message for the user. An unexpected error goes into the log too."""
    if isinstance(error, ReviewError):
        return error.message
    if isinstance(error, MemoryError):
        return Message("Out of memory. Close other programs, or choose a smaller model or image size.")
    if isinstance(error, OSError):
        return Message(f"{error.filename}: {reason_of(error)}" if error.filename else reason_of(error))
    return Message(f"Unexpected error: {reason_of(error)}. The details are in {log_exception(error)}")
