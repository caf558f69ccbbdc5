"""The looks that `appearance` has left in the index's file."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.errors import InputError, Problem
from hbb2obb_gui.findings.looks import LOOK, NO_LOOKS, Looks
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.index_file import IndexFile

DOWNLOAD = "downloads DINOv2-small: 88 MB, Apache-2.0"
PART = "looks"
APPEARANCE = "appearance"  # The setting that turns it on.


class Judged(NamedTuple):
    key: str = ""  # Stands for everything that the looks were made from.
    problems: Sequence[Problem] = ()
    notice: str = ""  # What is not judged, and why.
    names: frozenset[tuple[int, str]] = frozenset()  # What the suggested class ids meant.

    @classmethod
    def failure(cls, cause: object) -> "Judged":
        return cls(notice=f"The boxes' appearance is not judged. {cause} Everything else works.")


class StoredLooks:
    """Gives each image's looks, to any thread. There are none until `judged` is set."""

    def __init__(self, store: Store, setting: str) -> None:
        self._store, self._setting, self._opening = store, setting, threading.Lock()
        self._file: IndexFile | None = None
        self.judged = Judged()
        self.may_download = False  # The user has turned appearance on in this launch.

    @property
    def key(self) -> str:
        return self.judged.key

    @property
    def is_wanted(self) -> bool:
        return bool(self._store.setting(self._setting, False))

    def want(self, wanted: bool) -> None:
        self._store.remember(self._setting, wanted)
        self.may_download = wanted

    @property
    def file(self) -> IndexFile:
        with self._opening:
            self._file = self._file or IndexFile(self._store.folder)
            return self._file

    def of(self, image: str) -> Looks:
        """The image's looks, unless its file has changed since they were made."""
        with suppress(InputError, KeyError):
            if self.key:
                digest, data = self.file.get(PART, [image])[image]
                if digest.decode() == self._store.cache.known_hash(image):
                    return np.frombuffer(data, LOOK)
        return NO_LOOKS

    def close(self) -> None:
        """The file is opened again when it is next needed."""
        if file := self._file:
            self._file = None
            file.close()
