"""Find the pictures that are all but the same, such as neighbouring frames of a video."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.geometry import Indices

Fingerprint = NDArray[np.float32]

NEAR_IDENTICAL = 0.8  # The correlation of two fingerprints.
_SIDE = 24
FINGERPRINT_LENGTH = _SIDE**2
_BLOCK, _BUCKET, _BUCKETINGS = 256, 4_000, 12


def fingerprint(image: NDArray[np.uint8]) -> Fingerprint:
    """A unit vector of the picture's coarse pattern, which noise, exposure and a slight pan hardly change."""
    small = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).mean(axis=2, dtype=np.float32)
    # Without the broad shading, or every picture with a sky, or a subject in the middle, would be alike.
    pattern = cv2.GaussianBlur(small, (0, 0), 0.6) - cv2.GaussianBlur(small, (0, 0), 2.0)
    return np.asarray(pattern.ravel() / max(float(np.linalg.norm(pattern)), 0.01), dtype=np.float32)


def group_near_identical(fingerprints: Fingerprint) -> Indices:
    """Per image, its group's number. A chain of frames, each like the next, is one group."""
    from scipy.sparse import coo_array, csgraph

    count, links = len(fingerprints), [np.empty((2, 0), np.intp)]
    for bucket in _buckets(fingerprints):
        ours = fingerprints[bucket]
        for start in range(0, len(ours), _BLOCK):
            alike = np.array(np.nonzero(ours[start : start + _BLOCK] @ ours[start:].T >= NEAR_IDENTICAL))
            graph = coo_array((np.ones(alike.shape[1]), alike + start), (len(ours), len(ours)))
            _, first, parts = np.unique(
                csgraph.connected_components(graph)[1], return_index=True, return_inverse=True
            )
            linked = np.flatnonzero(
                first[parts] != np.arange(len(ours))
            )  # One link each, and not every pair.
            links.append(bucket[np.array([linked, first[parts[linked]]])])
    pairs = np.hstack(links)
    return np.asarray(
        csgraph.connected_components(coo_array((np.ones(pairs.shape[1]), pairs), (count, count)))[1], np.intp
    )


def _buckets(fingerprints: Fingerprint) -> Iterator[Indices]:
    """Sets within which every pair is compared. Of many images, random planes keep those alike together."""
    planes = (len(fingerprints) // _BUCKET).bit_length()
    random = np.random.default_rng(0)
    for _ in range(_BUCKETINGS if planes > 3 else 1):
        sides = (
            fingerprints @ random.standard_normal((fingerprints.shape[1], planes * (planes > 3)), np.float32)
            > 0
        )
        keys = sides @ 2 ** np.arange(sides.shape[1])
        order = np.argsort(keys, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
