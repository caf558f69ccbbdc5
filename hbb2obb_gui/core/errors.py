"""What goes wrong, in words for the user. The window and the commands only choose how to show it."""

import contextlib
import logging
import platform
from pathlib import Path

from hbb2obb_gui import __version__
from hbb2obb_gui.core.messages import Message, Remedy, as_message
from hbb2obb_gui.core.paths import log_file


class ReviewError(Exception):
    """A failure whose message names the cause and the remedy. Commands exit 1."""

    def __init__(self, cause: str = "", remedy: Remedy | None = None) -> None:
        self.message = Message(cause, remedy=remedy) if remedy else as_message(cause)
        super().__init__(str(self.message))


class InputError(ReviewError, ValueError):
    """Bad usage or bad input. Commands exit 2."""


class Cancelled(Exception):
    """Raised inside long work once the user has asked it to stop."""


def reason_of(error: BaseException) -> str:
    """The cause alone, without the error number and path that an OSError prints."""
    return (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__


def message_of(error: BaseException) -> Message:
    """With its remedy, which `str(error)` would turn into plain text."""
    return error.message if isinstance(error, ReviewError) else Message(reason_of(error))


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
