"""The looks that `appearance` has left in the cache."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Message, joined
from hbb2obb_gui.findings.looks import LOOK, NO_LOOKS, Looks
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.cache import CacheKind
from hbb2obb_gui.store.settings import Setting

DOWNLOAD = "downloads DINOv2-small: 88 MB, Apache-2.0"
VERSION = 1  # Of the method. Raise it when the same crops would be judged otherwise.
LOOKS = CacheKind("looks", VERSION)


class Judged(NamedTuple):
    key: str = ""  # Stands for everything that the looks were made from.
    problems: Sequence[Message] = ()
    notice: str = ""  # What is not judged, and why.
    names: frozenset[tuple[int, str]] = frozenset()  # What the suggested class ids meant.

    @classmethod
    def failure(cls, cause: str) -> "Judged":
        return cls(
            notice=joined(" ", ["The boxes' appearance is not judged.", cause, "Everything else works."])
        )


class StoredLooks:
    """Gives each image's looks, to any thread. There are none until `judged` is set."""

    def __init__(self, store: Store, setting: Setting[bool]) -> None:
        self._store, self._setting = store, setting
        self.judged = Judged()
        self.may_download = False  # The user has turned appearance on in this launch.

    @property
    def key(self) -> str:
        return self.judged.key

    @property
    def is_wanted(self) -> bool:
        return self._setting.get(self._store)

    def want(self, wanted: bool) -> None:
        self._setting.set(self._store, wanted)
        self.may_download = wanted

    def of(self, image: str) -> Looks:
        """The image's looks, unless its file has changed since they were made."""
        cache = self._store.cache
        with suppress(InputError):
            if self.key and (digest := cache.known_hash(image)):
                return np.frombuffer(cache.get(LOOKS, image, digest.encode()) or b"", LOOK)
        return NO_LOOKS
