"""The log of unexpected exceptions."""

import contextlib
import platform
import time
import traceback
from pathlib import Path

from hbb2obb_gui import __version__
from hbb2obb_gui.paths import log_file


def log_exception(error: BaseException) -> Path:
    """Append the traceback to the log, and give the log's path."""
    path = log_file()
    heading = f"{time.strftime('%Y-%m-%d %H:%M:%S')}, version {__version__}, {platform.platform()}\n"
    with contextlib.suppress(OSError):  # A full disk must not hide the error itself.
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.writelines([heading, *traceback.format_exception(error), "\n"])
    return path
