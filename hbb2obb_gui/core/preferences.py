"""What is remembered for the user, whatever the dataset."""

import contextlib
import getpass
import json
from typing import Any, TypeVar

from hbb2obb_gui.core.files import write_atomically
from hbb2obb_gui.core.paths import config_dir

_T = TypeVar("_T")
MOST_RECENT = 10


class Preferences:
    def __init__(self) -> None:
        self._path = config_dir() / "window.json"
        self._values = self._read()

    def get(self, name: str, default: _T) -> _T:
        value = self._values.get(name)
        return value if type(value) is type(default) else default

    def set(self, **values: object) -> None:
        on_disk = self._read() | values  # Another window may have set others.
        self._values |= on_disk
        with contextlib.suppress(OSError):
            write_atomically(self._path, json.dumps(on_disk, indent=2).encode(), durable=False)

    @property
    def recent(self) -> list[str]:
        return [str(folder) for folder in self.get("recent", list[str]())]

    def add_recent(self, folder: str) -> None:
        self.set(recent=list(dict.fromkeys([folder, *self.recent]))[:MOST_RECENT])

    @property
    def annotator(self) -> str:
        """The name last given, else the login name."""
        with contextlib.suppress(OSError, KeyError, ImportError):  # A container may have no such name.
            return self.get("annotator", "") or getpass.getuser()
        return ""

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
