"""Get the process ready for Qt, and explain what is missing where Qt itself would abort."""

import contextlib
import ctypes
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from hbb2obb_gui.core.errors import ReviewError

DEBIAN_PACKAGES = (
    "libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libx11-xcb1 libxcb-cursor0 libxcb-icccm4 "
    "libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-xkb1 "
    "libxkbcommon-x11-0 fonts-dejavu-core"
)
_NO_DISPLAY = (
    "Run it on a desktop, or connect with `ssh -X`. "
    "The commands (detect, report and the others in --help) need no display."
)


def prepare_qt(headless: bool) -> None:
    """Call before the Qt application is made. Raises ReviewError where Qt could not start."""
    try:
        import cv2  # noqa: F401  # Its import points Qt at OpenCV's own Qt 5, which is undone below.
        import PySide6.QtWidgets  # noqa: F401
    except ImportError as error:
        raise _missing_library(error) from error
    for name in ("QT_QPA_PLATFORM_PLUGIN_PATH", "QT_QPA_FONTDIR"):
        if "cv2" in Path(os.environ.get(name, "")).parts:
            del os.environ[name]
    if sys.platform in ("win32", "darwin"):
        return
    if headless:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        return
    chosen = os.environ.get("QT_QPA_PLATFORM", "")
    if chosen in ("", "wayland") and not _wayland_answers():
        chosen = os.environ["QT_QPA_PLATFORM"] = "xcb"
    if chosen == "xcb":
        _check_x11()


def _wayland_answers() -> bool:
    """The variable outlives its desktop session, as in tmux or through SSH."""
    import socket

    path = Path(os.environ.get("XDG_RUNTIME_DIR", ""), os.environ.get("WAYLAND_DISPLAY", ""))
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        return True
    return "WAYLAND_SOCKET" in os.environ


def _check_x11() -> None:
    display = os.environ.get("DISPLAY")
    if not display:
        raise ReviewError(f"there is no display to open the window on. {_NO_DISPLAY}")
    spec = find_spec("PySide6")
    plugin = Path(spec.origin if spec and spec.origin else "").parent / "Qt/plugins/platforms/libqxcb.so"
    try:
        if plugin.exists():  # A distribution's own PySide6 keeps it elsewhere, and brings its libraries.
            ctypes.CDLL(str(plugin))
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError as error:
        raise _missing_library(error) from error
    xcb.xcb_connect.restype = ctypes.c_void_p
    # Left open: an X server may reset when its last client leaves.
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    if xcb.xcb_connection_has_error(connection):
        raise ReviewError(f"the display {display} doesn't answer. {_NO_DISPLAY}")


def _missing_library(error: Exception) -> ReviewError:
    library = re.search(r"lib[\w.+-]+\.so[\d.]*", str(error))
    if not library:
        return ReviewError(f"Qt can't be loaded ({error}). Install it: pip install PySide6-Essentials")
    return ReviewError(
        f"the system library {library[0]} is missing. On Debian or Ubuntu, install it with:\n"
        f"    sudo apt-get install {DEBIAN_PACKAGES}"
    )
