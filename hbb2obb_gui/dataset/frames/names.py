"""What images' names say: which may follow each other, which are copies of one, and when each was taken."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.dataset.discovery.roots import split_of_folder
from hbb2obb_gui.dataset.folders import naturally_sorted

_IS_HASH = r"(?=[a-f]*\d+[a-f])"  # Letters among the digits, so that f0000012 stays a frame's number.
# Roboflow calls each copy of a.jpg a_jpg.rf.<hash>, and scripts a1_aug2. Other tools add a hash at one end.
_ADDED = re.compile(
    rf"\.rf\.\w+$|(?<=\d)[-_]aug(?:mented)?[-_]?\d?\d?$|^{_IS_HASH}[0-9a-f]{{8}}-|[-_]{_IS_HASH}[0-9a-f]{{8,}}$"
)
_HASHED = re.compile(rf"^{_IS_HASH}[0-9a-f]{{8}}-|[-_]{_IS_HASH}[0-9a-f]{{8,}}\.\w+$")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")  # Seconds may have a fraction.
_COUNTER = re.compile(r"(?<![cC]am)(?<![cC]amera)[0-9]+")  # 7_cam1 and 7_cam2 are of two cameras.
_DATE = r"((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)"
_TIMESTAMP = re.compile(
    rf"(?<!\d){_DATE}(?:\D{{0,4}}([0-2]\d)\D?([0-5]\d)(?:\D?([0-5]\d)(?:[-_.]?(\d{{3}}|\d{{6}}))?)?)?(?!\d)"
)
_CLOCK = re.compile(r"(?<!\d)([0-2]\d)[-.:h]([0-5]\d)[-.:m]([0-5]\d)(?!\d)")


class Run(NamedTuple):
    """Images whose names differ only in numbers, in name order."""

    images: list[str]
    names: list[str]  # With no folder, suffix or hash. Copies of one picture share theirs.


def original_name(file: str, added: re.Pattern[str] = _ADDED) -> str:
    return added.sub("", file.rpartition(".")[0])


def runs_in(images: Sequence[str]) -> list[Run]:
    """`images` are paths with slashes. A video that is scattered over train and val is put together again."""
    without_split = cache(lambda folder: tuple(p for p in folder.split("/") if not split_of_folder(p)))
    sample = [image.rpartition("/")[2] for image in images[:: len(images) // 100 + 1]]
    # Where most names have a hash, one that happens to be all digits is a hash too.
    is_hashed = 2 * sum(bool(_HASHED.search(file)) for file in sample) > len(sample)
    added = re.compile(_ADDED.pattern.replace(_IS_HASH, "")) if is_hashed else _ADDED
    by_pattern: dict[object, dict[str, Run]] = {}
    for image in images:
        folder, _, file = image.rpartition("/")
        name = original_name(file, added)
        pattern = _COUNTER.sub("0", name)
        folders = by_pattern.setdefault((without_split(folder), "0" in pattern and pattern), {})
        run = folders.get(folder) or folders.setdefault(folder, Run([], []))
        run.images.append(image)
        run.names.append(name)
    return [
        _in_order(run)
        for folders in by_pattern.values()
        for run in _joined(list(folders.values()))
        if len(run.images) > 1
    ]


def _joined(splits: list[Run]) -> Iterator[Run]:
    """One run, if the splits take turns in name order. With the same names, each has a video of its own."""
    if len(splits) > 1:
        owners = {name: number for number, run in enumerate(splits) for name in run.names}
        if len(owners) > 0.98 * sum(len(set(run.names)) for run in splits):
            turns = sum(1 for _ in groupby(naturally_sorted(list(owners)), owners.get))
            if turns > len(splits):
                splits = [Run(*(list(chain(*lists)) for lists in zip(*splits, strict=True)))]
    yield from splits


def _in_order(run: Run) -> Run:
    if len(set(map(len, run.names))) == 1 and all(a < b for a, b in pairwise(run.names)):
        return run
    rank = {name: place for place, name in enumerate(naturally_sorted(run.names))}
    rows = sorted(zip(run.images, run.names, strict=True), key=lambda row: (rank[row[1]], row[0]))
    return Run(*map(list, zip(*rows, strict=True)))


def is_dated(name: str) -> bool:
    return bool(_TIMESTAMP.search(name))


def steps_of(names: Sequence[str]) -> Floats:
    """By how much a run's frame number or time rises from each name to the next.

    It is infinite where another video begins, as from a1_099 to a2_000, and 1 if the names hold no count.
    """
    text = _CLOCK.sub(_clock_as_number, _TIMESTAMP.sub(_timestamp_as_number, "/".join(names)))
    numbers = _NUMBER.findall(text)
    if not numbers or len(numbers) % len(names):
        return np.ones(len(names) - 1)
    rises = np.diff(np.array(numbers, float).reshape(len(names), -1), axis=0)
    counter = int((rises > 0).sum(axis=0).argmax())
    restarts = (rises[:, counter] <= 0) | rises[:, :counter].any(axis=1)
    return np.ones(len(rises)) if restarts.mean() > 0.4 else np.where(restarts, np.inf, rises[:, counter])


def _timestamp_as_number(found: re.Match[str]) -> str:
    year, month, day, hour, minute, second = (int(each or 0) for each in found.groups()[:6])
    days = int(np.datetime64(f"{year}-{month:02}", "D").astype(int)) + day + 36_500
    return f"{((days * 24 + hour) * 60 + minute) * 60 + second}{(found[7] or '000')[:3]}"


def _clock_as_number(found: re.Match[str]) -> str:
    return str((int(found[1]) * 60 + int(found[2])) * 60 + int(found[3]))
