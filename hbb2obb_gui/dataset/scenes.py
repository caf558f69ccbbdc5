"""Group images into scenes: copies of one picture, near-identical pictures, and the frames of one video."""

import re
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.dataset.near_identical import (
    FINGERPRINT_LENGTH,
    Fingerprint,
    fingerprint,
    group_near_identical,
    linked_groups,
)

# Roboflow calls each augmented copy of a.jpg a_jpg.rf.<hash>, and the frames of b.mp4 b_mp4-0, b_mp4-1….
_ROBOFLOW_HASH = re.compile(r"\.rf\.\w+$")
_VIDEO_NAME = re.compile(r".+[._](?:mp4|mov|avi|mkv|webm)(?=[-_.])", re.IGNORECASE)
# The correlations from which two images that follow each other by name are frames of one video.
_NEXT_PATTERN, _NEXT_COLOURS = 0.5, 0.6
_REACH = 2  # An image is compared with this many before it, so one odd frame doesn't end a video.
_COLOUR_CELLS = 4
_THREADS = 4


class Scenes(NamedTuple):
    """Each image's group, at three levels. Each level's groups are unions of those before it."""

    pictures: Indices  # Copies of one picture.
    near_identical: Indices
    scenes: Indices


def find_scenes(paths: Sequence[Path], progress: Progress) -> Scenes:
    """`paths` are in name order. An image that can't be decoded is judged by its name alone."""
    patterns = np.zeros((len(paths), FINGERPRINT_LENGTH), np.float32)
    colours = np.zeros((len(paths), 3 * _COLOUR_CELLS**2), np.float32)
    pool = ThreadPoolExecutor(_THREADS)
    try:
        numbers = tracked(range(len(paths)), "Looking for scenes", progress)
        for number, described in zip(numbers, pool.map(_described, paths), strict=True):
            if described:
                patterns[number], colours[number] = described
    finally:
        pool.shutdown(cancel_futures=True)
    originals = [_ROBOFLOW_HASH.sub("", path.stem) for path in paths]
    copies = [
        _equal(name if name != path.stem else None for name, path in zip(originals, paths, strict=True)),
        _equal(hash(pattern.tobytes()) if pattern.any() else None for pattern in patterns),
    ]
    near = _equal(group_near_identical(patterns).tolist())
    videos = _equal(found and found[0] for found in map(_VIDEO_NAME.match, originals))
    # A video's frames lie in one folder, and their names differ only in numbers.
    series = [(path.parent, re.sub(r"\d+", "", name)) for path, name in zip(paths, originals, strict=True)]
    frames = _following_frames(_equal(series)[1], patterns, colours)
    levels = copies, [*copies, near], [*copies, near, videos, *frames]
    return Scenes(*(linked_groups(np.hstack(links), len(paths)) for links in levels))


def _described(path: Path) -> tuple[Fingerprint, Fingerprint] | None:
    """The picture's pattern, and its colours on a coarse grid, which outlast more of a camera's motion."""
    try:
        image = read_image(path)
    except InputError:
        return None
    small = np.asarray(cv2.resize(image, (96, 96), interpolation=cv2.INTER_AREA), np.uint8)
    cells = cv2.resize(small, (_COLOUR_CELLS, _COLOUR_CELLS), interpolation=cv2.INTER_AREA).astype(np.float32)
    return fingerprint(small), (cells - cells.mean(axis=(0, 1))).ravel()


def _equal(keys: Iterable[Hashable]) -> Indices:
    """Links, as two rows, from each image to the first that has its key. None equals nothing."""
    first: dict[Hashable, int] = {}
    targets = [number if key is None else first.setdefault(key, number) for number, key in enumerate(keys)]
    return np.array([range(len(targets)), targets], np.intp)


def _following_frames(series: Indices, patterns: Fingerprint, colours: Fingerprint) -> list[Indices]:
    """Links between images of one series that follow each other and look roughly alike."""
    # Without what all the images share, such as a sky or a white backdrop, unrelated stills stay apart.
    colours = colours - colours.mean(axis=0)
    colours /= np.maximum(np.linalg.norm(colours, axis=1, keepdims=True), 1)
    links = []
    for step in range(1, _REACH + 1):
        same_pattern = np.einsum("ij,ij->i", patterns[:-step], patterns[step:]) >= _NEXT_PATTERN
        same_colours = np.einsum("ij,ij->i", colours[:-step], colours[step:]) >= _NEXT_COLOURS
        earlier = np.flatnonzero((series[:-step] == series[step:]) & (same_pattern | same_colours))
        links.append(np.array([earlier, earlier + step]))
    return links
