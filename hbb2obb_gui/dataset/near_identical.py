"""Find the pictures that are all but the same, such as neighbouring frames of a video."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.geometry import Indices

Fingerprint = NDArray[np.float32]

NEAR_IDENTICAL = 0.8  # The correlation of two fingerprints.
_SIDE = 24
FINGERPRINT_LENGTH = _SIDE**2
_BLOCK, _BUCKET, _BUCKETINGS = 256, 4_000, 12


def fingerprint(image: NDArray[np.uint8]) -> Fingerprint:
    """A unit vector of the picture's coarse pattern, which noise, exposure and a slight pan hardly change."""
    small = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).mean(axis=2, dtype=np.float32)
    # Broad shading is removed, or all pictures with a sky, or with a subject in the middle, would be alike.
    pattern = cv2.GaussianBlur(small, (0, 0), 0.6) - cv2.GaussianBlur(small, (0, 0), 2.0)
    return np.asarray(pattern.ravel() / max(float(np.linalg.norm(pattern)), 0.01), dtype=np.float32)


def group_near_identical(fingerprints: Fingerprint) -> Indices:
    """Per image, its group's number. A chain of frames, each like the next, is one group."""
    links = [(bucket, bucket[_first_of_group(fingerprints[bucket])]) for bucket in _buckets(fingerprints)]
    return linked_groups(np.hstack(links), len(fingerprints))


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
        groups = linked_groups(np.hstack(links), len(places))
        first = np.unique(groups, return_index=True)[1][groups]
    return first


def linked_groups(links: Indices, count: int) -> Indices:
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
