"""Which of another tool's per-image entries belongs to which image."""

from collections.abc import Iterable
from functools import cached_property

from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import IMAGE_FOLDERS, LABEL_FOLDERS
from hbb2obb_gui.dataset.folders import fold, naturally_sorted, stem

_Key = tuple[str, ...]  # Folded folders, then the stem.
_IGNORED_FOLDERS = {*IMAGE_FOLDERS, *LABEL_FOLDERS, "", "."}


class Ambiguous(Exception):
    """The message says which entries or images can't be told apart."""


class NameMatcher:
    """Entries are paths with a suffix. One fits an image if either's folders end like the other's."""

    def __init__(self, entries: Iterable[str], dataset: Dataset, *, by_number: bool = False) -> None:
        self._dataset, self._by_number = dataset, by_number
        self._entries = self._by_stem(entries)

    def entry_of(self, image: str) -> str | None:
        key = self._key(image)
        entries = _fitting(key, self._entries.get(key[-1], {}))
        if len(entries) > 1:
            entries = [entry for entry in entries if own_stem(entry) == own_stem(image)] or entries
        if len(entries) > 1:
            entries = [entry for entry in entries if image.endswith(entry)] or entries
        if len(entries) > 1:
            raise Ambiguous(f"{listed(entries)} all fit this image; keep one, or name one of their folders")
        if not entries:
            return None
        entry_key = self._entries[key[-1]][entries[0]]
        if entry_key == key and not self._by_number:
            return entries[0]
        images = _fitting(entry_key, self._images.get(key[-1], {}) | {image: key})  # It may be a new one.
        if image in images and len(images) > 1:
            raise Ambiguous(f"{entries[0]} fits {listed(images)}; put predictions in the images' subfolders")
        return entries[0] if image in images else None

    def unmatched(self, images: Iterable[str]) -> list[str]:
        spare = {name: dict(entries) for name, entries in self._entries.items()}
        for key in map(self._key, images):
            for entry in _fitting(key, self._entries.get(key[-1], {})):
                spare[key[-1]].pop(entry, None)
        return naturally_sorted([entry for entries in spare.values() for entry in entries])

    @cached_property
    def _images(self) -> dict[str, dict[str, _Key]]:
        return self._by_stem(self._dataset.iter_images())

    def _by_stem(self, paths: Iterable[str]) -> dict[str, dict[str, _Key]]:
        index: dict[str, dict[str, _Key]] = {}
        for path in paths:
            key = self._key(path)
            index.setdefault(key[-1], {})[path] = key
        return index

    def _key(self, path: str) -> _Key:
        *folders, name = fold(path).replace("\\", "/").split("/")
        name = stem(name) or name
        if self._by_number and name.isdecimal():
            name = name.lstrip("0") or "0"
        return (*(folder for folder in folders if folder not in _IGNORED_FOLDERS), name)


def _fitting(key: _Key, others: dict[str, _Key]) -> list[str]:
    exact = [path for path, other in others.items() if other == key]
    return exact or [path for path, other in others.items() if other[-len(key) :] == key[-len(other) :]]


def own_stem(path: str) -> str:
    return stem(path.rpartition("/")[2])
