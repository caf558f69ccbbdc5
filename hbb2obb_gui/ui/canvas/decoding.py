"""Decode one image, and know afterwards whether its file is still the same."""

import threading
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.core.jobs import Job
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.ui.canvas.picture import Picture


class Decoding:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._stamp: object = None
        self._result: Picture | str | None = None

    def start(self) -> None:
        """Get a head start in a thread of its own. It needs no Qt application yet."""
        Job(lambda channel: self.result())

    def result(self) -> Picture | str:
        """The picture, or why there is none."""
        with self._lock:
            if self._result is None:
                self._stamp, self._result = file_stamp(self._path), self._decoded()
            return self._result

    def is_current(self) -> bool:
        return self._stamp == file_stamp(self._path)

    def _decoded(self) -> Picture | str:
        try:
            return Picture(read_image(self._path))
        except InputError as error:
            return str(error)
        except MemoryError:
            return f"{self._path} doesn't fit in the free memory. Close other programs, and open it again."
