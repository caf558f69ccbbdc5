"""Find the image that another tool's file means.

A stated path is only compared with the images that really lie in the searched folders, so a file can't
make us read from anywhere else.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.discovery.roots import IMAGE_FOLDERS
from hbb2obb_gui.dataset.exchange.file_names import STRUCTURAL, first_split
from hbb2obb_gui.dataset.exchange.records import Record
from hbb2obb_gui.dataset.folders import fold, stem, walk
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES

KITTI_IMAGES = "image_2"  # The camera that is labelled.
_MASK_FOLDERS = ("segmentationclass", "segmentationobject")


class _Fit(NamedTuple):
    """How well an image suits a record. Greater is better, field by field."""

    first_choice: bool
    same_suffix: bool
    same_folders: int
    same_split: bool
    same_case: bool
    nearness: int
    in_image_folder: bool


class Match(NamedTuple):
    fit: _Fit
    path: Path


class ImageFinder:
    def __init__(self, tops: Iterable[Path], progress: Progress) -> None:
        self.by_folder: dict[Path, list[str]] = {}
        self._by_stem: dict[str, list[tuple[Path, str]]] = {}
        seen = set()
        for top in tops:
            for folder, listing in walk(top):
                progress("Looking for images")
                if (real := os.path.realpath(folder)) in seen or fold(folder.name) in _MASK_FOLDERS:
                    continue
                seen.add(real)
                self.by_folder[folder] = listing.images
                for name in listing.images:
                    self._by_stem.setdefault(fold(stem(name)), []).append((folder, name))
        self._folded = {folder: _distinctive(folder.parts) for folder in self.by_folder}
        self._splits = {folder: first_split(reversed(folder.parts[-2:])) for folder in self.by_folder}

    def has_stem(self, name: str) -> bool:
        return fold(name) in self._by_stem

    def find(self, record: Record) -> Match | None:
        for rank, parts in enumerate(record.wanted):
            wanted, folders = parts[-1], _distinctive(parts[:-1])
            key = fold(stem(wanted) if wanted.lower().endswith(IMAGE_SUFFIXES) else wanted)
            # Frames called 0001.jpg may lie in a thousand folders: the cheap test comes first.
            scored = [
                (_common(reversed(folders), reversed(self._folded[folder])), folder, name)
                for folder, name in self._by_stem.get(key, ())
            ]
            most = max((same for same, _, _ in scored), default=0)
            matches = sorted(
                Match(self._fit(record, rank, same, folder, name), folder / name)
                for same, folder, name in scored
                if same == most
            )
            if len(matches) > 1 and matches[-1].fit == matches[-2].fit:
                raise InputError(
                    f"{record.origin} could be {matches[-2].path} or {matches[-1].path}. "
                    "Name the right images folder with --images."
                )
            if matches:
                return matches[-1]
        return None

    def _fit(self, record: Record, rank: int, same_folders: int, folder: Path, name: str) -> _Fit:
        wanted = record.wanted[rank][-1]
        return _Fit(
            rank == 0,
            fold(wanted) in (fold(name), fold(stem(name))),
            same_folders,
            self._splits[folder] == record.split,
            name == wanted,
            _common(folder.parts, record.file.parts),
            fold(folder.name) in (*IMAGE_FOLDERS, KITTI_IMAGES),
        )


def _distinctive(folders: Sequence[str]) -> list[str]:
    """Without the usual folder names, since Annotations/a/ and JPEGImages/a/ mean the same images."""
    return [folded for folded in map(fold, folders) if folded not in STRUCTURAL and folded != KITTI_IMAGES]


def _common(a: Iterable[str], b: Iterable[str]) -> int:
    """The length of their common start."""
    count = 0
    for ours, theirs in zip(a, b, strict=False):
        if ours != theirs:
            break
        count += 1
    return count
