"""The dataset's near-identical images, and those of them that lie on both sides of a split."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.core.messages import Message, Place
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.sampling import spread
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.dataset.scenes import (
    FINGERPRINT_LENGTH,
    NEAR_IDENTICAL,
    Fingerprint,
    fingerprint,
    group_near_identical,
)
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.cache import CacheKind, Entry

MOST_UNASKED = 10_000  # The check decodes every image, so with more images it needs --appearance.
_FINGERPRINTS = CacheKind("fingerprints", 1)
_AT_ONCE = 200
_MOST_SEARCHED = 2_000  # How many of a group's training images are searched for a held-out image's twin.


class Twins(NamedTuple):
    groups: dict[str, int]  # By image.
    problems: list[Message]


def is_worth_checking(dataset: Dataset, images: Sequence[str]) -> bool:
    splits = set(map(dataset.split_of, images)) if len(images) <= MOST_UNASKED else set()
    return "train" in splits and bool(splits - {"train", None})


def find_twins(review: Review, images: Sequence[str], progress: Progress) -> Twins:
    fingerprints = np.zeros((len(images), FINGERPRINT_LENGTH), np.float32)
    for start in range(0, len(images), _AT_ONCE):
        batch, new = images[start : start + _AT_ONCE], {}
        cached = review.store.cache.get_many(_FINGERPRINTS, batch)
        for number, image in enumerate(batch, start):
            progress("Looking for near-identical images", number, len(images))
            with suppress(InputError):  # The index reports an unreadable image.
                digest = review.store.cache.hash_of(image).encode()
                data, stamp = cached.get(image, Entry(b""))
                if stamp != digest:
                    data = fingerprint(read_image(review.dataset.image_path(image))).astype("<f2").tobytes()
                    new[image] = Entry(data, digest)
                fingerprints[number] = np.frombuffer(data, "<f2")
        review.store.cache.put_many(_FINGERPRINTS, new)
    review.store.cache.flush()
    groups = group_near_identical(fingerprints)
    return Twins(
        dict(zip(images, groups.tolist(), strict=True)), _leaks(review.dataset, images, fingerprints, groups)
    )


def _leaks(
    dataset: Dataset, images: Sequence[str], fingerprints: Fingerprint, groups: Indices
) -> list[Message]:
    splits, problems = list(map(dataset.split_of, images)), []
    trained: dict[int, list[int]] = {}
    for number in (number for number, split in enumerate(splits) if split == "train"):
        trained.setdefault(groups[number], []).append(number)
    for number, split in enumerate(splits):
        if split not in (None, "train") and (others := trained.get(groups[number])):
            others = spread(others, _MOST_SEARCHED)
            likeness = fingerprints[others] @ fingerprints[number]
            if likeness.max() >= NEAR_IDENTICAL:
                twin = images[others[likeness.argmax()]]
                message = (
                    f"this {split} image is near-identical to {twin} in train, which flatters a model's "
                    "scores. Put both in one split."
                )
                problems.append(Message(message, Place(images[number])))
    return problems
