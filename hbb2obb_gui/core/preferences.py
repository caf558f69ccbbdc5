"""What is remembered for the user, whatever the dataset."""

import contextlib
import getpass
import json
from typing import Any

import msgspec

from hbb2obb_gui.core.files import write_atomically
from hbb2obb_gui.core.paths import config_dir

MOST_RECENT = 10


class Values(msgspec.Struct):
    annotator: str = ""
    recent: list[str] = []  # Datasets, the latest first.
    keys: dict[str, list[str]] = {}  # By command, where they aren't the default ones.
    theme: str = "system"
    geometry: str = ""  # Qt's record of the window's place, in hexadecimal.
    panels: list[int] = []  # Their widths.
    follow: bool = False  # This and the next two are the View menu's switches.
    tags: bool = True
    by_class: bool = False


class Preferences:
    def __init__(self) -> None:
        self._path = config_dir() / "window.json"
        self.values = _checked(self._read())

    def set(self, **values: object) -> None:
        on_disk = self._read() | values  # Another window may have set others.
        self.values = _checked(msgspec.structs.asdict(self.values) | on_disk)
        with contextlib.suppress(OSError):
            # Not msgspec's encoder, which refuses a path that isn't valid Unicode.
            write_atomically(self._path, json.dumps(on_disk, indent=2).encode(), durable=False)

    def add_recent(self, folder: str) -> None:
        self.set(recent=list(dict.fromkeys([folder, *self.values.recent]))[:MOST_RECENT])

    @property
    def annotator(self) -> str:
        """The name last given, else the login name."""
        with contextlib.suppress(OSError, KeyError, ImportError):  # A container may have no such name.
            return self.values.annotator or getpass.getuser()
        return ""

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


def _checked(stored: dict[str, Any]) -> Values:
    """One value of the wrong shape doesn't cost the others."""
    values = Values()
    for field in msgspec.structs.fields(Values):
        with contextlib.suppress(KeyError, msgspec.ValidationError):
            setattr(values, field.name, msgspec.convert(stored[field.name], field.type))
    return values
