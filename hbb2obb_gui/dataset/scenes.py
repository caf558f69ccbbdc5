"""Group images into scenes: copies of one picture, near-identical pictures, and the frames of one video."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.images import read_image

Fingerprint = NDArray[np.float32]

NEAR_IDENTICAL = 0.8  # The correlation of two fingerprints.
_SIDE = 24
FINGERPRINT_LENGTH = _SIDE**2
_BLOCK, _BUCKET, _BUCKETINGS = 256, 4_000, 12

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
    return Scenes(*(_linked_groups(np.hstack(links), len(paths)) for links in levels))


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


def fingerprint(image: NDArray[np.uint8]) -> Fingerprint:
    """A unit vector of the picture's coarse pattern, which noise, exposure and a slight pan hardly change."""
    small = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).mean(axis=2, dtype=np.float32)
    # Broad shading is removed, or all pictures with a sky, or with a subject in the middle, would be alike.
    pattern = cv2.GaussianBlur(small, (0, 0), 0.6) - cv2.GaussianBlur(small, (0, 0), 2.0)
    return np.asarray(pattern.ravel() / max(float(np.linalg.norm(pattern)), 0.01), dtype=np.float32)


def group_near_identical(fingerprints: Fingerprint) -> Indices:
    """Per image, its group's number. A chain of frames, each like the next, is one group."""
    links = [(bucket, bucket[_first_of_group(fingerprints[bucket])]) for bucket in _buckets(fingerprints)]
    return _linked_groups(np.hstack(links), len(fingerprints))


def _first_of_group(fingerprints: Fingerprint) -> Indices:
    first = places = np.arange(len(fingerprints))
    for start in range(0, len(places), _BLOCK):
        block, links = places[start : start + _BLOCK], [(places, first)]
        # A fixed camera's frames are soon one group, and need not be compared with each other.
        usual = first == np.bincount(first[block]).argmax()
        strangers = start + np.flatnonzero(~usual[start:])
        for rows, columns in ((block[usual[block]], strangers), (block[~usual[block]], places[start:])):
            if len(rows):
                row, column = np.nonzero(fingerprints[rows] @ fingerprints[columns].T >= NEAR_IDENTICAL)
                links.append((rows[row], columns[column]))
        groups = _linked_groups(np.hstack(links), len(places))
        first = np.unique(groups, return_index=True)[1][groups]
    return first


def _linked_groups(links: Indices, count: int) -> Indices:
    """Per image, its group's number. `links` has two rows, and a column for each pair of images."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(links.shape[1], bool), links), (count, count))
    return np.asarray(csgraph.connected_components(graph)[1], np.intp)


def _buckets(fingerprints: Fingerprint) -> Iterator[Indices]:
    """Sets within which every pair is compared. A large dataset is cut up by random planes, several times."""
    planes = (len(fingerprints) // _BUCKET).bit_length()
    if planes <= 3:
        yield np.arange(len(fingerprints))
        return
    random = np.random.default_rng(0)
    for _ in range(_BUCKETINGS):
        sides = fingerprints @ random.standard_normal((fingerprints.shape[1], planes), np.float32) > 0
        keys = sides @ 2 ** np.arange(planes)
        order = np.argsort(keys, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
